//! The catalog.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashSet};

use async_trait::async_trait;
use chatalog_domain::{
    Cursor, FolderUri, ListFilter, ListQuery, ProviderId, SessionUri, StorageId,
};

use super::faults::Operation;
use super::state::{Row, Shared, State};
use crate::{
    Catalog, CatalogEntry, Epoch, Fingerprint, NewEntry, PayloadOutcome, PayloadUpdate,
    RegisterOutcome, ScannedEntry, StoreError,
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
