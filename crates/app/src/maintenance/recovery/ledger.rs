//! Comparing the deletion ledger with the catalog, and repairing the ledger.

use std::collections::BTreeMap;

use chatalog_domain::LedgerEntry;
use chatalog_ports::{LedgerPosition, LockWait};

use super::Recovery;
use crate::Result;

/// The damaged and missing entries that keep the ledger from recreating the catalog's tombstones
/// and exclusions.
#[derive(Debug, thiserror::Error)]
#[error("the deletion ledger is incomplete (damaged entries: {damaged}, missing entries: {})", missing.len())]
pub(super) struct LedgerGaps {
    damaged: usize,
    missing: Vec<LedgerEntry>,
    /// The entries that replace damaged restorations.
    lifts: Vec<LedgerEntry>,
    /// Where the ledger ended when the comparison began.
    end: LedgerPosition,
}

impl Recovery {
    pub(super) async fn ledger_gaps(&self) -> Result<Option<LedgerGaps>> {
        // The ledger is read both before and after the catalog. An entry that another process logs
        // meanwhile is then not mistaken for a missing or a lifted entry.
        let first = self.ledger.read(LedgerPosition::default()).await?;
        self.store.apply_deletion_log().await?;
        let standing = self.store.standing(None).await?;
        let mut lost_restorations = self.lost_restorations(&first.entries).await?;
        let later = self.ledger.read(first.end).await?;
        let is_logged = |session: &_| later.entries.iter().any(|it| it.session() == session);
        lost_restorations.retain(|lift| !is_logged(lift.session()));

        let mut lifts = Vec::new();
        if first.damaged > 0 {
            lifts = LedgerEntry::lifted(&standing, &first.entries);
        }
        let mut kept = [first.entries, lifts.clone()].concat();
        let missing = LedgerEntry::unrecorded(standing, &kept);
        kept.extend(later.entries);
        let gaps = LedgerGaps {
            damaged: first.damaged,
            missing: [LedgerEntry::unrecorded(missing, &kept), lost_restorations].concat(),
            lifts,
            end: first.end,
        };
        Ok((gaps.damaged > 0 || !gaps.missing.is_empty()).then_some(gaps))
    }

    /// Finds the restorations that the ledger has lost. A restoration is lost if a session's last
    /// entry is a deletion, but the catalog has a later session with that URI.
    async fn lost_restorations(&self, ledger: &[LedgerEntry]) -> Result<Vec<LedgerEntry>> {
        use LedgerEntry::{DeleteSession, Restore};
        let changes =
            (ledger.iter()).filter(|it| matches!(it, DeleteSession { .. } | Restore { .. }));
        let last: BTreeMap<_, _> = changes.map(|it| (it.session(), it)).collect();
        let mut lifts = Vec::new();
        for (session, entry) in last {
            if let DeleteSession {
                generation: Some(deleted),
                ..
            } = entry
                && let Some(live) = self.store.entry_even_if_excluded(session).await?
                && live.generation != *deleted
            {
                lifts.extend(entry.lift(self.clock.now()));
            }
        }
        Ok(lifts)
    }

    /// Fills the ledger's gaps, if it has any.
    pub(super) async fn complete_ledger(&self) -> Result<()> {
        if self.ledger_gaps().await?.is_some() {
            // The import lock prevents a restoration between the comparison and the repair.
            let _guard = self.import_cache.lock(LockWait::Full).await?;
            if let Some(gaps) = self.ledger_gaps().await? {
                tracing::warn!(%gaps, "the ledger is mended from the catalog");
                self.repair_ledger(gaps).await?;
            }
        }
        Ok(())
    }

    /// Repairs the ledger. If it had damaged entries, the returned message says where the old
    /// ledger is kept.
    pub(super) async fn repair_ledger(&self, mut gaps: LedgerGaps) -> Result<Option<String>> {
        while gaps.damaged > 0 {
            let entries = [gaps.lifts, gaps.missing].concat();
            if let Some(place) = self.ledger.mend(gaps.end, entries).await? {
                self.store.apply_deletion_log().await?;
                let done = format!("it was mended, and the old one is now {place}");
                return Ok(Some(done));
            }
            // Another process logged an entry meanwhile, which our entries might undo. Compare
            // again.
            let Some(current) = self.ledger_gaps().await? else {
                return Ok(None);
            };
            gaps = current;
        }
        self.store.log_entries(gaps.missing).await.map(|()| None)
    }
}
