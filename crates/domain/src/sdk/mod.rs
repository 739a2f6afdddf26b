//! What the agent SDKs store: their entries in a chat's raw log, and how those become turns.

mod batch;
pub mod claude;
pub mod openai;

pub use batch::{Batch, Entry, Purpose};
