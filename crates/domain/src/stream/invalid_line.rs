//! The error for one line of a stream or log.

/// A line of a provider's output or of an action log that cannot be read.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {cause}")]
#[non_exhaustive]
pub struct InvalidLine {
    /// The line, counted from 1.
    pub line: usize,
    /// What is wrong with the line. Never quotes a conversation.
    pub cause: String,
}

impl InvalidLine {
    /// An error in the given line.
    #[doc(hidden)]
    pub fn new(line: usize, cause: impl Into<String>) -> Self {
        let cause = cause.into();
        Self { line, cause }
    }
}
