//! Implements `Catalog` on the table `sessions`.

use std::cmp::Ordering;
use std::collections::HashMap;

use async_trait::async_trait;
use chatalog_domain::{ChatId, ListFilter, ListQuery, ProviderId, Revision, SessionUri, StorageId};
use chatalog_ports::{
    Catalog, CatalogEntry, Epoch, Fingerprint, NewEntry, PayloadOutcome, PayloadUpdate,
    RegisterOutcome, ScannedEntry,
};

use super::change_log::{self, Effect};
use super::entries::{self, COLUMN_COUNT, COLUMNS};
use super::filters::Columns;
use super::{backings, membership, pages};
use crate::codec::{Result, bigint, texts, to_name};
use crate::connection::{Connection, Parameters, Server, get, retry};

#[async_trait]
impl Catalog for Server {
    async fn register(&self, entries: Vec<NewEntry>) -> Result<Vec<RegisterOutcome>> {
        let databases = texts(entries.iter().map(|it| &it.storage));
        retry(|| async {
            let transaction = entries::begin_without_deletions(self).await?;
            self.fences.check_batches(&transaction, &databases).await?;
            let mut outcomes = Vec::new();
            for entry in &entries {
                outcomes.push(register(self, &transaction, entry).await?);
            }
            transaction.commit().await.map(|()| outcomes)
        })
        .await
    }

    async fn page(&self, query: &ListQuery) -> Result<Vec<CatalogEntry>> {
        let view = self.view().await?;
        let limit = query.limit.unwrap_or(usize::MAX);
        let mut rows = Vec::new();
        for statement in pages::page(query)? {
            if rows.len() < limit {
                rows.extend(view.query_built(statement).await?);
            }
        }
        rows.iter().take(limit).map(entries::decode).collect()
    }

    async fn among(
        &self,
        sessions: Vec<SessionUri>,
        filter: ListFilter,
    ) -> Result<Vec<CatalogEntry>> {
        let statement = pages::among(&sessions, &filter)?;
        let rows = self.connect().await?.query_built(statement).await?;
        let by_uri = |row| entries::decode(row).map(|it| (it.envelope.session.clone(), it));
        let mut found = rows.iter().map(by_uri).collect::<Result<HashMap<_, _>>>()?;
        Ok(sessions.iter().filter_map(|it| found.remove(it)).collect())
    }

    async fn entry(&self, session: &SessionUri) -> Result<Option<CatalogEntry>> {
        entries::find(&self.connect().await?, session, "NOT excluded").await
    }

    async fn excluded(&self, session: &SessionUri) -> Result<Option<CatalogEntry>> {
        entries::find(&self.connect().await?, session, "excluded").await
    }

    async fn find(&self, fragment: &str, limit: usize) -> Result<Vec<SessionUri>> {
        let sql = "SELECT session_uri FROM sessions
                   WHERE $1 IN (left(encoded_id, length($1)), right(encoded_id, length($1))) AND NOT excluded
                   ORDER BY encoded_id <> $1, session_uri LIMIT $2";
        let encoded = SessionUri::encode_id(fragment);
        self.connect()
            .await?
            .ids(sql, &[&encoded, &bigint(limit)])
            .await
    }

    async fn providers(&self) -> Result<Vec<ProviderId>> {
        // `DISTINCT` would read the whole index.
        let sql = "WITH RECURSIVE found (name) AS (
                       SELECT min(provider) FROM sessions
                       UNION SELECT (SELECT min(provider) FROM sessions WHERE provider > name) FROM found
                   ) SELECT name FROM found WHERE name IS NOT NULL";
        self.connect().await?.ids(sql, &[]).await
    }

    async fn raise_epoch(&self, session: &SessionUri) -> Result<Option<(Epoch, CatalogEntry)>> {
        let sql = format!(
            "UPDATE sessions SET dirty_epoch = dirty_epoch + 1 WHERE session_uri = $1 AND NOT excluded
             RETURNING {COLUMNS}, dirty_epoch, dirty_epoch - 1 <> clean_epoch"
        );
        let uri = session.to_string();
        let rows = retry(|| async { self.connect().await?.query(&sql, &[&uri]).await }).await?;
        let raised = |row| {
            let before = CatalogEntry {
                dirty: get(row, COLUMN_COUNT + 1)?,
                ..entries::decode(row)?
            };
            Ok((Epoch(get(row, COLUMN_COUNT)?), before))
        };
        rows.first().map(raised).transpose()
    }

    async fn store_payload(&self, update: PayloadUpdate, epoch: Epoch) -> Result<PayloadOutcome> {
        retry(|| store_payload(self, &update, epoch)).await
    }

    async fn dirty(&self, after: Option<SessionUri>, limit: usize) -> Result<Vec<SessionUri>> {
        let sql =
            "SELECT session_uri FROM sessions WHERE dirty_epoch <> clean_epoch AND NOT excluded
                   AND session_uri > $1 ORDER BY session_uri LIMIT $2";
        self.connect()
            .await?
            .ids(sql, &[&texts(after).concat(), &bigint(limit)])
            .await
    }

    async fn scan(&self, after: Option<SessionUri>, limit: usize) -> Result<Vec<ScannedEntry>> {
        let sql = format!(
            "SELECT {COLUMNS}, verified_fingerprint, excluded, ARRAY(
                 SELECT chats.storage::text FROM session_chats AS chats
                 WHERE chats.session_uri = sessions.session_uri AND is_peer ORDER BY chat_id
             ) FROM sessions WHERE session_uri > $1 ORDER BY session_uri LIMIT $2"
        );
        let rows = self
            .connect()
            .await?
            .query(&sql, &[&texts(after).concat(), &bigint(limit)])
            .await?;
        let scanned = |row| {
            Ok(ScannedEntry {
                entry: entries::decode(row)?,
                verified: get::<Option<i64>>(row, COLUMN_COUNT)?.map(Fingerprint),
                excluded: get(row, COLUMN_COUNT + 1)?,
                peers: get::<Vec<String>>(row, COLUMN_COUNT + 2)?
                    .into_iter()
                    .map(StorageId::new)
                    .collect(),
            })
        };
        rows.iter().map(scanned).collect()
    }

    async fn mark_verified(&self, sessions: Vec<(SessionUri, Fingerprint)>) -> Result<()> {
        let (uris, fingerprints): (Vec<_>, Vec<_>) = sessions
            .iter()
            .map(|(uri, it)| (uri.to_string(), it.0))
            .unzip();
        // A row that is being written needs another verification anyway.
        let sql = "UPDATE sessions SET verified_fingerprint = fingerprint FROM (
                       SELECT uri, fingerprint FROM unnest($1::text[], $2::bigint[]) AS given (uri, fingerprint)
                       JOIN sessions ON session_uri = uri FOR NO KEY UPDATE OF sessions SKIP LOCKED
                   ) AS free WHERE session_uri = uri";
        self.connect()
            .await?
            .execute(sql, &[&uris, &fingerprints])
            .await
            .map(drop)
    }

    async fn relocate(&self, session: &SessionUri, storage: StorageId) -> Result<()> {
        retry(|| async {
            let transaction = self.write().await?;
            self.fences.check_batches(&transaction, &[storage.to_string()]).await?;
            let sql = "UPDATE sessions SET storage = $2, dirty_epoch = dirty_epoch + 1 WHERE session_uri = $1";
            transaction.execute(sql, &[&session.to_string(), &storage.as_str()]).await?;
            transaction.commit().await
        })
        .await
    }

    async fn unnamed(&self, databases: Vec<StorageId>) -> Result<Vec<StorageId>> {
        let sql = "SELECT name FROM unnest($1::text[]) WITH ORDINALITY AS given (name, place)
                   WHERE NOT EXISTS (SELECT 1 FROM sessions WHERE storage = name)
                     AND NOT EXISTS (SELECT 1 FROM session_chats WHERE storage = name)
                     AND NOT EXISTS (SELECT 1 FROM pending_removals WHERE storage = name) ORDER BY place";
        self.connect()
            .await?
            .storage_ids(sql, &[&texts(databases)])
            .await
    }
}

/// Adds one session. Writes nothing unless the outcome is `Registered`.
async fn register(
    server: &Server,
    transaction: &Connection,
    entry: &NewEntry,
) -> Result<RegisterOutcome> {
    let PayloadUpdate {
        envelope,
        generation,
        revision,
        payload,
        ..
    } = &entry.first;
    let uri = envelope.session.to_string();
    let default_chat = ChatId::default_chat();
    let own = Vec::from_iter(entry.backing.as_ref().map(|it| (&default_chat, it)));
    let all = [&own[..], &membership::backings_of(&entry.chats)].concat();
    let conflicts = backings::conflicts(transaction, &uri, &all).await?;
    if conflicts.has_session {
        return Ok(RegisterOutcome::Exists);
    } else if conflicts.is_deleted {
        return Ok(RegisterOutcome::Deleted);
    } else if conflicts.is_taken {
        return Ok(RegisterOutcome::BackingTaken);
    }

    let Columns {
        activity,
        flags,
        models,
        terms,
    } = Columns::of(payload.data());
    let sql = "WITH indexed AS (INSERT INTO session_terms SELECT unnest($14::bytea[]), $5::bigint, $1::text)
               INSERT INTO sessions (
                   session_uri, provider, encoded_id, start_time, modified_time, external, registration, storage,
                   generation, verified_fingerprint, activity, archived, unread, has_changes, has_pull_request,
                   models, terms, revision, payload_hash, payload, excluded
               ) VALUES (
                   $1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, ($12::boolean[])[1], $12[2], $12[3], $12[4],
                   $13, $14, $15, $16, $17, EXISTS (SELECT 1 FROM exclusions WHERE session_uri = $1)
               )";
    let values: Parameters<'_> = &[
        &uri,
        &envelope.session.provider().as_str(),
        &SessionUri::encode_id(envelope.session.id().as_str()),
        &envelope.started_at.as_millis(),
        &envelope.modified_at.as_millis(),
        &envelope.external,
        &to_name(&envelope.registration)?,
        &entry.storage.as_str(),
        &generation.as_str(),
        &entry.verified.map(|it| it.0),
        &activity,
        &flags,
        &models,
        &terms,
        &revision.0,
        &payload.hash().as_str(),
        &payload.text(),
    ];
    transaction.execute(sql, values).await?;
    backings::insert(server, transaction, &uri, &own).await?;
    if entry.chats.revision > Revision(0) {
        membership::write_list(server, transaction, &uri, &entry.chats).await?;
    }
    change_log::append(transaction, &envelope.session, Effect::Added).await?;
    Ok(RegisterOutcome::Registered)
}

async fn store_payload(
    server: &Server,
    update: &PayloadUpdate,
    epoch: Epoch,
) -> Result<PayloadOutcome> {
    let PayloadUpdate {
        envelope, payload, ..
    } = update;
    let transaction = server.write().await?;
    let Some(stored) = entries::find(
        &transaction,
        &envelope.session,
        "NOT excluded FOR NO KEY UPDATE",
    )
    .await?
    else {
        return Ok(PayloadOutcome::MissingSession);
    };
    let is_same = stored.payload.as_deref() == Some(payload.text());
    let outcome = match stored.revision.cmp(&update.revision) {
        _ if stored.generation != update.generation => {
            return Ok(PayloadOutcome::GenerationMismatch);
        }
        Ordering::Greater => return Ok(PayloadOutcome::Stale),
        Ordering::Equal if !is_same => return Ok(PayloadOutcome::Conflict),
        Ordering::Equal => PayloadOutcome::Replayed,
        Ordering::Less => PayloadOutcome::Applied,
    };

    let (started_at, modified_at) = update.times(&stored.envelope);
    let Columns {
        activity,
        flags,
        models,
        terms,
    } = Columns::of(payload.data());
    // The deletion sees the row as it was before this statement.
    let sql = "WITH unindexed AS (
                   DELETE FROM session_terms AS old USING sessions
                   WHERE sessions.session_uri = $1::text AND old.term = ANY (terms)
                     AND old.modified_time = sessions.modified_time AND old.session_uri = $1
                     AND (old.modified_time <> $4::bigint OR old.term <> ALL ($10::bytea[]))
               ), indexed AS (INSERT INTO session_terms SELECT unnest($10), $4, $1 ON CONFLICT DO NOTHING)
               UPDATE sessions SET
                   clean_epoch = CASE WHEN dirty_epoch = $2 THEN dirty_epoch ELSE clean_epoch END,
                   start_time = $3, modified_time = $4, external = $5, registration = $6, activity = $7,
                   archived = ($8::boolean[])[1], unread = $8[2], has_changes = $8[3], has_pull_request = $8[4],
                   models = $9, terms = $10, revision = $11, payload_hash = $12, payload = $13
               WHERE session_uri = $1";
    let values: Parameters<'_> = &[
        &envelope.session.to_string(),
        &epoch.0,
        &started_at.as_millis(),
        &modified_at.as_millis(),
        &envelope.external,
        &to_name(&envelope.registration)?,
        &activity,
        &flags,
        &models,
        &terms,
        &update.revision.0,
        &payload.hash().as_str(),
        &payload.text(),
    ];
    transaction.execute(sql, values).await?;
    let effect = if is_same && stored.envelope == *envelope {
        Effect::Invisible
    } else {
        Effect::Visible
    };
    change_log::append(&transaction, &envelope.session, effect).await?;
    transaction.commit().await.map(|()| outcome)
}
