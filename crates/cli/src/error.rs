//! Failures, each with its next step.

use std::io;
use std::process::ExitCode;

use chatalog::{Error, InvalidValue, StoreErrorKind};

use crate::console::Console;

pub(crate) type Result<T> = std::result::Result<T, Failure>;

#[derive(Debug, thiserror::Error)]
pub(crate) enum Failure {
    #[error("{}", .0.with_cause())]
    Library(#[from] Error),
    #[error("the workspace cannot be used: {0}")]
    Workspace(InvalidValue),
    #[error("this system has no default data directory")]
    NoDataDir,
    #[error("cannot write the output: {0}")]
    Output(#[from] io::Error),
}

impl Failure {
    pub(crate) fn report(&self, console: &mut Console<'_>) -> ExitCode {
        // The reader has what it wanted, as with `chatalog list | head`.
        if matches!(self, Self::Output(error) if error.kind() == io::ErrorKind::BrokenPipe) {
            return ExitCode::SUCCESS;
        }
        console.error(&self.to_string());
        self.next_step().lines().for_each(|line| console.note(line));
        match self {
            Self::Workspace(_) | Self::Library(Error::NoReader { .. }) => ExitCode::from(2),
            _ => ExitCode::FAILURE,
        }
    }

    fn next_step(&self) -> String {
        let advice = match self {
            Self::Library(Error::AmbiguousSession { matches, .. }) => {
                let matches: Vec<_> = matches.iter().map(|uri| format!("  {uri}")).collect();
                return format!(
                    "Give more of the id, or one of these:\n{}",
                    matches.join("\n")
                );
            }
            Self::Library(Error::NoReader { available, .. }) => {
                let names: Vec<_> = available.iter().map(ToString::to_string).collect();
                return format!("Choose from: {}.", names.join(", "));
            }
            Self::Library(Error::SessionNotFound { .. } | Error::InvalidId(_)) => {
                "Run `chatalog` to import what is new and see the ids."
            }
            Self::Library(Error::ChatNotFound { .. }) => {
                "Leave `?chat=` out of the link to see all of the session's chats."
            }
            Self::Library(Error::Store(error)) => store_advice(error.kind()),
            Self::Library(_) => "Try again.",
            Self::Workspace(_) => "Give --workspace an absolute path.",
            Self::NoDataDir => "Give --data-dir, or set CHATALOG_DATA_DIR.",
            Self::Output(_) => "Check where the output is going.",
        };
        advice.to_owned()
    }
}

fn store_advice(kind: StoreErrorKind) -> &'static str {
    match kind {
        StoreErrorKind::Busy => "Try again when that process has finished.",
        StoreErrorKind::Missing | StoreErrorKind::Damaged => {
            "Nothing was changed. Restore the file from a backup, or import into a new --data-dir."
        }
        StoreErrorKind::Foreign => "The file was left as it is. Choose another --data-dir.",
        StoreErrorKind::TooNew => "The file was left as it is. Upgrade Chatalog.",
        _ => "Check the permissions and the free space there, or choose another --data-dir.",
    }
}
