//! The catalog, the membership, the change log and the import cache.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};

use std::collections::BTreeSet;

use async_trait::async_trait;
use chatalog_domain::{
    Backing, ChatEntry, ChatList, Cursor, FolderUri, ListFilter, ListQuery, NativeId, ProviderId,
    Revision, SessionUri, StorageId,
};

use super::faults::Operation;
use super::state::{Row, Shared, State, acquire};
use crate::{
    BackedChat, Catalog, CatalogEntry, ChangeLog, ChangePosition, Epoch, Fingerprint, ImportCache,
    ImportGuard, LockWait, Membership, MembershipOutcome, NewEntry, PayloadOutcome, PayloadUpdate,
    RegisterOutcome, RowChange, ScannedEntry, SourceRecord, SourceUpdate, StoreError,
};

type Result<T> = std::result::Result<T, StoreError>;

#[async_trait]
impl Catalog for Shared {
    async fn register(&self, entries: Vec<NewEntry>) -> Result<Vec<RegisterOutcome>> {
        let mut state = self.lock();
        Ok(entries.into_iter().map(|it| state.register(it)).collect())
    }

    async fn page(&self, query: &ListQuery) -> Result<Vec<CatalogEntry>> {
        let position = |time, session: &SessionUri| {
            let is_plausible = query.latest_plausible.is_none_or(|latest| time <= latest);
            (is_plausible, time, session.to_string())
        };
        let key = |it: &CatalogEntry| position(it.envelope.modified_at, &it.envelope.session);
        let cursor = query.after.as_ref().map(Cursor::position);
        let cursor = cursor.map(|(time, session)| position(time, session));
        let mut entries = self.begin(Operation::List)?.passing(&query.filter);
        entries.retain(|it| cursor.as_ref().is_none_or(|cursor| key(it) < *cursor));
        entries.sort_by_cached_key(|it| Reverse(key(it)));
        entries.truncate(query.limit.unwrap_or(usize::MAX));
        Ok(entries)
    }

    async fn among(
        &self,
        sessions: Vec<SessionUri>,
        filter: ListFilter,
    ) -> Result<Vec<CatalogEntry>> {
        let entries = sessions.iter().filter_map(|it| self.lock().entry(it));
        Ok(entries.filter(|it| passes(it, &filter)).collect())
    }

    async fn entry(&self, session: &SessionUri) -> Result<Option<CatalogEntry>> {
        Ok(self.lock().entry(session))
    }

    async fn excluded(&self, session: &SessionUri) -> Result<Option<CatalogEntry>> {
        let mut state = self.lock();
        let entry = state.row(session).map(|row| row.entry.clone());
        Ok(entry.filter(|_| state.exclusions.contains_key(session)))
    }

    async fn providers(&self) -> Result<Vec<ProviderId>> {
        let state = self.lock();
        let providers: BTreeSet<_> = state
            .rows
            .values()
            .map(|it| it.entry.envelope.session.provider())
            .collect();
        Ok(providers.into_iter().cloned().collect())
    }

    async fn find(&self, fragment: &str, limit: usize) -> Result<Vec<SessionUri>> {
        let state = self.lock();
        let mut found: Vec<_> =
            (state.listed(None).map(|it| it.envelope.session.clone())).collect();
        found.retain(|it| {
            let id = it.id().as_str();
            id.starts_with(fragment) || id.ends_with(fragment)
        });
        found.sort_by_key(|it| it.id().as_str() != fragment);
        found.truncate(limit);
        Ok(found)
    }

    async fn raise_epoch(&self, session: &SessionUri) -> Result<Option<(Epoch, CatalogEntry)>> {
        let mut state = self.lock();
        let raise = |(before, row): (_, &mut Row)| {
            row.raise_epoch();
            (Epoch(row.epoch), before)
        };
        Ok(state.entry(session).zip(state.row(session)).map(raise))
    }

    async fn store_payload(&self, update: PayloadUpdate, epoch: Epoch) -> Result<PayloadOutcome> {
        let mut state = self.begin(Operation::UpdateList)?;
        let session = &update.envelope.session;
        let Some((old, row)) = state.entry(session).zip(state.row(session)) else {
            return Ok(PayloadOutcome::MissingSession);
        };
        let is_same = old.payload.as_deref() == Some(update.payload.text());
        let outcome = if old.generation != update.generation {
            return Ok(PayloadOutcome::GenerationMismatch);
        } else if old.revision > update.revision {
            return Ok(PayloadOutcome::Stale);
        } else if old.revision < update.revision {
            PayloadOutcome::Applied
        } else if is_same {
            PayloadOutcome::Replayed
        } else {
            return Ok(PayloadOutcome::Conflict);
        };
        let entry = &mut row.entry;
        entry.envelope = update.envelope.clone();
        (entry.envelope.started_at, entry.envelope.modified_at) = update.times(&old.envelope);
        entry.revision = update.revision;
        entry.payload = Some(update.payload.text().to_owned());
        entry.hash = Some(update.payload.hash().clone());
        entry.dirty &= row.epoch != epoch.0;
        state.note_change(session, false, !is_same || old.envelope != update.envelope);
        Ok(outcome)
    }

    async fn dirty(&self, after: Option<SessionUri>, limit: usize) -> Result<Vec<SessionUri>> {
        let state = self.lock();
        let dirty = state.listed(after).filter(|it| it.dirty).take(limit);
        Ok(dirty.map(|it| it.envelope.session.clone()).collect())
    }

    async fn scan(&self, after: Option<SessionUri>, limit: usize) -> Result<Vec<ScannedEntry>> {
        let state = self.lock();
        let scanned = |row: &Row| ScannedEntry {
            entry: row.entry.clone(),
            peers: row.chats.peers().map(|it| it.storage.clone()).collect(),
            verified: row.verified,
            excluded: state.is_excluded(row),
        };
        Ok(state.rows_after(after).take(limit).map(scanned).collect())
    }

    async fn mark_verified(&self, sessions: Vec<(SessionUri, Fingerprint)>) -> Result<()> {
        for (session, fingerprint) in sessions {
            if let Some(row) = self.lock().row(&session) {
                row.verified = Some(fingerprint);
            }
        }
        Ok(())
    }

    async fn relocate(&self, session: &SessionUri, storage: StorageId) -> Result<()> {
        if let Some(row) = self.lock().row(session) {
            row.entry.storage = storage;
            row.raise_epoch();
        }
        Ok(())
    }

    async fn unnamed(&self, mut databases: Vec<StorageId>) -> Result<Vec<StorageId>> {
        let state = self.lock();
        let named: HashSet<_> = state.rows.values().flat_map(Row::databases).collect();
        databases.retain(|it| !named.contains(it) && !state.pending_removals.contains(it));
        Ok(databases)
    }
}

impl State {
    fn rows_after(&self, after: Option<SessionUri>) -> impl Iterator<Item = &Row> {
        let after = after.map(|it| it.to_string()).unwrap_or_default();
        (self.rows.iter()).filter_map(move |(uri, row)| (*uri > after).then_some(row))
    }

    fn listed(&self, after: Option<SessionUri>) -> impl Iterator<Item = &CatalogEntry> {
        let listed = self.rows_after(after).filter(|row| !self.is_excluded(row));
        listed.map(|row| &row.entry)
    }

    fn passing(&self, filter: &ListFilter) -> Vec<CatalogEntry> {
        (self.listed(None).filter(|it| passes(it, filter)).cloned()).collect()
    }

    fn latest(&self) -> ChangePosition {
        ChangePosition {
            catalog: "memory".to_owned(),
            sequence: self.changes.last().map_or(0, |it| it.written),
        }
    }

    /// The sessions that were written after `from`, and whose rows changed after `shown_after`.
    fn changes_after(
        &self,
        from: &ChangePosition,
        shown_after: i64,
        limit: usize,
    ) -> Option<(Vec<RowChange>, ChangePosition)> {
        let mut end = self.latest();
        if end.catalog != from.catalog || end.sequence < from.sequence {
            return None;
        }
        let later = self.changes.iter();
        let later = later.filter(|it| it.written > from.sequence && it.shown > shown_after);
        let later: Vec<_> = later.take(limit).collect();
        if let Some(last) = later.last().filter(|_| later.len() == limit) {
            end.sequence = last.written;
        }
        let changes = later.iter().map(|it| match self.entry(&it.session) {
            None => RowChange::Removed(it.session.clone()),
            Some(entry) if it.added > from.sequence => RowChange::Added(entry),
            Some(entry) => RowChange::Changed(entry),
        });
        Some((changes.collect(), end))
    }
}

fn passes(entry: &CatalogEntry, filter: &ListFilter) -> bool {
    let payload = entry.cached().unwrap_or_default();
    let envelope = &entry.envelope;
    let mut folders = (payload.working_directories.iter()).flat_map(FolderUri::ancestors);
    let mut statuses = filter.statuses.iter().map(|it| it.activity());
    (filter.include_archived || !payload.archived)
        && filter.flags.accepts(&payload)
        && filter.names.accepts(&payload)
        && filter
            .sessions
            .as_ref()
            .is_none_or(|it| it.contains(&envelope.session))
        && filter
            .terms()
            .all(|wanted| payload.terms().any(|it| it == wanted))
        && (filter.providers.is_empty() || filter.providers.contains(envelope.session.provider()))
        && (filter.statuses.is_empty()
            || statuses.any(|it| it.map_or(payload.archived, |it| it == payload.activity)))
        && (filter.workspace.as_ref())
            .is_none_or(|wanted| folders.any(|it| Some(it) == wanted.ancestors().next()))
        && (filter.modified_since).is_none_or(|it| envelope.modified_at >= it)
        && (filter.created_after).is_none_or(|it| envelope.started_at >= it)
        && (filter.created_before).is_none_or(|it| envelope.started_at <= it)
}

#[async_trait]
impl Membership for Shared {
    async fn revision(&self, session: &SessionUri) -> Result<Revision> {
        Ok(self.chats(session).await?.revision)
    }

    async fn chats(&self, session: &SessionUri) -> Result<ChatList> {
        let chats = self.lock().row(session).map(|row| row.chats.clone());
        Ok(chats.unwrap_or_default())
    }

    async fn find_chats(&self, suffix: &str, limit: usize) -> Result<Vec<BackedChat>> {
        let (state, mut found) = (self.lock(), Vec::new());
        for row in state.rows.values().filter(|row| !state.is_excluded(row)) {
            let ids = row.chats.entries.iter().map(|it| it.id.clone());
            found.extend(
                ids.filter(|it| it.as_str().ends_with(suffix))
                    .map(|chat| BackedChat {
                        session: row.entry.envelope.session.clone(),
                        chat,
                    }),
            );
        }
        found.truncate(limit);
        Ok(found)
    }

    async fn replace(
        &self,
        session: &SessionUri,
        expected: Revision,
        entries: Vec<ChatEntry>,
    ) -> Result<MembershipOutcome> {
        let mut state = self.lock();
        let backings: Vec<_> = entries.iter().filter_map(|it| it.backing.clone()).collect();
        let is_taken =
            state.is_deleted(session, &backings) || !state.are_free(&backings, Some(session));
        Ok(match state.row(session) {
            None => MembershipOutcome::MissingSession,
            Some(row) if row.chats.revision != expected => MembershipOutcome::Conflict,
            Some(_) if is_taken => MembershipOutcome::BackingTaken,
            Some(row) => {
                let revision = expected.next();
                row.chats = ChatList { revision, entries };
                MembershipOutcome::Applied(revision)
            }
        })
    }

    async fn default_backing(&self, session: &SessionUri) -> Result<Option<Backing>> {
        Ok(self.lock().row(session).and_then(|row| row.backing.clone()))
    }

    async fn set_default_backing(&self, session: &SessionUri, backing: Backing) -> Result<bool> {
        let mut state = self.lock();
        if let Some(owner) = state.backed_chat(&backing) {
            return Ok(owner.session == *session && owner.chat.is_default());
        }
        let is_deleted = state.is_deleted(session, std::slice::from_ref(&backing));
        let row = state.row(session).filter(|_| !is_deleted);
        Ok(row.map(|row| row.backing = Some(backing)).is_some())
    }

    async fn backed_chats(
        &self,
        provider: &ProviderId,
        ids: Vec<NativeId>,
    ) -> Result<HashMap<NativeId, BackedChat>> {
        let backed = |id| {
            let provider = provider.clone();
            let backing = Backing { provider, id };
            let chat = self.lock().backed_chat(&backing)?;
            Some((backing.id, chat))
        };
        Ok(ids.into_iter().filter_map(backed).collect())
    }
}

#[async_trait]
impl ChangeLog for Shared {
    async fn latest(&self) -> Result<ChangePosition> {
        Ok(self.lock().latest())
    }

    async fn since(
        &self,
        from: &ChangePosition,
    ) -> Result<Option<(Vec<RowChange>, ChangePosition)>> {
        Ok(self.lock().changes_after(from, from.sequence, usize::MAX))
    }

    async fn written(
        &self,
        from: &ChangePosition,
        limit: usize,
    ) -> Result<Option<(Vec<RowChange>, ChangePosition)>> {
        Ok(self.lock().changes_after(from, 0, limit))
    }
}

#[async_trait]
impl ImportCache for Shared {
    async fn lock(&self, wait: LockWait) -> Result<ImportGuard> {
        let lock = self.lock().import_lock.clone();
        Ok(Box::new(acquire(lock, wait).await?))
    }

    async fn sources(&self, provider: &ProviderId) -> Result<Vec<SourceRecord>> {
        let state = self.lock();
        let own = state.sources.iter().filter(|it| it.0.provider == *provider);
        let mut records: Vec<_> = own.map(|it| it.1.clone()).collect();
        records.sort_by(|a, b| a.id.cmp(&b.id));
        Ok(records)
    }

    async fn unrecorded(&self, provider: &ProviderId) -> Result<Vec<chatalog_domain::NativeId>> {
        let state = self.lock();
        let backings = state.rows.values().flat_map(Row::backings);
        let own = backings.filter(|(chat, it)| {
            it.provider == *provider && !chat.as_str().starts_with("subagent/")
        });
        Ok(own
            .filter(|(_, it)| !state.sources.contains_key(it))
            .map(|(_, it)| it.id)
            .collect())
    }

    async fn forget(&self, session: &SessionUri) -> Result<()> {
        self.lock().forget_sources(session);
        Ok(())
    }

    async fn record(&self, provider: &ProviderId, update: SourceUpdate) -> Result<()> {
        let mut state = self.lock();
        let backing = |id| Backing::of(&SessionUri::new(provider.clone(), id));
        for record in update.records {
            let backing = backing(record.id.clone());
            if (state.tombstones.values()).all(|it| !it.backings.contains(&backing)) {
                state.sources.insert(backing, record);
            }
        }
        for (id, keys) in update.keys {
            let own = backing(id);
            state
                .record_keys
                .retain(|(of, old)| *of != own || old.start < keys.start);
            state.record_keys.push((own, keys));
        }
        let state = &mut *state;
        for (of, keys) in state
            .record_keys
            .iter()
            .filter(|it| it.0.provider == *provider)
        {
            if let Some(record) = state.sources.get_mut(of)
                && keys.digests.iter().any(|it| update.mentions.contains(it))
            {
                record.fingerprint = SourceRecord::STALE;
            }
        }
        Ok(())
    }
}
