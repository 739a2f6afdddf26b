//! Comparing the deletion ledger with the catalog, and mending it.

use chatalog_domain::LedgerEntry;
use chatalog_ports::LedgerPosition;

use crate::{App, Result};

/// What keeps the ledger from recreating the catalog's tombstones and exclusions.
#[derive(Debug, thiserror::Error)]
#[error("the deletion ledger has {damaged} damaged entries and lacks {}", missing.len())]
pub(super) struct LedgerGaps {
    damaged: usize,
    missing: Vec<LedgerEntry>,
    /// The entries that can be read, and those that stand in for lost restorations.
    kept: Vec<LedgerEntry>,
}

impl App {
    pub(super) async fn ledger_gaps(&self) -> Result<Option<LedgerGaps>> {
        // The catalog is read between two readings of the ledger, so that what another process
        // logs meanwhile passes neither for missing nor for lifted.
        let first = self.ports.ledger.read(LedgerPosition::default()).await?;
        self.catch_up().await?;
        let standing = self.ports.tombstones.standing(None).await?;
        let later = self.ports.ledger.read(first.end).await?;

        let mut kept = first.entries;
        if first.damaged > 0 {
            kept.extend(LedgerEntry::lifted(&standing, &kept));
        }
        let missing = LedgerEntry::unrecorded(standing, &kept);
        kept.extend(later.entries);
        let gaps = LedgerGaps {
            damaged: first.damaged,
            missing: LedgerEntry::unrecorded(missing, &kept),
            kept,
        };
        Ok((gaps.damaged > 0 || !gaps.missing.is_empty()).then_some(gaps))
    }

    /// Returns what became of the old ledger, if it had to be replaced.
    pub(super) async fn mend_ledger(&self, gaps: LedgerGaps) -> Result<Option<String>> {
        if gaps.damaged == 0 {
            return self.log(gaps.missing).await.map(|()| None);
        }
        let entries = [gaps.kept, gaps.missing].concat();
        let place = self.ports.ledger.start_over(entries).await?;
        self.catch_up().await?;
        Ok(Some(format!(
            "it was written anew, and the old one is now {place}"
        )))
    }
}
