//! `agent-host.db`: the central catalog.

mod change_log;
mod connections;
mod import_cache;
mod listing;
mod maintenance;
mod membership;
mod quotas;
mod rows;
mod schema;
mod sessions;
mod terms;
mod tombstones;

use std::sync::Arc;

use chatalog_ports::StoreError;
use chatalog_sqlite_support::{Result, blocking};
use rusqlite::Connection;

use crate::connection::open::Access;
use crate::fs::layout::Layout;
use connections::Connections;
pub(crate) use schema::SCHEMA;

pub(crate) struct SqliteCatalog(Arc<Connections>);

impl SqliteCatalog {
    pub(crate) fn new(layout: Layout) -> Self {
        Self(Arc::new(Connections::new(layout)))
    }

    pub(crate) async fn open(&self) -> Result<(), StoreError> {
        self.with(Access::Read, |_| Ok(())).await
    }

    /// Runs `work` in a read transaction.
    async fn read<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Connection) -> Result<T> + Send + 'static,
    ) -> Result<T, StoreError> {
        self.with(Access::Read, |connection| {
            work(&*SCHEMA.begin(connection, Access::Read)?)
        })
        .await
    }

    /// Runs `work` in a durable write transaction, which is rolled back on error.
    async fn write<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Connection) -> Result<T> + Send + 'static,
    ) -> Result<T, StoreError> {
        self.with(Access::Write, |connection| {
            let transaction = SCHEMA.begin(connection, Access::Write)?;
            let result = work(&transaction)?;
            transaction.commit()?;
            Ok(result)
        })
        .await
    }

    async fn with<T: Send + 'static>(
        &self,
        access: Access,
        work: impl FnOnce(&mut Connection) -> Result<T> + Send + 'static,
    ) -> Result<T, StoreError> {
        let connections = Arc::clone(&self.0);
        blocking(connections.layout.catalog(), move |path| {
            connections.with(path, access, work)
        })
        .await
    }
}
