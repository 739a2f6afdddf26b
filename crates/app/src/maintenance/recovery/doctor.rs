//! Checking a whole data directory, and repairing it if asked.

use chatalog_domain::{SessionUri, StorageId};
use chatalog_ports::{CatalogEntry, LockWait, OldCatalog, StoreErrorKind};
use futures_util::future::BoxFuture;
use serde::Serialize;

use super::rebuild::is_lost;
use super::{RebuildReport, Recovery, old_place};
use crate::maintenance::{Finding, FindingKind};
use crate::store::is_broken;
use crate::{Error, Result};

/// What a check of a data directory found.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct DoctorReport {
    /// How many sessions were checked.
    pub sessions: usize,
    /// What is or was wrong, by kind.
    pub findings: Vec<Finding>,
}

impl DoctorReport {
    /// Whether no unrepaired problem remains.
    pub fn is_healthy(&self) -> bool {
        self.findings.iter().all(|finding| finding.repaired)
    }
}

struct Doctor<'a> {
    recovery: &'a Recovery,
    repair: bool,
    report: DoctorReport,
}

impl Recovery {
    /// Checks every file, and compares every cached row with a fresh projection. Work that a crash
    /// interrupted is finished first, and is not reported. With `repair`, it fixes what it can. A
    /// damaged file is set aside, and never deleted. If the storage has no file maintenance, only
    /// the rows and the ledger are checked.
    pub async fn doctor(&self, repair: bool) -> Result<DoctorReport> {
        let _guard = self.import_cache.lock(LockWait::Full).await?;
        let mut doctor = Doctor {
            recovery: self,
            repair,
            report: DoctorReport::default(),
        };
        if let Some(misindexed) = doctor.catalog().await? {
            self.reconciler.reconcile().await?;
            doctor.ledger().await?;
            if self.maintenance.is_some() {
                doctor.orphans().await?;
            }
            doctor.sessions(&misindexed).await?;
        }
        doctor.report.findings.sort_by_key(|finding| finding.kind);
        Ok(doctor.report)
    }
}

impl Doctor<'_> {
    /// Records a finding. `fix` is run only if repairs were asked for.
    async fn add(
        &mut self,
        mut finding: Finding,
        fix: impl Future<Output = Result<Option<String>>>,
    ) {
        if self.repair {
            finding.note_repair(&fix.await);
        }
        self.report.findings.push(finding);
    }

    /// Checks the catalog. Returns the sessions with wrong filter indexes, or `None` if the catalog
    /// is unusable.
    async fn catalog(&mut self) -> Result<Option<Vec<SessionUri>>> {
        let recovery = self.recovery;
        let Some(maintenance) = &recovery.maintenance else {
            return Ok(Some(Vec::new()));
        };
        let lost = match maintenance.catalog.check().await {
            Err(error) if is_lost(&error) => Error::from(error),
            checked => return Ok(Some(checked?)),
        };
        let rebuild = async {
            let report = Box::pin(recovery.rebuild_locked()).await?;
            let recovered = report.recovered;
            let aside = old_place(report.old_catalog);
            Ok(Some(format!("a new one lists {recovered} sessions{aside}")))
        };
        let finding = Finding::new(FindingKind::CatalogLost, None, &lost.with_cause());
        self.add(finding, rebuild).await;
        Ok(self.report.is_healthy().then(Vec::new))
    }

    async fn ledger(&mut self) -> Result<()> {
        let recovery = self.recovery;
        if let Some(gaps) = recovery.ledger_gaps().await? {
            let finding = Finding::new(FindingKind::LedgerIncomplete, None, &gaps.to_string());
            self.add(finding, recovery.repair_ledger(gaps)).await;
        }
        Ok(())
    }

    async fn orphans(&mut self) -> Result<()> {
        let recovery = self.recovery;
        let orphans = recovery.orphans().await?;
        let mut unwanted = Vec::new();
        if self.repair && !orphans.is_empty() {
            let names: Vec<_> = orphans.iter().map(|(name, _)| name.clone()).collect();
            let mut ignored = RebuildReport::default();
            recovery
                .register_databases(names.clone(), OldCatalog::default(), &mut ignored)
                .await?;
            // A catalog restored from a backup can also lack chats. Verification adds them from
            // their sessions' copies of the list.
            recovery.reconciler.verify().await?;
            unwanted = recovery.catalog.unnamed(names).await?;
        }
        for (orphan, found) in orphans {
            let fault = found.fault.map(|fault| fault.kind());

            let owner = found.chat.map(|chat| chat.session);
            let message = format!("the catalog does not name the database {orphan}");
            let fix = async {
                if !unwanted.contains(&orphan) {
                    return Ok(Some("now it does".to_owned()));
                }
                if let Some(kind) = fault.filter(|kind| !is_broken(*kind)) {
                    return Err(chatalog_ports::StoreError::new(kind, "it").into());
                }
                let place = recovery.databases()?.set_aside(&orphan).await?;
                Ok(place.map(|place| format!("it is now {place}")))
            };
            let finding = Finding::new(FindingKind::Orphan, owner.as_ref(), &message);
            self.add(finding, fix).await;
        }
        Ok(())
    }

    async fn sessions(&mut self, misindexed: &[SessionUri]) -> Result<()> {
        let mut after = None;
        loop {
            for scanned in self.recovery.store.scan(&mut after).await? {
                let session = &scanned.entry.envelope.session;
                self.report.sessions += 1;
                if self.databases(&scanned.entry).await? {
                    self.row(session, misindexed.contains(session)).await?;
                }
            }
            if after.is_none() {
                return Ok(());
            }
        }
    }

    /// Checks a session's databases. Returns whether the session's own database is usable.
    async fn databases(&mut self, entry: &CatalogEntry) -> Result<bool> {
        let recovery = self.recovery;
        let session = &entry.envelope.session;
        let mut is_sound = true;
        if let Some(finding) = self.fault(session, &entry.storage).await? {
            let replace = Box::pin(recovery.replace_session_database(session));
            is_sound = self.add_fault(finding, replace).await;
        }
        for chat in recovery.store.chat_list(session).await?.entries {
            if let Some(mut finding) = self.fault(session, &chat.storage).await? {
                finding.chat = Some(chat.id.clone());
                let replace = Box::pin(recovery.replace_chat_database(session, &chat.id));
                self.add_fault(finding, replace).await;
            }
        }
        Ok(is_sound)
    }

    /// Records a database's fault, and returns whether it was repaired. A database that is only
    /// inaccessible is never replaced.
    async fn add_fault(&mut self, finding: Finding, fix: BoxFuture<'_, Result<String>>) -> bool {
        if finding.kind == FindingKind::DatabaseUnavailable {
            self.report.findings.push(finding);
        } else {
            self.add(finding, async { fix.await.map(Some) }).await;
        }
        self.report.findings.last().is_some_and(|it| it.repaired)
    }

    async fn fault(&self, session: &SessionUri, storage: &StorageId) -> Result<Option<Finding>> {
        let Some(maintenance) = &self.recovery.maintenance else {
            return Ok(None);
        };
        let Some(fault) = maintenance.databases.inspect(storage, true).await.fault else {
            return Ok(None);
        };
        // The database may have been deleted since the scan.
        let entry = self.recovery.store.entry_even_if_excluded(session).await?;
        let chats = self.recovery.store.chat_list(session).await?.entries;
        let own = entry.into_iter().map(|it| it.storage);
        let mut named = own.chain(chats.into_iter().map(|it| it.storage));
        let kind = match fault.kind() {
            StoreErrorKind::Missing => FindingKind::DatabaseMissing,
            kind if is_broken(kind) => FindingKind::DatabaseDamaged,
            _ => FindingKind::DatabaseUnavailable,
        };
        let finding = Finding::new(kind, Some(session), &Error::from(fault).with_cause());
        Ok(named.any(|it| it == *storage).then_some(finding))
    }

    async fn row(&mut self, session: &SessionUri, is_misindexed: bool) -> Result<()> {
        let recovery = self.recovery;
        let catalog = &recovery.catalog;
        // Skip a row that is dirty or that changes during the audit, because a writer is still
        // working on it. An excluded row is verified once it is listed again.
        let Some(entry) = catalog.entry(session).await?.filter(|it| !it.dirty) else {
            return Ok(());
        };
        let audited = recovery.reconciler.audit(&entry).await;
        if catalog.entry(session).await? != Some(entry) {
            return Ok(());
        }
        let mut found = audited?;
        if is_misindexed {
            let message = "filters do not find it as its payload says";
            let finding = Finding::new(FindingKind::IndexDiffers, Some(session), message);
            found.push(finding);
        }
        if self.repair && found.iter().any(Finding::is_cache_problem) {
            let repaired = recovery.store.repair(session, LockWait::Full).await;
            let result = repaired.map(|()| None);
            let cached = found.iter_mut().filter(|it| it.is_cache_problem());
            cached.for_each(|finding| finding.note_repair(&result));
        }
        self.report.findings.extend(found);
        Ok(())
    }
}
