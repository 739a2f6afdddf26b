//! How the server and its requests fail.

use std::io;
use std::net::SocketAddr;

use ahp_types::errors::{ahp_error_codes, json_rpc_error_codes};
use chatalog_app::Error;
use chatalog_domain::{InvalidId, InvalidValue};
use chatalog_ports::StoreErrorKind;
use serde::Serialize;
use serde_json::{Value, json};

/// The server could not start, or its only connection failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum AhpError {
    /// The address is taken, or is not one of this machine's.
    #[error("cannot listen on {address}: {cause}")]
    #[non_exhaustive]
    Listen {
        /// What was asked for.
        address: SocketAddr,
        /// Why it failed.
        cause: io::Error,
    },
    /// The token is empty.
    #[error("the token is empty")]
    EmptyToken,
    /// The input could not be read, or had a message that was too large.
    #[error("the client's input cannot be read: {0}")]
    Input(io::Error),
    /// The client stopped reading, and too much output waited for it.
    #[error("the client does not read its output")]
    SlowClient,
    /// The store failed.
    #[error("{}", .0.with_cause())]
    Store(#[from] Error),
}

pub(crate) type Result<T = ()> = std::result::Result<T, RpcError>;

/// The error of a request. For an action, its message is the reason for the rejection.
#[derive(Debug, Serialize, thiserror::Error)]
#[error("{message}")]
pub(crate) struct RpcError {
    code: i32,
    message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    data: Option<Value>,
}

impl RpcError {
    pub(crate) fn new(code: i32, message: impl std::fmt::Display) -> Self {
        Self {
            code,
            message: message.to_string(),
            data: None,
        }
    }

    pub(crate) fn invalid(message: impl std::fmt::Display) -> Self {
        Self::new(json_rpc_error_codes::INVALID_PARAMS, message)
    }

    pub(crate) fn no_method(method: &str) -> Self {
        Self::new(
            json_rpc_error_codes::METHOD_NOT_FOUND,
            format!("there is no method `{method}`"),
        )
    }

    pub(crate) fn with_data(self, data: Value) -> Self {
        Self {
            data: Some(data),
            ..self
        }
    }

    /// Whether a session or chat does not exist.
    pub(crate) fn is_not_found(&self) -> bool {
        matches!(
            self.code,
            ahp_error_codes::SESSION_NOT_FOUND | ahp_error_codes::NOT_FOUND
        )
    }
}

/// Fails with invalid parameters, unless `condition` holds.
pub(crate) fn require(condition: bool, message: &str) -> Result {
    condition
        .then_some(())
        .ok_or_else(|| RpcError::invalid(message))
}

impl From<Error> for RpcError {
    fn from(error: Error) -> Self {
        let code = match &error {
            Error::SessionNotFound { .. }
            | Error::SessionDeleted { .. }
            | Error::SessionExcluded { .. } => ahp_error_codes::SESSION_NOT_FOUND,
            Error::ChatNotFound { .. } => ahp_error_codes::NOT_FOUND,
            Error::ChatBusy { .. } => ahp_error_codes::TURN_IN_PROGRESS,
            Error::DuplicateChat { .. } | Error::DuplicateTurn { .. } => {
                ahp_error_codes::ALREADY_EXISTS
            }
            Error::Conflict { .. } => ahp_error_codes::CONFLICT,
            Error::Invalid(_)
            | Error::InvalidId(_)
            | Error::TurnNotFound { .. }
            | Error::AmbiguousSession { .. } => json_rpc_error_codes::INVALID_PARAMS,
            _ => json_rpc_error_codes::INTERNAL_ERROR,
        };
        Self::new(code, error.with_cause()).with_data(json!({"kind": kind(&error)}))
    }
}

/// Tells apart the errors that share a code. Clients match on these names.
fn kind(error: &Error) -> &'static str {
    match error {
        Error::SessionNotFound { .. } => "sessionNotFound",
        Error::SessionDeleted { .. } => "sessionDeleted",
        Error::SessionExcluded { .. } => "sessionExcluded",
        Error::ChatNotFound { .. } => "chatNotFound",
        Error::TurnNotFound { .. } => "turnNotFound",
        Error::AmbiguousSession { .. } | Error::AmbiguousChat { .. } => "ambiguous",
        Error::Invalid(_) | Error::InvalidId(_) => "invalid",
        Error::DuplicateChat { .. } | Error::DuplicateTurn { .. } => "duplicate",
        Error::Conflict { .. } | Error::BackingTaken { .. } => "conflict",
        Error::ChatBusy { .. } => "chatBusy",
        Error::Agent(_) => "agent",
        Error::Store(error) if error.kind() == StoreErrorKind::Busy => "storeBusy",
        Error::Store(_) => "store",
        _ => "other",
    }
}

impl From<InvalidId> for RpcError {
    fn from(error: InvalidId) -> Self {
        Self::invalid(error)
    }
}

impl From<InvalidValue> for RpcError {
    fn from(error: InvalidValue) -> Self {
        Self::invalid(error)
    }
}

impl From<serde_json::Error> for RpcError {
    fn from(error: serde_json::Error) -> Self {
        Self::invalid(error)
    }
}
