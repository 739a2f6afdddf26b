//! Looking after databases as wholes: checking, removing, setting aside and copying them.

use std::path::Path;

use async_trait::async_trait;
use chatalog_domain::{
    ChatList, ChatRecord, Item, LedgerEntry, Receipt, SessionRecord, SessionUri, StorageId,
    StoredTurn,
};

use crate::{CatalogEntry, StoreError};

/// The session and chat databases as wholes.
#[cfg_attr(feature = "testing", mockall::automock)]
#[async_trait]
pub trait Databases: Send + Sync {
    /// Every database, named or not, except those of batches that are not settled.
    async fn all(&self) -> Result<Vec<StorageId>, StoreError>;

    /// Reads what can be read of a database. With `thorough`, that is every page and turn.
    async fn inspect(&self, storage: &StorageId, thorough: bool) -> Inspection;

    /// Removes databases. One that is gone already is no error.
    async fn remove(&self, databases: Vec<StorageId>) -> Result<(), StoreError>;

    /// Moves a database to where nothing uses or removes it. Returns that place, if it existed.
    async fn set_aside(&self, storage: &StorageId) -> Result<Option<String>, StoreError>;

    /// Starts a backup in a folder that is empty or does not exist.
    async fn begin_backup(&self, folder: &Path) -> Result<Box<dyn BackupWriter>, StoreError>;
}

/// What could be read of a database.
#[derive(Debug, Default)]
pub struct Inspection {
    /// The first thing that is wrong with it.
    pub fault: Option<StoreError>,
    /// Its chat.
    pub chat: Option<ChatRecord>,
    /// Its session, if it is a session's database.
    pub session: Option<(SessionRecord, Receipt)>,
    /// If it has a fault, the turns that can still be read.
    pub salvaged_turns: Vec<StoredTurn>,
    /// Likewise, its items.
    pub salvaged_items: Vec<Item>,
    /// Likewise, a session's metadata, if all of it can be read.
    pub salvaged_metadata: Option<chatalog_domain::Metadata>,
}

/// A backup in the making. It has no catalog: that is rebuilt from what is copied.
#[cfg_attr(feature = "testing", mockall::automock)]
#[async_trait]
pub trait BackupWriter: Send + Sync {
    /// Copies a database as of one commit, over any earlier copy. A failure leaves only that database out.
    async fn copy(&self, storage: &StorageId) -> Result<(), StoreError>;

    /// Copies the deletion ledger, over any earlier copy.
    async fn copy_ledger(&self) -> Result<(), StoreError>;

    /// Makes everything durable.
    async fn finish(&self) -> Result<(), StoreError>;
}

/// The catalog as a whole.
#[cfg_attr(feature = "testing", mockall::automock)]
#[async_trait]
pub trait CatalogMaintenance: Send + Sync {
    /// Checks every page. Returns the sessions whose filter indexes disagree with their payloads.
    async fn check(&self) -> Result<Vec<SessionUri>, StoreError>;

    /// Sets a missing, damaged or half rebuilt catalog aside, and starts an empty one. Until
    /// [`finish_rebuild`](Self::finish_rebuild), no other handle can open that.
    async fn start_over(&self) -> Result<OldCatalog, StoreError>;

    /// Declares the new catalog whole.
    async fn finish_rebuild(&self) -> Result<(), StoreError>;
}

/// What could still be read of a catalog that was set aside.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct OldCatalog {
    /// Where it is now, if it existed.
    pub place: Option<String>,
    /// Its sessions, each with its chats if those were readable.
    pub sessions: Vec<(CatalogEntry, Option<ChatList>)>,
    /// Its tombstones and exclusions.
    pub standing: Vec<LedgerEntry>,
}
