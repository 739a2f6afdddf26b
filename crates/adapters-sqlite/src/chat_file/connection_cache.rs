//! The connections that wrote last, kept for the next write to the same database.
//!
//! Opening a log and folding it back in on closing costs several times as much as the write itself.

use std::collections::VecDeque;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, SystemTime};

use rusqlite::Connection;

use super::SCHEMA;
use crate::failure::Result;
use crate::open::Access;
use crate::platform::{self, FileId};

/// Enough for the chats that a host writes side by side. Each holds three files open.
const MAX_CONNECTIONS: usize = 4;

/// Tells a file from one that was removed, replaced or overwritten.
type Stamp = (FileId, u64, SystemTime);

#[derive(Default)]
pub(super) struct ConnectionCache(Mutex<VecDeque<(PathBuf, Stamp, Connection)>>);

impl ConnectionCache {
    /// A connection whose commits are synced.
    pub(super) fn open(&self, path: &Path, wait: Duration) -> Result<Connection> {
        match self
            .take(path)
            .filter(|(kept, _)| Some(*kept) == stamp(path))
        {
            Some((_, connection)) => SCHEMA.reuse(connection, wait),
            None => SCHEMA.open(path, Access::Write, wait),
        }
    }

    /// Keeps a connection that is in no transaction. Where an open file cannot be removed, none is kept.
    pub(super) fn keep(&self, path: &Path, connection: Connection) {
        let Some(stamp) = stamp(path) else { return };
        let mut cache = self.lock();
        cache.push_front((path.to_owned(), stamp, connection));
        let oldest = (cache.len() > MAX_CONNECTIONS).then(|| cache.pop_back());
        // Closing writes to the disk, for which nobody else should wait.
        drop(cache);
        drop(oldest);
    }

    /// Closes the connections to a database that is about to be moved or removed.
    pub(super) fn close(&self, path: &Path) {
        while self.take(path).is_some() {}
    }

    pub(super) fn close_all(&self) {
        // Closing writes to the disk, so the lock is released first.
        let all = std::mem::take(&mut *self.lock());
        drop(all);
    }

    fn take(&self, path: &Path) -> Option<(Stamp, Connection)> {
        let mut cache = self.lock();
        let at = cache.iter().position(|(kept, ..)| kept == path)?;
        cache
            .remove(at)
            .map(|(_, stamp, connection)| (stamp, connection))
    }

    fn lock(&self) -> MutexGuard<'_, VecDeque<(PathBuf, Stamp, Connection)>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn stamp(path: &Path) -> Option<Stamp> {
    let metadata = fs::metadata(path).ok()?;
    Some((
        platform::file_id(path)?,
        metadata.len(),
        metadata.modified().ok()?,
    ))
}
