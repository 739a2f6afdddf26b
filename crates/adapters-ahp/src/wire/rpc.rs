//! JSON-RPC. The official types take only numbers as ids, so the outer frame is our own.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::{RawValue, to_raw_value};

use crate::error::Result;
use crate::outbox::Frame;

/// A request, or without an id a notification.
#[derive(Deserialize)]
pub(crate) struct Request {
    pub(crate) id: Option<Value>,
    pub(crate) method: String,
    params: Option<Box<RawValue>>,
}

/// The params of a method that has only its channel.
#[derive(Deserialize)]
pub(crate) struct Target {
    pub(crate) channel: String,
}

pub(crate) type Reply = Result<Box<RawValue>>;

impl Request {
    pub(crate) fn params<'a, T: Deserialize<'a>>(&'a self) -> Result<T> {
        Ok(serde_json::from_str(
            self.params.as_deref().map_or("{}", RawValue::get),
        )?)
    }
}

pub(crate) fn reply(result: &impl Serialize) -> Reply {
    Ok(to_raw_value(result)?)
}

pub(crate) fn response(id: &Value, outcome: Reply) -> Frame {
    match outcome {
        Ok(result) => format!(r#"{{"jsonrpc":"2.0","id":{id},"result":{result}}}"#),
        Err(error) => format!(
            r#"{{"jsonrpc":"2.0","id":{id},"error":{}}}"#,
            encode(&error)
        ),
    }
    .into()
}

pub(crate) fn notification(method: &str, params: &impl Serialize) -> Frame {
    format!(
        r#"{{"jsonrpc":"2.0","method":"{method}","params":{}}}"#,
        encode(params)
    )
    .into()
}

/// Encoding fails only for a map whose keys are not text, and the protocol has none.
fn encode(value: &impl Serialize) -> String {
    serde_json::to_string(value).unwrap_or_else(|_| "null".to_owned())
}
