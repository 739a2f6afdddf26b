//! Copying a data directory that may be in use.

use std::path::Path;

use chatalog_domain::{LedgerEntry, StorageId};
use chatalog_ports::{BackupWriter, CatalogEntry, LedgerPosition, LockWait};
use serde::Serialize;

use super::Recovery;
use crate::{DataProblem, Result};

/// How many times a backup restarts because a session was merged during the copy.
const RETRIES: usize = 2;

/// What a backup holds.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct BackupReport {
    /// How many sessions the backup has in full.
    pub sessions: usize,
    /// How many of those an earlier backup in the folder had already, so that they were not copied.
    pub unchanged: usize,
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
        backup.finish(self.deleted_databases().await?).await?;
        (report.problems).extend(problems.into_iter().map(DataProblem::new));
        Ok(report)
    }

    /// Gives this store, which is a new copy, its catalog. The index is left to its first search.
    pub async fn complete_copy(&self, report: &mut BackupReport) -> Result<()> {
        let _guard = self.import_cache.lock(LockWait::Full).await?;
        let rebuilt = self.rebuild_locked().await?;
        report.sessions = report.sessions.min(rebuilt.recovered);
        report.unchanged = report.unchanged.min(report.sessions);
        report.problems.extend(rebuilt.problems);
        Ok(())
    }

    /// Lets a later backup update the finished one in `folder`, whose store must be closed.
    pub async fn seal_copy(&self, folder: &Path) -> Result<()> {
        Ok(self.databases()?.seal_backup(folder).await?)
    }

    async fn deleted_databases(&self) -> Result<Vec<StorageId>> {
        let databases = |entry| match entry {
            LedgerEntry::DeleteSession { remains, .. }
            | LedgerEntry::DeleteChat { remains, .. } => remains.databases,
            _ => Vec::new(),
        };
        let ledger = self.ledger.read(LedgerPosition::default()).await?;
        Ok(ledger.entries.into_iter().flat_map(databases).collect())
    }

    async fn copy_sessions(&self, backup: &dyn BackupWriter) -> Result<BackupReport> {
        let mut report = BackupReport::default();
        let mut after = None;
        loop {
            for scanned in self.store.scan(&mut after).await? {
                let session = &scanned.entry.envelope.session;
                let (has_changed, problems) = self.copy_session(&scanned.entry, backup).await?;
                report.sessions += usize::from(problems.is_empty());
                report.unchanged += usize::from(problems.is_empty() && !has_changed);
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

    /// Returns whether anything had to be copied, and the problems.
    async fn copy_session(
        &self,
        entry: &CatalogEntry,
        backup: &dyn BackupWriter,
    ) -> Result<(bool, Vec<String>)> {
        let session = &entry.envelope.session;
        let cause = |error| crate::Error::from(error).with_cause();
        // A session with a single database is copied without its lock, so that its file is not
        // modified.
        if self.store.chat_list(session).await?.entries.is_empty() {
            let copied = backup.copy(&entry.storage).await;
            if self.store.chat_list(session).await?.entries.is_empty() {
                return Ok((
                    matches!(copied, Ok(true)),
                    copied.err().map(cause).into_iter().collect(),
                ));
            }
        }

        let mut has_changed = false;
        let mut problems = Vec::new();
        let held = self.store.lock(session, LockWait::Full).await;
        let lock_error = held.as_ref().err().filter(|it| !it.is_missing_session());
        problems.extend(lock_error.map(crate::Error::with_cause));
        let chats = self.store.chat_list(session).await?.entries;
        let further = chats.iter().map(|it| &it.storage);
        for storage in [&entry.storage].into_iter().chain(further) {
            match backup.copy(storage).await {
                Ok(was_copied) => has_changed |= was_copied,
                Err(error) => problems.push(cause(error)),
            }
        }
        problems.dedup();
        Ok((has_changed, problems))
    }
}

/// Whether these are the two entries that remove a merged session, and leave no tombstone.
fn is_merge(entries: &[LedgerEntry]) -> bool {
    use LedgerEntry::{DeleteSession, Restore};
    matches!(entries, [deletion @ DeleteSession { .. }, Restore { session, .. }]
        if deletion.session() == session)
}
