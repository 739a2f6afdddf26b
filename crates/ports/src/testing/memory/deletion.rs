//! The deletion ledger and the tombstones.

use std::collections::HashSet;

use async_trait::async_trait;
use chatalog_domain::{
    Backing, ChatId, DeletedResources, LedgerEntry, NativeId, ProviderId, SessionUri, StorageId,
};

use super::faults::Operation;
use super::state::{Shared, State};
use crate::{DeletionLedger, LedgerPosition, LedgerTail, StoreError, Tombstones};

type Result<T> = std::result::Result<T, StoreError>;

#[async_trait]
impl DeletionLedger for Shared {
    async fn append(&self, entries: Vec<LedgerEntry>) -> Result<()> {
        self.begin(Operation::Write)?.ledger.extend(entries);
        Ok(())
    }

    async fn read(&self, from: LedgerPosition) -> Result<LedgerTail> {
        let ledger = &self.lock().ledger;
        let tail = usize::try_from(from.0).ok().and_then(|at| ledger.get(at..));
        Ok(LedgerTail {
            entries: tail.unwrap_or(ledger).to_vec(),
            end: LedgerPosition(ledger.len() as u64),
            ..LedgerTail::default()
        })
    }

    async fn mend(&self, end: LedgerPosition, entries: Vec<LedgerEntry>) -> Result<Option<String>> {
        let ledger = &mut self.lock().ledger;
        let is_current = end.0 == ledger.len() as u64;
        ledger.extend(entries.into_iter().filter(|_| is_current));
        Ok(is_current.then(|| "discarded".to_owned()))
    }
}

#[async_trait]
impl Tombstones for Shared {
    async fn position(&self) -> Result<LedgerPosition> {
        Ok(self.lock().applied)
    }

    async fn apply(&self, from: LedgerPosition, tail: LedgerTail) -> Result<bool> {
        let mut state = self.lock();
        if state.applied != from {
            return Ok(false);
        }
        state.applied = tail.end;
        tail.entries.into_iter().for_each(|it| state.apply(it));
        Ok(true)
    }

    async fn pending_removals(&self) -> Result<Vec<StorageId>> {
        Ok(self.lock().pending_removals.iter().cloned().collect())
    }

    async fn removed(&self, databases: Vec<StorageId>) -> Result<()> {
        (self.lock().pending_removals).retain(|it| !databases.contains(it));
        Ok(())
    }

    async fn standing(&self, of: Option<SessionUri>) -> Result<Vec<LedgerEntry>> {
        let state = self.lock();
        let deletion = |((session, chat), remains): ((_, ChatId), _)| {
            LedgerEntry::of_tombstone(session, chat, remains)
        };
        let exclusions = state.exclusions.values().cloned().map(LedgerEntry::Exclude);
        let all = state
            .tombstones
            .clone()
            .into_iter()
            .map(deletion)
            .chain(exclusions);
        Ok((all.filter(|it| of.as_ref().is_none_or(|of| of == it.session()))).collect())
    }

    async fn blocked_ids(
        &self,
        provider: &ProviderId,
        ids: Vec<NativeId>,
    ) -> Result<HashSet<NativeId>> {
        let state = self.lock();
        let is_blocked = |id: &NativeId| {
            let session = SessionUri::new(provider.clone(), id.clone());
            let backing = Backing::of(&session);
            let owner = state.backed_chat(&backing).map(|it| it.session);
            (state.exclusions).contains_key(owner.as_ref().unwrap_or(&session))
                || state.is_deleted(&session, &[backing])
        };
        Ok(ids.into_iter().filter(is_blocked).collect())
    }

    async fn deleted_chats(&self, session: &SessionUri) -> Result<Vec<ChatId>> {
        let state = self.lock();
        let own = state.tombstones.keys().filter(|(of, _)| of == session);
        Ok(own.map(|(_, chat)| chat.clone()).collect())
    }
}

impl State {
    fn apply(&mut self, entry: LedgerEntry) {
        let session = &entry.session().clone();
        let is_listed = self.entry(session).is_some();
        match entry {
            LedgerEntry::DeleteSession {
                generation,
                mut remains,
                ..
            } => {
                let row = self.row(session);
                if let Some(row) =
                    row.filter(|it| Some(&it.entry.generation) == generation.as_ref())
                {
                    remains.backings.extend(row.backings().map(|(_, it)| it));
                    remains.databases.extend(row.databases());
                    self.forget_sources(session);
                    self.rows.remove(&session.to_string());
                    self.note_change(session, false, true);
                }
                self.add_tombstone(session, ChatId::default_chat(), remains);
            }
            LedgerEntry::DeleteChat { chat, remains, .. } => {
                if let Some(row) = self.row(session)
                    && (row.chats.get(&chat))
                        .is_some_and(|it| remains.databases.contains(&it.storage))
                {
                    row.chats.entries.retain(|it| it.id != chat);
                    row.chats.revision = row.chats.revision.next();
                    row.raise_epoch();
                }
                self.add_tombstone(session, chat, remains);
            }
            LedgerEntry::Restore { .. } => {
                self.forget_sources(session);
                self.tombstones.retain(|(of, _), _| of != session);
            }
            LedgerEntry::Exclude(exclusion) => {
                self.forget_sources(session);
                self.exclusions.insert(session.clone(), exclusion);
                if is_listed {
                    self.note_change(session, false, true);
                }
            }
            LedgerEntry::Include { .. } => {
                if self.exclusions.remove(session).is_some() && self.row(session).is_some() {
                    self.note_change(session, true, true);
                }
            }
        }
    }

    fn add_tombstone(&mut self, session: &SessionUri, chat: ChatId, deleted: DeletedResources) {
        self.pending_removals.extend(deleted.databases);
        let first = DeletedResources {
            at: deleted.at,
            ..DeletedResources::default()
        };
        let tombstone = self
            .tombstones
            .entry((session.clone(), chat))
            .or_insert(first);
        for backing in deleted.backings {
            if !tombstone.backings.contains(&backing) {
                tombstone.backings.push(backing);
            }
        }
    }
}
