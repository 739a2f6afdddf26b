//! Each session's own database.

use async_trait::async_trait;
use chatalog_domain::{Receipt, SessionRecord, StorageId};

use crate::{ChatEdit, Fingerprint, StoreError};

/// Each session's own database.
#[cfg_attr(feature = "testing", mockall::automock)]
#[async_trait]
pub trait SessionStore: Send + Sync {
    /// Takes the database's write lock, and reads it. Readers are not held up.
    async fn lock(
        &self,
        storage: &StorageId,
        lock_wait: LockWait,
    ) -> Result<LockedSession, StoreError>;

    /// Reads the database without its lock.
    async fn read(&self, storage: &StorageId) -> Result<(SessionRecord, Receipt), StoreError>;

    /// For each group of databases, a value that changes when any of them does. None is opened.
    async fn fingerprints(
        &self,
        groups: Vec<Vec<StorageId>>,
    ) -> Result<Vec<Fingerprint>, StoreError>;
}

/// How long to wait for a lock.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum LockWait {
    /// A moment: the caller has a fallback.
    Brief,
    /// As long as any healthy writer may need.
    Full,
}

/// A session's database, held against other writers until `writer` commits or is dropped.
pub struct LockedSession {
    /// What it holds.
    pub record: SessionRecord,
    /// Its outbox.
    pub receipt: Receipt,
    /// The means to change it.
    pub writer: Box<dyn SessionWriter>,
}

/// The holder of a session's write lock.
#[cfg_attr(feature = "testing", mockall::automock)]
#[async_trait]
pub trait SessionWriter: Send + Sync {
    /// Commits the change and releases the lock.
    async fn commit(&mut self, change: SessionChange) -> Result<(), StoreError>;

    /// Clears the committed receipt's pending payload, unless a later write has replaced the
    /// receipt. This need not survive a power loss.
    async fn acknowledge(&mut self) -> Result<(), StoreError>;
}

/// The new state of a session's database.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SessionChange {
    /// Replaces the record.
    pub record: SessionRecord,
    /// Replaces the receipt.
    pub receipt: Receipt,
    /// Changes the default chat.
    pub edit: ChatEdit,
}
