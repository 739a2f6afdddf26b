//! How a use case fails.

use std::fmt::Write as _;
use std::path::PathBuf;

use chatalog_domain::legacy::Era;
use chatalog_domain::{
    ChatId, Exclusion, InvalidId, InvalidValue, LedgerEntry, PayloadError, Problem, ProviderId,
    SessionUri, TurnId,
};
use chatalog_ports::{StoreError, StoreErrorKind};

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
    /// The session was deleted.
    #[error("{session} was deleted")]
    #[non_exhaustive]
    SessionDeleted {
        /// The session.
        session: SessionUri,
    },
    /// The session is excluded.
    #[error("{session} is excluded: {reason}")]
    #[non_exhaustive]
    SessionExcluded {
        /// The session.
        session: SessionUri,
        /// The reason for the exclusion.
        reason: String,
    },
    /// No deleted or excluded session has this URI or id.
    #[error("no deleted session matches `{reference}`")]
    #[non_exhaustive]
    NotDeleted {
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
    /// Several chats have an id that starts or ends like this.
    #[error("`{reference}` matches more than one chat")]
    #[non_exhaustive]
    AmbiguousChat {
        /// What was asked for.
        reference: String,
        /// The chats that match.
        matches: Vec<ChatId>,
    },
    /// The chat has no such turn.
    #[error("the chat `{chat}` has no turn `{turn}`")]
    #[non_exhaustive]
    TurnNotFound {
        /// The chat.
        chat: ChatId,
        /// The turn.
        turn: TurnId,
    },
    /// The chat has a turn with this id already.
    #[error("the chat `{chat}` already has a turn `{turn}`")]
    #[non_exhaustive]
    DuplicateTurn {
        /// The chat.
        chat: ChatId,
        /// The turn.
        turn: TurnId,
    },
    /// The session has a chat with this id already.
    #[error("{session} already has a chat `{chat}`")]
    #[non_exhaustive]
    DuplicateChat {
        /// The session.
        session: SessionUri,
        /// The chat.
        chat: ChatId,
    },
    /// A process is running or recording the chat.
    #[error("the chat `{chat}` of {session} is running")]
    #[non_exhaustive]
    ChatBusy {
        /// The session.
        session: SessionUri,
        /// The chat.
        chat: ChatId,
    },
    /// The provider's conversation already backs another chat, or was deleted.
    #[error("the conversation that {session} was given belongs to another chat, or was deleted")]
    #[non_exhaustive]
    BackingTaken {
        /// The session.
        session: SessionUri,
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
    /// A kept transcript could not be written back. No file was overwritten or left half written.
    #[error("the transcript was not written back: {problem}")]
    #[non_exhaustive]
    NotRevived {
        /// The file, and the cause.
        problem: Problem,
    },
    /// The async API was opened outside a Tokio runtime.
    #[error("there is no Tokio runtime; open Chatalog within one, or use `chatalog::blocking`")]
    NoRuntime,
    /// The blocking API was called within a Tokio runtime.
    #[error(
        "`chatalog::blocking` cannot be called within a Tokio runtime; use the async API there"
    )]
    InsideRuntime,
    /// A profile of VS Code cannot be used as asked.
    #[error(transparent)]
    Legacy(#[from] LegacyError),
    /// An agent cannot be run.
    #[error(transparent)]
    Agent(#[from] chatalog_ports::AgentError),
    /// A link or URI is malformed.
    #[error(transparent)]
    InvalidId(#[from] InvalidId),
    /// A value or a request is malformed or beyond a limit. Nothing was changed.
    #[error(transparent)]
    Invalid(#[from] InvalidValue),
    /// A database or the data directory failed.
    #[error(transparent)]
    Store(#[from] StoreError),
}

/// Why a profile of VS Code cannot be used as asked.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum LegacyError {
    /// The folder has no database of the Agent Host.
    #[error("{} is not a profile of VS Code: it has no User/globalStorage/agent-host.db", folder.display())]
    #[non_exhaustive]
    NotAProfile {
        /// What was asked for.
        folder: PathBuf,
    },
    /// The profile's layout is too new to be mirrored into.
    #[error("{} has a newer layout (era {era}) than can be mirrored into", profile.display())]
    #[non_exhaustive]
    UnsupportedEra {
        /// The profile.
        profile: PathBuf,
        /// The version of the profile's layout.
        era: Era,
    },
    /// No profile is attached.
    #[error("no profile of VS Code is attached")]
    NotAttached,
    /// Another profile is attached.
    #[error("{} is attached already", profile.display())]
    #[non_exhaustive]
    AlreadyAttached {
        /// The attached profile.
        profile: PathBuf,
    },
    /// The `legacy` feature is off.
    #[error("this build of Chatalog cannot use profiles of VS Code")]
    Disabled,
    /// One of the profile's files failed.
    #[error(transparent)]
    Profile(#[from] StoreError),
}

/// An oversized payload is reported as an exceeded limit, because hosts never see a payload.
#[doc(hidden)]
impl From<PayloadError> for Error {
    fn from(error: PayloadError) -> Self {
        Self::Invalid(InvalidValue::new(error.to_string()))
    }
}

impl Error {
    pub(crate) fn not_found(reference: &impl ToString) -> Self {
        let reference = reference.to_string();
        Self::SessionNotFound { reference }
    }

    pub(crate) fn no_chat(session: &SessionUri, chat: &ChatId) -> Self {
        Self::ChatNotFound {
            session: session.clone(),
            chat: chat.clone(),
        }
    }

    /// The error for a session that this ledger entry deletes or excludes. `None` for other entries.
    pub(crate) fn blocked_by(standing: LedgerEntry) -> Option<Self> {
        match standing {
            LedgerEntry::DeleteSession { session, .. } => Some(Self::SessionDeleted { session }),
            LedgerEntry::Exclude(Exclusion {
                session, reason, ..
            }) => Some(Self::SessionExcluded { session, reason }),
            _ => None,
        }
    }

    /// Whether the session is unknown, deleted or excluded.
    pub(crate) fn is_missing_session(&self) -> bool {
        matches!(
            self,
            Self::SessionNotFound { .. }
                | Self::SessionDeleted { .. }
                | Self::SessionExcluded { .. }
        )
    }

    /// Whether the chat or its session is missing.
    pub(crate) fn is_missing_chat(&self) -> bool {
        self.is_missing_session() || matches!(self, Self::ChatNotFound { .. })
    }

    /// Whether a store failed in a way that may not happen on a retry.
    pub(crate) fn is_transient(&self) -> bool {
        use StoreErrorKind::{Busy, OutOfMemory, Unavailable, Unreachable};
        matches!(self, Self::Store(error) if matches!(error.kind(), Busy | Unavailable | Unreachable | OutOfMemory))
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
