//! Migrating from, and mirroring into, a profile that the real program wrote and others made from it.

mod backings;
mod contents;
mod deletions;
mod eras;
mod library;
mod mirroring;
pub(crate) mod profile;
mod sources;
