//! The `sessions_v2` table, behind the catalog port.

use std::collections::{BTreeSet, HashSet};

use async_trait::async_trait;
use chatalog_domain::{
    ChatId, FolderUri, ListQuery, Revision, SessionPayload, SessionUri, StorageId, Timestamp,
};
use chatalog_ports::{
    Catalog, CatalogEntry, Epoch, NewEntry, PayloadOutcome, PayloadUpdate, StoreError,
};
use rusqlite::{Connection, OptionalExtension, params};

use super::{SqliteCatalog, listing, membership};
use crate::codec::{parse, text, to_name};
use crate::failure::Result;

#[async_trait]
impl Catalog for SqliteCatalog {
    async fn register(&self, entries: Vec<NewEntry>) -> Result<Vec<SessionUri>, StoreError> {
        self.write(move |transaction| {
            let mut refused = Vec::new();
            for entry in entries {
                if !register(transaction, &entry)? {
                    refused.push(entry.first.envelope.session);
                }
            }
            Ok(refused)
        })
        .await
    }

    async fn page(&self, query: &ListQuery) -> Result<Vec<CatalogEntry>, StoreError> {
        let query = query.clone();
        self.read(move |view| listing::page(view, &query)).await
    }

    async fn entry(&self, session: &SessionUri) -> Result<Option<CatalogEntry>, StoreError> {
        let session = session.clone();
        self.read(move |view| listing::entry(view, &session)).await
    }

    async fn find(&self, fragment: &str, limit: usize) -> Result<Vec<SessionUri>, StoreError> {
        let encoded = SessionUri::encode_id(fragment);
        let limit = i64::try_from(limit).unwrap_or(i64::MAX);
        self.read(move |view| {
            let mut select = view.prepare_cached(
                "SELECT session_uri, substr(session_uri, instr(session_uri, ':/') + 2) AS native_id
                 FROM sessions_v2
                 WHERE instr(session_uri, ?1)
                   AND ?1 IN (substr(native_id, 1, length(?1)), substr(native_id, -length(?1)))
                 ORDER BY native_id <> ?1, session_uri LIMIT ?2",
            )?;
            let uri = |row: &rusqlite::Row<'_>| parse("a session's URI", text(row, 0)?);
            select.query_and_then((encoded, limit), uri)?.collect()
        })
        .await
    }

    async fn raise_epoch(
        &self,
        session: &SessionUri,
    ) -> Result<Option<(Epoch, CatalogEntry)>, StoreError> {
        let session = session.clone();
        self.write(move |transaction| {
            let mut raise = transaction.prepare_cached(
                "UPDATE sessions_v2 SET dirty_epoch = dirty_epoch + 1
                 WHERE session_uri = ?1 RETURNING dirty_epoch",
            )?;
            let epoch = raise.query_one([session.to_string()], |row| row.get(0).map(Epoch));
            Ok(epoch
                .optional()?
                .zip(listing::entry(transaction, &session)?))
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

    async fn unnamed(&self, databases: Vec<StorageId>) -> Result<Vec<StorageId>, StoreError> {
        // A scan, but only after a crash; an index would tax every import instead.
        self.read(move |view| {
            let mut unnamed: HashSet<_> = databases.iter().map(StorageId::as_str).collect();
            let mut select = view.prepare(
                "SELECT storage FROM sessions_v2 UNION ALL SELECT storage FROM session_chats",
            )?;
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

/// Adds one session, or writes nothing and returns `false` if it collides with another.
fn register(connection: &Connection, entry: &NewEntry) -> Result<bool> {
    let (envelope, payload) = (&entry.first.envelope, &entry.first.payload);
    let (session, data) = (&envelope.session, payload.data());
    let further = entry.chats.entries.iter();
    let backings = further.filter_map(|chat| chat.backing.as_ref());
    if !membership::are_free(connection, backings.chain(&entry.backing), None)? {
        return Ok(false);
    }

    let uri = session.to_string();
    let mut insert = connection.prepare_cached(
        "INSERT INTO sessions_v2 (
             session_uri, provider, start_time, modified_time, external, registration_source,
             storage, session_generation, activity, archived, unread, has_changes,
             has_pull_request, source_revision, payload_version, payload_hash, payload
         ) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)
         ON CONFLICT (session_uri) DO NOTHING",
    )?;
    let inserted = insert.execute(params![
        uri,
        session.provider().as_str(),
        envelope.started_at.as_millis(),
        envelope.modified_at.as_millis(),
        envelope.external,
        to_name(&envelope.registration)?,
        entry.storage.as_str(),
        entry.first.generation.as_str(),
        data.activity.name(),
        data.archived,
        !data.read,
        data.has_changes(),
        data.has_pull_request(),
        entry.first.revision.0,
        SessionPayload::VERSION,
        payload.hash().as_str(),
        payload.text(),
    ])?;
    if inserted == 0 {
        return Ok(false);
    }

    index_folders(connection, &uri, envelope.modified_at, data)?;
    if let Some(backing) = &entry.backing {
        membership::insert_backing(connection, &uri, &ChatId::default_chat(), backing)?;
    }
    if entry.chats.revision > Revision(0) {
        membership::write_list(connection, &uri, &entry.chats)?;
    }
    Ok(true)
}

fn store_payload(
    connection: &Connection,
    update: &PayloadUpdate,
    epoch: Epoch,
) -> Result<PayloadOutcome> {
    let (session, payload) = (&update.envelope.session, &update.payload);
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

    let (uri, data) = (session.to_string(), payload.data());
    let modified_at = stored.envelope.modified_at.max(update.envelope.modified_at);
    let mut write = connection.prepare_cached(
        "UPDATE sessions_v2 SET
             modified_time = ?3, activity = ?4, archived = ?5, unread = ?6, has_changes = ?7,
             has_pull_request = ?8, source_revision = ?9, payload_version = ?10,
             payload_hash = ?11, payload = ?12,
             clean_epoch = iif(dirty_epoch = ?2, dirty_epoch, clean_epoch)
         WHERE session_uri = ?1",
    )?;
    write.execute(params![
        uri,
        epoch.0,
        modified_at.as_millis(),
        data.activity.name(),
        data.archived,
        !data.read,
        data.has_changes(),
        data.has_pull_request(),
        update.revision.0,
        SessionPayload::VERSION,
        payload.hash().as_str(),
        payload.text(),
    ])?;

    connection
        .prepare_cached("DELETE FROM session_folders WHERE modified_time = ? AND session_uri = ?")?
        .execute((stored.envelope.modified_at.as_millis(), &uri))?;
    index_folders(connection, &uri, modified_at, data)?;
    Ok(outcome)
}

fn index_folders(
    connection: &Connection,
    uri: &str,
    modified_at: Timestamp,
    payload: &SessionPayload,
) -> Result<()> {
    let folders = payload.working_directories.iter();
    let folders: BTreeSet<_> = folders.flat_map(FolderUri::ancestors).collect();
    let mut insert = connection.prepare_cached("INSERT INTO session_folders VALUES (?, ?, ?)")?;
    for folder in folders {
        insert.execute((folder, modified_at.as_millis(), uri))?;
    }
    Ok(())
}
