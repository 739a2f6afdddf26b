//! What a successful write or deletion reports.

use crate::{Error, Result};

/// What became of a write that succeeded. In each case the change survives a crash.
#[derive(Debug)]
#[non_exhaustive]
pub enum WriteOutcome {
    /// The change is stored, and lists show it.
    Listed,
    /// Everything was as asked already, so nothing was written.
    Unchanged,
    /// The change is stored, but the catalog failed for this reason. The session's row is marked
    /// dirty, and the next list or reconciliation brings it up to date.
    ListBehind(Box<Error>),
    /// The change is stored and listed, but the attached profile of VS Code did not get it, for this
    /// reason. The next import or synchronisation tries again.
    MirrorBehind(Box<Error>),
}

/// Something that a write made, with the write's outcome.
#[derive(Debug)]
#[non_exhaustive]
pub struct Saved<T> {
    /// What was made.
    pub value: T,
    /// Whether lists show it yet.
    pub outcome: WriteOutcome,
}

/// What became of a deletion that succeeded. In each case it is final.
#[derive(Debug)]
#[non_exhaustive]
pub enum DeleteOutcome {
    /// Nothing is left.
    Removed,
    /// It is in the ledger, but the work stopped for this reason, perhaps before it left the list.
    /// The next import, deletion or reconciliation carries on.
    Unfinished(Box<Error>),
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

    /// Fails unless the row was updated, for callers that write only to update it.
    pub(crate) fn require_listed(self) -> Result<()> {
        match self {
            Self::ListBehind(error) => Err(*error),
            Self::Listed | Self::Unchanged | Self::MirrorBehind(_) => Ok(()),
        }
    }
}
