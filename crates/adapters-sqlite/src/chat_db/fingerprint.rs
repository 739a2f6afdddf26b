//! Telling whether databases have changed, without opening them.

use std::fs;
use std::hash::{Hash, Hasher};
use std::path::PathBuf;

use chatalog_ports::Fingerprint;
use chatalog_sqlite_support::platform::side_file;
use twox_hash::XxHash64;

/// Hashes the size and modification time of each file that holds data. An empty WAL is ignored,
/// since a reader alone can create one.
pub(super) fn fingerprint(databases: &[PathBuf]) -> Fingerprint {
    let files = databases
        .iter()
        .flat_map(|path| [path.clone(), side_file(path, "-wal")]);
    let mut hasher = XxHash64::default();
    for metadata in files.flat_map(fs::metadata).filter(|it| it.len() > 0) {
        (metadata.len(), metadata.modified().ok()).hash(&mut hasher);
    }
    Fingerprint(hasher.finish().cast_signed())
}
