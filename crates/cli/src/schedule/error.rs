//! Why a job could not be scheduled.

use std::io;
use std::path::PathBuf;

#[derive(Debug, thiserror::Error)]
pub(crate) enum ScheduleError {
    #[error("a path has a control character or is not Unicode, so a scheduler cannot take it")]
    BadPath,
    #[error("{}: {}", .0.display(), .1)]
    Io(PathBuf, io::Error),
    #[error("`{command}` failed: {message}")]
    Refused { command: String, message: String },
}
