//! A connection that stays open between calls, and is reopened when its file is replaced.

use std::path::Path;
use std::sync::{Mutex, MutexGuard, PoisonError};

use chatalog_sqlite_support::Result;
use chatalog_sqlite_support::platform::{self, FileId};
use rusqlite::Connection;

/// The page cache size of a reader. It is small, because rereading a page from the OS cache is
/// cheaper than faulting in new memory.
const READER_PAGES: i32 = 64;

#[derive(Default)]
pub(crate) struct CachedConnection(Mutex<Option<Opened>>);

struct Opened {
    connection: Connection,
    file: Option<FileId>,
}

impl CachedConnection {
    /// Runs `work` on a connection to the file that is at `path` now. A connection to a removed or
    /// moved file would keep working, but no other process would see its writes.
    pub(crate) fn with<T>(
        &self,
        path: &Path,
        open: impl FnOnce() -> Result<Connection>,
        work: impl FnOnce(&mut Connection) -> Result<T>,
    ) -> Result<T> {
        let mut slot = self.lock();
        let file = platform::file_id(path);
        slot.take_if(|opened| opened.file != file);
        let opened = match &mut *slot {
            Some(opened) => opened,
            none => {
                let connection = open()?;
                let file = file.or_else(|| platform::file_id(path));
                none.insert(Opened { connection, file })
            }
        };
        work(&mut opened.connection)
    }

    pub(crate) fn close(&self) {
        *self.lock() = None;
    }

    /// Ignores poisoning: a panic rolls the transaction back, so the connection is still usable.
    fn lock(&self) -> MutexGuard<'_, Option<Opened>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Tunes a connection that only reads.
pub(crate) fn for_reading(connection: Connection) -> Result<Connection> {
    connection.pragma_update(None, "cache_size", READER_PAGES)?;
    Ok(connection)
}
