//! What a successful write or deletion reports.

use crate::{Error, Result};

/// The result of a successful write. In every case the change survives a crash.
#[derive(Debug)]
#[non_exhaustive]
pub enum WriteOutcome {
    /// The change is stored, and lists show it.
    Listed,
    /// The stored state already matched the request, so nothing was written.
    Unchanged,
    /// The change is stored, but updating the catalog failed with this error. The session's row is
    /// marked dirty, and the next list or reconciliation repairs it.
    ListBehind(Box<Error>),
    /// The change is stored and listed, but mirroring it to the attached profile of VS Code failed
    /// with this error. The next import or synchronisation retries.
    MirrorBehind(Box<Error>),
}

/// A value that a write created, with the write's outcome.
#[derive(Debug)]
#[non_exhaustive]
pub struct Saved<T> {
    /// The created value.
    pub value: T,
    /// Whether lists show the value yet.
    pub outcome: WriteOutcome,
}

/// The result of a successful deletion. In every case the deletion is final.
#[derive(Debug)]
#[non_exhaustive]
pub enum DeleteOutcome {
    /// All the data was removed.
    Removed,
    /// The deletion is in the ledger, but the removal stopped with this error, so the session or
    /// chat may still be listed. The next import, deletion or reconciliation finishes the removal.
    Unfinished(Box<Error>),
}

impl<T> Saved<T> {
    /// Converts the value, and keeps the outcome.
    pub fn map<U>(self, convert: impl FnOnce(T) -> U) -> Saved<U> {
        self.outcome.with(convert(self.value))
    }
}

impl WriteOutcome {
    pub(crate) fn with<T>(self, value: T) -> Saved<T> {
        Saved {
            value,
            outcome: self,
        }
    }

    /// Adds the result of telling the observer about the write.
    pub(crate) fn after<T>(self, observed: Result<T>) -> Self {
        match (self, observed) {
            (Self::Listed | Self::Unchanged, Err(error)) => Self::MirrorBehind(error.into()),
            (outcome, _) => outcome,
        }
    }

    /// Fails if the catalog row was not updated. Use it where updating the row is the purpose of
    /// the write.
    pub(crate) fn require_listed(self) -> Result<()> {
        match self {
            Self::ListBehind(error) => Err(*error),
            Self::Listed | Self::Unchanged | Self::MirrorBehind(_) => Ok(()),
        }
    }
}
