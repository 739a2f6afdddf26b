//! Batches of new databases.
//!
//! A batch is the folder `staging/<name>`, and one rename publishes it as `sessions/<name>`. Its
//! process keeps `staging/<name>.lock` locked until the batch is settled, so a lock file that
//! anyone can take marks a batch that was abandoned.

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};

use async_trait::async_trait;
use chatalog_domain::StorageId;
use chatalog_ports::{Batch, NewDatabase, Staging, StoreError};

use crate::chat_file::image;
use crate::failure::{Result, blocking};
use crate::layout::{Layout, is_generated};
use crate::platform;

/// The maker of a data directory's new databases.
#[derive(Clone)]
pub struct SqliteStaging {
    layout: Layout,
}

struct FolderBatch {
    layout: Layout,
    name: String,
    allocated: AtomicU64,
    _lock: File,
}

impl SqliteStaging {
    pub(crate) fn new(layout: Layout) -> Self {
        Self { layout }
    }
}

#[async_trait]
impl Staging for SqliteStaging {
    async fn begin(&self) -> Result<Box<dyn Batch>, StoreError> {
        let layout = self.layout.clone();
        blocking(layout.staging(), move |staging| {
            platform::create_private_dir(staging)?;
            let name = uuid::Uuid::new_v4().simple().to_string();
            let marker = staging.join(&name).with_extension("lock");
            let lock = platform::private_file().create_new(true).open(marker)?;
            lock.lock()?;
            platform::create_private_dir(&staging.join(&name))?;
            Ok(FolderBatch::boxed(layout, name, lock))
        })
        .await
    }

    async fn abandoned(&self) -> Result<Vec<Box<dyn Batch>>, StoreError> {
        let layout = self.layout.clone();
        blocking(layout.staging(), move |staging| {
            let mut batches = Vec::new();
            for (name, marker) in generated_files(staging, "lock")? {
                let Some(lock) = unless_missing(platform::private_file().open(marker))? else {
                    continue;
                };
                match lock.try_lock() {
                    Ok(()) => batches.push(FolderBatch::boxed(layout.clone(), name, lock)),
                    Err(TryLockError::WouldBlock) => {}
                    Err(TryLockError::Error(error)) => return Err(error.into()),
                }
            }
            Ok(batches)
        })
        .await
    }
}

impl FolderBatch {
    fn boxed(layout: Layout, name: String, lock: File) -> Box<dyn Batch> {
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

    async fn create(&self, databases: Vec<NewDatabase>) -> Result<(), StoreError> {
        let path = |database: &NewDatabase| self.layout.staged_database(database.storage());
        let paths = databases.iter().map(path).collect::<Result<Vec<_>, _>>()?;
        blocking(self.staged_folder(), move |_| {
            for (database, path) in databases.iter().zip(paths) {
                let mut file = platform::private_file().create_new(true).open(path)?;
                image(database, |bytes| Ok(file.write_all(bytes)?))?;
            }
            Ok(())
        })
        .await
    }

    async fn publish(&self) -> Result<(), StoreError> {
        let (layout, published) = (self.layout.clone(), self.published_folder());
        blocking(self.staged_folder(), move |staged| {
            platform::sync_files(staged)?;
            // The lock file has to outlast a power loss whenever the rename does.
            platform::sync_dir(&layout.staging())?;
            if !layout.sessions().try_exists()? {
                platform::create_private_dir(&layout.sessions())?;
                platform::sync_dir(layout.root())?;
            }
            fs::rename(staged, published)?;
            Ok(platform::sync_dir(&layout.sessions())?)
        })
        .await
    }

    async fn published(&self) -> Result<Vec<StorageId>, StoreError> {
        let batch = self.name.clone();
        blocking(self.published_folder(), move |folder| {
            let files = generated_files(folder, "db")?.into_iter();
            let storage = |(name, _)| StorageId::new(format!("{batch}/{name}"));
            Ok(files.map(storage).collect())
        })
        .await
    }

    async fn settle(&self, unwanted: Vec<StorageId>) -> Result<(), StoreError> {
        let unwanted = unwanted.iter().map(|storage| self.layout.database(storage));
        let unwanted = unwanted.collect::<Result<Vec<_>, _>>()?;
        let published = self.published_folder();
        blocking(self.staged_folder(), move |staged| {
            for path in unwanted {
                unless_missing(fs::remove_file(path))?;
            }
            if fs::read_dir(&published).is_ok_and(|mut files| files.next().is_none()) {
                fs::remove_dir(published)?;
            }
            unless_missing(fs::remove_dir_all(staged))?;
            unless_missing(fs::remove_file(staged.with_extension("lock")))?;
            Ok(())
        })
        .await
    }
}

/// The stems and paths of the files in `folder` that have a generated name and this extension.
fn generated_files(folder: &Path, extension: &str) -> io::Result<Vec<(String, PathBuf)>> {
    let mut files = Vec::new();
    for entry in unless_missing(fs::read_dir(folder))?.into_iter().flatten() {
        let path = entry?.path();
        let stem = path.file_stem().and_then(|stem| stem.to_str());
        if let Some(stem) = stem.filter(|stem| is_generated(stem))
            && path.extension().is_some_and(|found| found == extension)
        {
            files.push((stem.to_owned(), path));
        }
    }
    Ok(files)
}

fn unless_missing<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}

#[cfg(test)]
mod tests {
    use chatalog_ports::{StoredChat, testing};

    use super::*;

    async fn create_chat(batch: &dyn Batch) -> StorageId {
        let (mut record, storage) = (testing::record("a:/b", "c").default_chat, batch.allocate());
        record.entry.storage = storage.clone();
        let turns = Vec::new();
        let chat = NewDatabase::Chat(Box::new(StoredChat { record, turns }));
        batch.create(vec![chat]).await.unwrap();
        storage
    }

    fn count(folder: &Path) -> usize {
        fs::read_dir(folder).map_or(0, Iterator::count)
    }

    #[tokio::test]
    async fn a_batch_is_abandoned_only_once_its_holder_is_gone() {
        let directory = tempfile::tempdir().unwrap();
        let staging = SqliteStaging::new(Layout::new(directory.path()).unwrap());
        let batch = staging.begin().await.unwrap();
        create_chat(&*batch).await;
        assert!(staging.abandoned().await.unwrap().is_empty());

        drop(batch);
        let batch = staging.abandoned().await.unwrap().remove(0);
        assert_eq!(batch.published().await.unwrap(), []);
        batch.settle(Vec::new()).await.unwrap();
        assert_eq!(count(&staging.layout.staging()), 0);
    }

    #[tokio::test]
    async fn settling_a_published_batch_removes_the_unwanted_and_then_the_folder() {
        for (unwanted, folders) in [(1, 1), (2, 0)] {
            let directory = tempfile::tempdir().unwrap();
            let staging = SqliteStaging::new(Layout::new(directory.path()).unwrap());
            let batch = staging.begin().await.unwrap();
            let created = [create_chat(&*batch).await, create_chat(&*batch).await];
            batch.publish().await.unwrap();
            drop(batch);

            let batch = staging.abandoned().await.unwrap().remove(0);
            batch.settle(created[..unwanted].to_vec()).await.unwrap();
            assert_eq!(batch.published().await.unwrap(), created[unwanted..]);
            assert_eq!(count(&staging.layout.sessions()), folders);
            assert_eq!(count(&staging.layout.staging()), 0);
        }
    }
}
