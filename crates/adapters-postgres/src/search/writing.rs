//! Updates the index, and tracks how much of each chat it has.

use std::collections::HashMap;

use chatalog_domain::search::Document;
use chatalog_domain::{StorageId, TurnOffset};
use chatalog_ports::{Fingerprint, IndexPage, IndexProgress, IndexUpdate, IndexedChat};

use super::{usage, words};
use crate::codec::{Result, compress, damaged, digest, texts, to_json};
use crate::connection::Connection;

/// The start of a chat's titles.
const TITLES: i64 = -1;

pub(super) fn place(offset: TurnOffset) -> i64 {
    i64::from(offset.position) << 32 | i64::from(offset.part)
}

pub(super) fn offset(place: i64) -> TurnOffset {
    let [position, part] =
        [place >> 32, place].map(|it| u32::try_from(it & i64::from(u32::MAX)).unwrap_or_default());
    TurnOffset { position, part }
}

/// The indexed chats of each of these sessions that has any.
pub(super) async fn progress(
    connection: &Connection,
    sessions: &[String],
) -> Result<HashMap<String, HashMap<StorageId, IndexProgress>>> {
    let sql = "SELECT session_uri, storage, revision, fingerprint, rest FROM search_chats WHERE session_uri = ANY ($1)";
    let rows = connection
        .rows::<(_, String, i64, Option<_>, Option<_>)>(sql, &[&sessions])
        .await?;
    let mut known = HashMap::<_, HashMap<_, _>>::new();
    for (session, storage, revision, fingerprint, rest) in rows {
        let revision = revision
            .try_into()
            .map_err(|_| damaged("the search index"))?;
        let progress = IndexProgress {
            revision,
            fingerprint: fingerprint.map(Fingerprint),
            rest: rest.map(offset),
        };
        known
            .entry(session)
            .or_default()
            .insert(StorageId::new(storage), progress);
    }
    Ok(known)
}

/// Returns `false`, and changes nothing, if a page expects another progress.
pub(super) async fn apply(transaction: &Connection, update: &IndexUpdate) -> Result<bool> {
    let known = progress(
        transaction,
        &texts(update.pages.iter().map(|it| &it.chat.session)),
    )
    .await?;
    let stored = |chat: &IndexedChat| {
        known
            .get(&chat.session.to_string())?
            .get(&chat.storage)
            .copied()
    };
    if update
        .pages
        .iter()
        .any(|page| stored(&page.chat) != page.expected)
    {
        return Ok(false);
    }
    let mut replaced = Vec::new();
    let mut calls = Vec::new();
    for page in &update.pages {
        let chat = write_progress(transaction, page).await?;
        if page.expected.is_some() {
            replaced.extend(unlink_replaced(transaction, chat, page).await?);
        }
        for document in &page.documents {
            add_document(transaction, chat, page, document).await?;
        }
        calls.extend(usage::replace(transaction, chat, page).await?);
    }
    remove_unused(transaction, &replaced).await?;
    usage::recount(transaction, &calls).await?;

    if !update.removed.is_empty() {
        let (sessions, databases) = arrays(update.removed.iter());
        let sql = "DELETE FROM search_chats WHERE (session_uri, storage) IN (SELECT * FROM unnest($1::text[], $2::text[])) RETURNING id";
        remove_chats(
            transaction,
            &transaction.column(sql, &[&sessions, &databases]).await?,
        )
        .await?;
    }
    update_details(transaction, update).await.map(|()| true)
}

fn arrays<'a>(chats: impl Iterator<Item = &'a IndexedChat>) -> (Vec<String>, Vec<String>) {
    chats
        .map(|it| (it.session.to_string(), it.storage.to_string()))
        .unzip()
}

async fn update_details(transaction: &Connection, update: &IndexUpdate) -> Result<()> {
    let (sessions, times): (Vec<_>, Vec<_>) = update
        .times
        .iter()
        .map(|(uri, it)| (uri.to_string(), it.as_millis()))
        .unzip();
    let sql = "UPDATE search_documents SET modified_time = time FROM unnest($1::text[], $2::bigint[]) AS new (uri, time)
               WHERE session_uri = uri AND modified_time <> time";
    transaction.execute(sql, &[&sessions, &times]).await?;

    let projects = update
        .projects
        .iter()
        .map(|(uri, it)| (uri.to_string(), it.as_deref().map(str::as_bytes)));
    let (sessions, projects): (Vec<_>, Vec<_>) = projects.unzip();
    let sql = "UPDATE search_chats SET project = name FROM unnest($1::text[], $2::bytea[]) AS new (uri, name)
               WHERE session_uri = uri AND project IS DISTINCT FROM name";
    transaction.execute(sql, &[&sessions, &projects]).await?;

    let (sessions, databases) = arrays(update.fingerprints.iter().map(|it| &it.0));
    let fingerprints: Vec<_> = update.fingerprints.iter().map(|(_, it)| it.0).collect();
    let sql = "UPDATE search_chats SET fingerprint = value FROM unnest($1::text[], $2::text[], $3::bigint[]) AS new (uri, name, value)
               WHERE session_uri = uri AND storage = name";
    transaction
        .execute(sql, &[&sessions, &databases, &fingerprints])
        .await
        .map(drop)
}

/// Returns the chat's id.
async fn write_progress(transaction: &Connection, page: &IndexPage) -> Result<i64> {
    let IndexProgress {
        revision,
        fingerprint,
        rest,
    } = page.progress;
    let sql = "INSERT INTO search_chats (session_uri, storage, revision, fingerprint, rest) VALUES ($1, $2, $3, $4, $5)
               ON CONFLICT (session_uri, storage) DO UPDATE SET revision = $3, fingerprint = $4, rest = $5 RETURNING id";
    let uri = page.chat.session.to_string();
    let storage = page.chat.storage.as_str();
    transaction
        .value(
            sql,
            &[
                &uri,
                &storage,
                &i64::from(revision),
                &fingerprint.map(|it| it.0),
                &rest.map(place),
            ],
        )
        .await
}

/// Takes the documents that a page replaces from its chat, and returns them.
async fn unlink_replaced(
    transaction: &Connection,
    chat: i64,
    page: &IndexPage,
) -> Result<Vec<i64>> {
    let sql = "DELETE FROM search_links WHERE chat = $1 AND (start = $2 OR start >= $3 AND start < $4) RETURNING document";
    let end = page.progress.rest.map_or(i64::MAX, place);
    transaction
        .column(sql, &[&chat, &TITLES, &page.start.map(place), &end])
        .await
}

async fn add_document(
    transaction: &Connection,
    chat: i64,
    page: &IndexPage,
    document: &Document,
) -> Result<()> {
    let json = to_json(&(document.start, &document.passages))?;
    let segments = words::segments(&document.passages).into_iter();
    let (vectors, texts): (Vec<_>, Vec<_>) = segments.map(|it| (it.vector, it.text)).unzip();
    let sql = "WITH added AS (
                   INSERT INTO search_documents (session_uri, digest, modified_time, is_title, body) VALUES ($1, $2, $3, $4, $5)
                   ON CONFLICT DO NOTHING RETURNING id
               ), indexed AS (
                   INSERT INTO search_segments SELECT id, vector::tsvector, text
                   FROM added, unnest($6::text[], $7::text[]) AS segments (vector, text)
               ) INSERT INTO search_links VALUES ($8, $9, coalesce(
                   (SELECT id FROM added), (SELECT id FROM search_documents WHERE session_uri = $1 AND digest = $2)
               ), $10)";
    let uri = page.chat.session.to_string();
    let time = page.modified_at.as_millis();
    let body = compress(json.as_bytes())?;
    let is_title = document.start.is_none();
    let start = document.start.map_or(TITLES, place);
    let chat_id = document.chat.as_str();
    transaction
        .execute(
            sql,
            &[
                &uri,
                &digest(&json),
                &time,
                &is_title,
                &body,
                &vectors,
                &texts,
                &chat,
                &start,
                &chat_id,
            ],
        )
        .await
        .map(drop)
}

/// Removes what belongs to chats whose own rows are gone.
pub(super) async fn remove_chats(transaction: &Connection, chats: &[i64]) -> Result<()> {
    let documents = transaction
        .column(
            "DELETE FROM search_links WHERE chat = ANY ($1) RETURNING document",
            &[&chats],
        )
        .await?;
    remove_unused(transaction, &documents).await?;
    let calls = transaction
        .column(
            "DELETE FROM spendings WHERE chat = ANY ($1) RETURNING call",
            &[&chats],
        )
        .await?;
    usage::recount(transaction, &calls).await
}

async fn remove_unused(transaction: &Connection, documents: &[i64]) -> Result<()> {
    let sql = "WITH gone AS (
                   DELETE FROM search_documents WHERE id = ANY ($1) AND NOT EXISTS (SELECT 1 FROM search_links WHERE document = id)
                   RETURNING id
               ) DELETE FROM search_segments USING gone WHERE document = id";
    transaction.execute(sql, &[&documents]).await.map(drop)
}
