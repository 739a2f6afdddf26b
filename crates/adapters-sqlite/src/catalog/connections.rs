//! The connections to the catalog, which follow its file when that is replaced.

use std::fs;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use chatalog_ports::StoreErrorKind;
use rusqlite::Connection;

use super::SCHEMA;
use crate::failure::{Failure, Result};
use crate::files::{claim_folder, unless_missing};
use crate::layout::Layout;
use crate::open::{Access, FULL_WAIT};
use crate::platform::{self, FileId};

/// Reading a page again from the system's cache is cheaper than touching new memory for it.
const READER_PAGES: i32 = 64;

/// Reads have a connection of their own, so that a list never waits for an import's commit.
pub(super) struct Connections {
    pub(super) layout: Layout,
    reader: Mutex<Option<Opened>>,
    writer: Mutex<Option<Opened>>,
    /// Whether this handle is the one that is filling a new catalog.
    is_rebuilding: AtomicBool,
}

struct Opened {
    connection: Connection,
    file: Option<FileId>,
}

impl Connections {
    pub(super) fn new(layout: Layout) -> Self {
        Self {
            layout,
            reader: Mutex::default(),
            writer: Mutex::default(),
            is_rebuilding: AtomicBool::new(false),
        }
    }

    /// Runs `work` on a connection to the file that is at `path` now. One to a file that was
    /// removed or set aside would go on working, and nobody else would see what it wrote.
    pub(super) fn with<T>(
        &self,
        path: &Path,
        access: Access,
        work: impl FnOnce(&mut Connection) -> Result<T>,
    ) -> Result<T> {
        let mut slot = lock(if access == Access::Read {
            &self.reader
        } else {
            &self.writer
        });
        let file = platform::file_id(path);
        slot.take_if(|opened| opened.file != file);
        let opened = match &mut *slot {
            Some(opened) => opened,
            none => {
                let connection = self.open(path, access)?;
                if access == Access::Read {
                    connection.pragma_update(None, "cache_size", READER_PAGES)?;
                }
                let file = file.or_else(|| platform::file_id(path));
                none.insert(Opened { connection, file })
            }
        };
        work(&mut opened.connection)
    }

    pub(super) fn begin_rebuild(&self) {
        self.is_rebuilding.store(true, Ordering::SeqCst);
        (*lock(&self.reader), *lock(&self.writer)) = (None, None);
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
            // Either nobody has created it yet, or another process is doing so right now.
            Err(Failure::Refused(StoreErrorKind::Missing | StoreErrorKind::Damaged)) => {}
            opened => return opened,
        }
        // Sessions come after the catalog. Creating one beside them would pass them off as gone.
        let batches = unless_missing(fs::read_dir(self.layout.sessions()))?;
        if batches.is_some_and(|mut batches| batches.next().is_some()) {
            return open(access);
        }
        claim_folder(self.layout.root())?;
        open(Access::Create)
    }
}

/// A panic rolls its transaction back, so a connection is still sound after one.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
