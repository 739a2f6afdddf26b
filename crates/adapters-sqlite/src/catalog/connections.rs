//! The connections to the catalog.

use std::fs;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};

use chatalog_ports::StoreErrorKind;
use chatalog_sqlite_support::platform::unless_missing;
use chatalog_sqlite_support::{Failure, Result};
use rusqlite::Connection;

use super::schema::SCHEMA;
use crate::connection::cached::{CachedConnection, for_reading};
use crate::connection::open::Access;
use crate::fs::files::prepare_private_folder;
use crate::fs::layout::Layout;
use crate::fs::locks::FULL_WAIT;

/// Reads use a separate connection, so that a list never waits for an import's commit.
pub(super) struct Connections {
    pub(super) layout: Layout,
    reader: CachedConnection,
    writer: CachedConnection,
    /// Whether this handle is rebuilding the catalog, and so may open it despite the rebuild
    /// marker.
    is_rebuilding: AtomicBool,
}

impl Connections {
    pub(super) fn new(layout: Layout) -> Self {
        Self {
            layout,
            reader: CachedConnection::default(),
            writer: CachedConnection::default(),
            is_rebuilding: AtomicBool::new(false),
        }
    }

    pub(super) fn with<T>(
        &self,
        path: &Path,
        access: Access,
        work: impl FnOnce(&mut Connection) -> Result<T>,
    ) -> Result<T> {
        let open = || self.open(path, access);
        match access {
            Access::Read => self.reader.with(path, || for_reading(open()?), work),
            Access::Write | Access::Create => self.writer.with(path, open, work),
        }
    }

    pub(super) fn begin_rebuild(&self) {
        self.is_rebuilding.store(true, Ordering::SeqCst);
        self.reader.close();
        self.writer.close();
    }

    pub(super) fn end_rebuild(&self) {
        self.is_rebuilding.store(false, Ordering::SeqCst);
    }

    fn open(&self, path: &Path, access: Access) -> Result<Connection> {
        let open = |access| SCHEMA.open(path, access, FULL_WAIT);
        if self.layout.rebuild_marker().exists() && !self.is_rebuilding.load(Ordering::SeqCst) {
            return Err(Failure::Refused(StoreErrorKind::Incomplete));
        }
        match open(access) {
            // The catalog does not exist yet, or another process is creating it right now.
            Err(Failure::Refused(StoreErrorKind::Missing | StoreErrorKind::Damaged)) => {}
            opened => return opened,
        }
        // If sessions exist, the catalog was lost. A new, empty one would hide them.
        let batches = unless_missing(fs::read_dir(self.layout.sessions()))?;
        if batches.is_some_and(|mut batches| batches.next().is_some()) {
            return open(access);
        }
        prepare_private_folder(self.layout.root())?;
        open(Access::Create)
    }
}
