//! Chatalog's stores on SQLite: the central catalog, and a database per session and further chat.
//!
//! Every port call does its blocking work on Tokio's blocking threads.

mod catalog;
mod chat_file;
mod codec;
mod failure;
mod layout;
mod open;
mod platform;
mod staging;

use std::path::Path;

use chatalog_ports::StoreError;

pub use catalog::SqliteCatalog;
pub use chat_file::SqliteChatFiles;
pub use staging::SqliteStaging;

/// The stores of one data directory.
pub struct SqliteStores {
    /// The catalog, the membership and the import ledger.
    pub catalog: SqliteCatalog,
    /// The session and chat stores.
    pub files: SqliteChatFiles,
    /// The maker of new databases.
    pub staging: SqliteStaging,
}

impl SqliteStores {
    /// Opens a data directory, creating it if need be. Any number of processes may do so at once.
    pub async fn open(directory: &Path) -> Result<Self, StoreError> {
        let layout = layout::Layout::new(directory)?;
        Ok(Self {
            catalog: SqliteCatalog::open(layout.clone()).await?,
            files: SqliteChatFiles::new(layout.clone()),
            staging: SqliteStaging::new(layout),
        })
    }
}
