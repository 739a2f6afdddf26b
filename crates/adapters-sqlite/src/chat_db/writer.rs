//! Holds a session's write lock across port calls.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use async_trait::async_trait;
use chatalog_domain::{Receipt, SessionRecord, Totals};
use chatalog_ports::{
    ChatEdit, LockedSession, SessionChange, SessionWriter, StoreError, StoreErrorKind,
};
use chatalog_sqlite_support::sql::begin_write;
use chatalog_sqlite_support::{Failure, Result, blocking};
use rusqlite::Connection;
use tokio::runtime::Handle;

use super::connection_cache::ConnectionCache;
use super::schema::SCHEMA;
use super::{edit, records, turns};
use crate::connection::open::Access;

/// Holds the lock as an open transaction, which is rolled back if the connection is dropped.
struct Writer {
    path: PathBuf,
    cache: Arc<ConnectionCache>,
    /// Never contended: the mutex only makes the writer `Sync`.
    stage: Mutex<Stage>,
}

enum Stage {
    Locked(Connection, Box<SessionRecord>),
    Committed(Connection, Receipt),
    Closed,
}

pub(super) fn lock(
    connection: Connection,
    path: &Path,
    cache: Arc<ConnectionCache>,
) -> Result<LockedSession> {
    connection.execute_batch("BEGIN IMMEDIATE")?;
    // A newer build may have migrated the file since it was opened.
    SCHEMA.check_version(&connection, Access::Write)?;
    let record = records::read_session(&connection)?;
    Ok(LockedSession {
        receipt: records::RECEIPT.read(&connection)?,
        writer: Box::new(Writer {
            path: path.to_owned(),
            cache,
            stage: Stage::Locked(connection, Box::new(record.clone())).into(),
        }),
        record,
    })
}

impl Writer {
    fn take_stage(&mut self) -> Stage {
        let stage = self.stage.get_mut().unwrap_or_else(PoisonError::into_inner);
        std::mem::replace(stage, Stage::Closed)
    }
}

#[async_trait]
impl SessionWriter for Writer {
    async fn prepare(&mut self, edit: ChatEdit) -> Result<Totals, StoreError> {
        let stage = self.take_stage();
        let totals;
        (self.stage, totals) = blocking(self.path.clone(), move |_| {
            let Stage::Locked(connection, _) = &stage else {
                return Err(Failure::Refused(StoreErrorKind::Unavailable));
            };
            edit::apply(connection, &edit)?;
            let totals = turns::totals(connection)?;
            records::TOTALS.write(connection, &totals)?;
            Ok((stage.into(), totals))
        })
        .await?;
        Ok(totals)
    }

    async fn commit(&mut self, change: SessionChange) -> Result<(), StoreError> {
        let stage = self.take_stage();
        self.stage = blocking(self.path.clone(), move |_| {
            let Stage::Locked(connection, old) = stage else {
                return Err(Failure::Refused(StoreErrorKind::Unavailable));
            };
            records::write_session(&connection, &change.record, Some(&old))?;
            records::RECEIPT.write(&connection, &change.receipt)?;
            edit::apply(&connection, &change.edit)?;
            connection.execute_batch("COMMIT")?;
            Ok(Stage::Committed(connection, change.receipt).into())
        })
        .await?;
        Ok(())
    }

    async fn acknowledge(&mut self) -> Result<(), StoreError> {
        let stage = self.take_stage();
        let cache = Arc::clone(&self.cache);
        blocking(self.path.clone(), move |path| {
            let Stage::Committed(mut connection, mut receipt) = stage else {
                return Ok(());
            };
            connection.pragma_update(None, "synchronous", "NORMAL")?;
            let transaction = begin_write(&mut connection)?;
            if records::RECEIPT.read(&transaction)? == receipt {
                receipt.pending = None;
                records::RECEIPT.write(&transaction, &receipt)?;
            }
            transaction.commit()?;
            cache.keep(path, connection);
            Ok(())
        })
        .await
    }
}

impl Drop for Writer {
    /// Closing the last connection writes a checkpoint, which must not block an async thread.
    fn drop(&mut self) {
        let stage = self.take_stage();
        if let (Stage::Locked(..) | Stage::Committed(..), Ok(runtime)) =
            (&stage, Handle::try_current())
        {
            runtime.spawn_blocking(move || drop(stage));
        }
    }
}
