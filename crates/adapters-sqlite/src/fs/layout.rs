//! The paths within a data directory.

use std::path::{self, Path, PathBuf};
use std::sync::Arc;

use chatalog_domain::StorageId;
use chatalog_ports::{StoreError, StoreErrorKind};
use chatalog_sqlite_support::Failure;

pub(crate) const CONFIG: &str = "config.toml";

/// The paths of a data directory. A storage id is `<batch>/<number>`.
#[derive(Debug, Clone)]
pub(crate) struct Layout {
    root: Arc<Path>,
}

impl Layout {
    pub(crate) fn new(root: &Path) -> Result<Self, StoreError> {
        // The host may change its working directory later.
        match path::absolute(root) {
            Ok(root) => Ok(Self { root: root.into() }),
            Err(error) => Err(Failure::from(error).at(root)),
        }
    }

    pub(crate) fn root(&self) -> &Path {
        &self.root
    }

    pub(crate) fn catalog(&self) -> PathBuf {
        self.root.join("agent-host.db")
    }

    /// The user's settings, which this crate only copies into backups.
    pub(crate) fn config(&self) -> PathBuf {
        self.root.join(CONFIG)
    }

    pub(crate) fn search_index(&self) -> PathBuf {
        self.root.join("search.db")
    }

    pub(crate) fn import_lock(&self) -> PathBuf {
        self.root.join("import.lock")
    }

    pub(crate) fn ledger(&self) -> PathBuf {
        self.root.join("deletions.jsonl")
    }

    /// Exists while the catalog is being rebuilt. Holds the name of the folder under `damaged/` to
    /// which the old catalog was moved.
    pub(crate) fn rebuild_marker(&self) -> PathBuf {
        self.root.join("rebuild.pending")
    }

    /// Exists while a backup is being written into this directory.
    pub(crate) fn backup_marker(&self) -> PathBuf {
        self.root.join("backup.pending")
    }

    /// Holds a random name, by which this directory's backups are told from those of another.
    pub(crate) fn identity(&self) -> PathBuf {
        self.root.join("identity")
    }

    /// In a backup, says whose it is and what it has.
    pub(crate) fn backup_manifest(&self) -> PathBuf {
        self.root.join("backup.json")
    }

    pub(crate) fn leases(&self) -> PathBuf {
        self.root.join("leases")
    }

    pub(crate) fn damaged(&self) -> PathBuf {
        self.root.join("damaged")
    }

    pub(crate) fn sessions(&self) -> PathBuf {
        self.root.join("sessions")
    }

    pub(crate) fn staging(&self) -> PathBuf {
        self.root.join("staging")
    }

    pub(crate) fn database(&self, storage: &StorageId) -> Result<PathBuf, StoreError> {
        Ok(self.sessions().join(self.relative(storage)?))
    }

    pub(crate) fn staged_database(&self, storage: &StorageId) -> Result<PathBuf, StoreError> {
        Ok(self.staging().join(self.relative(storage)?))
    }

    /// Rejects an id that we cannot have generated, which prevents path traversal.
    fn relative(&self, storage: &StorageId) -> Result<PathBuf, StoreError> {
        match storage.as_str().split_once('/') {
            Some((batch, file)) if is_generated(batch) && is_generated(file) => {
                Ok(Path::new(batch).join(format!("{file}.db")))
            }
            _ => Err(
                StoreError::new(StoreErrorKind::Damaged, self.catalog().display())
                    .because("it names a database that Chatalog did not create"),
            ),
        }
    }
}

pub(crate) fn generate_name() -> String {
    uuid::Uuid::new_v4().simple().to_string()
}

pub(crate) fn is_generated(name: &str) -> bool {
    !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_hexdigit())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_storage_id_escapes_the_directory() {
        let layout = Layout::new(Path::new("data")).unwrap();
        let path = layout.database(&StorageId::new("ab12/7")).unwrap();
        assert_eq!(path, layout.sessions().join("ab12").join("7.db"));
        for name in ["", "a", "../a", "a/..", "/a", "a/b/c", "a/b\\c"] {
            assert!(layout.database(&StorageId::new(name)).is_err(), "{name}");
        }
    }
}
