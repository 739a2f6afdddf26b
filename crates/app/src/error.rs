//! How a use case fails.

use std::fmt::Write as _;

use chatalog_domain::{ChatId, InvalidId, PayloadError, ProviderId, SessionUri};
use chatalog_ports::StoreError;

/// The result of a call to Chatalog.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call to Chatalog failed. Messages carry ids and paths, never conversation text.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// No session has this URI or id.
    #[error("no session matches `{reference}`")]
    #[non_exhaustive]
    SessionNotFound {
        /// What was asked for.
        reference: String,
    },
    /// Several sessions have an id that starts or ends like this.
    #[error("`{reference}` matches more than one session")]
    #[non_exhaustive]
    AmbiguousSession {
        /// What was asked for.
        reference: String,
        /// Some of the sessions that match.
        matches: Vec<SessionUri>,
    },
    /// The session has no such chat.
    #[error("{session} has no chat `{chat}`")]
    #[non_exhaustive]
    ChatNotFound {
        /// The session.
        session: SessionUri,
        /// What was asked for.
        chat: ChatId,
    },
    /// An import was limited to a provider whose files cannot be read.
    #[error("there is no reader for the history of `{provider}`")]
    #[non_exhaustive]
    NoReader {
        /// What was asked for.
        provider: ProviderId,
        /// The providers that have a reader.
        available: Vec<ProviderId>,
    },
    /// Another writer changed the session's chats at the same moment. Try again.
    #[error("the chats of {session} were changed by another writer")]
    #[non_exhaustive]
    Conflict {
        /// The session.
        session: SessionUri,
    },
    /// A link or URI is malformed.
    #[error(transparent)]
    InvalidId(#[from] InvalidId),
    /// The session's list payload would be out of bounds.
    #[error(transparent)]
    Payload(#[from] PayloadError),
    /// A database or the data directory failed.
    #[error(transparent)]
    Store(#[from] StoreError),
}

impl Error {
    pub(crate) fn not_found(reference: &impl ToString) -> Self {
        Self::SessionNotFound {
            reference: reference.to_string(),
        }
    }

    /// The message and its underlying cause, on one line.
    pub fn with_cause(&self) -> String {
        let mut message = self.to_string();
        if let Some(cause) = std::error::Error::source(self) {
            let _infallible = write!(message, ": {cause}");
        }
        message
    }
}
