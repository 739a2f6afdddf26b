//! Runs coding agents as child processes, over the Agent Client Protocol.

mod command;
mod connection;
mod errors;
mod opening;
mod platform;
mod process;
mod prompt;
mod runtime;
mod session;
mod tool_call;
mod translation;

pub use command::{AgentCommand, ToolServer};
pub use runtime::{AcpRuntime, Settings};
