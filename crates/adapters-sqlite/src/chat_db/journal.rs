//! The journal of the running turn. Each appended batch of actions is a row of `items`, whose
//! `content` is the turn's id.

use chatalog_domain::stream::Action;
use chatalog_domain::{Journal, Turn, TurnId};
use chatalog_sqlite_support::codec::{from_json, text, to_json};
use chatalog_sqlite_support::sql::execute;
use chatalog_sqlite_support::{Failure, Result};
use rusqlite::Connection;

const WHAT: &str = "the running turn's journal";

pub(super) fn append(connection: &Connection, actions: &[Action]) -> Result<()> {
    if let Some(first) = actions.first() {
        let sql = "INSERT INTO items (kind, name, json, content)
                 SELECT 'journal', coalesce(max(id), 0) + 1, ?, ? FROM items";
        let values = (to_json(&actions)?, first.turn_id().as_str().as_bytes());
        execute(connection, sql, values)?;
    }
    Ok(())
}

pub(super) fn read(connection: &Connection, base: Turn, after: i64) -> Result<Journal> {
    let mut select = connection.prepare_cached(
        "SELECT id, json FROM items NOT INDEXED
         WHERE id > ? AND kind = 'journal' AND content = ? ORDER BY id",
    )?;
    let mut rows = select.query((after, base.id.as_str().as_bytes()))?;
    let mut actions = Vec::new();
    let mut end = after;
    while let Some(row) = rows.next()? {
        actions.extend(from_json::<Vec<Action>>(WHAT, text(row, 1)?)?);
        end = row.get(0)?;
    }
    Ok(Journal { base, actions, end })
}

/// The running turn `base` with its journal applied.
pub(super) fn replay(connection: &Connection, base: Turn) -> Result<Turn> {
    read(connection, base, 0)?
        .replay()
        .map_err(|_| Failure::Undecodable(WHAT))
}

pub(super) fn end(connection: &Connection, turn: &TurnId) -> Result<()> {
    let sql = "DELETE FROM items WHERE kind = 'journal' AND content = ?";
    execute(connection, sql, [turn.as_str().as_bytes()]).map(drop)
}
