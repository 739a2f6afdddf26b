//! Chatalog's storage on SQLite: the central catalog, and one database for each session and for
//! each of its other chats.
//!
//! Every port call does its blocking work on Tokio's blocking threads.

mod catalog;
mod chat_db;
mod compression;
mod connection;
mod fs;
mod search;
#[cfg(test)]
mod tests;

use std::path::Path;
use std::sync::Arc;

use chatalog_ports::{Maintenance, Storage, StoreError};

use catalog::SqliteCatalog;
pub use chat_db::SqliteDirectories;
use chat_db::{FolderStaging, SqliteChatDatabases};
use fs::layout::Layout;
use fs::{leases, ledger};

/// The stores of one data directory. Any number of processes may use the directory at once.
pub struct SqliteStores {
    layout: Layout,
    catalog: SqliteCatalog,
}

impl SqliteStores {
    /// Creates the stores for `directory`. No file is opened or created before it is needed.
    pub fn new(directory: &Path) -> Result<Self, StoreError> {
        let layout = Layout::new(directory)?;
        let catalog = SqliteCatalog::new(layout.clone());
        Ok(Self { layout, catalog })
    }

    /// Opens the catalog, and creates it if the directory has no sessions yet.
    pub async fn open_catalog(&self) -> Result<(), StoreError> {
        self.catalog.open().await
    }

    /// Turns the stores into the storage ports, including file maintenance.
    pub fn into_storage(self) -> Storage {
        let catalog = Arc::new(self.catalog);
        let databases = Arc::new(SqliteChatDatabases::new(self.layout.clone()));
        let layout = || self.layout.clone();
        Storage {
            catalog: catalog.clone(),
            membership: catalog.clone(),
            tombstones: catalog.clone(),
            changes: catalog.clone(),
            quotas: catalog.clone(),
            import_cache: catalog.clone(),
            sessions: databases.clone(),
            chats: databases.clone(),
            ledger: Arc::new(ledger::FileLedger { layout: layout() }),
            leases: Arc::new(leases::FileLeases { layout: layout() }),
            search: Arc::new(search::SqliteSearch::new(&self.layout)),
            staging: Arc::new(FolderStaging::new(self.layout)),
            shared: None,
            maintenance: Some(Maintenance { catalog, databases }),
        }
    }
}
