//! Backs up a data directory's databases, ledger and settings into another directory.

use std::fs;
use std::io;
use std::path::Path;

use async_trait::async_trait;
use chatalog_domain::StorageId;
use chatalog_ports::{BackupWriter, StoreError};
use chatalog_sqlite_support::blocking;
use chatalog_sqlite_support::platform::{self, unless_missing};

use super::image::snapshot;
use crate::fs::files::{generated_names, prepare_private_folder};
use crate::fs::layout::Layout;

/// A backup in progress. Copies go to the target's `staging/`, which is renamed to `sessions/` at
/// the end. Until then, marker files keep the target from being opened or rebuilt.
pub(super) struct FolderBackup {
    source: Layout,
    target: Layout,
}

impl FolderBackup {
    pub(super) async fn begin(source: Layout, folder: &Path) -> Result<Self, StoreError> {
        let target = Layout::new(folder)?;
        blocking(target.root().to_owned(), move |root| {
            if unless_missing(fs::read_dir(root))?.is_some_and(|mut it| it.next().is_some()) {
                return Err(io::Error::from(io::ErrorKind::DirectoryNotEmpty).into());
            }
            prepare_private_folder(root)?;
            platform::create_private_dir(&target.staging())?;
            for marker in [target.backup_marker(), target.rebuild_marker()] {
                platform::private_file().create_new(true).open(marker)?;
            }
            copy_if_present(&source.config(), &target.config())?;
            Ok(Self { source, target })
        })
        .await
    }
}

#[async_trait]
impl BackupWriter for FolderBackup {
    async fn copy(&self, storage: &StorageId) -> Result<(), StoreError> {
        let image = blocking(self.source.database(storage)?, snapshot).await?;
        blocking(self.target.staged_database(storage)?, move |copy| {
            platform::create_private_parent(copy)?;
            Ok(platform::write_private(copy, &image).map(drop)?)
        })
        .await
    }

    async fn copy_ledger(&self) -> Result<(), StoreError> {
        let ledger = self.source.ledger();
        blocking(self.target.ledger(), move |copy| {
            Ok(copy_if_present(&ledger, copy)?)
        })
        .await
    }

    async fn finish(&self) -> Result<(), StoreError> {
        let target = self.target.clone();
        blocking(target.root().to_owned(), move |root| {
            for batch in generated_names(&target.staging(), "")? {
                platform::sync_files(&target.staging().join(batch))?;
            }
            platform::sync_dir(&target.staging())?;
            fs::rename(target.staging(), target.sessions())?;
            platform::sync_dir(root)?;
            fs::remove_file(target.backup_marker())?;
            Ok(platform::sync_dir(root)?)
        })
        .await
    }
}

fn copy_if_present(original: &Path, copy: &Path) -> io::Result<()> {
    let Some(content) = unless_missing(fs::read(original))? else {
        return Ok(());
    };
    platform::write_private(copy, &content)?.sync_all()
}
