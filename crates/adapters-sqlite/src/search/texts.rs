//! The text of each document, and its words in the full-text table.

use std::io;

use chatalog_domain::TurnOffset;
use chatalog_domain::search::{Document, Passage, indexable};
use chatalog_sqlite_support::codec::{parse, text};
use chatalog_sqlite_support::sql::{execute, select};
use chatalog_sqlite_support::{Failure, Result};
use rusqlite::Connection;

use crate::compression::{compress, decompress};

/// A document without its chat.
type Text = (Option<TurnOffset>, Vec<Passage>);

pub(super) fn encode(document: &Document) -> io::Result<Vec<u8>> {
    Ok(serde_json::to_vec(&(document.start, &document.passages))?)
}

/// Adds a document, given also [encoded](encode), and returns its id.
pub(super) fn add(index: &Connection, document: &Document, json: &[u8]) -> Result<i64> {
    let id = index
        .prepare_cached("INSERT INTO texts VALUES (NULL, ?)")?
        .insert([compress(json)?])?;
    execute(
        index,
        "INSERT INTO words (rowid, text) VALUES (?, ?)",
        (id, indexable(&document.passages)),
    )?;
    Ok(id)
}

/// A document as that of the chat that was indexed first, rather than of a fork.
pub(super) fn read(index: &Connection, id: i64) -> Result<Option<Document>> {
    let sql = "SELECT chat_id FROM chat_documents WHERE document = ? ORDER BY chat LIMIT 1";
    let Some(chat) = select(index, sql, [id], |row| parse("a chat's id", text(row, 0)?))?.pop()
    else {
        return Ok(None);
    };
    let (start, passages) = read_text(index, id)?;
    Ok(Some(Document {
        chat,
        start,
        passages,
    }))
}

/// Removes a document, and returns its size. Remove ids in ascending order, since FTS5 flushes a
/// segment whenever a row id decreases.
pub(super) fn remove(index: &Connection, id: i64) -> Result<usize> {
    // The FTS5 table is contentless, so a deletion must supply the document's words.
    let (_, passages) = read_text(index, id)?;
    let sql = "INSERT INTO words (words, rowid, text) VALUES ('delete', ?, ?)";
    execute(index, sql, (id, indexable(&passages)))?;
    execute(index, "DELETE FROM texts WHERE id = ?", [id])?;
    Ok(passages.iter().map(|it| it.text.len()).sum())
}

fn read_text(index: &Connection, id: i64) -> Result<Text> {
    let mut select = index.prepare_cached("SELECT body FROM texts WHERE id = ?")?;
    let body: Vec<u8> = select.query_one([id], |row| row.get(0))?;
    decompress(&body).ok_or(Failure::Undecodable("a document"))
}
