//! The rules for exchanging sessions with a profile of VS Code's Agent Host.
//!
//! "Ours" is Chatalog's data, and "theirs" is the profile's. Both sides can change the shared
//! fields, which get a three-way merge whose base is the profile's last seen state. All other
//! fields are only copied from the profile.

mod foreign;
mod link;
mod merge;
mod shared;
#[cfg(test)]
mod tests;

pub use foreign::{Era, ForeignItem, ForeignSession, Identity, Lineage, LocalTurn, Standing};
pub use link::ProfileLink;
pub use merge::{Conflict, ConflictField};
pub use shared::{Marker, NamedTitle, SharedChat, SharedState};
