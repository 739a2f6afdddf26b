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
    /// The entries that stand in for damaged restorations.
    lifts: Vec<LedgerEntry>,
    /// Where the ledger ended when the comparison began.
    end: LedgerPosition,
}

impl App {
    pub(super) async fn ledger_gaps(&self) -> Result<Option<LedgerGaps>> {
        // The catalog is read between two readings of the ledger, so that what another process
        // logs meanwhile passes neither for missing nor for lifted.
        let first = self.ports.ledger.read(LedgerPosition::default()).await?;
        self.catch_up().await?;
        let standing = self.ports.tombstones.standing(None).await?;
        let later = self.ports.ledger.read(first.end).await?;

        let mut lifts = Vec::new();
        if first.damaged > 0 {
            lifts = LedgerEntry::lifted(&standing, &first.entries);
        }
        let mut kept = [first.entries, lifts.clone()].concat();
        let missing = LedgerEntry::unrecorded(standing, &kept);
        kept.extend(later.entries);
        let gaps = LedgerGaps {
            damaged: first.damaged,
            missing: LedgerEntry::unrecorded(missing, &kept),
            lifts,
            end: first.end,
        };
        Ok((gaps.damaged > 0 || !gaps.missing.is_empty()).then_some(gaps))
    }

    /// Returns what became of the damaged entries, if there were any.
    pub(super) async fn mend_ledger(&self, mut gaps: LedgerGaps) -> Result<Option<String>> {
        while gaps.damaged > 0 {
            let entries = [gaps.lifts, gaps.missing].concat();
            if let Some(place) = self.ports.ledger.mend(gaps.end, entries).await? {
                self.catch_up().await?;
                return Ok(Some(format!(
                    "it was mended, and the old one is now {place}"
                )));
            }
            // Something was logged meanwhile, which those entries might have undone.
            let Some(current) = self.ledger_gaps().await? else {
                return Ok(None);
            };
            gaps = current;
        }
        self.log(gaps.missing).await.map(|()| None)
    }
}
