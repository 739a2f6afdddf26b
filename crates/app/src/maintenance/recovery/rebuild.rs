//! Recreating the catalog from the copies in the other files.

use std::collections::{HashMap, HashSet};

use chatalog_domain::{
    Backing, ChatList, ChatRecord, LedgerEntry, Receipt, SessionRecord, SessionUri, StorageId,
};
use chatalog_ports::{
    CatalogEntry, LedgerPosition, LockWait, NewEntry, OldCatalog, PayloadUpdate, RegisterOutcome,
    StoreError, StoreErrorKind,
};
use serde::Serialize;

use super::Recovery;
use crate::store::{BATCH, is_broken, project};
use crate::{DataProblem, Error, Result};

/// What a rebuild did.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct RebuildReport {
    /// How many missing sessions were added back to the catalog.
    pub recovered: usize,
    /// How many wrong rows were corrected.
    pub repaired: usize,
    /// Where the old catalog is now, if it was damaged.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub old_catalog: Option<String>,
    /// What could not be read. Those files are left as they are.
    pub problems: Vec<DataProblem>,
}

/// The records found in the databases that the catalog does not refer to.
#[derive(Default)]
struct Found {
    sessions: HashMap<SessionUri, (SessionRecord, Receipt)>,
    chats: HashMap<SessionUri, Vec<ChatRecord>>,
    /// The error from a database that could not be read but may be intact.
    inaccessible: Option<Error>,
}

/// Whether the catalog has to be replaced, because it cannot be repaired in place.
pub(super) fn is_lost(error: &StoreError) -> bool {
    use StoreErrorKind::{Damaged, Incomplete, Missing};
    matches!(error.kind(), Missing | Damaged | Incomplete)
}

impl Recovery {
    /// Recreates the catalog's missing and wrong entries. A readable catalog is repaired in place.
    /// A damaged catalog is set aside, and its readable rows supply what the other files lack.
    pub async fn rebuild(&self) -> Result<RebuildReport> {
        let _guard = self.import_cache.lock(LockWait::Full).await?;
        let report = self.rebuild_locked().await?;
        // The index's problems are ignored, because the report already lists the unreadable
        // databases.
        self.search.with_index(self.search.rebuild_index()).await?;
        Ok(report)
    }

    pub(super) async fn rebuild_locked(&self) -> Result<RebuildReport> {
        let maintenance = &self.maintenance()?.catalog;
        let checked = maintenance.check().await;
        let was_lost = checked.as_ref().is_err_and(is_lost);
        let (misindexed, mut old) = if was_lost {
            (Vec::new(), maintenance.start_over().await?)
        } else {
            (checked?, OldCatalog::default())
        };
        let mut report = RebuildReport {
            old_catalog: old.place.take(),
            ..RebuildReport::default()
        };
        self.replay_ledger(std::mem::take(&mut old.standing), was_lost, &mut report)
            .await?;

        // Only the lost catalog knew whether these batches were registered, so their databases are
        // recovered too.
        let mut abandoned = Vec::new();
        if was_lost {
            abandoned = self.staging.abandoned().await?;
        }
        let mut databases = self.databases()?.all().await?;
        for batch in &abandoned {
            databases.extend(batch.published().await?);
        }
        let unnamed = self.catalog.unnamed(databases).await?;
        let inaccessible = self.register_databases(unnamed, old, &mut report).await?;
        // Fail instead of omitting a session, because an import would give its URI to a new
        // session.
        if let Some(error) = inaccessible.filter(|_| was_lost) {
            return Err(error);
        }
        for batch in abandoned {
            batch.settle(Vec::new()).await?;
        }
        maintenance.finish_rebuild().await?;

        let mut verified = self.reconciler.reconcile().await?;
        let mut after = None;
        let reconciler = &self.reconciler;
        while let Some(next) = reconciler.verify_batch(after, true, &mut verified).await? {
            after = Some(next);
        }
        let mut failed = verified.failed;
        report.repaired = verified.repaired;
        for session in misindexed {
            match self.store.repair(&session, LockWait::Full).await {
                Ok(()) => report.repaired += 1,
                Err(_) => failed.push(session),
            }
        }
        failed.sort();
        failed.dedup();
        let message = "it is listed as it was, but its database cannot be read";
        let unreadable = |session| DataProblem::of(session, message);
        report.problems.extend(failed.iter().map(unreadable));
        Ok(report)
    }

    /// Applies the ledger to the catalog. This comes before registering sessions, so that a deleted
    /// session is never listed, even briefly.
    async fn replay_ledger(
        &self,
        standing: Vec<LedgerEntry>,
        was_lost: bool,
        report: &mut RebuildReport,
    ) -> Result<()> {
        let ledger = self.ledger.read(LedgerPosition::default()).await?;
        if ledger.damaged > 0 {
            let damaged = ledger.damaged;
            (report.problems).push(DataProblem::new(format!(
                "the deletion ledger has damaged entries: {damaged}"
            )));
        }
        // Only the catalog could tell whether that entry had been acknowledged.
        if ledger.is_torn && was_lost {
            (report.problems).push(DataProblem::new(
                "the last entry of the deletion ledger is cut off, so a deleted session may return",
            ));
        }
        let unrecorded = LedgerEntry::unrecorded(standing, &ledger.entries);
        self.store.log_entries(unrecorded).await?;
        self.store.apply_deletion_log().await?;
        self.deletion.finish_removals().await
    }

    /// Registers the sessions in these databases, and then the sessions that only the `old` catalog
    /// has. Returns the error from a database that could not be read but may be intact, if there
    /// was one.
    pub(super) async fn register_databases(
        &self,
        databases: Vec<StorageId>,
        old: OldCatalog,
        report: &mut RebuildReport,
    ) -> Result<Option<Error>> {
        let mut found = self.inspect_all(databases, report).await?;
        let mut entries = Vec::new();
        for (entry, chats) in old.sessions {
            let session = &entry.envelope.session;
            let from_file = found.sessions.get_mut(session);
            match from_file.filter(|(_, it)| it.generation == entry.generation) {
                Some((record, _)) => {
                    if let Some(later) = chats.filter(|it| it.revision > record.chats.revision) {
                        record.note_membership(later);
                    }
                }
                None => entries.push(cached_entry(entry, chats)?),
            }
        }
        let mut from_files = Vec::new();
        for (record, receipt) in found.sessions.into_values() {
            let update = project(&record, receipt.generation, receipt.revision)?;
            from_files.push(NewEntry::of(&record, update));
        }
        from_files.sort_by(|a, b| a.first.envelope.session.cmp(&b.first.envelope.session));
        from_files.append(&mut entries);

        let mut registered = HashSet::new();
        while !from_files.is_empty() {
            let mut batch: Vec<_> = from_files.drain(..from_files.len().min(BATCH)).collect();
            for entry in &mut batch {
                self.drop_deleted_chats(entry).await?;
            }
            let outcomes = self.catalog.register(batch.clone()).await?;
            for (new, outcome) in batch.into_iter().zip(outcomes) {
                let is_recovered = outcome == RegisterOutcome::Registered
                    || outcome == RegisterOutcome::Exists && self.relocate_if_broken(&new).await?;
                report.recovered += usize::from(is_recovered);
                let session = new.first.envelope.session;
                if outcome == RegisterOutcome::BackingTaken {
                    let message = "it is left out, since another session has its conversation";
                    report.problems.push(DataProblem::of(&session, message));
                }
                registered.insert(session);
            }
        }
        // A chat's session may be in the database that could not be read.
        if found.inaccessible.is_some() {
            return Ok(found.inaccessible);
        }
        found.chats.retain(|it, _| !registered.contains(it));
        for (session, chats) in found.chats {
            report.recovered += usize::from(self.recreate_parent_session(session, chats).await?);
        }
        Ok(None)
    }

    /// Points a session's entry to the `new` database if its current database is older and broken.
    /// A catalog restored from a backup can refer to a database that a repair has since replaced.
    async fn relocate_if_broken(&self, new: &NewEntry) -> Result<bool> {
        let session = &new.first.envelope.session;
        let is_earlier = |old: &CatalogEntry| {
            old.generation == new.first.generation && old.revision < new.first.revision
        };
        let Some(old) = self.store.find_entry(session).await?.filter(is_earlier) else {
            return Ok(false);
        };
        let fault = self.databases()?.inspect(&old.storage, true).await.fault;
        if !fault.is_some_and(|it| is_broken(it.kind())) {
            return Ok(false);
        }
        self.catalog.relocate(session, new.storage.clone()).await?;
        self.store.repair(session, LockWait::Full).await?;
        Ok(true)
    }

    async fn inspect_all(
        &self,
        databases: Vec<StorageId>,
        report: &mut RebuildReport,
    ) -> Result<Found> {
        let mut found = Found::default();
        for storage in databases {
            let inspection = self.databases()?.inspect(&storage, false).await;
            if let Some(fault) = inspection.fault {
                let may_be_sound = !is_broken(fault.kind());
                let error = Error::from(fault);
                report.problems.push(DataProblem::new(error.with_cause()));
                if may_be_sound {
                    found.inaccessible = Some(error);
                }
            }
            if let Some((mut record, receipt)) = inspection.session {
                record.default_chat.entry.storage = storage;
                let session = record.envelope.session.clone();
                // An interrupted repair leaves both the damaged database and its replacement. Keep
                // the later revision.
                let known = found.sessions.get(&session);
                if known.is_none_or(|(_, it)| it.revision < receipt.revision) {
                    found.sessions.insert(session, (record, receipt));
                }
            } else if let Some(mut chat) = inspection.chat.filter(|it| !it.entry.id.is_default()) {
                chat.entry.storage = storage;
                let session = chat.session.clone();
                found.chats.entry(session).or_default().push(chat);
            }
        }
        Ok(found)
    }

    /// Removes deleted chats from an entry, because a session's copy of its list can predate a
    /// deletion.
    pub(super) async fn drop_deleted_chats(&self, entry: &mut NewEntry) -> Result<()> {
        let chats = &mut entry.chats.entries;
        if !chats.is_empty() {
            let session = &entry.first.envelope.session;
            let deleted = self.store.deleted_chats(session).await?;
            chats.retain(|chat| !deleted.contains(&chat.id));
        }
        Ok(())
    }
}

/// Builds the entry of a session whose database cannot be read, from its cached row. That row may
/// be the only readable copy.
fn cached_entry(entry: CatalogEntry, chats: Option<ChatList>) -> Result<NewEntry> {
    let payload = entry.cached().unwrap_or_default().seal()?;
    let own = || Backing::of(&entry.envelope.session);
    Ok(NewEntry {
        backing: entry.envelope.external.then(own),
        first: PayloadUpdate {
            corrects_times: false,
            envelope: entry.envelope,
            generation: entry.generation,
            revision: entry.revision,
            payload,
        },
        storage: entry.storage,
        chats: chats.unwrap_or_default(),
        verified: None,
    })
}
