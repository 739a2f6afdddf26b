//! Live chats: from a provider's events to actions, and from actions to chat state.
//!
//! An adapter turns a provider's output into [`AgentEvent`]s. A [`StreamMachine`] turns those into
//! [`Update`]s, most of which are [`Action`]s on a chat, and [`Chat::apply`](crate::Chat::apply)
//! applies the actions. An [`ActionLog`] is a normalised log of actions, for comparing two runs.
//!
//! The design follows VS Code's Agent Host.

mod action;
mod calls;
mod catch_up;
mod early_events;
mod event;
mod invalid_line;
pub(crate) mod journal;
mod machine;
mod reducer;
mod snapshot;
#[cfg(test)]
mod tests;
mod update;
mod writer;

pub use action::{Action, ActionRecord, ErrorPart, ToolResult};
pub use catch_up::{CatchUp, catch_up};
pub use event::{AgentEvent, EventKind, Fact, Outcome, Permission, SubagentStart, ToolRequest};
pub use invalid_line::InvalidLine;
pub use machine::StreamMachine;
pub use reducer::InvalidAction;
pub use snapshot::{ActionLog, Difference, DifferingAction, Order};
pub use update::{Spawned, Update};
