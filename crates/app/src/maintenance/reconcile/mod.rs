//! Finishing what a crash left undone, and noticing databases that were edited from outside.

mod audit;

use std::collections::HashSet;
use std::sync::Arc;

use chatalog_domain::SessionUri;
use chatalog_ports::{Catalog, Clock, Fingerprint, LockWait, Ports, ScannedEntry, SessionStore};
use futures_util::future::BoxFuture;

use super::Finding;
use crate::Result;
use crate::deletion::Deletion;
use crate::store::{BATCH, Store};

/// The half of a session's fingerprint that stands for its peers, if it has any. A write to the default
/// chat leaves that half as it is, and so does not make the next verification open every fork.
const PEER_BITS: i64 = 0xffff_ffff;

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
            Err(error) if error.is_missing_session() => {}
            Err(error) => {
                tracing::warn!(%session, %error, "the row could not be repaired");
                self.failed.push(session);
            }
        }
    }
}

/// Finishes interrupted work, and keeps the catalog's rows consistent with the databases.
pub struct Reconciler {
    pub(super) store: Arc<Store>,
    pub(super) deletion: Arc<Deletion>,
    catalog: Arc<dyn Catalog>,
    session_store: Arc<dyn SessionStore>,
    pub(super) clock: Arc<dyn Clock>,
}

impl Reconciler {
    pub(crate) fn new(ports: &Ports, store: Arc<Store>, deletion: Arc<Deletion>) -> Self {
        Self {
            store,
            deletion,
            catalog: ports.storage.catalog.clone(),
            session_store: ports.storage.sessions.clone(),
            clock: ports.clock.clone(),
        }
    }

    /// Finishes interrupted deletions and creations, and repairs dirty rows. Clean rows cost
    /// nothing.
    pub async fn reconcile(&self) -> Result<ReconcileReport> {
        self.reconcile_except(&HashSet::new()).await
    }

    /// Finds and repairs rows whose databases were edited outside Chatalog. A session is opened
    /// only if the size or time of its files has changed since its last verification.
    pub async fn verify(&self) -> Result<ReconcileReport> {
        let mut report = ReconcileReport::default();
        let mut after = None;
        while let Some(next) = self.verify_batch(after, false, &mut report).await? {
            after = Some(next);
        }
        Ok(report)
    }

    pub(super) fn reconcile_except<'a>(
        &'a self,
        skipped: &'a HashSet<SessionUri>,
    ) -> BoxFuture<'a, Result<ReconcileReport>> {
        Box::pin(async move {
            self.store.apply_deletion_log().await?;
            if let Err(error) = self.deletion.finish_removals().await {
                tracing::warn!(%error, "deleted databases are still there");
            }
            self.store.recover_abandoned().await?;
            self.store.settle_abandoned().await?;

            let mut report = ReconcileReport::default();
            let mut after = None;
            loop {
                let dirty = self.catalog.dirty(after, BATCH).await?;
                after = dirty.last().filter(|_| dirty.len() == BATCH).cloned();
                for session in dirty.into_iter().filter(|it| !skipped.contains(it)) {
                    let repaired = self.store.repair_if_dirty(&session).await;
                    report.note(session, repaired);
                }
                if after.is_none() {
                    return Ok(report);
                }
            }
        })
    }

    /// Verifies the next batch of sessions. With `all`, sessions whose files look unchanged are
    /// verified too. Returns the cursor for the following batch.
    pub(super) async fn verify_batch(
        &self,
        mut cursor: Option<SessionUri>,
        all: bool,
        report: &mut ReconcileReport,
    ) -> Result<Option<SessionUri>> {
        let mut scanned = self.store.scan(&mut cursor).await?;
        scanned.retain(|it| !it.excluded);
        if scanned.is_empty() {
            return Ok(cursor);
        }
        // Take the fingerprints before reading, so that an edit during the read is noticed next
        // time.
        let fingerprints = self.fingerprints(&scanned).await?;

        let mut verified = Vec::new();
        for (scanned, fingerprint) in scanned.into_iter().zip(fingerprints) {
            let entry = scanned.entry;
            if scanned.verified == Some(fingerprint) && !all {
                continue;
            }
            let session = entry.envelope.session.clone();
            let peers = |it: Fingerprint| it.0 & PEER_BITS;
            let reads_peers = all || scanned.verified.map(peers) != Some(peers(fingerprint));
            match self.audit_chats(&entry, reads_peers).await {
                Ok(found) if found.iter().any(Finding::is_cache_problem) => {
                    let repaired = self.store.repair(&session, LockWait::Brief).await;
                    report.note(session, repaired.map(|()| true));
                }
                Ok(_) => verified.push((session, fingerprint)),
                Err(error) => {
                    // A deletion or a write since the scan may have removed the files. Report the
                    // error only if the session is unchanged.
                    let now = self.store.find_entry(&session).await?;
                    let version = now.map(|it| (it.storage, it.revision));
                    if version == Some((entry.storage, entry.revision)) {
                        report.note(session, Err(error));
                    }
                }
            }
        }
        if !verified.is_empty() {
            self.catalog.mark_verified(verified).await?;
        }
        Ok(cursor)
    }

    async fn fingerprints(&self, sessions: &[ScannedEntry]) -> Result<Vec<Fingerprint>> {
        let own = sessions.iter().map(|it| vec![it.entry.storage.clone()]);
        let peers = sessions
            .iter()
            .map(|it| it.peers.clone())
            .filter(|it| !it.is_empty());
        let mut own = self
            .session_store
            .fingerprints(own.chain(peers).collect())
            .await?;
        let peers = own.split_off(sessions.len().min(own.len()));
        let with_peers = own
            .iter_mut()
            .zip(sessions)
            .filter(|(_, it)| !it.peers.is_empty());
        for ((own, _), peers) in with_peers.zip(peers) {
            own.0 = own.0 & !PEER_BITS | peers.0 & PEER_BITS;
        }
        Ok(own)
    }
}
