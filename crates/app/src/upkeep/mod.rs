//! Keeping a data directory sound: reconciliation, verification, checks, rebuilds and backups.

mod audit;
mod backup;
mod doctor;
mod ledger;
mod rebuild;
mod reconcile;
mod replace;
mod schedule;
#[cfg(test)]
mod tests;

use chatalog_domain::StorageId;
use chatalog_ports::{Batch, Inspection, StoreErrorKind};

use crate::{App, Result};

pub use audit::{Finding, FindingKind};
pub use backup::BackupReport;
pub use doctor::DoctorReport;
pub use rebuild::RebuildReport;
pub use reconcile::ReconcileReport;
pub use schedule::Schedule;

/// How many sessions one query of the catalog takes on.
const BATCH: usize = 256;

impl App {
    /// The databases that belong to no session or chat, and what each says about itself.
    async fn orphans(&self) -> Result<Vec<(StorageId, Inspection)>> {
        let (databases, mut orphans) = (&self.ports.databases, Vec::new());
        for storage in self.ports.catalog.unnamed(databases.all().await?).await? {
            let found = databases.inspect(&storage, false).await;
            // One that is gone by now was being deleted.
            if (found.fault.as_ref()).is_none_or(|it| it.kind() != StoreErrorKind::Missing) {
                orphans.push((storage, found));
            }
        }
        Ok(orphans)
    }
}

/// Settles a batch whose write has succeeded. If that fails, the next reconciliation does it.
pub(crate) async fn settle_quietly(batch: &dyn Batch, unwanted: Vec<StorageId>) {
    if let Err(error) = batch.settle(unwanted).await {
        tracing::warn!(%error, "a batch stays unsettled");
    }
}
