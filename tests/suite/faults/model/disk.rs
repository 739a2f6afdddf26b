//! What a power cut can leave of a data directory.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use chatalog_adapters_sqlite::SqliteStores;
use chatalog_ports::Storage;
use fastrand::Rng;
use tempfile::TempDir;

use super::comparison::Violation;
use super::sabotage::Sabotage;
use super::sync_settings::UNSYNCED_CALLS;
use crate::sandbox::files;

const LEDGER: &str = "deletions.jsonl";

/// Files, by their paths within the data directory.
pub(super) type Image = BTreeMap<PathBuf, Vec<u8>>;

/// A data directory, and the versions of each of its parts since that was last synced.
///
/// A part is a database with its log, a staged batch with its lock, or any other file.
pub(super) struct Disk {
    directory: TempDir,
    unsynced_calls: BTreeSet<String>,
    versions: BTreeMap<String, Vec<Arc<Image>>>,
}

/// Waits for the connections that are being closed in the background. There is one blocking
/// thread, which works in order.
pub(super) async fn quiesce() {
    tokio::task::spawn_blocking(|| ()).await.unwrap();
}

impl Disk {
    pub(super) fn empty(sabotage: Option<Sabotage>) -> Self {
        let mut calls = UNSYNCED_CALLS.clone();
        if let Some(Sabotage::Sync(call)) = sabotage {
            calls.insert(call.to_owned());
        }
        Self::new(calls)
    }

    fn new(unsynced_calls: BTreeSet<String>) -> Self {
        // Real syncs would only cost time.
        let directory = tempfile::tempdir_in("/dev/shm").or_else(|_| tempfile::tempdir());
        Self {
            directory: directory.unwrap(),
            unsynced_calls,
            versions: BTreeMap::new(),
        }
    }

    pub(super) fn open(&self) -> Storage {
        SqliteStores::new(self.root()).unwrap().into_storage()
    }

    /// Waits until the leases that were dropped have ended.
    #[expect(clippy::unused_self, reason = "a file's lock ends at once")]
    pub(super) fn await_releases(&self) {}

    /// The databases of sessions and chats. No batch may be left.
    pub(super) fn databases(&self) -> Result<BTreeSet<String>, Violation> {
        let entries = |folder: &Path| fs::read_dir(folder).into_iter().flatten();
        if let Some(left) = entries(&self.root().join("staging")).next() {
            return Err(format!("{left:?} is an orphan"));
        }
        let files = entries(&self.root().join("sessions"))
            .flat_map(|batch| entries(&batch.unwrap().path()));
        Ok(files
            .map(|it| it.unwrap().path().with_extension("").display().to_string())
            .collect())
    }

    fn root(&self) -> &Path {
        self.directory.path()
    }

    /// Takes in what a call has written, and returns whether that was anything. One that the power
    /// cut interrupted can tear the ledger.
    pub(super) fn note(&mut self, call: &str, is_cut: bool) -> bool {
        let (mut parts, mut has_written) = (self.parts(), false);
        for known in self.versions.keys() {
            parts.entry(known.clone()).or_default();
        }
        for (part, image) in parts {
            let is_torn = is_cut && part == LEDGER;
            let is_synced = !self.unsynced_calls.contains(call)
                && (call == "Batch::publish" || !part.starts_with("staging"));
            let versions = self.versions.entry(part);
            let versions = versions.or_insert_with(|| vec![Arc::default()]);
            if versions.last().is_some_and(|last| **last == image) {
                continue;
            }
            if is_torn {
                let mut torn = image.clone();
                for bytes in torn.values_mut() {
                    bytes.truncate(bytes.len().saturating_sub(9));
                }
                versions.push(torn.into());
            } else if is_synced {
                versions.clear();
            }
            versions.push(image.into());
            has_written = true;
        }
        has_written
    }

    /// Another directory with the same content and the same past.
    pub(super) fn copy(&self) -> Self {
        let mut copy = Self::new(self.unsynced_calls.clone());
        self.parts().values().for_each(|image| copy.write(image));
        copy.versions.clone_from(&self.versions);
        copy
    }

    /// A directory in which each part has one of its versions, and the number of parts that lost
    /// a write. With the seed 0, each has its oldest.
    pub(super) fn after_power_cut(&self, seed: u64) -> (Self, usize) {
        let (mut survivor, mut rewound) = (Self::new(self.unsynced_calls.clone()), 0);
        let mut random = Rng::with_seed(seed);
        for (part, versions) in &self.versions {
            let oldest_only = if seed == 0 { 1 } else { versions.len() };
            let chosen = random.usize(..oldest_only);
            rewound += usize::from(chosen + 1 < versions.len());
            survivor.write(&versions[chosen]);
            (survivor.versions).insert(part.clone(), vec![Arc::clone(&versions[chosen])]);
        }
        (survivor, rewound)
    }

    pub(super) fn lose_catalog(&mut self) {
        for ending in ["", "-wal", "-shm"] {
            let path = self.root().join(format!("agent-host.db{ending}"));
            if path.exists() {
                fs::remove_file(path).unwrap();
            }
        }
        self.note("the loss of the catalog", false);
    }

    pub(super) fn mark_rows_clean(&mut self) {
        let catalog = rusqlite::Connection::open(self.root().join("agent-host.db")).unwrap();
        let clean = "UPDATE sessions_v2 SET clean_epoch = dirty_epoch";
        catalog.execute_batch(clean).unwrap();
        drop(catalog);
        self.note("an older catalog", false);
    }

    fn parts(&self) -> BTreeMap<String, Image> {
        let mut parts = BTreeMap::<_, Image>::new();
        for (path, bytes) in files(self.root()) {
            let name = path.to_str().unwrap();
            // Neither holds data, and a mere reader creates them.
            if name.ends_with("-shm") || name.ends_with("-wal") && bytes.is_empty() {
                continue;
            }
            let part = if path.starts_with("staging") {
                let batch: PathBuf = path.iter().take(2).collect();
                batch.with_extension("").display().to_string()
            } else {
                name.trim_end_matches("-wal").to_owned()
            };
            parts.entry(part).or_default().insert(path, bytes);
        }
        parts
    }

    fn write(&self, image: &Image) {
        for (path, bytes) in image {
            let path = self.root().join(path);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, bytes).unwrap();
        }
    }
}
