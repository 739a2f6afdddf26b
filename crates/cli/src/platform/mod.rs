//! Platform-specific code.

#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

#[cfg(unix)]
pub(crate) use unix::{Interrupts, create_private, exec};
#[cfg(windows)]
pub(crate) use windows::{Interrupts, create_private, exec};
