//! All that differs between systems.

#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

#[cfg(unix)]
pub(crate) use unix::{Interrupts, create_private, hand_over};
#[cfg(windows)]
pub(crate) use windows::{Interrupts, create_private, hand_over};
