//! The record of what was deleted, outside the catalog and inside it.

use std::collections::HashSet;

use async_trait::async_trait;
use chatalog_domain::{ChatId, LedgerEntry, NativeId, ProviderId, SessionUri, StorageId};

use crate::StoreError;

/// An append-only log that survives the loss of the catalog. A deletion is written here first.
#[cfg_attr(feature = "testing", mockall::automock)]
#[async_trait]
pub trait DeletionLedger: Send + Sync {
    /// Adds entries at the end.
    async fn append(&self, entries: Vec<LedgerEntry>) -> Result<(), StoreError>;

    /// The entries from a position on. A position that this ledger never had is treated as its start.
    async fn read(&self, from: LedgerPosition) -> Result<LedgerTail, StoreError>;

    /// Sets a copy of the ledger aside, adds entries and drops the damaged ones. Every position stays
    /// valid. Returns the copy's location, or `None` without any change if
    /// the ledger no longer ends at `end`.
    async fn mend(
        &self,
        end: LedgerPosition,
        entries: Vec<LedgerEntry>,
    ) -> Result<Option<String>, StoreError>;
}

/// A place between two entries of the ledger. The default is its start.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct LedgerPosition(pub u64);

/// The end of the ledger.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct LedgerTail {
    /// The entries that could be read, in order.
    pub entries: Vec<LedgerEntry>,
    /// How many entries could not be read.
    pub damaged: usize,
    /// Whether part of an entry follows, as when its writer died.
    pub is_torn: bool,
    /// The position after the last entry.
    pub end: LedgerPosition,
}

/// The catalog's view of the ledger: tombstones, exclusions, and the databases still to remove.
#[cfg_attr(feature = "testing", mockall::automock)]
#[async_trait]
pub trait Tombstones: Send + Sync {
    /// How much of the ledger has been applied.
    async fn position(&self) -> Result<LedgerPosition, StoreError>;

    /// Applies the ledger's tail, unless another process has moved the position on from `from`.
    ///
    /// A deletion removes its rows, and leaves its databases as pending removals. Removing a chat
    /// also raises its list's revision and its session's epoch.
    async fn apply(&self, from: LedgerPosition, tail: LedgerTail) -> Result<bool, StoreError>;

    /// The databases of deleted sessions and chats that may still exist.
    async fn pending_removals(&self) -> Result<Vec<StorageId>, StoreError>;

    /// Erases every trace of the deleted rows from the catalog, then records that these databases
    /// are gone.
    async fn removed(&self, databases: Vec<StorageId>) -> Result<(), StoreError>;

    /// The tombstones and exclusions in force, of one session or of all, as the entries that would
    /// recreate them.
    async fn standing(&self, of: Option<SessionUri>) -> Result<Vec<LedgerEntry>, StoreError>;

    /// The conversations among `ids` that must not be imported, because their session or chat was
    /// deleted or excluded. For a conversation that backs a chat, only an exclusion of that chat's
    /// session counts.
    async fn blocked_ids(
        &self,
        provider: &ProviderId,
        ids: Vec<NativeId>,
    ) -> Result<HashSet<NativeId>, StoreError>;

    /// The session's chats that were deleted.
    async fn deleted_chats(&self, session: &SessionUri) -> Result<Vec<ChatId>, StoreError>;
}
