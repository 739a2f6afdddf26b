//! The `items` table. The contents of raw logs and of originals are compressed.

use chatalog_domain::{Item, ItemKey, ItemKind};
use chatalog_sqlite_support::codec::{from_name, text, to_name};
use chatalog_sqlite_support::sql::{execute, select};
use chatalog_sqlite_support::{Failure, Result};
use rusqlite::{Connection, Row};

use crate::compression::{compress, decompress_bytes};

const COLUMNS: &str = "kind, name, json, content, second_content";

pub(super) fn list(connection: &Connection, kind: ItemKind) -> Result<Vec<String>> {
    let sql = "SELECT json FROM items WHERE kind = ? ORDER BY id";
    select(connection, sql, [to_name(&kind)?], |row| Ok(row.get(0)?))
}

pub(super) fn read_all(connection: &Connection, kind: ItemKind) -> Result<Vec<Item>> {
    let sql = format!("SELECT {COLUMNS} FROM items WHERE kind = ? ORDER BY id");
    select(connection, &sql, [to_name(&kind)?], decode)
}

pub(super) fn read(connection: &Connection, key: &ItemKey) -> Result<Option<Item>> {
    let sql = format!("SELECT {COLUMNS} FROM items WHERE kind = ? AND name = ?");
    Ok(select(connection, &sql, (to_name(&key.kind)?, &key.name), decode)?.pop())
}

/// The intact items before the first damaged page.
pub(super) fn readable(connection: &Connection) -> Vec<Item> {
    let sql = format!("SELECT {COLUMNS} FROM items WHERE kind <> 'parts' ORDER BY id");
    let mut items = Vec::new();
    let _damaged_page = select(connection, &sql, [], |row| {
        items.extend(decode(row).ok());
        Ok(())
    });
    items
}

/// Verifies the checksums of the raw log and of the originals.
pub(super) fn check_log(connection: &Connection) -> Result<()> {
    let sql = format!("SELECT {COLUMNS} FROM items WHERE kind IN (?, ?)");
    select(
        connection,
        &sql,
        [to_name(&ItemKind::Log)?, to_name(&ItemKind::OriginalPiece)?],
        |row| decode(row).map(drop),
    )
    .map(drop)
}

fn decode(row: &Row<'_>) -> Result<Item> {
    let kind: ItemKind = from_name("an item's kind", text(row, 0)?)?;
    let mut content: Option<Vec<u8>> = row.get(3)?;
    if let Some(frame) = content.as_mut().filter(|_| kind.is_raw()) {
        *frame = decompress_bytes(frame).ok_or(Failure::Undecodable("the raw log"))?;
    }
    Ok(Item {
        key: ItemKey {
            kind,
            name: row.get(1)?,
        },
        json: row.get(2)?,
        contents: [content, row.get(4)?],
    })
}

pub(super) fn remove(connection: &Connection, key: &ItemKey) -> Result<()> {
    let sql = "DELETE FROM items WHERE kind = ? AND name = ?";
    execute(connection, sql, (to_name(&key.kind)?, &key.name)).map(drop)
}

pub(super) fn put_all(connection: &Connection, items: &[Item]) -> Result<()> {
    items.iter().try_for_each(|item| put(connection, item))
}

fn put(connection: &Connection, item: &Item) -> Result<()> {
    let sql =
        "INSERT INTO items (kind, name, json, content, second_content) VALUES (?1, ?2, ?3, ?4, ?5)
         ON CONFLICT DO UPDATE SET json = ?3, content = ?4, second_content = ?5";
    let (kind, name) = (to_name(&item.key.kind)?, &item.key.name);
    let [first, second] = item.contents.each_ref().map(Option::as_deref);
    let frame = first
        .filter(|_| item.key.kind.is_raw())
        .map(compress)
        .transpose()?;
    let first = frame.as_deref().or(first);
    execute(connection, sql, (kind, name, &item.json, first, second)).map(drop)
}
