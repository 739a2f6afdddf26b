//! `agent-host.db`: the central catalog.

mod import_ledger;
mod listing;
mod membership;
mod sessions;
#[cfg(test)]
mod tests;

use std::fs;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use chatalog_ports::{StoreError, StoreErrorKind};
use rusqlite::{Connection, Transaction};

use crate::failure::{Failure, Result, blocking};
use crate::layout::Layout;
use crate::open::{Access, FULL_WAIT, Schema, begin_write};
use crate::platform;

const SCHEMA: Schema = Schema {
    application_id: i32::from_be_bytes(*b"CHLG"),
    page_size: 4096,
    migrations: &[include_str!("schema.sql")],
    oldest_reader: 1,
    oldest_writer: 1,
};

/// The catalog of a data directory. Clones share their connections.
#[derive(Clone)]
pub struct SqliteCatalog(Arc<Connections>);

/// Reads have a connection of their own, so that a list never waits for an import's commit.
struct Connections {
    layout: Layout,
    reader: Mutex<Connection>,
    /// Opened by the first write.
    writer: Mutex<Option<Connection>>,
}

impl SqliteCatalog {
    pub(crate) async fn open(layout: Layout) -> Result<Self, StoreError> {
        blocking(layout.catalog(), move |path| {
            let reader = Mutex::new(open_or_create(&layout, path)?);
            let writer = Mutex::default();
            Ok(Self(Arc::new(Connections {
                layout,
                reader,
                writer,
            })))
        })
        .await
    }

    /// Runs `work` on one consistent view of the catalog.
    async fn read<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Connection) -> Result<T> + Send + 'static,
    ) -> Result<T, StoreError> {
        let shared = Arc::clone(&self.0);
        blocking(shared.layout.catalog(), move |_| {
            work(&*lock(&shared.reader).transaction()?)
        })
        .await
    }

    /// Runs `work` in one synced transaction, which an error rolls back.
    async fn write<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Transaction<'_>) -> Result<T> + Send + 'static,
    ) -> Result<T, StoreError> {
        let shared = Arc::clone(&self.0);
        blocking(shared.layout.catalog(), move |path| {
            let mut writer = lock(&shared.writer);
            let connection = match &mut *writer {
                Some(connection) => connection,
                none => none.insert(SCHEMA.open(path, Access::Write, FULL_WAIT)?),
            };
            let transaction = begin_write(connection)?;
            let result = work(&transaction)?;
            transaction.commit()?;
            Ok(result)
        })
        .await
    }
}

fn open_or_create(layout: &Layout, path: &Path) -> Result<Connection> {
    let open = |access| SCHEMA.open(path, access, FULL_WAIT);
    match open(Access::Read) {
        // Either nobody has created it yet, or another process is doing so right now.
        Err(Failure::Refused(StoreErrorKind::Missing | StoreErrorKind::Damaged)) => {}
        opened => return opened,
    }
    // Sessions come after the catalog. Creating one beside them would pass them off as gone.
    if fs::read_dir(layout.sessions()).is_ok_and(|mut batches| batches.next().is_some()) {
        return open(Access::Read);
    }
    platform::create_private_dir(layout.root())?;
    open(Access::Create)
}

/// A panic rolls its transaction back, so a connection is still sound after one.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
