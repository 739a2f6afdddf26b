//! The `turns` table.
//!
//! A body is a turn or, if the turn has [chunks](super::chunks), a pair: the number of parts in the
//! chunks, and the turn with only its later parts.

use chatalog_domain::search::Scan;
use chatalog_domain::{ChatId, StoredTurn, Totals, Turn, TurnEntry, TurnId, TurnOffset};
use chatalog_ports::TurnScope;
use chatalog_sqlite_support::Result;
use chatalog_sqlite_support::codec::to_json;
use chatalog_sqlite_support::sql::{execute, select};
use rusqlite::{Connection, OptionalExtension, Row};

use super::chunks::{self, DAMAGED};
use super::{journal, records};
use crate::compression::{compress_value, decompress_bytes};

/// Which of a turn's parts to read.
#[derive(Clone, Copy)]
struct Parts {
    from: usize,
    /// Once there are this many bytes, the later parts may be left out.
    bytes: usize,
}

const ALL: Parts = Parts {
    from: 0,
    bytes: usize::MAX,
};

pub(super) fn read(connection: &Connection, scope: TurnScope) -> Result<Vec<StoredTurn>> {
    let (limit, before) = match scope {
        TurnScope::None => return Ok(Vec::new()),
        TurnScope::From {
            start,
            bytes,
            may_split,
        } => return read_from(connection, start, bytes, may_split),
        TurnScope::Last { limit, before } => (limit, before),
        TurnScope::Current | TurnScope::WithSuperseded => (u32::MAX, u32::MAX),
    };
    let decode = |row: &Row<'_>| decode(connection, row, ALL);
    let sql = "SELECT position, body, recorded FROM turns WHERE position < ? ORDER BY position DESC LIMIT ?";
    let mut turns = select(connection, sql, [before, limit], decode)?;
    turns.reverse();
    if scope == TurnScope::WithSuperseded {
        let sql = "SELECT position, body, recorded FROM turns WHERE position IS NULL";
        turns.extend(select(connection, sql, [], decode)?);
    }
    Ok(turns)
}

fn read_from(
    connection: &Connection,
    start: TurnOffset,
    bytes: usize,
    may_split: bool,
) -> Result<Vec<StoredTurn>> {
    let sql = "SELECT position, body, recorded FROM turns WHERE position >= ? ORDER BY position";
    let mut select = connection.prepare_cached(sql)?;
    let mut rows = select.query([start.position])?;
    let (mut turns, mut size) = (Vec::new(), 0);
    while size < bytes
        && let Some(row) = rows.next()?
    {
        let is_first = row.get::<_, u32>(0)? == start.position;
        let wanted = Parts {
            from: if is_first { start.part as usize } else { 0 },
            bytes: if may_split { bytes - size } else { usize::MAX },
        };
        let stored = decode(connection, row, wanted)?;
        size += stored.turn.size();
        turns.push(stored);
    }
    Ok(turns)
}

pub(super) fn by_id(connection: &Connection, ids: &[TurnId]) -> Result<Vec<StoredTurn>> {
    let sql = "SELECT position, body, recorded FROM json_each(?) AS wanted
               CROSS JOIN turns ON turns.id = wanted.value";
    select(connection, sql, [to_json(&ids)?], |row| {
        decode(connection, row, ALL)
    })
}

/// The last current turn, without its journal.
pub(super) fn last_saved(connection: &Connection) -> Result<Option<StoredTurn>> {
    let sql = "SELECT position, body, recorded FROM turns WHERE position >= 0 ORDER BY position DESC LIMIT 1";
    Ok(select(connection, sql, [], |row| {
        decode_saved(connection, row, ALL)
    })?
    .pop())
}

pub(super) fn entries(connection: &Connection, from: Option<&[TurnId]>) -> Result<Vec<TurnEntry>> {
    let entry = |row: &Row<'_>| {
        Ok(TurnEntry {
            id: TurnId::new(row.get::<_, String>(0)?),
            position: row.get(1)?,
            recorded: row.get(2)?,
        })
    };
    let mut entries = if let Some(ids) = from {
        // A plain UNION would be merged in the order of the ids, and so scan the whole table.
        let sql = "SELECT id, position, recorded FROM turns
                   WHERE position >= (SELECT position FROM turns WHERE id = ?1 ->> 0)
                   UNION ALL SELECT id, position, recorded FROM turns
                   WHERE id IN (SELECT value FROM json_each(?1))";
        select(connection, sql, [to_json(&ids)?], entry)?
    } else {
        select(
            connection,
            "SELECT id, position, recorded FROM turns",
            [],
            entry,
        )?
    };
    entries.sort_by_key(|it| it.position.unwrap_or(u32::MAX));
    entries.dedup();
    Ok(entries)
}

/// Visits each turn without using an index. Passes `None` for a damaged turn, and once more if the
/// rest of the table is unreadable.
pub(super) fn visit_readable(connection: &Connection, mut visit: impl FnMut(Option<StoredTurn>)) {
    let mut scan = || -> Result<()> {
        let mut select =
            connection.prepare("SELECT position, body, recorded FROM turns NOT INDEXED")?;
        let mut rows = select.query([])?;
        while let Some(row) = rows.next()? {
            visit(decode_saved(connection, row, ALL).ok());
        }
        Ok(())
    };
    if scan().is_err() {
        visit(None);
    }
}

/// The stored totals, or else those of all turns that can be read.
pub(super) fn totals(connection: &Connection) -> Result<Totals> {
    if let Some(totals) = records::TOTALS.find(connection)? {
        return Ok(totals);
    }
    let mut totals = Totals::default();
    select(
        connection,
        "SELECT position, body, recorded FROM turns",
        [],
        |row| {
            totals.add(decode_head(row).ok().as_slice());
            Ok(())
        },
    )?;
    Ok(totals)
}

/// A saved turn, which may lack parts of its answer. A damaged one counts as absent, so that it can be erased.
pub(super) fn without_parts(connection: &Connection, turn: &TurnId) -> Result<Option<StoredTurn>> {
    let sql = "SELECT position, body, recorded FROM turns WHERE id = ?";
    let decode = |row: &Row<'_>| Ok(decode_head(row).ok());
    Ok(select(connection, sql, [turn.as_str()], decode)?
        .pop()
        .flatten())
}

pub(super) fn scan(connection: &Connection, chat: &ChatId, scan: &mut Scan) -> Result<()> {
    let sql = "SELECT position, body, recorded FROM turns ORDER BY position NULLS LAST";
    let mut select = connection.prepare_cached(sql)?;
    let mut rows = select.query([])?;
    while !scan.is_done()
        && let Some(row) = rows.next()?
    {
        scan.add_turn(chat, &decode(connection, row, ALL)?);
    }
    Ok(())
}

pub(super) fn position(connection: &Connection, turn: &TurnId) -> Result<Option<u32>> {
    let mut select = connection.prepare_cached("SELECT position FROM turns WHERE id = ?")?;
    let position = select.query_one([turn.as_str()], |row| row.get(0));
    Ok(position.optional()?.flatten())
}

/// The ids of the turns from this position on.
pub(super) fn ids_from(connection: &Connection, position: u32) -> Result<Vec<TurnId>> {
    let sql = "SELECT id FROM turns WHERE position >= ?";
    select(connection, sql, [position], |row| {
        Ok(TurnId::new(row.get::<_, String>(0)?))
    })
}

/// Erases a turn, and returns the position that it had.
pub(super) fn erase(connection: &Connection, turn: &TurnId) -> Result<Option<u32>> {
    let position = position(connection, turn)?;
    if execute(
        connection,
        "DELETE FROM turns WHERE id = ?",
        [turn.as_str()],
    )? > 0
    {
        chunks::remove(connection, turn, 0)?;
    }
    Ok(position)
}

pub(super) fn shift(connection: &Connection, from: u32, by: i64) -> Result<()> {
    // Positions must be unique after every row, so they pass through negative numbers.
    let sql = "UPDATE turns SET position = -1 - (position + ?2) WHERE position >= ?1";
    connection.execute(sql, (from, by))?;
    connection.execute(
        "UPDATE turns SET position = -1 - position WHERE position < 0",
        [],
    )?;
    Ok(())
}

pub(super) fn insert(connection: &Connection, turns: &[StoredTurn]) -> Result<()> {
    turns
        .iter()
        .try_for_each(|it| insert_after(connection, 0, it))
}

/// Replaces a turn with its first `kept` parts, followed by the parts of `end`.
pub(super) fn replace_end(connection: &Connection, kept: usize, end: &StoredTurn) -> Result<()> {
    let id = &end.turn.id;
    let sql = "DELETE FROM turns WHERE id = ? RETURNING position, body";
    let (chunked, old) = select(connection, sql, [id.as_str()], body)?
        .pop()
        .ok_or(DAMAGED)?;
    let (first, mut parts) = chunks::read(connection, id, kept, chunked, usize::MAX)?;
    chunks::remove(connection, id, first)?;
    parts.extend(old.response_parts);
    parts.truncate(kept - first);
    let mut end = end.clone();
    end.turn.response_parts.splice(..0, parts);
    insert_after(connection, first, &end)
}

/// Inserts a turn whose first `earlier` parts are in chunks already, and not in `stored`.
fn insert_after(connection: &Connection, earlier: usize, stored: &StoredTurn) -> Result<()> {
    let turn = &stored.turn;
    let chunked = chunks::write(connection, &turn.id, earlier, &turn.response_parts)?;
    let body = match earlier + chunked {
        0 => compress_value(turn)?,
        total => compress_value(&(total, turn.without_first_parts(chunked)))?,
    };
    let values = (turn.id.as_str(), stored.position, stored.recorded, body);
    execute(connection, "INSERT INTO turns VALUES (?, ?, ?, ?)", values).map(drop)
}

/// The turn in `row` with its journal applied.
fn decode(connection: &Connection, row: &Row<'_>, wanted: Parts) -> Result<StoredTurn> {
    let stored = decode_saved(connection, row, wanted)?;
    if !stored.is_live() {
        return Ok(stored);
    }
    // A journal can change any part.
    let mut turn = journal::replay(connection, decode_saved(connection, row, ALL)?.turn)?;
    turn.response_parts
        .drain(..wanted.from.min(turn.response_parts.len()));
    Ok(StoredTurn { turn, ..stored })
}

fn decode_saved(connection: &Connection, row: &Row<'_>, wanted: Parts) -> Result<StoredTurn> {
    let (chunked, mut turn) = body(row)?;
    let (first, earlier) = chunks::read(connection, &turn.id, wanted.from, chunked, wanted.bytes)?;
    let parts = &mut turn.response_parts;
    if first + earlier.len() < chunked {
        parts.clear();
    }
    parts.splice(..0, earlier);
    parts.drain(..parts.len().min(wanted.from - first));
    Ok(StoredTurn {
        position: row.get(0).map_err(|_| DAMAGED)?,
        recorded: row.get(2).map_err(|_| DAMAGED)?,
        turn,
    })
}

/// The turn in `row` without the parts in its chunks, and without its journal.
fn decode_head(row: &Row<'_>) -> Result<StoredTurn> {
    Ok(StoredTurn {
        position: row.get(0)?,
        recorded: row.get(2)?,
        turn: body(row)?.1,
    })
}

fn body(row: &Row<'_>) -> Result<(usize, Turn)> {
    let json = row
        .get_ref(1)?
        .as_blob()
        .ok()
        .and_then(decompress_bytes)
        .ok_or(DAMAGED)?;
    let body = match json.first() {
        Some(b'[') => serde_json::from_slice(&json),
        _ => serde_json::from_slice(&json).map(|turn| (0, turn)),
    };
    body.map_err(|_| DAMAGED)
}
