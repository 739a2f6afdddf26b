//! The turns of chats.

use async_trait::async_trait;
use chatalog_domain::{ChatRecord, StorageId, StoredTurn};

use crate::StoreError;

/// The database of each chat. A default chat's is its session's.
#[cfg_attr(feature = "testing", mockall::automock)]
#[async_trait]
pub trait ChatStore: Send + Sync {
    /// One consistent view of a chat: its current turns in order, then any superseded ones.
    async fn read(&self, storage: &StorageId, scope: TurnScope) -> Result<StoredChat, StoreError>;

    /// Replaces the record of a peer or subagent chat, and adds or replaces turns by their ids.
    async fn write(&self, change: StoredChat) -> Result<(), StoreError>;
}

/// Which turns to read.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TurnScope {
    /// The conversation as its user sees it.
    Current,
    /// The rewound turns as well.
    WithSuperseded,
}

/// A chat's record with some or all of its turns.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct StoredChat {
    /// The chat, including where it is stored.
    pub record: ChatRecord,
    /// Its turns.
    pub turns: Vec<StoredTurn>,
}
