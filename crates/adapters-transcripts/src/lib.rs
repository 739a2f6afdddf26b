//! Readers for the files that coding agents leave on disk, and in [`live`] decoders for what they
//! print while they work. They only ever read.
//!
//! The formats are internal and change often, so each reader goes by the shape of a record and not
//! by a version number. Each record that holds words ends up in a turn, is left out by a named
//! rule, or is reported with its file and line.

mod claude;
mod codex;
mod copies;
mod copilot;
mod document;
mod files;
mod folders;
mod gemini;
mod json;
mod lines;
pub mod live;
mod losses;
mod memo;
mod opencode;
mod platform;
mod session;
mod source;
mod sqlite;
#[cfg(test)]
mod testing;
mod trail;
mod verdict;
mod watch;

pub use folders::AgentFolders;
