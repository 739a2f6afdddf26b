//! JSON-RPC. The official types take only numbers as ids, so the outer frame is our own.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

use crate::error::Result;
use crate::outbox::Frame;

/// A request, or without an id a notification.
#[derive(Deserialize)]
pub(crate) struct Request {
    pub(crate) id: Option<Value>,
    pub(crate) method: String,
    params: Option<Box<RawValue>>,
}

impl Request {
    pub(crate) fn params<'a, T: Deserialize<'a>>(&'a self) -> Result<T> {
        Ok(serde_json::from_str(
            self.params.as_deref().map_or("{}", RawValue::get),
        )?)
    }
}

pub(crate) fn response(id: &Value, outcome: Result<Box<RawValue>>) -> Frame {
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
