//! Adds documents to the index and removes them.

use std::collections::HashMap;
use std::io;

use chatalog_domain::StorageId;
use chatalog_domain::search::{BOUNDARY, Document, indexable};
use chatalog_ports::IndexedSession;
use chatalog_sqlite_support::codec::to_json;
use chatalog_sqlite_support::sql::{execute, select};
use chatalog_sqlite_support::{Failure, Result};
use rusqlite::{Connection, OptionalExtension};
use twox_hash::XxHash64;

use crate::compression::{compress, decompress};

/// Writes only the documents that differ from the stored ones.
pub(super) fn replace(index: &Connection, sessions: &[IndexedSession]) -> Result<()> {
    let (mut outdated, mut new) = (Vec::new(), Vec::new());
    for indexed in sessions {
        let uri = indexed.session.to_string();
        let mut select =
            index.prepare_cached("SELECT digest, id FROM documents WHERE session_uri = ?")?;
        let stored = select.query_map([&uri], |row| {
            Ok((row.get::<_, i64>(0)?, row.get::<_, i64>(1)?))
        })?;
        let mut stored: HashMap<_, _> = stored.collect::<Result<_, _>>()?;
        if !stored.is_empty() {
            let sql = "UPDATE documents SET modified_time = ?2 WHERE session_uri = ?1 AND modified_time <> ?2";
            execute(index, sql, (&uri, indexed.modified_at.as_millis()))?;
        }
        for document in &indexed.documents {
            let json = serde_json::to_vec(document).map_err(io::Error::other)?;
            let digest = XxHash64::oneshot(0, &json).cast_signed();
            if stored.remove(&digest).is_none() {
                new.push((indexed, document, json, digest));
            }
        }
        outdated.extend(stored.into_values());
    }
    // Remove in ascending order, since FTS5 flushes a segment whenever a row id decreases.
    outdated.sort_unstable();
    outdated.into_iter().try_for_each(|id| remove(index, id))?;

    for (indexed, document, json, digest) in new {
        let uri = indexed.session.to_string();
        let modified = indexed.modified_at.as_millis();
        let mut insert =
            index.prepare_cached("INSERT INTO documents VALUES (NULL, ?, ?, ?, ?, ?)")?;
        let storage = document.storage.as_str();
        let id = insert.insert((uri, modified, storage, document.part, digest))?;
        let sql = "INSERT INTO texts VALUES (?, ?)";
        execute(index, sql, (id, compress(&json)?))?;
        let sql = "INSERT INTO words (rowid, text) VALUES (?, ?)";
        execute(index, sql, (id, words(document)))?;
    }
    Ok(())
}

pub(super) fn purge(index: &Connection, databases: &[StorageId]) -> Result<()> {
    let sql =
        "SELECT id FROM documents WHERE storage IN (SELECT value FROM json_each(?)) ORDER BY id";
    let ids = select(index, sql, [to_json(&databases)?], |row| Ok(row.get(0)?))?;
    ids.into_iter().try_for_each(|id| remove(index, id))
}

pub(super) fn read(index: &Connection, id: i64) -> Result<Option<Document>> {
    let mut select = index.prepare_cached("SELECT body FROM texts WHERE id = ?")?;
    let body: Option<Vec<u8>> = select.query_one([id], |row| row.get(0)).optional()?;
    body.map(|it| decompress(&it).ok_or(Failure::Undecodable("a document")))
        .transpose()
}

/// The FTS5 table is contentless, so a deletion must supply the document's words.
fn remove(index: &Connection, id: i64) -> Result<()> {
    let document = read(index, id)?.ok_or(Failure::Undecodable("a document"))?;
    let sql = "INSERT INTO words (words, rowid, text) VALUES ('delete', ?, ?)";
    execute(index, sql, (id, words(&document)))?;
    execute(index, "DELETE FROM texts WHERE id = ?", [id])?;
    execute(index, "DELETE FROM documents WHERE id = ?", [id]).map(drop)
}

fn words(document: &Document) -> String {
    let passages: Vec<_> = document
        .passages
        .iter()
        .map(|it| indexable(&it.text))
        .collect();
    passages.join(BOUNDARY)
}
