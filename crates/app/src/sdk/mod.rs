//! The session stores of the agent SDKs. Their entries go into the raw log of a session's default chat,
//! and are also decoded into turns.

mod claude;
mod entry_files;
mod log;
mod openai;
#[cfg(test)]
mod tests;

pub use claude::{ClaudeStore, StoredSession};
pub use openai::OpenaiStore;
