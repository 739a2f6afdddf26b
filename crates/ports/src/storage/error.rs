//! How a store fails.

use std::fmt;

/// The cause of a failure, of a type that only its adapter knows.
pub type BoxError = Box<dyn std::error::Error + Send + Sync>;

/// A store could not do what was asked.
#[derive(Debug, thiserror::Error)]
#[error("{place} {kind}")]
pub struct StoreError {
    kind: StoreErrorKind,
    place: String,
    source: Option<BoxError>,
}

/// The failures of a store, grouped by what the caller can do about them.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum StoreErrorKind {
    /// Another writer held a lock for too long. Try again.
    #[error("is locked by another process")]
    Busy,
    /// A database that should exist does not.
    #[error("is missing")]
    Missing,
    /// A database cannot be understood. It was left as it is.
    #[error("is damaged")]
    Damaged,
    /// The catalog lacks sessions, because its rebuild has not finished.
    #[error("has not been rebuilt completely")]
    Incomplete,
    /// The data directory is a backup that never finished, and so lacks an unknown part.
    #[error("is a backup that was cut short")]
    UnfinishedBackup,
    /// A database belongs to another program. It was left as it is.
    #[error("is not a Chatalog database")]
    Foreign,
    /// A database needs a later version of Chatalog. It was left as it is.
    #[error("was written by a newer version of Chatalog")]
    TooNew,
    /// The storage back end lacks the capability that the call needs.
    #[error("is not supported by this storage")]
    Unsupported,
    /// The system refused, as when the disk is full or a permission is lacking.
    #[error("cannot be accessed")]
    Unavailable,
    /// The database server is down or has refused, or its URL is wrong. If the connection was lost
    /// during a write, that write may or may not have been stored.
    #[error("cannot be used")]
    Unreachable,
    /// This process was running a chat when it lost its connection, and another may be running it now.
    #[error("is no longer run by this process")]
    LeaseLost,
    /// The process has reached a limit on its memory.
    #[error("cannot be held in the memory that this process may use")]
    OutOfMemory,
}

impl StoreError {
    /// A failure of the database or folder at `place`.
    #[doc(hidden)]
    pub fn new(kind: StoreErrorKind, place: impl fmt::Display) -> Self {
        Self {
            kind,
            place: place.to_string(),
            source: None,
        }
    }

    /// Adds the underlying cause.
    #[must_use]
    #[doc(hidden)]
    pub fn because(mut self, cause: impl Into<BoxError>) -> Self {
        self.source = Some(cause.into());
        self
    }

    /// What kind of failure this is.
    pub fn kind(&self) -> StoreErrorKind {
        self.kind
    }
}
