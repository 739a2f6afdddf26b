//! What must hold when processes die, and when files or disks fail.

#[cfg(target_os = "linux")]
mod contents;
#[cfg(target_os = "linux")]
mod disk;
#[cfg(target_os = "linux")]
mod kills;
mod model;
