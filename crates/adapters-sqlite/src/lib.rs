//! Chatalog's storage on SQLite: the central catalog, and one database for each session and for
//! each of its other chats.
//!
//! Every port call does its blocking work on Tokio's blocking threads.

mod backup;
mod catalog;
mod chat_file;
mod codec;
mod compression;
mod failure;
mod files;
mod kept;
mod layout;
mod leases;
mod ledger;
mod locks;
mod open;
mod platform;
mod search;
mod staging;
#[cfg(test)]
mod tests;
#[cfg(feature = "legacy")]
mod vscode;

use std::path::Path;
use std::sync::Arc;

use chatalog_ports::{Clock, Ids, Ports, StoreError, Tasks};

use catalog::SqliteCatalog;
use chat_file::SqliteChatFiles;
use layout::Layout;

#[cfg(feature = "legacy")]
pub use vscode::{VsCodeFolders, VsCodeProfiles};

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

    /// The ports of these stores, without any transcript source or agent.
    pub fn into_ports(
        self,
        clock: Arc<dyn Clock>,
        ids: Arc<dyn Ids>,
        tasks: Arc<dyn Tasks>,
    ) -> Ports {
        let catalog = Arc::new(self.catalog);
        let files = Arc::new(SqliteChatFiles::new(self.layout.clone()));
        Ports {
            catalog: catalog.clone(),
            membership: catalog.clone(),
            tombstones: catalog.clone(),
            changes: catalog.clone(),
            catalog_maintenance: catalog.clone(),
            quotas: catalog.clone(),
            import_cache: catalog,
            sessions: files.clone(),
            chats: files.clone(),
            databases: files,
            ledger: Arc::new(ledger::FileLedger::new(self.layout.clone())),
            leases: Arc::new(leases::FileLeases::new(self.layout.clone())),
            search: Arc::new(search::SqliteSearch::new(&self.layout)),
            staging: Arc::new(staging::FolderStaging::new(self.layout)),
            sources: Vec::new(),
            clock,
            ids,
            tasks,
            agents: None,
            approval: None,
            workers: None,
            repositories: None,
        }
    }
}
