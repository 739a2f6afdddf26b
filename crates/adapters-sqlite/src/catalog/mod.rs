//! `agent-host.db`: the central catalog.

mod change_log;
mod connections;
mod import_cache;
mod listing;
mod maintenance;
mod membership;
mod quotas;
mod sessions;
mod tombstones;

use std::sync::Arc;

use chatalog_ports::StoreError;
use rusqlite::{Connection, Params, Row};

use crate::failure::{Result, blocking};
use crate::layout::Layout;
use crate::open::{Access, Schema};
use connections::Connections;

const SCHEMA: Schema = Schema {
    application_id: i32::from_be_bytes(*b"CHLG"),
    page_size: 4096,
    migrations: &[include_str!("schema.sql"), include_str!("schema_2.sql")],
    oldest_reader: 1,
    oldest_writer: 1,
};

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
        let shared = Arc::clone(&self.0);
        blocking(shared.layout.catalog(), move |path| {
            shared.with(path, access, work)
        })
        .await
    }
}

fn execute(connection: &Connection, sql: &str, parameters: impl Params) -> Result<usize> {
    Ok(connection.prepare_cached(sql)?.execute(parameters)?)
}

fn select<T>(
    connection: &Connection,
    sql: &str,
    parameters: impl Params,
    decode: impl FnMut(&Row<'_>) -> Result<T>,
) -> Result<Vec<T>> {
    let mut statement = connection.prepare_cached(sql)?;
    statement.query_and_then(parameters, decode)?.collect()
}
