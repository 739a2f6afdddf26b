//! Finishing what a crash left undone, and noticing edits that raised no epoch.

use std::collections::HashSet;

use chatalog_domain::SessionUri;
use chatalog_ports::{Batch, LockWait, ScannedEntry};

use super::{BATCH, Finding};
use crate::{App, Result};

/// What a reconciliation or verification did.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct ReconcileReport {
    /// How many rows were rebuilt.
    pub repaired: usize,
    /// The sessions whose databases could not be read or written. Their rows stay as they are.
    pub failed: Vec<SessionUri>,
}

impl ReconcileReport {
    fn note(&mut self, session: SessionUri, repaired: Result<bool>) {
        match repaired {
            Ok(repaired) => self.repaired += usize::from(repaired),
            Err(error) if error.is_absence() => {}
            Err(error) => {
                tracing::warn!(%session, %error, "the row could not be repaired");
                self.failed.push(session);
            }
        }
    }
}

impl App {
    /// Finishes interrupted deletions and creations, and repairs dirty rows. Clean ones cost nothing.
    pub async fn reconcile(&self) -> Result<ReconcileReport> {
        self.reconcile_except(&HashSet::new()).await
    }

    /// Finds and repairs rows whose databases were edited behind the catalog's back. Only those
    /// whose files have another size or time than at their last verification are opened.
    pub async fn verify(&self) -> Result<ReconcileReport> {
        let (mut report, mut after) = (ReconcileReport::default(), None);
        while let Some(next) = self.verify_batch(after, false, &mut report).await? {
            after = Some(next);
        }
        Ok(report)
    }

    pub(super) async fn reconcile_except(
        &self,
        parked: &HashSet<SessionUri>,
    ) -> Result<ReconcileReport> {
        self.apply_deletion_log().await?;
        if let Err(error) = self.finish_removals().await {
            tracing::warn!(%error, "deleted databases are still there");
        }
        self.recover_abandoned().await?;
        for abandoned in self.ports.staging.abandoned().await? {
            self.settle(&*abandoned).await?;
        }

        let (mut report, mut after) = (ReconcileReport::default(), None);
        loop {
            let dirty = self.ports.catalog.dirty(after, BATCH).await?;
            after = dirty.last().filter(|_| dirty.len() == BATCH).cloned();
            for session in dirty.into_iter().filter(|it| !parked.contains(it)) {
                let repaired = self.repair_if_dirty(&session).await;
                report.note(session, repaired);
            }
            if after.is_none() {
                return Ok(report);
            }
        }
    }

    /// Ends a batch that may have been named only in part, or not at all.
    pub(crate) async fn settle(&self, batch: &dyn Batch) -> Result<()> {
        let unnamed = self.ports.catalog.unnamed(batch.published().await?).await?;
        Ok(batch.settle(unnamed).await?)
    }

    async fn repair_if_dirty(&self, session: &SessionUri) -> Result<bool> {
        let mut locked = self.lock(session, LockWait::Brief).await?;
        if !locked.entry.dirty {
            return Ok(false);
        }
        if locked.replay().await?.is_none() {
            locked.save().await?.listed()?;
        }
        Ok(true)
    }

    /// Verifies the next batch, or with `all` even those that look unchanged. Returns where to go on.
    pub(super) async fn verify_batch(
        &self,
        after: Option<SessionUri>,
        all: bool,
        report: &mut ReconcileReport,
    ) -> Result<Option<SessionUri>> {
        let (mut scanned, next) = self.scan(after).await?;
        scanned.retain(|it| !it.excluded);
        if scanned.is_empty() {
            return Ok(next);
        }
        // Taken before reading, so that an edit during the reading shows next time.
        let groups = scanned.iter().map(ScannedEntry::databases).collect();
        let fingerprints = self.ports.sessions.fingerprints(groups).await?;

        let mut verified = Vec::new();
        for (
            ScannedEntry {
                entry,
                verified: last,
                ..
            },
            fingerprint,
        ) in scanned.into_iter().zip(fingerprints)
        {
            if last == Some(fingerprint) && !all {
                continue;
            }
            let session = entry.envelope.session.clone();
            match self.audit(&entry).await {
                Ok(found) if found.iter().any(Finding::is_about_the_cache) => {
                    let repaired = self.repair(&session, LockWait::Brief).await;
                    report.note(session, repaired.map(|_| true));
                }
                Ok(_) => verified.push((session, fingerprint)),
                Err(error) => {
                    // A deletion or a write since the scan can have taken its files away.
                    let now = self.ports.catalog.entry(&session).await?;
                    if now.is_some_and(|it| {
                        it.storage == entry.storage && it.revision == entry.revision
                    }) {
                        report.note(session, Err(error));
                    }
                }
            }
        }
        if !verified.is_empty() {
            self.ports.catalog.mark_verified(verified).await?;
        }
        Ok(next)
    }

    /// A batch of sessions, and where the next one starts.
    pub(crate) async fn scan(
        &self,
        after: Option<SessionUri>,
    ) -> Result<(Vec<ScannedEntry>, Option<SessionUri>)> {
        let scanned = self.ports.catalog.scan(after, BATCH).await?;
        let last = scanned.last().filter(|_| scanned.len() == BATCH);
        let next = last.map(|last| last.entry.envelope.session.clone());
        Ok((scanned, next))
    }
}
