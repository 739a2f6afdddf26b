//! File maintenance: checking, salvaging, setting aside and copying whole databases.

use std::path::Path;
use std::sync::Arc;

use async_trait::async_trait;
use chatalog_domain::{
    ChatList, ChatRecord, Item, LedgerEntry, Receipt, SessionRecord, SessionUri, StorageId,
    StoredTurn,
};

use crate::{CatalogEntry, ChatStore, Fingerprint, LedgerTail, NewDatabase, StoreError};

/// The optional capability of a back end whose databases can be checked, set aside and copied.
#[derive(Clone)]
pub struct Maintenance {
    /// Maintains the catalog.
    pub catalog: Arc<dyn CatalogMaintenance>,
    /// Maintains the other databases.
    pub databases: Arc<dyn Databases>,
}

/// Checks, sets aside and copies the session and chat databases.
#[cfg_attr(feature = "testing", mockall::automock)]
#[async_trait]
pub trait Databases: Send + Sync {
    /// Every database, whether the catalog refers to it or not, except those of unsettled batches.
    async fn all(&self) -> Result<Vec<StorageId>, StoreError>;

    /// Reads what can be read of a database. With `thorough`, every page and turn is checked.
    async fn inspect(&self, storage: &StorageId, thorough: bool) -> Inspection;

    /// Moves a database to where nothing uses or removes it. Returns its new location, or `None`
    /// if the database does not exist.
    async fn set_aside(&self, storage: &StorageId) -> Result<Option<String>, StoreError>;

    /// Starts a backup in a folder that is empty, does not exist, or has an earlier backup of this store
    /// that nothing has changed.
    async fn begin_backup(&self, folder: &Path) -> Result<Box<dyn BackupWriter>, StoreError>;

    /// Records the state of a finished and rebuilt backup, so that the next can tell whether it was changed.
    async fn seal_backup(&self, folder: &Path) -> Result<(), StoreError>;

    /// Opens another data directory or a backup, without creating or changing any of its files.
    async fn open_other(&self, folder: &Path) -> Result<OtherStore, StoreError>;
}

/// Reads and writes data directories, for a store that is not one itself.
#[async_trait]
pub trait DataDirectories: Send + Sync {
    /// Does the work of [`Databases::open_other`].
    async fn open(&self, folder: &Path) -> Result<OtherStore, StoreError>;

    /// Does the work of [`Databases::begin_backup`].
    async fn begin_backup(
        &self,
        source: Arc<dyn BackupSource>,
        folder: &Path,
    ) -> Result<Box<dyn BackupWriter>, StoreError>;

    /// Does the work of [`Databases::seal_backup`].
    async fn seal_backup(&self, folder: &Path) -> Result<(), StoreError>;
}

/// A store that is being copied into a data directory. Its storage ids are `<hex>/<number>`.
#[async_trait]
pub trait BackupSource: Send + Sync {
    /// Tells this store's backups from those of another.
    async fn identity(&self) -> Result<String, StoreError>;

    /// A value that changes when the database does.
    async fn fingerprint(&self, storage: &StorageId) -> Result<Fingerprint, StoreError>;

    /// A database and its items, as of one commit.
    async fn snapshot(&self, storage: &StorageId) -> Result<(NewDatabase, Vec<Item>), StoreError>;

    /// The whole deletion ledger.
    async fn ledger(&self) -> Result<Vec<LedgerEntry>, StoreError>;
}

/// Another data directory, which must only be read.
pub struct OtherStore {
    /// Lists and inspects its databases.
    pub databases: Arc<dyn Databases>,
    /// Reads them.
    pub chats: Arc<dyn ChatStore>,
    /// The database of each session that its catalog lists.
    pub listed: Result<Vec<(SessionUri, StorageId)>, StoreError>,
    /// The store's whole deletion ledger.
    pub ledger: LedgerTail,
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
    /// If it has a fault, the items that can still be read.
    pub salvaged_items: Vec<Item>,
    /// If it has a fault, the session's metadata, provided that all of it can be read.
    pub salvaged_metadata: Option<chatalog_domain::Metadata>,
}

/// A backup in progress. The catalog is not copied, but rebuilt from the copied databases.
#[cfg_attr(feature = "testing", mockall::automock)]
#[async_trait]
pub trait BackupWriter: Send + Sync {
    /// Copies a database as of one commit, over any earlier copy. Returns `false` if that copy is
    /// current. A failure leaves only that database as it was.
    async fn copy(&self, storage: &StorageId) -> Result<bool, StoreError>;

    /// Copies the deletion ledger, over any earlier copy.
    async fn copy_ledger(&self) -> Result<(), StoreError>;

    /// Makes everything durable. Earlier copies that were not asked for again are removed if they are
    /// `deleted`. If any is not, the call fails and changes nothing, since that copy may be the only one.
    async fn finish(&self, deleted: Vec<StorageId>) -> Result<(), StoreError>;
}

/// Checks and replaces the catalog.
#[cfg_attr(feature = "testing", mockall::automock)]
#[async_trait]
pub trait CatalogMaintenance: Send + Sync {
    /// Checks every page. Returns the sessions whose filter indexes disagree with their payloads.
    async fn check(&self) -> Result<Vec<SessionUri>, StoreError>;

    /// Sets a missing, damaged or half rebuilt catalog aside, and starts an empty one. Until
    /// [`finish_rebuild`](Self::finish_rebuild), no other handle can open the new catalog.
    async fn start_over(&self) -> Result<OldCatalog, StoreError>;

    /// Marks the new catalog as complete.
    async fn finish_rebuild(&self) -> Result<(), StoreError>;
}

/// What could still be read of a catalog that was set aside.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct OldCatalog {
    /// The old catalog's new location, or `None` if there was no catalog.
    pub place: Option<String>,
    /// The sessions that it had, each with its chats if those were readable.
    pub sessions: Vec<(CatalogEntry, Option<ChatList>)>,
    /// The tombstones and exclusions that it had.
    pub standing: Vec<LedgerEntry>,
}
