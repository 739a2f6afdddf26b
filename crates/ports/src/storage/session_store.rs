//! Each session's own database.

use async_trait::async_trait;
use chatalog_domain::{Receipt, SessionRecord, StorageId, Totals};

use crate::{ChatEdit, StoreError};

/// Each session's own database.
#[cfg_attr(feature = "testing", mockall::automock)]
#[async_trait]
pub trait SessionStore: Send + Sync {
    /// Takes the database's write lock, and reads the database. Readers are not blocked.
    async fn lock(
        &self,
        storage: &StorageId,
        lock_wait: LockWait,
    ) -> Result<LockedSession, StoreError>;

    /// Reads the database without its lock.
    async fn read(&self, storage: &StorageId) -> Result<(SessionRecord, Receipt), StoreError>;

    /// For each group of databases, a value that changes when any of them does. No database is
    /// opened.
    async fn fingerprints(
        &self,
        groups: Vec<Vec<StorageId>>,
    ) -> Result<Vec<Fingerprint>, StoreError>;
}

/// A hash of the state of some databases or files. It changes whenever their content may have.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Fingerprint(pub i64);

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
    /// The session as it is stored.
    pub record: SessionRecord,
    /// The receipt of its last write.
    pub receipt: Receipt,
    /// Commits a change, and holds the lock until then.
    pub writer: Box<dyn SessionWriter>,
}

/// The holder of a session's write lock.
#[cfg_attr(feature = "testing", mockall::automock)]
#[async_trait]
pub trait SessionWriter: Send + Sync {
    /// Adds an edit of the default chat to the commit, so that a large change need not be in memory
    /// at once. Readers do not see the edit before the commit. Returns the chat's totals after it.
    async fn prepare(&mut self, edit: ChatEdit) -> Result<Totals, StoreError>;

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
