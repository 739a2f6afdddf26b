//! Readers for the files that Claude Code, Codex and Copilot CLI leave on disk. They only ever read.
//!
//! The formats are internal and change often, so each reader goes by the shape of a record and not
//! by a version number. It takes what it understands, counts the types that it does not know, and
//! reports what it loses.

mod claude;
mod codex;
mod copilot;
mod files;
mod folders;
mod json;
mod lines;
pub mod live;
mod losses;
mod session;
mod source;
#[cfg(test)]
mod testing;

pub use folders::AgentFolders;
