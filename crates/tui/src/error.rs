//! Why the picker can fail.

use std::io;

/// A failure that closes the picker. A failure of the store is shown within the picker instead.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The terminal could not be set up, read or written.
    #[error("cannot use the terminal: {0}")]
    Terminal(#[from] io::Error),
    /// A change failed after the picker had closed.
    #[error("{0}")]
    Unsaved(String),
    /// The caller interrupted the picker.
    #[error("interrupted")]
    Interrupted,
    /// A thread panicked.
    #[error("the picker crashed")]
    Crashed,
}
