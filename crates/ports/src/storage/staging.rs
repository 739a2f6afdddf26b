//! Creating databases in batches.

use async_trait::async_trait;
use chatalog_domain::{Item, StorageId, StoredTurn};

use crate::{SessionChange, StoreError, StoredChat};

/// Creates databases in batches, so that many share the cost of one sync.
///
/// A batch is filled, published, registered in the catalog and then settled. If its process dies on
/// the way, the batch is found again, so no crash leaves a database that nothing refers to.
#[cfg_attr(feature = "testing", mockall::automock)]
#[async_trait]
pub trait Staging: Send + Sync {
    /// Starts an empty batch.
    async fn begin(&self) -> Result<Box<dyn Batch>, StoreError>;

    /// Takes over the batches that were dropped without being settled.
    async fn abandoned(&self) -> Result<Vec<Box<dyn Batch>>, StoreError>;
}

/// New databases that become durable together.
#[cfg_attr(feature = "testing", mockall::automock)]
#[async_trait]
pub trait Batch: Send + Sync {
    /// A name that no database has ever had.
    fn allocate(&self) -> StorageId;

    /// Adds turns and items to a database that is still to be [created](Self::create), so that a long chat
    /// need not be in memory at once.
    async fn prepare(
        &self,
        storage: &StorageId,
        turns: Vec<StoredTurn>,
        items: Vec<Item>,
    ) -> Result<(), StoreError>;

    /// Creates databases under allocated names. They are neither readable nor durable yet.
    async fn create(&self, databases: Vec<NewDatabase>) -> Result<(), StoreError>;

    /// Makes the batch's databases durable and readable.
    async fn publish(&self) -> Result<(), StoreError>;

    /// The databases that were published.
    async fn published(&self) -> Result<Vec<StorageId>, StoreError>;

    /// Ends the batch. Removes `unwanted`, and whatever was never published.
    async fn settle(&self, unwanted: Vec<StorageId>) -> Result<(), StoreError>;
}

/// The whole content of a new database.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum NewDatabase {
    /// A session with its default chat.
    Session(Box<SessionChange>),
    /// A peer or subagent chat.
    Chat(Box<StoredChat>),
}

impl NewDatabase {
    /// The name that the database is to have.
    pub fn storage(&self) -> &StorageId {
        match self {
            Self::Session(session) => &session.record.default_chat.entry.storage,
            Self::Chat(chat) => &chat.record.entry.storage,
        }
    }
}
