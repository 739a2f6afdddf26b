//! Checking a whole data directory, and repairing it if asked.

use chatalog_domain::{SessionUri, StorageId};
use chatalog_ports::{CatalogEntry, LockWait, OldCatalog, StoreErrorKind};
use serde::Serialize;

use super::rebuild::is_lost;
use super::{Finding, FindingKind, RebuildReport};
use crate::deletion::is_broken;
use crate::{App, Error, Result};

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
    /// Whether nothing is wrong any more.
    pub fn is_healthy(&self) -> bool {
        self.findings.iter().all(|finding| finding.repaired)
    }
}

struct Doctor<'a> {
    app: &'a App,
    repair: bool,
    report: DoctorReport,
}

impl App {
    /// Checks every file, and compares every cached row with a fresh projection. Work that a crash
    /// interrupted is finished first, since that is no fault. With `repair`, what can be put right
    /// is; a damaged file is set aside, and never deleted.
    pub async fn doctor(&self, repair: bool) -> Result<DoctorReport> {
        let _guard = self.ports.import_cache.lock(LockWait::Full).await?;
        let mut doctor = Doctor {
            app: self,
            repair,
            report: DoctorReport::default(),
        };
        if let Some(misindexed) = doctor.catalog().await? {
            self.reconcile().await?;
            doctor.ledger().await?;
            doctor.orphans().await?;
            doctor.sessions(&misindexed).await?;
        }
        doctor.report.findings.sort_by_key(|finding| finding.kind);
        Ok(doctor.report)
    }
}

impl Doctor<'_> {
    /// Records a finding. `cure` is run only if repairs were asked for.
    async fn treat(
        &mut self,
        mut finding: Finding,
        cure: impl Future<Output = Result<Option<String>>>,
    ) {
        if self.repair {
            finding.note_repair(&cure.await);
        }
        self.report.findings.push(finding);
    }

    /// The sessions with wrong filter indexes, or `None` if there is no catalog to go on with.
    async fn catalog(&mut self) -> Result<Option<Vec<SessionUri>>> {
        let app = self.app;
        let lost = match app.ports.catalog_maintenance.check().await {
            Err(error) if is_lost(&error) => Error::from(error),
            checked => return Ok(Some(checked?)),
        };
        let rebuild = async {
            let RebuildReport {
                recovered,
                old_catalog,
                ..
            } = Box::pin(app.rebuild_locked()).await?;
            let aside = old_catalog.map(|place| format!(", and the old one is now {place}"));
            Ok(Some(format!(
                "a new one lists {recovered} sessions{}",
                aside.unwrap_or_default()
            )))
        };
        self.treat(
            Finding::new(FindingKind::CatalogLost, None, lost.with_cause()),
            rebuild,
        )
        .await;
        Ok(self.report.is_healthy().then(Vec::new))
    }

    async fn ledger(&mut self) -> Result<()> {
        let app = self.app;
        if let Some(gaps) = app.ledger_gaps().await? {
            let finding = Finding::new(FindingKind::LedgerIncomplete, None, gaps.to_string());
            self.treat(finding, app.mend_ledger(gaps)).await;
        }
        Ok(())
    }

    async fn orphans(&mut self) -> Result<()> {
        let ports = &self.app.ports;
        let orphans = self.app.orphans().await?;
        let mut unwanted = Vec::new();
        if self.repair && !orphans.is_empty() {
            let names: Vec<_> = orphans.iter().map(|(name, _)| name.clone()).collect();
            let mut ignored = RebuildReport::default();
            self.app
                .adopt(names.clone(), OldCatalog::default(), &mut ignored)
                .await?;
            // A catalog from an older backup lacks chats too, which their sessions' copies name.
            self.app.verify().await?;
            unwanted = ports.catalog.unnamed(names).await?;
        }
        for (orphan, found) in orphans {
            let fault = found.fault.map(|fault| fault.kind());

            let owner = found.chat.map(|chat| chat.session);
            let message = format!("the catalog does not name the database {orphan}");
            let cure = async {
                if !unwanted.contains(&orphan) {
                    return Ok(Some("now it does".to_owned()));
                }
                if let Some(kind) = fault.filter(|kind| !is_broken(*kind)) {
                    return Err(chatalog_ports::StoreError::new(kind, "it").into());
                }
                Ok(ports
                    .databases
                    .set_aside(&orphan)
                    .await?
                    .map(|place| format!("it is now {place}")))
            };
            self.treat(
                Finding::new(FindingKind::Orphan, owner.as_ref(), message),
                cure,
            )
            .await;
        }
        Ok(())
    }

    async fn sessions(&mut self, misindexed: &[SessionUri]) -> Result<()> {
        let mut after = None;
        loop {
            let (scanned, next) = self.app.scan(after).await?;
            for scanned in scanned {
                let session = &scanned.entry.envelope.session;
                self.report.sessions += 1;
                if self.databases(&scanned.entry).await? {
                    self.row(session, misindexed.contains(session)).await?;
                }
            }
            after = next;
            if after.is_none() {
                return Ok(());
            }
        }
    }

    /// Checks a session's databases. Returns whether its own is sound.
    async fn databases(&mut self, entry: &CatalogEntry) -> Result<bool> {
        let (app, session) = (self.app, &entry.envelope.session);
        let mut is_sound = true;
        if let Some(finding) = self.fault(session, &entry.storage).await? {
            let replace = async {
                Box::pin(app.replace_session_database(session))
                    .await
                    .map(Some)
            };
            is_sound = self.treat_fault(finding, replace).await;
        }
        for chat in app.ports.membership.chats(session).await?.entries {
            if let Some(mut finding) = self.fault(session, &chat.storage).await? {
                finding.chat = Some(chat.id.clone());
                let replace = async {
                    Box::pin(app.replace_chat_database(session, &chat.id))
                        .await
                        .map(Some)
                };
                self.treat_fault(finding, replace).await;
            }
        }
        Ok(is_sound)
    }

    /// A database that is merely out of reach is never replaced. Returns whether it was repaired.
    async fn treat_fault(
        &mut self,
        finding: Finding,
        cure: impl Future<Output = Result<Option<String>>>,
    ) -> bool {
        if finding.kind == FindingKind::DatabaseUnavailable {
            self.report.findings.push(finding);
        } else {
            self.treat(finding, cure).await;
        }
        self.report.findings.last().is_some_and(|it| it.repaired)
    }

    async fn fault(&self, session: &SessionUri, storage: &StorageId) -> Result<Option<Finding>> {
        let ports = &self.app.ports;
        let Some(fault) = ports.databases.inspect(storage, true).await.fault else {
            return Ok(None);
        };
        // It may have been deleted since it was listed.
        let entry = self.app.entry_even_if_excluded(session).await?;
        let chats = ports.membership.chats(session).await?.entries;
        let mut named = entry
            .map(|it| it.storage)
            .into_iter()
            .chain(chats.into_iter().map(|it| it.storage));
        let kind = match fault.kind() {
            StoreErrorKind::Missing => FindingKind::DatabaseMissing,
            kind if is_broken(kind) => FindingKind::DatabaseDamaged,
            _ => FindingKind::DatabaseUnavailable,
        };
        let finding = Finding::new(kind, Some(session), Error::from(fault).with_cause());
        Ok(named.any(|it| it == *storage).then_some(finding))
    }

    async fn row(&mut self, session: &SessionUri, is_misindexed: bool) -> Result<()> {
        let (app, catalog) = (self.app, &self.app.ports.catalog);
        // A row that is dirty now, or changes meanwhile, belongs to a writer that is still at work.
        // An excluded one is not listed, and is verified once it is.
        let Some(entry) = catalog.entry(session).await?.filter(|it| !it.dirty) else {
            return Ok(());
        };
        let audited = app.audit(&entry).await;
        if catalog.entry(session).await? != Some(entry) {
            return Ok(());
        }
        let mut found = audited?;
        if is_misindexed {
            let message = "filters do not find it as its payload says";
            found.push(Finding::new(
                FindingKind::IndexDiffers,
                Some(session),
                message,
            ));
        }
        if self.repair && found.iter().any(Finding::is_about_the_cache) {
            let result = app.repair(session, LockWait::Full).await.map(|_| None);
            let cached = found.iter_mut().filter(|it| it.is_about_the_cache());
            cached.for_each(|finding| finding.note_repair(&result));
        }
        self.report.findings.extend(found);
        Ok(())
    }
}
