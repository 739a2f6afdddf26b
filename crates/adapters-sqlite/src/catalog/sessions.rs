//! Implements `Catalog` on the `sessions_v2` table.

use std::collections::HashSet;

use async_trait::async_trait;
use chatalog_domain::{
    ChatId, ListQuery, ProviderId, Revision, SessionPayload, SessionUri, StorageId,
};
use chatalog_ports::{
    Catalog, CatalogEntry, Epoch, Fingerprint, NewEntry, PayloadOutcome, PayloadUpdate,
    RegisterOutcome, ScannedEntry, StoreError,
};
use chatalog_sqlite_support::Result;
use chatalog_sqlite_support::codec::{parse, text, to_name};
use chatalog_sqlite_support::sql::{execute, exists, select};
use rusqlite::{Connection, params};

use super::change_log::Effect;
use super::rows::{session_uri, sql_limit};
use super::{SqliteCatalog, change_log, listing, membership, terms, tombstones};

#[async_trait]
impl Catalog for SqliteCatalog {
    async fn register(&self, entries: Vec<NewEntry>) -> Result<Vec<RegisterOutcome>, StoreError> {
        self.write(move |transaction| entries.iter().map(|it| register(transaction, it)).collect())
            .await
    }

    async fn page(&self, query: &ListQuery) -> Result<Vec<CatalogEntry>, StoreError> {
        let query = query.clone();
        self.read(move |view| listing::page(view, &query)).await
    }

    async fn among(
        &self,
        sessions: Vec<SessionUri>,
        filter: chatalog_domain::ListFilter,
    ) -> Result<Vec<CatalogEntry>, StoreError> {
        self.read(move |view| listing::among(view, &sessions, &filter))
            .await
    }

    async fn entry(&self, session: &SessionUri) -> Result<Option<CatalogEntry>, StoreError> {
        let session = session.clone();
        self.read(move |view| listing::entry(view, &session)).await
    }

    async fn excluded(&self, session: &SessionUri) -> Result<Option<CatalogEntry>, StoreError> {
        let session = session.clone();
        self.read(move |view| listing::excluded(view, &session))
            .await
    }

    async fn providers(&self) -> Result<Vec<ProviderId>, StoreError> {
        let sql = "SELECT DISTINCT provider FROM sessions_v2";
        self.read(move |view| select(view, sql, [], |row| parse("a provider", text(row, 0)?)))
            .await
    }

    async fn find(&self, fragment: &str, limit: usize) -> Result<Vec<SessionUri>, StoreError> {
        let encoded = SessionUri::encode_id(fragment);
        let limit = sql_limit(limit);
        self.read(move |view| {
            let sql =
                "SELECT session_uri, substr(session_uri, instr(session_uri, ':/') + 2) AS native_id
                 FROM sessions_v2
                 WHERE instr(session_uri, ?1) AND NOT excluded
                   AND ?1 IN (substr(native_id, 1, length(?1)), substr(native_id, -length(?1)))
                 ORDER BY native_id <> ?1, session_uri LIMIT ?2";
            select(view, sql, (encoded, limit), session_uri)
        })
        .await
    }

    async fn raise_epoch(
        &self,
        session: &SessionUri,
    ) -> Result<Option<(Epoch, CatalogEntry)>, StoreError> {
        let session = session.clone();
        self.write(move |transaction| {
            let Some(before) = listing::entry(transaction, &session)? else {
                return Ok(None);
            };
            let sql = "UPDATE sessions_v2 SET dirty_epoch = dirty_epoch + 1
                 WHERE session_uri = ?1 RETURNING dirty_epoch";
            let mut raise = transaction.prepare_cached(sql)?;
            let epoch = raise.query_one([session.to_string()], |row| row.get(0))?;
            Ok(Some((Epoch(epoch), before)))
        })
        .await
    }

    async fn store_payload(
        &self,
        update: PayloadUpdate,
        epoch: Epoch,
    ) -> Result<PayloadOutcome, StoreError> {
        self.write(move |transaction| store_payload(transaction, &update, epoch))
            .await
    }

    async fn dirty(
        &self,
        after: Option<SessionUri>,
        limit: usize,
    ) -> Result<Vec<SessionUri>, StoreError> {
        let sql = "SELECT session_uri FROM sessions_v2 INDEXED BY sessions_dirty
                   WHERE dirty_epoch <> clean_epoch AND NOT excluded AND session_uri > ?
                   ORDER BY session_uri LIMIT ?";
        let bounds = (scan_start(after), sql_limit(limit));
        self.read(move |view| select(view, sql, bounds, session_uri))
            .await
    }

    async fn scan(
        &self,
        after: Option<SessionUri>,
        limit: usize,
    ) -> Result<Vec<ScannedEntry>, StoreError> {
        self.read(move |view| listing::scan(view, &scan_start(after), limit))
            .await
    }

    async fn mark_verified(
        &self,
        sessions: Vec<(SessionUri, Fingerprint)>,
    ) -> Result<(), StoreError> {
        self.write(move |transaction| {
            let sql = "UPDATE sessions_v2 SET verified_fingerprint = ? WHERE session_uri = ?";
            for (session, fingerprint) in sessions {
                execute(transaction, sql, (fingerprint.0, session.to_string()))?;
            }
            Ok(())
        })
        .await
    }

    async fn relocate(&self, session: &SessionUri, storage: StorageId) -> Result<(), StoreError> {
        let uri = session.to_string();
        self.write(move |transaction| {
            let sql = "UPDATE sessions_v2 SET storage = ?, dirty_epoch = dirty_epoch + 1
                       WHERE session_uri = ?";
            execute(transaction, sql, [storage.as_str(), &uri]).map(drop)
        })
        .await
    }

    async fn unnamed(&self, databases: Vec<StorageId>) -> Result<Vec<StorageId>, StoreError> {
        // This table scan runs only after a crash or in a check. An index would slow every import.
        self.read(move |view| {
            let mut unnamed: HashSet<_> = databases.iter().map(StorageId::as_str).collect();
            let sql = "SELECT storage FROM sessions_v2 UNION ALL SELECT storage FROM session_chats
                 UNION ALL SELECT storage FROM pending_removals";
            let mut select = view.prepare(sql)?;
            let mut rows = select.query([])?;
            while let Some(row) = rows.next()? {
                unnamed.remove(text(row, 0)?);
            }
            let databases = databases.iter().filter(|it| unnamed.contains(it.as_str()));
            Ok(databases.cloned().collect())
        })
        .await
    }
}

fn scan_start(after: Option<SessionUri>) -> String {
    after.map(|uri| uri.to_string()).unwrap_or_default()
}

/// The columns `archived`, `unread`, `has_changes` and `has_pull_request`.
pub(super) fn flags(payload: &SessionPayload) -> [bool; 4] {
    [
        payload.archived,
        !payload.read,
        payload.has_changes(),
        payload.has_pull_request(),
    ]
}

/// Adds one session. Writes nothing unless the outcome is `Registered`.
fn register(connection: &Connection, entry: &NewEntry) -> Result<RegisterOutcome> {
    let envelope = &entry.first.envelope;
    let uri = envelope.session.to_string();
    let chats = entry.chats.entries.iter();
    let backings = chats.flat_map(|chat| &chat.backing).chain(&entry.backing);
    let sql = "SELECT 1 FROM sessions_v2 WHERE session_uri = ?";
    if exists(connection, sql, [&uri])? {
        return Ok(RegisterOutcome::Exists);
    } else if tombstones::is_deleted(connection, &uri, backings.clone())? {
        return Ok(RegisterOutcome::Deleted);
    } else if !membership::are_free(connection, backings, None)? {
        return Ok(RegisterOutcome::BackingTaken);
    }

    let payload = &entry.first.payload;
    let data = payload.data();
    let [archived, unread, has_changes, has_pull_request] = flags(data);
    let sql = "INSERT INTO sessions_v2 (
             session_uri, provider, start_time, modified_time, external, registration_source,
             storage, session_generation, verified_fingerprint, activity, archived, unread,
             has_changes, has_pull_request, source_revision, payload_version, payload_hash, payload,
             excluded
         ) VALUES (
             ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?,
             EXISTS (SELECT 1 FROM exclusions WHERE session_uri = ?1)
         )";
    let values = params![
        uri,
        envelope.session.provider().as_str(),
        envelope.started_at.as_millis(),
        envelope.modified_at.as_millis(),
        envelope.external,
        to_name(&envelope.registration)?,
        entry.storage.as_str(),
        entry.first.generation.as_str(),
        entry.verified.map(|fingerprint| fingerprint.0),
        data.activity.name(),
        archived,
        unread,
        has_changes,
        has_pull_request,
        entry.first.revision.0,
        SessionPayload::VERSION,
        payload.hash().as_str(),
        payload.text()
    ];
    execute(connection, sql, values)?;
    terms::insert(connection, &uri, envelope.modified_at, data)?;
    if let Some(backing) = &entry.backing {
        membership::insert_backing(connection, &uri, &ChatId::default_chat(), backing)?;
    }
    if entry.chats.revision > Revision(0) {
        membership::write_list(connection, &uri, &entry.chats)?;
    }
    change_log::append(connection, &uri, Effect::Added)?;
    Ok(RegisterOutcome::Registered)
}

fn store_payload(
    connection: &Connection,
    update: &PayloadUpdate,
    epoch: Epoch,
) -> Result<PayloadOutcome> {
    let session = &update.envelope.session;
    let payload = &update.payload;
    let Some(stored) = listing::entry(connection, session)? else {
        return Ok(PayloadOutcome::MissingSession);
    };
    let outcome = if stored.generation != update.generation {
        return Ok(PayloadOutcome::GenerationMismatch);
    } else if stored.revision > update.revision {
        return Ok(PayloadOutcome::Stale);
    } else if stored.revision < update.revision {
        PayloadOutcome::Applied
    } else if stored.payload.as_deref() == Some(payload.text()) {
        PayloadOutcome::Replayed
    } else {
        return Ok(PayloadOutcome::Conflict);
    };

    let uri = session.to_string();
    let data = payload.data();
    let (started_at, modified_at) = update.times(&stored.envelope);
    let [archived, unread, has_changes, has_pull_request] = flags(data);
    terms::remove(connection, &uri)?;
    let sql = "UPDATE sessions_v2 SET
             modified_time = ?3, activity = ?4, archived = ?5, unread = ?6, has_changes = ?7,
             has_pull_request = ?8, source_revision = ?9, payload_version = ?10,
             payload_hash = ?11, payload = ?12, external = ?13, registration_source = ?14,
             start_time = ?15, clean_epoch = iif(dirty_epoch = ?2, dirty_epoch, clean_epoch)
         WHERE session_uri = ?1";
    let values = params![
        uri,
        epoch.0,
        modified_at.as_millis(),
        data.activity.name(),
        archived,
        unread,
        has_changes,
        has_pull_request,
        update.revision.0,
        SessionPayload::VERSION,
        payload.hash().as_str(),
        payload.text(),
        update.envelope.external,
        to_name(&update.envelope.registration)?,
        started_at.as_millis(),
    ];
    execute(connection, sql, values)?;

    terms::insert(connection, &uri, modified_at, data)?;
    let is_visible =
        stored.payload.as_deref() != Some(payload.text()) || stored.envelope != update.envelope;
    let effect = if is_visible {
        Effect::Visible
    } else {
        Effect::Invisible
    };
    change_log::append(connection, &uri, effect)?;
    Ok(outcome)
}
