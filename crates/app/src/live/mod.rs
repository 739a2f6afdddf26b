//! Chats that are running: recording them, following them, and sending them to their agents.
//!
//! Whoever writes a running turn holds the chat's lease. A [`Recording`] does that for a host's own
//! agent, and the runner of a queue makes one for the agent that it starts.

mod channel;
mod continuation;
mod leases;
mod queue;
mod recording;
mod runner;
mod saver;
mod storing;
mod subscription;
#[cfg(test)]
mod tests;
mod turn;

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

pub(crate) use channel::Channels;
pub use queue::{Prompt, Sent};
pub use recording::{Recorded, Recording};
pub(crate) use saver::Savers;
pub use subscription::{ChatEvent, Subscription};

/// How often to look for what another process has done.
const POLL_INTERVAL: Duration = Duration::from_millis(100);

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
