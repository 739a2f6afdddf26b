//! JSON-RPC. The official types take only numbers as ids, so the outer frame is our own.

use chatalog_domain::mend_surrogates;
use serde::de::Error as _;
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

/// What can still be read of a request that is invalid.
#[derive(Deserialize)]
struct Identified {
    id: Value,
}

impl Request {
    /// On failure, also returns the id to answer to, which is null if it is unknown.
    pub(crate) fn parse(frame: &str) -> std::result::Result<Self, (Value, serde_json::Error)> {
        let id = || serde_json::from_str(frame).map_or(Value::Null, |it: Identified| it.id);
        serde_json::from_str(frame)
            .and_then(Self::mended)
            .map_err(|error| (id(), error))
    }

    /// Replaces each half of a surrogate pair, such as cutting a JavaScript string leaves. The SDKs' entries
    /// must come back exactly, and so keep theirs.
    fn mended(mut self) -> serde_json::Result<Self> {
        let is_exact = ["chatalog/claude/", "chatalog/openai/"]
            .iter()
            .any(|it| self.method.starts_with(it));
        if let Some(params) = self
            .params
            .as_mut()
            .filter(|it| !is_exact && it.get().contains("\\u"))
        {
            let mut json = params.get().as_bytes().to_vec();
            mend_surrogates(&mut json);
            *params = serde_json::from_slice(&json)?;
        }
        Ok(self)
    }

    /// An error names the member that is invalid.
    pub(crate) fn params<'a, T: Deserialize<'a>>(&'a self) -> Result<T> {
        let mut json =
            serde_json::Deserializer::from_str(self.params.as_deref().map_or("{}", RawValue::get));
        Ok(serde_path_to_error::deserialize(&mut json).map_err(serde_json::Error::custom)?)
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
