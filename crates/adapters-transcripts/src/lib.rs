//! Readers for the files that coding agents leave on disk, and [`live`] decoders for the output of
//! running agents. Nothing in this crate writes to an agent's files.
//!
//! The formats are internal and change often, so each reader relies on the shape of a record and
//! not on a version number. Every record that contains prose ends up in a turn, is left out by a
//! named rule, or is reported with its file and line.

mod build;
mod digest;
mod folders;
mod incremental;
mod json;
pub mod live;
mod parse;
mod problems;
mod providers;
mod scan;
mod source;
mod spill;
#[cfg(test)]
mod testing;

pub use folders::AgentFolders;
