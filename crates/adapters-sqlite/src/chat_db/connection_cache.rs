//! Caches the most recently used write connections.
//!
//! Creating a WAL and checkpointing it on close costs several times as much as the write itself.

use std::collections::VecDeque;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, SystemTime};

use chatalog_sqlite_support::Result;
use chatalog_sqlite_support::platform::{self, FileId};
use rusqlite::Connection;

use super::schema::SCHEMA;
use crate::connection::open::{Access, Schema};

/// Enough for the chats that a host writes concurrently. Each connection holds three files open.
const MAX_CONNECTIONS: usize = 4;

/// Changes when a file is replaced or overwritten.
type Stamp = (FileId, u64, SystemTime);

#[derive(Default)]
pub(super) struct ConnectionCache(Mutex<VecDeque<(PathBuf, Stamp, Connection)>>);

impl ConnectionCache {
    /// Returns a cached or new write connection, whose commits are durable.
    pub(super) fn open(&self, path: &Path, wait: Duration) -> Result<Connection> {
        match self
            .take(path)
            .filter(|(cached, _)| Some(*cached) == stamp(path))
        {
            Some((_, connection)) => Schema::reuse(connection, wait),
            None => SCHEMA.open(path, Access::Write, wait),
        }
    }

    /// Caches a connection, which must not be in a transaction. Caches nothing on systems where an
    /// open file cannot be removed.
    pub(super) fn keep(&self, path: &Path, connection: Connection) {
        let Some(stamp) = stamp(path) else { return };
        let mut cache = self.lock();
        cache.push_front((path.to_owned(), stamp, connection));
        let oldest = (cache.len() > MAX_CONNECTIONS).then(|| cache.pop_back());
        // Closing a connection writes to disk, so release the lock first.
        drop(cache);
        drop(oldest);
    }

    /// Closes the connections to a database that is about to be moved or removed.
    pub(super) fn close(&self, path: &Path) {
        while self.take(path).is_some() {}
    }

    pub(super) fn close_all(&self) {
        // Closing a connection writes to disk, so release the lock first.
        let all = std::mem::take(&mut *self.lock());
        drop(all);
    }

    fn take(&self, path: &Path) -> Option<(Stamp, Connection)> {
        let mut cache = self.lock();
        let at = cache.iter().position(|(cached, ..)| cached == path)?;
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
