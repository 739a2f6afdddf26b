//! The `turns` table.

use std::io;

use chatalog_domain::{StoredTurn, TurnId};
use chatalog_ports::TurnScope;
use chatalog_sqlite_support::sql::select;
use chatalog_sqlite_support::{Failure, Result};
use rusqlite::{Connection, OptionalExtension, Row};

use crate::compression::{compress, decompress};

pub(super) fn read(connection: &Connection, scope: TurnScope) -> Result<Vec<StoredTurn>> {
    let (limit, before) = match scope {
        TurnScope::None => return Ok(Vec::new()),
        TurnScope::Last { limit, before } => (limit, before),
        TurnScope::Current | TurnScope::WithSuperseded => (u32::MAX, u32::MAX),
    };
    let decode = |row: &Row<'_>| decode(row).ok_or(Failure::Undecodable("a turn"));
    let sql = "SELECT position, body, recorded FROM turns WHERE position < ? ORDER BY position DESC LIMIT ?";
    let mut turns = select(connection, sql, [before, limit], decode)?;
    turns.reverse();
    if scope == TurnScope::WithSuperseded {
        let sql = "SELECT position, body, recorded FROM turns WHERE position IS NULL";
        turns.extend(select(connection, sql, [], decode)?);
    }
    Ok(turns)
}

/// Visits each turn without using an index. Passes `None` for a damaged turn, and once more if the
/// rest of the table is unreadable.
pub(super) fn visit_readable(connection: &Connection, mut visit: impl FnMut(Option<StoredTurn>)) {
    let mut scan = || -> Result<()> {
        let mut select =
            connection.prepare("SELECT position, body, recorded FROM turns NOT INDEXED")?;
        let mut rows = select.query([])?;
        while let Some(row) = rows.next()? {
            visit(decode(row));
        }
        Ok(())
    };
    if scan().is_err() {
        visit(None);
    }
}

pub(super) fn position(connection: &Connection, turn: &TurnId) -> Result<Option<u32>> {
    let mut select = connection.prepare_cached("SELECT position FROM turns WHERE id = ?")?;
    let position = select.query_one([turn.as_str()], |row| row.get(0));
    Ok(position.optional()?.flatten())
}

pub(super) fn truncate(connection: &Connection, from: u32) -> Result<()> {
    connection.execute("DELETE FROM turns WHERE position >= ?", [from])?;
    Ok(())
}

pub(super) fn erase<'a>(
    connection: &Connection,
    turns: impl IntoIterator<Item = &'a TurnId>,
) -> Result<()> {
    let mut delete = connection.prepare_cached("DELETE FROM turns WHERE id = ?")?;
    for id in turns {
        delete.execute([id.as_str()])?;
    }
    Ok(())
}

/// Adds turns or replaces them by id.
pub(super) fn replace(connection: &Connection, turns: &[StoredTurn]) -> Result<()> {
    // Delete all before inserting any, since a turn may move to the position of another.
    erase(connection, turns.iter().map(|it| &it.turn.id))?;
    insert(connection, turns)
}

pub(super) fn insert(connection: &Connection, turns: &[StoredTurn]) -> Result<()> {
    let mut insert = connection.prepare_cached("INSERT INTO turns VALUES (?, ?, ?, ?)")?;
    let mut json = Vec::new();
    for stored in turns {
        json.clear();
        serde_json::to_writer(&mut json, &stored.turn).map_err(io::Error::other)?;
        let id = stored.turn.id.as_str();
        insert.execute((id, stored.position, stored.recorded, compress(&json)?))?;
    }
    Ok(())
}

fn decode(row: &Row<'_>) -> Option<StoredTurn> {
    Some(StoredTurn {
        position: row.get(0).ok()?,
        recorded: row.get(2).ok()?,
        turn: decompress(row.get_ref(1).ok()?.as_blob().ok()?)?,
    })
}
