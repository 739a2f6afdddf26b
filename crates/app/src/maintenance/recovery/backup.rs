//! Copying a data directory that may be in use.

use std::path::Path;

use chatalog_domain::LedgerEntry;
use chatalog_ports::{BackupWriter, CatalogEntry, LockWait};
use serde::Serialize;

use super::Recovery;
use crate::{DataProblem, Result};

/// How many times a backup restarts because a session was merged during the copy.
const RETRIES: usize = 2;

/// What a backup holds.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct BackupReport {
    /// How many sessions were copied whole.
    pub sessions: usize,
    /// What could not be copied.
    pub problems: Vec<DataProblem>,
}

impl Recovery {
    /// Copies a consistent snapshot of each session, and the deletion ledger. The copy has no
    /// catalog until a rebuild creates one.
    pub async fn copy_to(&self, folder: &Path) -> Result<BackupReport> {
        self.reconciler.reconcile().await?;
        let backup = self.databases()?.begin_backup(folder).await?;
        // The ledger is the copy's only record of deletions, so it must be complete.
        self.complete_ledger().await?;
        let mut problems = self.orphan_problems().await?;
        let mut seen = self.tombstones.position().await?;
        let mut retries = 0..RETRIES;
        let mut report = loop {
            let report = self.copy_sessions(&*backup).await?;
            backup.copy_ledger().await?;
            // The copied ledger deletes a merged session, but the merge's target may have been
            // copied before the merge. Copy again in that case.
            let tail = self.ledger.read(seen).await?;
            seen = tail.end;
            if !tail.entries.windows(2).any(is_merge) {
                break report;
            } else if retries.next().is_none() {
                problems.push("sessions kept being merged, so one may be missing".to_owned());
                break report;
            }
        };
        backup.finish().await?;
        (report.problems).extend(problems.into_iter().map(DataProblem::new));
        Ok(report)
    }

    async fn copy_sessions(&self, backup: &dyn BackupWriter) -> Result<BackupReport> {
        let mut report = BackupReport::default();
        let mut after = None;
        loop {
            for scanned in self.store.scan(&mut after).await? {
                let session = &scanned.entry.envelope.session;
                let problems = self.copy_session(&scanned.entry, backup).await?;
                report.sessions += usize::from(problems.is_empty());
                // A session that was deleted during the copy is not reported as a problem.
                if !problems.is_empty()
                    && (scanned.excluded || self.store.find_entry(session).await?.is_some())
                {
                    (report.problems)
                        .extend(problems.iter().map(|it| DataProblem::of(session, it)));
                }
            }
            if after.is_none() {
                return Ok(report);
            }
        }
    }

    /// Reports the databases that the backup omits because the catalog does not refer to them.
    async fn orphan_problems(&self) -> Result<Vec<String>> {
        let describe = |(orphan, _)| {
            format!("the catalog does not name the database {orphan}, so it is not copied")
        };
        Ok(self.orphans().await?.into_iter().map(describe).collect())
    }

    async fn copy_session(
        &self,
        entry: &CatalogEntry,
        backup: &dyn BackupWriter,
    ) -> Result<Vec<String>> {
        let session = &entry.envelope.session;
        let cause = |error| crate::Error::from(error).with_cause();
        // A session with a single database is copied without its lock, so that its file is not
        // modified.
        if self.store.chat_list(session).await?.entries.is_empty() {
            let copied = backup.copy(&entry.storage).await;
            if self.store.chat_list(session).await?.entries.is_empty() {
                return Ok(copied.err().map(cause).into_iter().collect());
            }
        }

        let mut problems = Vec::new();
        let held = self.store.lock(session, LockWait::Full).await;
        let lock_error = held.as_ref().err().filter(|it| !it.is_missing_session());
        problems.extend(lock_error.map(crate::Error::with_cause));
        let chats = self.store.chat_list(session).await?.entries;
        let further = chats.iter().map(|it| &it.storage);
        for storage in [&entry.storage].into_iter().chain(further) {
            problems.extend(backup.copy(storage).await.err().map(cause));
        }
        problems.dedup();
        Ok(problems)
    }
}

/// Whether these are the two entries that remove a merged session, and leave no tombstone.
fn is_merge(entries: &[LedgerEntry]) -> bool {
    use LedgerEntry::{DeleteSession, Restore};
    matches!(entries, [deletion @ DeleteSession { .. }, Restore { session, .. }]
        if deletion.session() == session)
}
