//! Running blocking work, and naming what went wrong in it.

use std::fs::TryLockError;
use std::io;
use std::path::{Path, PathBuf};

use chatalog_ports::{BoxError, StoreError, StoreErrorKind};
use rusqlite::{ErrorCode, ffi};

pub(crate) type Result<T, E = Failure> = std::result::Result<T, E>;

/// A failure that does not know yet which file it belongs to.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Failure {
    #[error(transparent)]
    Sqlite(#[from] rusqlite::Error),
    #[error(transparent)]
    Io(#[from] io::Error),
    /// The cause is left out, because a parser's message can quote the conversation.
    #[error("{0} cannot be decoded")]
    Undecodable(&'static str),
    #[error("{0}")]
    Refused(StoreErrorKind),
    #[error("SQLite {0} can corrupt a shared database; 3.51.3 or later is needed")]
    UnsafeSqlite(&'static str),
}

impl Failure {
    pub(crate) fn kind(&self) -> StoreErrorKind {
        use rusqlite::Error as Sqlite;
        match self {
            Self::Refused(kind) => *kind,
            Self::Undecodable(_)
            | Self::Sqlite(
                Sqlite::InvalidColumnType(..)
                | Sqlite::FromSqlConversionFailure(..)
                | Sqlite::IntegralValueOutOfRange(..),
            ) => StoreErrorKind::Damaged,
            Self::Sqlite(error) => match error.sqlite_error_code() {
                Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked) => StoreErrorKind::Busy,
                Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => {
                    StoreErrorKind::Damaged
                }
                // Our statements are fixed, so the file lacks a table or column that it should have.
                Some(ErrorCode::Unknown) => StoreErrorKind::Damaged,
                None if matches!(
                    error,
                    Sqlite::SqlInputError { .. } | Sqlite::QueryReturnedNoRows
                ) =>
                {
                    StoreErrorKind::Damaged
                }
                _ => StoreErrorKind::Unavailable,
            },
            Self::Io(_) | Self::UnsafeSqlite(_) => StoreErrorKind::Unavailable,
        }
    }

    pub(crate) fn at(self, path: &Path) -> StoreError {
        let error = StoreError::new(self.kind(), path.display());
        match self {
            Self::Refused(_) => error,
            Self::Sqlite(cause) => match plain_cause(&cause) {
                Some(plain) => error.because(plain),
                None => error.because(Self::Sqlite(cause)),
            },
            cause => error.because(cause),
        }
    }
}

impl From<TryLockError> for Failure {
    fn from(error: TryLockError) -> Self {
        match error {
            TryLockError::WouldBlock => Self::Refused(StoreErrorKind::Busy),
            TryLockError::Error(error) => error.into(),
        }
    }
}

/// SQLite calls a full disk an "I/O error", and a mere read in a read-only folder a write.
fn plain_cause(error: &rusqlite::Error) -> Option<&'static str> {
    match error.sqlite_error()?.extended_code.get() {
        ffi::SQLITE_READONLY_DIRECTORY => {
            Some("permission to keep its log in its folder is denied")
        }
        ffi::SQLITE_READONLY => Some("permission to write it or its log is denied"),
        ffi::SQLITE_IOERR_WRITE | ffi::SQLITE_IOERR_SHMOPEN | ffi::SQLITE_IOERR_SHMSIZE => {
            Some("the disk is full or failing, or the file is too large")
        }
        _ => None,
    }
}

/// Runs `work` off the async threads, and blames `path` if it fails.
pub(crate) async fn blocking<T: Send + 'static>(
    path: PathBuf,
    work: impl FnOnce(&Path) -> Result<T> + Send + 'static,
) -> Result<T, StoreError> {
    let task = tokio::task::spawn_blocking(move || work(&path).map_err(|cause| cause.at(&path)));
    task.await.unwrap_or_else(|stopped| {
        let error = StoreError::new(StoreErrorKind::Unavailable, "the data directory");
        Err(error.because(BoxError::from(stopped)))
    })
}
