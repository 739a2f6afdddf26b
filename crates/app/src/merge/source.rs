//! Finding the sessions of the other data directory. Its databases and its ledger decide, as in a
//! rebuild, so a lost catalog hides nothing.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use chatalog_domain::{ChatRecord, LedgerEntry, Receipt, SessionRecord, SessionUri, StorageId};
use chatalog_ports::OtherStore;

use super::report::MergeReport;
use crate::{DataProblem, Error, Result};

/// A session of the other store. Its entries name that store's databases.
pub(super) struct TheirSession {
    pub(super) record: SessionRecord,
    pub(super) receipt: Receipt,
}

impl TheirSession {
    /// Changes with every write to the session's turns or values.
    pub(super) fn state(&self) -> String {
        let Receipt { revision, hash, .. } = &self.receipt;
        format!(
            "{}/{}/{}",
            revision.0,
            self.record.envelope.modified_at.as_millis(),
            hash.as_str()
        )
    }
}

/// The sessions that are neither deleted nor excluded there.
pub(super) async fn sessions(
    other: OtherStore,
    report: &mut MergeReport,
) -> Result<Vec<TheirSession>> {
    let problems = &mut report.problems;
    if other.ledger.damaged > 0 {
        problems.push(DataProblem::new(format!(
            "its deletion ledger has damaged entries: {}",
            other.ledger.damaged
        )));
    }
    let (deleted, excluded) = deleted_and_excluded(other.ledger.entries);
    let listed = other.listed.unwrap_or_else(|error| {
        problems.push(DataProblem::new(format!(
            "its sessions were found without its catalog: {}",
            Error::from(error).with_cause()
        )));
        Vec::new()
    });
    let owners: HashMap<_, _> = listed
        .into_iter()
        .map(|(session, storage)| (storage, session))
        .collect();
    let databases: BTreeSet<_> = other
        .databases
        .all()
        .await?
        .into_iter()
        .chain(owners.keys().cloned())
        .collect();

    let mut sessions = BTreeMap::<_, TheirSession>::new();
    let mut chats = Vec::<ChatRecord>::new();
    let mut unreadable = HashSet::new();
    for storage in databases.into_iter().filter(|it| !deleted.contains(it)) {
        let found = other.databases.inspect(&storage, false).await;
        if let Some(fault) = found.fault {
            let session = owners.get(&storage).cloned();
            let message = Error::from(fault).with_cause();
            problems.push(DataProblem { session, message });
            unreadable.insert(storage);
        } else if let Some((mut record, receipt)) = found.session {
            record.default_chat.entry.storage = storage;
            // An interrupted repair leaves two databases of one session.
            let session = record.envelope.session.clone();
            if sessions
                .get(&session)
                .is_none_or(|it| it.receipt.revision < receipt.revision)
            {
                sessions.insert(session, TheirSession { record, receipt });
            }
        } else if let Some(mut chat) = found.chat {
            chat.entry.storage = storage;
            chats.push(chat);
        }
    }

    for theirs in sessions.values_mut() {
        theirs
            .record
            .chats
            .entries
            .retain(|it| !deleted.contains(&it.storage) && !unreadable.contains(&it.storage));
    }
    for ChatRecord { session, entry, .. } in chats {
        match sessions.get_mut(&session).map(|it| &mut it.record.chats) {
            Some(list) if list.get(&entry.id).is_none() => list.put(entry),
            Some(_) => {}
            None => problems.push(DataProblem::of(
                &session,
                "its further chats are left out, since its own database cannot be read",
            )),
        }
    }
    let all = sessions.len();
    sessions.retain(|session, _| !excluded.contains(session));
    report.skipped += all - sessions.len();
    Ok(sessions.into_values().collect())
}

fn deleted_and_excluded(ledger: Vec<LedgerEntry>) -> (HashSet<StorageId>, HashSet<SessionUri>) {
    let (mut deleted, mut excluded) = (HashSet::new(), HashSet::new());
    for entry in ledger {
        match entry {
            LedgerEntry::DeleteSession { remains, .. }
            | LedgerEntry::DeleteChat { remains, .. } => deleted.extend(remains.databases),
            LedgerEntry::Exclude(exclusion) => drop(excluded.insert(exclusion.session)),
            LedgerEntry::Include { session, .. } => drop(excluded.remove(&session)),
            LedgerEntry::Restore { .. } => {}
        }
    }
    (deleted, excluded)
}
