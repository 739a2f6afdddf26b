//! Batches of new databases.
//!
//! A batch is the folder `staging/<name>`, and one rename publishes it as `sessions/<name>`. The
//! creating process locks `staging/<name>.lock` until the batch is settled, so an unlocked lock
//! file marks an abandoned batch.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};

use async_trait::async_trait;
use chatalog_domain::{Item, StorageId, StoredTurn};
use chatalog_ports::{Batch, NewDatabase, Staging, StoreError};
use chatalog_sqlite_support::blocking;
use chatalog_sqlite_support::platform::{self, unless_missing};

use super::image;
use crate::fs::files::{databases_in, generated_names, prune_folder, remove_database};
use crate::fs::layout::{Layout, generate_name};
use crate::fs::locks::LockFile;

pub(crate) struct FolderStaging {
    layout: Layout,
}

struct FolderBatch {
    layout: Layout,
    name: String,
    allocated: AtomicU64,
    _lock: LockFile,
}

impl FolderStaging {
    pub(crate) fn new(layout: Layout) -> Self {
        Self { layout }
    }
}

#[async_trait]
impl Staging for FolderStaging {
    async fn begin(&self) -> Result<Box<dyn Batch>, StoreError> {
        let layout = self.layout.clone();
        blocking(layout.staging(), move |staging| {
            platform::create_private_dir(staging)?;
            loop {
                let name = generate_name();
                let lock_path = staging.join(&name).with_extension("lock");
                let lock =
                    LockFile::new(platform::private_file().create_new(true).open(&lock_path)?);
                if lock_new_file(&lock, &lock_path)? {
                    platform::create_private_dir(&staging.join(&name))?;
                    return Ok(FolderBatch::boxed(layout, name, lock));
                }
            }
        })
        .await
    }

    async fn abandoned(&self) -> Result<Vec<Box<dyn Batch>>, StoreError> {
        let layout = self.layout.clone();
        blocking(layout.staging(), move |staging| {
            let mut batches = Vec::new();
            for name in generated_names(staging, ".lock")? {
                let lock_path = staging.join(&name).with_extension("lock");
                let Some(lock) = unless_missing(platform::private_file().open(lock_path))? else {
                    continue;
                };
                if let Some(lock) = LockFile::new(lock).lock_if_free()? {
                    batches.push(FolderBatch::boxed(layout.clone(), name, lock));
                }
            }
            Ok(batches)
        })
        .await
    }
}

/// Locks a new lock file, and returns whether the file still exists. While it was unlocked, another
/// process may have taken the batch for abandoned and removed it.
fn lock_new_file(lock: &File, lock_path: &Path) -> io::Result<bool> {
    lock.lock()?;
    lock_path.try_exists()
}

impl FolderBatch {
    fn boxed(layout: Layout, name: String, lock: LockFile) -> Box<dyn Batch> {
        Box::new(Self {
            layout,
            name,
            allocated: AtomicU64::new(0),
            _lock: lock,
        })
    }

    fn staged_folder(&self) -> PathBuf {
        self.layout.staging().join(&self.name)
    }

    fn published_folder(&self) -> PathBuf {
        self.layout.sessions().join(&self.name)
    }
}

#[async_trait]
impl Batch for FolderBatch {
    fn allocate(&self) -> StorageId {
        let number = self.allocated.fetch_add(1, Ordering::Relaxed);
        StorageId::new(format!("{}/{number}", self.name))
    }

    async fn prepare(
        &self,
        storage: &StorageId,
        turns: Vec<StoredTurn>,
        items: Vec<Item>,
    ) -> Result<(), StoreError> {
        blocking(self.layout.staged_database(storage)?, move |path| {
            image::prepare_file(path, &turns, &items)
        })
        .await
    }

    async fn create(&self, databases: Vec<NewDatabase>) -> Result<(), StoreError> {
        let path = |database: &NewDatabase| self.layout.staged_database(database.storage());
        let paths = databases.iter().map(path).collect::<Result<Vec<_>, _>>()?;
        blocking(self.staged_folder(), move |_| {
            for (database, path) in databases.iter().zip(paths) {
                image::create_file(&path, database)?;
            }
            Ok(())
        })
        .await
    }

    async fn publish(&self) -> Result<(), StoreError> {
        let layout = self.layout.clone();
        let published = self.published_folder();
        blocking(self.staged_folder(), move |staged| {
            platform::sync_files(staged)?;
            // If the rename survives a power loss, the lock file must survive too.
            platform::sync_dir(&layout.staging())?;
            if !layout.sessions().try_exists()? {
                platform::create_private_dir(&layout.sessions())?;
                platform::sync_dir(layout.root())?;
            }
            platform::retry_while_open(|| fs::rename(staged, &published))?;
            Ok(platform::sync_dir(&layout.sessions())?)
        })
        .await
    }

    async fn published(&self) -> Result<Vec<StorageId>, StoreError> {
        let layout = self.layout.clone();
        let batch = self.name.clone();
        let list = move |_: &Path| Ok(databases_in(&layout, &batch)?);
        blocking(self.published_folder(), list).await
    }

    async fn settle(&self, unwanted: Vec<StorageId>) -> Result<(), StoreError> {
        let unwanted = unwanted.iter().map(|storage| self.layout.database(storage));
        let unwanted = unwanted.collect::<Result<Vec<_>, _>>()?;
        let published = self.published_folder();
        blocking(self.staged_folder(), move |staged| {
            for path in &unwanted {
                remove_database(path)?;
            }
            if unwanted.is_empty() {
                // A crash may have removed the last database but left its folder.
                let _fails_unless_empty = fs::remove_dir(&published);
            } else {
                prune_folder(&published)?;
            }
            unless_missing(fs::remove_dir_all(staged))?;
            unless_missing(fs::remove_file(staged.with_extension("lock")))?;
            Ok(())
        })
        .await
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_batch_that_was_settled_before_its_creator_locked_it_is_not_held() {
        let directory = tempfile::tempdir().unwrap();
        let layout = Layout::new(directory.path()).unwrap();
        let lock_path = layout.staging().join("0a.lock");
        fs::create_dir(layout.staging()).unwrap();
        let lock = File::create(&lock_path).unwrap();
        for batch in FolderStaging::new(layout).abandoned().await.unwrap() {
            batch.settle(Vec::new()).await.unwrap();
        }
        assert!(!lock_new_file(&lock, &lock_path).unwrap());
    }
}
