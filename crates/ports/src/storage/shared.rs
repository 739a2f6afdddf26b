//! What a store on a server offers the machines that share it.

use async_trait::async_trait;
use chatalog_domain::{ChatRecord, SessionUri};

use crate::StoreError;

/// The optional capability of a store that several machines use. Without it, callers poll.
#[cfg_attr(feature = "testing", mockall::automock)]
#[async_trait]
pub trait SharedStorage: Send + Sync {
    /// Waits until the topic may have changed since `seen` was returned, or for a few seconds at most.
    /// A caller that reads after each wait, and passes the result to the next, misses no change.
    async fn wait(&self, topic: &Topic, seen: Seen) -> Seen;

    /// Waits a limited time until no other process has the turn to update the search index, and keeps the turn
    /// until the result is dropped. This only saves work, so it never fails.
    async fn take_indexing_turn(&self) -> Box<dyn Send + Sync>;

    /// The chats that have queued messages and no holder.
    async fn waiting_chats(&self) -> Result<Vec<ChatRecord>, StoreError>;
}

/// What can be waited for.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Topic {
    /// A visible change to the list.
    List,
    /// A queued message, or the end of a lease, in any chat.
    Queues,
    /// A change to the session's row or to one of its chats, or the end of a lease on one.
    Session(SessionUri),
}

/// How many notifications a waiter has seen. The default is none.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Seen(pub u64);
