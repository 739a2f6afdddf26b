//! Backs up a data directory's databases, ledger and settings into another directory.

use std::collections::{HashMap, HashSet};
use std::io;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::{fs, mem};

use async_trait::async_trait;
use chatalog_domain::StorageId;
use chatalog_ports::{BackupSource, BackupWriter, StoreError};
use chatalog_sqlite_support::platform::{self, unless_missing};
use chatalog_sqlite_support::{Result, blocking};
use serde::{Deserialize, Serialize};

use super::fingerprint::fingerprint;
use super::image;
use crate::fs::files::{self, databases_in, generated_names, prepare_private_folder};
use crate::fs::layout::{Layout, generate_name};
use crate::fs::ledger;

const STAGED_LEDGER: &str = "ledger";

/// The extension of a file that is written and then renamed.
const UNFINISHED: &str = "new";

const ONLY_COPY: &str = "this backup has databases that the data directory has lost, so it is left as it is; \
                         `chatalog merge` of it brings their content back";

/// A backup in progress. Copies go to the target's `staging/`, and move into place at the end. Until then
/// an earlier backup stays as it was, and marker files keep a first one from being opened or rebuilt.
pub(super) struct FolderBackup {
    source: Layout,
    /// The store to copy, if it is not in the `source` directory, which then has only the settings.
    remote: Option<Arc<dyn BackupSource>>,
    target: Layout,
    earlier: Manifest,
    /// The databases that were asked for, with the fingerprint of each that the backup has now.
    asked: Mutex<HashMap<StorageId, Option<i64>>>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct Manifest {
    /// The identity of the directory that this is a backup of.
    source: String,
    /// The fingerprint that each database had there when it was copied.
    originals: HashMap<StorageId, i64>,
    /// The fingerprint of the backup's own files, or `None` while they are being changed.
    seal: Option<i64>,
}

impl FolderBackup {
    pub(super) async fn begin(
        source: Layout,
        remote: Option<Arc<dyn BackupSource>>,
        folder: &Path,
    ) -> Result<Self, StoreError> {
        let remote_identity = match &remote {
            Some(remote) => Some(remote.identity().await?),
            None => None,
        };
        let target = Layout::new(folder)?;
        blocking(target.root().to_owned(), move |root| {
            let mut earlier = Manifest {
                source: remote_identity.map_or_else(|| identity(&source), Ok)?,
                ..Manifest::default()
            };
            if has_content(&target)? {
                // Updating would lose whatever was stored in the backup since.
                let state = state_of(&target)?;
                let is_usable = |it: &Manifest| {
                    it.source == earlier.source && it.seal.is_none_or(|seal| seal == state)
                };
                earlier = Manifest::read(&target)?
                    .filter(is_usable)
                    .ok_or(io::Error::from(io::ErrorKind::DirectoryNotEmpty))?;
                unless_missing(fs::remove_dir_all(target.staging()))?;
            } else {
                prepare_private_folder(root)?;
                for marker in [target.backup_marker(), target.rebuild_marker()] {
                    platform::write_private(&marker, &[])?;
                }
                earlier.write(&target)?;
            }
            platform::create_private_dir(&target.staging())?;
            copy_if_present(&source.config(), &target.config())?;
            Ok(Self {
                source,
                remote,
                target,
                earlier,
                asked: Mutex::default(),
            })
        })
        .await
    }

    /// Stages a copy of a database's file, and returns its fingerprint, unless that is `known`.
    async fn copy_file(
        &self,
        storage: &StorageId,
        known: Option<i64>,
    ) -> Result<Option<i64>, StoreError> {
        let (current, image) = blocking(self.source.database(storage)?, move |path| {
            // Taken first, so that the next backup notices a write during the copy.
            let current = fingerprint(&[path.to_owned()]).0;
            Ok((
                current,
                (known != Some(current))
                    .then(|| image::snapshot(path))
                    .transpose()?,
            ))
        })
        .await?;
        let Some(image) = image else { return Ok(None) };
        self.stage(storage, move |copy| {
            Ok(platform::write_private(copy, &image).map(drop)?)
        })
        .await?;
        Ok(Some(current))
    }

    /// Like [`copy_file`](Self::copy_file), for a database of another kind of store.
    async fn copy_remote(
        &self,
        remote: &dyn BackupSource,
        storage: &StorageId,
        known: Option<i64>,
    ) -> Result<Option<i64>, StoreError> {
        let current = Some(remote.fingerprint(storage).await?.0);
        if current == known {
            return Ok(None);
        }
        let (database, items) = remote.snapshot(storage).await?;
        let write = move |copy: &Path| {
            unless_missing(fs::remove_file(copy))?;
            image::prepare_file(copy, &[], &items)?;
            image::create_file(copy, &database)
        };
        self.stage(storage, write).await.and(Ok(current))
    }

    async fn stage(
        &self,
        storage: &StorageId,
        write: impl FnOnce(&Path) -> Result<()> + Send + 'static,
    ) -> Result<(), StoreError> {
        blocking(self.target.staged_database(storage)?, move |copy| {
            platform::create_private_parent(copy)?;
            write(copy).inspect_err(|_| drop(fs::remove_file(copy)))
        })
        .await
    }

    fn asked(&self) -> MutexGuard<'_, HashMap<StorageId, Option<i64>>> {
        self.asked.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[async_trait]
impl BackupWriter for FolderBackup {
    async fn copy(&self, storage: &StorageId) -> Result<bool, StoreError> {
        let known = *self
            .asked()
            .entry(storage.clone())
            .or_insert(self.earlier.originals.get(storage).copied());
        let copied = match &self.remote {
            Some(remote) => self.copy_remote(&**remote, storage, known).await?,
            None => self.copy_file(storage, known).await?,
        };
        if copied.is_some() {
            self.asked().insert(storage.clone(), copied);
        }
        Ok(copied.is_some())
    }

    async fn copy_ledger(&self) -> Result<(), StoreError> {
        let entries = match &self.remote {
            Some(remote) => Some(remote.ledger().await?),
            None => None,
        };
        let original = self.source.ledger();
        blocking(
            self.target.staging().join(STAGED_LEDGER),
            move |copy| match entries {
                Some(entries) => Ok(platform::write_private(
                    copy,
                    ledger::encode(&entries)?.as_bytes(),
                )?
                .sync_all()?),
                None => ledger::copy(&original, copy),
            },
        )
        .await
    }

    async fn finish(&self, deleted: Vec<StorageId>) -> Result<(), StoreError> {
        let (target, asked) = (self.target.clone(), mem::take(&mut *self.asked()));
        let mut manifest = Manifest {
            seal: None,
            ..self.earlier.clone()
        };
        blocking(target.root().to_owned(), move |root| {
            let mut gone = databases(&target)?;
            gone.retain(|it| !asked.contains_key(it));
            let deleted: HashSet<_> = deleted.iter().collect();
            if gone.iter().any(|it| !deleted.contains(it)) {
                fs::remove_dir_all(target.staging())?;
                return Err(io::Error::other(ONLY_COPY).into());
            }
            manifest.write(&target)?;
            // The catalog and the index are made anew. From here on, a rebuild can open an interrupted update.
            platform::write_private(&target.rebuild_marker(), &[])?;
            platform::sync_dir(root)?;
            files::remove_database(&target.catalog())?;
            files::remove_database(&target.search_index())?;
            move_into_place(&target)?;
            for storage in &gone {
                let path = target.database(storage).map_err(io::Error::other)?;
                files::remove_database(&path)?;
                path.parent().map(files::prune_folder).transpose()?;
            }

            manifest.originals = asked
                .into_iter()
                .filter_map(|(storage, it)| Some((storage, it?)))
                .collect();
            manifest.write(&target)?;
            unless_missing(fs::remove_file(target.backup_marker()))?;
            Ok(platform::sync_dir(root)?)
        })
        .await
    }
}

pub(super) async fn seal(folder: &Path) -> Result<(), StoreError> {
    let target = Layout::new(folder)?;
    blocking(target.root().to_owned(), move |_| {
        let manifest = Manifest::read(&target)?.unwrap_or_default();
        Ok(Manifest {
            seal: Some(state_of(&target)?),
            ..manifest
        }
        .write(&target)?)
    })
    .await
}

impl Manifest {
    fn read(target: &Layout) -> io::Result<Option<Self>> {
        Ok(unless_missing(fs::read(target.backup_manifest()))?
            .and_then(|json| serde_json::from_slice(&json).ok()))
    }

    fn write(&self, target: &Layout) -> io::Result<()> {
        replace(&target.backup_manifest(), &serde_json::to_vec(self)?)
    }
}

/// Whether the folder has more than what a first backup writes before its manifest is in place.
fn has_content(target: &Layout) -> io::Result<bool> {
    let first = [
        target.backup_marker(),
        target.rebuild_marker(),
        target.backup_manifest().with_extension(UNFINISHED),
    ];
    for entry in unless_missing(fs::read_dir(target.root()))?
        .into_iter()
        .flatten()
    {
        if !first.contains(&entry?.path()) {
            return Ok(true);
        }
    }
    Ok(false)
}

fn move_into_place(target: &Layout) -> io::Result<()> {
    let staging = target.staging();
    unless_missing(fs::rename(staging.join(STAGED_LEDGER), target.ledger()))?;
    platform::create_private_dir(&target.sessions())?;
    for batch in generated_names(&staging, "")? {
        let (staged, folder) = (staging.join(&batch), target.sessions().join(&batch));
        platform::sync_files(&staged)?;
        platform::create_private_dir(&folder)?;
        for name in generated_names(&staged, ".db")? {
            let [copy, path] = [&staged, &folder].map(|it| it.join(&name).with_extension("db"));
            // The log of the earlier copy must not be applied to the new one.
            for ending in ["-wal", "-shm"] {
                unless_missing(fs::remove_file(platform::side_file(&path, ending)))?;
            }
            fs::rename(copy, path)?;
        }
        platform::sync_dir(&folder)?;
    }
    platform::sync_dir(&target.sessions())?;
    fs::remove_dir_all(staging)
}

fn databases(layout: &Layout) -> io::Result<Vec<StorageId>> {
    let batches = generated_names(&layout.sessions(), "")?;
    Ok(batches
        .iter()
        .map(|it| databases_in(layout, it))
        .collect::<io::Result<Vec<_>>>()?
        .concat())
}

/// Changes with any write to a backup's sessions or ledger.
fn state_of(target: &Layout) -> io::Result<i64> {
    let mut paths: Vec<_> = databases(target)?
        .iter()
        .flat_map(|it| target.database(it))
        .chain([target.ledger()])
        .collect();
    paths.sort();
    Ok(fingerprint(&paths).0)
}

fn identity(source: &Layout) -> io::Result<String> {
    if !source.identity().try_exists()? {
        replace(&source.identity(), generate_name().as_bytes())?;
    }
    fs::read_to_string(source.identity())
}

fn replace(path: &Path, content: &[u8]) -> io::Result<()> {
    let temporary = path.with_extension(UNFINISHED);
    platform::write_private(&temporary, content)?.sync_all()?;
    fs::rename(temporary, path)
}

fn copy_if_present(original: &Path, copy: &Path) -> io::Result<()> {
    let Some(content) = unless_missing(fs::read(original))? else {
        return Ok(());
    };
    platform::write_private(copy, &content)?.sync_all()
}
