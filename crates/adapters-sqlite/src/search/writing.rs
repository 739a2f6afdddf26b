//! Updates the index, and tracks how much of each chat it has.

use std::collections::HashMap;

use chatalog_domain::search::Document;
use chatalog_domain::{SessionUri, StorageId, TurnOffset};
use chatalog_ports::{Fingerprint, IndexPage, IndexProgress, IndexUpdate, IndexedChat};
use chatalog_sqlite_support::Result;
use chatalog_sqlite_support::sql::{execute, select};
use rusqlite::{Connection, Row};
use twox_hash::XxHash64;

use super::{erasure, texts, usage};

/// The start of a chat's titles.
const TITLES: i64 = -1;

/// Returns `false` if a page expects another progress. The caller must then roll back.
pub(super) fn apply(index: &Connection, update: &IndexUpdate) -> Result<bool> {
    let (mut chats, mut replaced) = (Vec::new(), Vec::new());
    let mut spendings = usage::Changes::new(index);
    for page in &update.pages {
        let Some(chat) = replace_progress(index, page)? else {
            return Ok(false);
        };
        if page.expected.is_some() {
            replaced.extend(unlink_replaced(index, chat, page)?);
        }
        spendings.apply(chat, page)?;
        chats.push(chat);
    }
    spendings.finish()?;
    // The words are added together, because FTS5 writes a segment before most other statements.
    for (page, chat) in update.pages.iter().zip(chats) {
        for document in &page.documents {
            let id = find_or_add(index, page, document)?;
            let values = (
                chat,
                document.start.map_or(TITLES, encode),
                id,
                document.chat.as_str(),
            );
            execute(
                index,
                "INSERT INTO chat_documents VALUES (?, ?, ?, ?)",
                values,
            )?;
        }
    }
    erasure::queue_unused(index, replaced)?;
    for chat in &update.removed {
        erasure::queue(index, &key(chat))?;
    }
    erasure::erase_if_few(index)?;
    for (session, time) in &update.times {
        let sql = "UPDATE documents SET modified_time = ?2 WHERE session_uri = ?1 AND modified_time <> ?2";
        execute(index, sql, (session.to_string(), time.as_millis()))?;
    }
    for (session, project) in &update.projects {
        let sql = "UPDATE chats SET project = ?2 WHERE session_uri = ?1 AND project IS NOT ?2";
        execute(index, sql, (session.to_string(), project))?;
    }
    for (chat, fingerprint) in &update.fingerprints {
        let (session, storage) = key(chat);
        let sql = "UPDATE chats SET fingerprint = ? WHERE session_uri = ? AND storage = ?";
        execute(index, sql, (fingerprint.0, session, storage))?;
    }
    Ok(true)
}

pub(super) fn progress(
    index: &Connection,
    session: &SessionUri,
) -> Result<HashMap<StorageId, IndexProgress>> {
    let sql = "SELECT revision, fingerprint, rest, storage FROM chats WHERE session_uri = ?";
    let chats = select(index, sql, [session.to_string()], |row| {
        Ok((
            StorageId::new(row.get::<_, String>(3)?),
            decode_progress(row)?,
        ))
    })?;
    Ok(chats.into_iter().collect())
}

pub(super) fn document_start(
    index: &Connection,
    chat: &IndexedChat,
    offset: TurnOffset,
) -> Result<TurnOffset> {
    let (session, storage) = key(chat);
    let sql = "SELECT max(start) FROM chat_documents WHERE start BETWEEN 0 AND ?3
               AND chat = (SELECT id FROM chats WHERE session_uri = ?1 AND storage = ?2)";
    let start: Option<i64> =
        index.query_one(sql, (session, storage, encode(offset)), |row| row.get(0))?;
    Ok(start.map(decode).unwrap_or_default())
}

/// Returns the chat's id, or `None` if it did not have the expected progress.
fn replace_progress(index: &Connection, page: &IndexPage) -> Result<Option<i64>> {
    let (session, storage) = &key(&page.chat);
    let sql = "SELECT revision, fingerprint, rest FROM chats WHERE session_uri = ? AND storage = ?";
    if select(index, sql, [session, storage], decode_progress)?.pop() != page.expected {
        return Ok(None);
    }
    let IndexProgress {
        revision,
        fingerprint,
        rest,
    } = page.progress;
    let sql = "INSERT INTO chats VALUES (NULL, ?1, ?2, ?3, ?4, ?5, NULL)
               ON CONFLICT DO UPDATE SET revision = ?3, fingerprint = ?4, rest = ?5 RETURNING id";
    let values = (
        session,
        storage,
        revision,
        fingerprint.map(|it| it.0),
        rest.map(encode),
    );
    Ok(select(index, sql, values, |row| Ok(row.get(0)?))?.pop())
}

/// Takes the documents that a page replaces from its chat, and returns them.
fn unlink_replaced(index: &Connection, chat: i64, page: &IndexPage) -> Result<Vec<i64>> {
    let turns = page
        .start
        .map(|start| (encode(start), page.progress.rest.map_or(i64::MAX, encode)));
    let mut documents = Vec::new();
    for (start, end) in [(TITLES, 0)].into_iter().chain(turns) {
        let sql = "DELETE FROM chat_documents WHERE chat = ? AND start >= ? AND start < ? RETURNING document";
        documents.extend(select(index, sql, (chat, start, end), |row| {
            Ok(row.get::<_, i64>(0)?)
        })?);
    }
    Ok(documents)
}

fn find_or_add(index: &Connection, page: &IndexPage, document: &Document) -> Result<i64> {
    let (session, json) = (page.chat.session.to_string(), texts::encode(document)?);
    let digest = XxHash64::oneshot(0, &json).cast_signed();
    let sql = "SELECT id FROM documents WHERE session_uri = ? AND digest = ?";
    if let Some(id) = select(index, sql, (&session, digest), |row| Ok(row.get(0)?))?.pop() {
        return Ok(id);
    }
    let id = texts::add(index, document, &json)?;
    let values = (
        id,
        session,
        page.modified_at.as_millis(),
        document.start.is_none(),
        digest,
    );
    execute(
        index,
        "INSERT INTO documents VALUES (?, ?, ?, ?, ?)",
        values,
    )?;
    Ok(id)
}

fn decode_progress(row: &Row<'_>) -> Result<IndexProgress> {
    Ok(IndexProgress {
        revision: row.get(0)?,
        fingerprint: row.get::<_, Option<_>>(1)?.map(Fingerprint),
        rest: row.get::<_, Option<_>>(2)?.map(decode),
    })
}

fn key(chat: &IndexedChat) -> (String, String) {
    (chat.session.to_string(), chat.storage.to_string())
}

fn encode(offset: TurnOffset) -> i64 {
    i64::from(offset.position) << 32 | i64::from(offset.part)
}

fn decode(place: i64) -> TurnOffset {
    let half = |bits: i64| u32::try_from(bits & i64::from(u32::MAX)).unwrap_or_default();
    TurnOffset {
        position: half(place >> 32),
        part: half(place),
    }
}
