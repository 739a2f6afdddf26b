//! Runs blocking work, and converts its errors to `StoreError`.

use std::fs::TryLockError;
use std::io;
use std::path::{Path, PathBuf};

use chatalog_ports::{BoxError, StoreError, StoreErrorKind};
use rusqlite::{ErrorCode, ffi};

use crate::platform::is_in_use;

/// A result whose error defaults to [`Failure`].
pub type Result<T, E = Failure> = std::result::Result<T, E>;

/// An error without a file path. [`Failure::at`] adds the path.
#[derive(Debug, thiserror::Error)]
pub enum Failure {
    /// An SQLite call failed.
    #[error(transparent)]
    Sqlite(#[from] rusqlite::Error),
    /// A file operation failed.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// Names a stored value that is invalid. The parser's message is omitted, because it can quote
    /// the conversation.
    #[error("{0} cannot be decoded")]
    Undecodable(&'static str),
    /// An error that its kind describes fully.
    #[error("{0}")]
    Refused(StoreErrorKind),
    /// The linked SQLite, whose version this holds, has a known WAL bug.
    #[error("SQLite {0} can corrupt a shared database; 3.51.3 or later is needed")]
    UnsafeSqlite(&'static str),
}

impl Failure {
    /// Classifies the error.
    pub fn kind(&self) -> StoreErrorKind {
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
                Some(ErrorCode::OutOfMemory) => StoreErrorKind::OutOfMemory,
                // Our SQL is valid, so the file must lack an expected table or column.
                Some(ErrorCode::Unknown) => StoreErrorKind::Damaged,
                None if matches!(error, Sqlite::SqlInputError { .. }) => StoreErrorKind::Damaged,
                None if matches!(error, Sqlite::QueryReturnedNoRows) => StoreErrorKind::Damaged,
                _ => StoreErrorKind::Unavailable,
            },
            Self::Io(error) if is_in_use(error) => StoreErrorKind::Busy,
            Self::Io(_) | Self::UnsafeSqlite(_) => StoreErrorKind::Unavailable,
        }
    }

    /// Attributes the error to the file at `path`.
    pub fn at(self, path: &Path) -> StoreError {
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

/// Rewords misleading SQLite errors: a full disk is reported as an "I/O error", and a read in a
/// read-only folder as a failed write.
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

/// Runs `work` on a blocking thread, and attributes any error to `path`.
pub async fn blocking<T: Send + 'static>(
    path: PathBuf,
    work: impl FnOnce(&Path) -> Result<T> + Send + 'static,
) -> Result<T, StoreError> {
    let task = crate::run_blocking(move || work(&path).map_err(|cause| cause.at(&path)));
    task.await.unwrap_or_else(|stopped| {
        let error = StoreError::new(StoreErrorKind::Unavailable, "the data directory");
        Err(error.because(BoxError::from(stopped)))
    })
}
