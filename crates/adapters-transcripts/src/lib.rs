//! Readers for the files that coding agents leave on disk, and [`live`] decoders for the output of
//! running agents. Nothing in this crate changes an agent's files, and only reviving adds any.
//!
//! The formats are internal and change often, so each reader relies on the shape of a record and
//! not on a version number. Every record that contains prose ends up in a turn, is left out by a
//! named rule, or is reported with its file and line.

mod archive;
mod build;
mod dialect;
mod digest;
mod folders;
mod format;
mod incremental;
mod json;
pub mod live;
mod originals;
mod parse;
mod problems;
mod providers;
mod reading;
mod scan;
mod source;
mod spill;
#[cfg(test)]
mod testing;

pub use folders::AgentFolders;
pub use providers::claude::entries::ClaudeEntries;
