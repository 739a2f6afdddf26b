//! Chats that are running: recording them, following them, and sending them to their agents.
//!
//! The writer of a running turn holds the chat's lease, through a recording. A host creates the
//! recording for its own agent, and a queue's runner creates one for the agent that it starts.

mod channel;
mod continuation;
mod prompt;
mod queue;
mod recording;
mod revival;
mod subscription;
#[cfg(test)]
mod tests;
mod transcripts;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub(crate) use channel::Channels;
pub(crate) use continuation::Continuation;
pub use prompt::Prompt;
pub use queue::NewSubagent;
pub(crate) use queue::{Accepted, Completion, Queue};
pub(crate) use recording::{Feed, Recorder};
pub use revival::{ReviveOptions, Revived};
pub(crate) use subscription::Subscriptions;
pub use subscription::{ChatEvent, SessionSubscription, Subscription, SubscriptionEvent};
pub use transcripts::TranscriptState;
pub(crate) use transcripts::Transcripts;

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
