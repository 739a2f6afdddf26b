//! Readers for the files that coding agents leave on disk, and in [`live`] decoders for what they
//! print while they work. They only ever read.
//!
//! The formats are internal and change often, so each reader goes by the shape of a record and not
//! by a version number. Each record that holds words ends up in a turn, is left out by a named
//! rule, or is reported with its file and line.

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
#[cfg(test)]
mod testing;

pub use folders::AgentFolders;
