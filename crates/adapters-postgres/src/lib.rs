//! Chatalog's storage on PostgreSQL. One schema holds one store, which any number of machines share.
//!
//! What the ports call a database is a row of `databases`, with the rows of other tables that name it.

mod catalog;
mod chats;
mod codec;
mod connection;
mod leases;
mod migration;
mod search;
mod shared;
mod spawned;

use std::sync::Arc;

use chatalog_ports::{DataDirectories, Maintenance, Storage, StoreError};

use connection::Server;

/// Connects to the database at `url`, and creates or migrates its schema.
///
/// `importer` names the agents' files that this process imports, so it must differ between machines.
/// `directories` does the file work of merges and backups.
pub async fn open(
    url: &str,
    importer: &str,
    directories: Arc<dyn DataDirectories>,
) -> Result<Storage, StoreError> {
    let server = Arc::new(Server::new(url, importer)?);
    migration::migrate(&server).await?;
    let databases = chats::DatabaseMaintenance {
        server: server.clone(),
        directories,
    };
    let ports = Arc::new(spawned::Spawned(server.clone()));
    Ok(Storage {
        catalog: ports.clone(),
        membership: ports.clone(),
        tombstones: ports.clone(),
        changes: ports.clone(),
        ledger: ports.clone(),
        sessions: ports.clone(),
        chats: ports.clone(),
        leases: ports.clone(),
        quotas: ports.clone(),
        staging: ports.clone(),
        import_cache: ports.clone(),
        search: ports.clone(),
        shared: Some(ports),
        maintenance: Some(Maintenance {
            catalog: server,
            databases: Arc::new(databases),
        }),
    })
}
