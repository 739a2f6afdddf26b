//! The `items` table.

use chatalog_domain::{Item, ItemKey, ItemKind};
use chatalog_sqlite_support::Result;
use chatalog_sqlite_support::codec::{from_name, text, to_name};
use chatalog_sqlite_support::sql::{execute, select};
use rusqlite::{Connection, OptionalExtension, Row, Statement};

pub(super) fn list(connection: &Connection, kind: ItemKind) -> Result<Vec<String>> {
    let sql = "SELECT json FROM items WHERE kind = ? ORDER BY id";
    select(connection, sql, [to_name(&kind)?], |row| Ok(row.get(0)?))
}

pub(super) fn read(connection: &Connection, key: ItemKey) -> Result<Option<Item>> {
    let mut select = connection.prepare_cached(
        "SELECT json, content, second_content FROM items WHERE kind = ? AND name = ?",
    )?;
    let found = select.query_one((to_name(&key.kind)?, &key.name), |row| {
        Ok((row.get(0)?, [row.get(1)?, row.get(2)?]))
    });
    Ok(found.optional()?.map(|(json, contents)| Item {
        key,
        json,
        contents,
    }))
}

/// The items before the first damaged one.
pub(super) fn readable(connection: &Connection) -> Vec<Item> {
    let sql = "SELECT kind, name, json, content, second_content FROM items ORDER BY id";
    let decode = |row: &Row<'_>| -> Result<_> {
        let kind = from_name("an item's kind", text(row, 0)?)?;
        Ok(Item {
            key: ItemKey {
                kind,
                name: row.get(1)?,
            },
            json: row.get(2)?,
            contents: [row.get(3)?, row.get(4)?],
        })
    };
    let read = |mut select: Statement<'_>| {
        Ok(select
            .query_and_then([], decode)?
            .map_while(Result::ok)
            .collect())
    };
    connection.prepare(sql).and_then(read).unwrap_or_default()
}

pub(super) fn remove(connection: &Connection, key: &ItemKey) -> Result<()> {
    let sql = "DELETE FROM items WHERE kind = ? AND name = ?";
    execute(connection, sql, (to_name(&key.kind)?, &key.name)).map(drop)
}

pub(super) fn put(connection: &Connection, item: &Item) -> Result<()> {
    let sql =
        "INSERT INTO items (kind, name, json, content, second_content) VALUES (?1, ?2, ?3, ?4, ?5)
         ON CONFLICT DO UPDATE SET json = ?3, content = ?4, second_content = ?5";
    let (kind, name) = (to_name(&item.key.kind)?, &item.key.name);
    let [first, second] = &item.contents;
    execute(connection, sql, (kind, name, &item.json, first, second)).map(drop)
}
