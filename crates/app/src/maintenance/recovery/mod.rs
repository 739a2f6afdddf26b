//! Checks, rebuilds and backups.

mod backup;
mod doctor;
mod ledger;
mod rebuild;
mod replace;

use std::sync::Arc;

use chatalog_domain::StorageId;
use chatalog_ports::{
    Catalog, Clock, Databases, DeletionLedger, ImportCache, Inspection, Maintenance, Ports,
    Staging, StoreError, StoreErrorKind, Tombstones,
};

pub use self::backup::BackupReport;
pub use self::doctor::DoctorReport;
pub use self::rebuild::RebuildReport;
use super::Reconciler;
use crate::Result;
use crate::deletion::Deletion;
use crate::search::Search;
use crate::store::Store;

/// Checks, repairs, rebuilds and copies a data directory.
pub struct Recovery {
    store: Arc<Store>,
    search: Arc<Search>,
    deletion: Arc<Deletion>,
    reconciler: Arc<Reconciler>,
    maintenance: Option<Maintenance>,
    catalog: Arc<dyn Catalog>,
    tombstones: Arc<dyn Tombstones>,
    ledger: Arc<dyn DeletionLedger>,
    staging: Arc<dyn Staging>,
    import_cache: Arc<dyn ImportCache>,
    clock: Arc<dyn Clock>,
}

impl Recovery {
    pub(crate) fn new(ports: &Ports, search: Arc<Search>, reconciler: Arc<Reconciler>) -> Self {
        Self {
            store: reconciler.store.clone(),
            search,
            deletion: reconciler.deletion.clone(),
            reconciler,
            maintenance: ports.storage.maintenance.clone(),
            catalog: ports.storage.catalog.clone(),
            tombstones: ports.storage.tombstones.clone(),
            ledger: ports.storage.ledger.clone(),
            staging: ports.storage.staging.clone(),
            import_cache: ports.storage.import_cache.clone(),
            clock: ports.clock.clone(),
        }
    }

    fn maintenance(&self) -> Result<&Maintenance, StoreError> {
        let missing = || StoreError::new(StoreErrorKind::Unsupported, "file maintenance");
        self.maintenance.as_ref().ok_or_else(missing)
    }

    fn databases(&self) -> Result<&dyn Databases, StoreError> {
        Ok(&*self.maintenance()?.databases)
    }

    /// Finds and inspects the databases that belong to no session or chat.
    async fn orphans(&self) -> Result<Vec<(StorageId, Inspection)>> {
        let databases = self.databases()?;
        let mut orphans = Vec::new();
        for storage in self.catalog.unnamed(databases.all().await?).await? {
            let found = databases.inspect(&storage, false).await;
            // A database that is missing by now was being deleted, so it is not an orphan.
            if (found.fault.as_ref()).is_none_or(|it| it.kind() != StoreErrorKind::Missing) {
                orphans.push((storage, found));
            }
        }
        Ok(orphans)
    }
}

/// The clause of a repair's message that says where a damaged file was moved, if it was.
fn old_place(place: Option<String>) -> String {
    place.map_or_else(String::new, |place| {
        format!(", and the old one is now {place}")
    })
}
