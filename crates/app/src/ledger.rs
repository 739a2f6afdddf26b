//! Writing to the deletion ledger, and keeping the catalog up with it.

use chatalog_domain::LedgerEntry;

use crate::{App, Result};

impl App {
    /// Appends entries to the ledger, and applies them.
    pub(crate) async fn log(&self, entries: Vec<LedgerEntry>) -> Result<()> {
        // If the ledger was lost, the catalog has to learn that before the new one grows.
        self.apply_deletion_log().await?;
        self.ports.ledger.append(entries).await?;
        self.apply_deletion_log().await
    }

    /// Applies the entries of the ledger that the catalog has not seen.
    pub(crate) async fn apply_deletion_log(&self) -> Result<()> {
        loop {
            let from = self.ports.tombstones.position().await?;
            let tail = self.ports.ledger.read(from).await?;
            if tail.end == from || self.ports.tombstones.apply(from, tail).await? {
                return Ok(());
            }
        }
    }
}
