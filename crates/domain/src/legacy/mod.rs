//! The rules for exchanging sessions with a profile of VS Code's Agent Host.
//!
//! "Ours" is what Chatalog holds, and "theirs" what the profile holds. Some fields are shared: both
//! sides change them, and they are merged against the state that the profile had when it was last
//! seen. Everything else only comes from there.

mod foreign;
mod link;
mod merge;
mod shared;
#[cfg(test)]
mod tests;

pub use foreign::{Era, ForeignItem, ForeignSession, Identity, Lineage, LocalTurn, Standing};
pub use link::{Marker, ProfileLink};
pub use merge::{Conflict, ConflictField};
pub use shared::{NamedTitle, SharedChat, SharedState};
