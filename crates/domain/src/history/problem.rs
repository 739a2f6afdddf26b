//! Problems that an import reports.

use std::fmt;
use std::path::{Path, PathBuf};

use serde::{Serialize, Serializer};

/// Something that an import could not read or store. The rest of the import continued.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[non_exhaustive]
pub struct Problem {
    /// The file or folder.
    #[serde(serialize_with = "Problem::serialize_path")]
    pub path: PathBuf,
    /// The line, counted from 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub line: Option<u64>,
    /// The cause. Never quotes a conversation.
    pub message: String,
}

impl Problem {
    /// A problem with a whole file or folder.
    #[doc(hidden)]
    pub fn new(path: impl Into<PathBuf>, cause: impl fmt::Display) -> Self {
        Self {
            path: path.into(),
            line: None,
            message: cause.to_string(),
        }
    }

    /// Narrows the problem to one line.
    #[must_use]
    #[doc(hidden)]
    pub fn at_line(mut self, line: u64) -> Self {
        self.line = Some(line);
        self
    }

    /// Serializes a path lossily, so that a non-Unicode path does not fail the whole report.
    #[doc(hidden)]
    pub fn serialize_path<S: Serializer>(path: &Path, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&path.display())
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.path.display())?;
        if let Some(line) = self.line {
            write!(f, ":{line}")?;
        }
        write!(f, ": {}", self.message)
    }
}
