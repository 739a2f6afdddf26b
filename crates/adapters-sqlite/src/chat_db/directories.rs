//! Data directories as the other end of a merge or a backup, for a store that is on a server.

use std::path::Path;
use std::sync::Arc;

use async_trait::async_trait;
use chatalog_ports::{BackupSource, BackupWriter, DataDirectories, OtherStore, StoreError};
use chatalog_sqlite_support::blocking;

use super::backup::{self, FolderBackup};
use super::other_store;
use crate::fs::files::prepare_private_folder;
use crate::fs::layout::Layout;

/// Reads and writes data directories for another kind of store.
pub struct SqliteDirectories {
    /// The directory with that store's settings.
    settings: Layout,
}

impl SqliteDirectories {
    /// Creates the directory for the store's settings and temporary files, if need be.
    pub async fn create(directory: &Path) -> Result<Self, StoreError> {
        let settings = Layout::new(directory)?;
        blocking(settings.root().to_owned(), |root| {
            Ok(prepare_private_folder(root)?)
        })
        .await?;
        Ok(Self { settings })
    }
}

#[async_trait]
impl DataDirectories for SqliteDirectories {
    async fn open(&self, folder: &Path) -> Result<OtherStore, StoreError> {
        other_store::open(None, folder).await
    }

    async fn begin_backup(
        &self,
        source: Arc<dyn BackupSource>,
        folder: &Path,
    ) -> Result<Box<dyn BackupWriter>, StoreError> {
        Ok(Box::new(
            FolderBackup::begin(self.settings.clone(), Some(source), folder).await?,
        ))
    }

    async fn seal_backup(&self, folder: &Path) -> Result<(), StoreError> {
        backup::seal(folder).await
    }
}
