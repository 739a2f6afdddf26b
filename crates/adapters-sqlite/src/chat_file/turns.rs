//! The `turns` table.

use std::cell::RefCell;
use std::io::{self, Read};

use chatalog_domain::{StoredTurn, TurnId};
use chatalog_ports::TurnScope;
use rusqlite::{Connection, OptionalExtension, Row};
use zstd::bulk::Compressor;
use zstd::stream::read::Decoder;
use zstd::zstd_safe::{DCtx, ResetDirective};

use crate::failure::{Failure, Result};

/// The fastest level that still codes text by frequency. Higher ones gain little on single turns.
const COMPRESSION_LEVEL: i32 = 1;

pub(super) fn read(connection: &Connection, scope: TurnScope) -> Result<Vec<StoredTurn>> {
    let (limit, before) = match scope {
        TurnScope::None => return Ok(Vec::new()),
        TurnScope::Last { limit, before } => (limit, before),
        TurnScope::Current | TurnScope::WithSuperseded => (u32::MAX, u32::MAX),
    };
    let mut context = DCtx::create();
    let mut decode =
        |row: &Row<'_>| decode(row, &mut context).ok_or(Failure::Undecodable("a turn"));
    let mut turns = connection
        .prepare_cached(
            "SELECT position, body, recorded FROM turns WHERE position < ? ORDER BY position DESC LIMIT ?",
        )?
        .query_and_then([before, limit], &mut decode)?
        .collect::<Result<Vec<_>>>()?;
    turns.reverse();
    if scope == TurnScope::WithSuperseded {
        let mut select = connection
            .prepare_cached("SELECT position, body, recorded FROM turns WHERE position IS NULL")?;
        for turn in select.query_and_then([], decode)? {
            turns.push(turn?);
        }
    }
    Ok(turns)
}

/// Visits each turn without using an index: as `None` if it is damaged, or if the rest are lost.
pub(super) fn visit_readable(connection: &Connection, mut visit: impl FnMut(Option<StoredTurn>)) {
    let mut context = DCtx::create();
    let mut scan = || -> Result<()> {
        let mut select =
            connection.prepare("SELECT position, body, recorded FROM turns NOT INDEXED")?;
        let mut rows = select.query([])?;
        while let Some(row) = rows.next()? {
            visit(decode(row, &mut context));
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

/// Adds turns or replaces them by id.
pub(super) fn replace(connection: &Connection, turns: &[StoredTurn]) -> Result<()> {
    // All go before any returns, since one may move to the position of another.
    let mut delete = connection.prepare_cached("DELETE FROM turns WHERE id = ?")?;
    for stored in turns {
        delete.execute([stored.turn.id.as_str()])?;
    }
    insert(connection, turns)
}

pub(super) fn insert(connection: &Connection, turns: &[StoredTurn]) -> Result<()> {
    let mut insert = connection.prepare_cached("INSERT INTO turns VALUES (?, ?, ?, ?)")?;
    let mut json = Vec::new();
    for StoredTurn {
        position,
        recorded,
        turn,
    } in turns
    {
        json.clear();
        serde_json::to_writer(&mut json, turn).map_err(io::Error::other)?;
        insert.execute((turn.id.as_str(), position, recorded, compress(&json)?))?;
    }
    Ok(())
}

fn compress(json: &[u8]) -> io::Result<Vec<u8>> {
    thread_local! {
        /// Setting a compressor up costs more than compressing a typical turn.
        static COMPRESSOR: RefCell<Option<Compressor<'static>>> = const { RefCell::new(None) };
    }
    COMPRESSOR.with_borrow_mut(|slot| {
        if let Some(compressor) = slot {
            return compressor.compress(json);
        }
        let mut compressor = Compressor::new(COMPRESSION_LEVEL)?;
        compressor.include_checksum(true)?;
        slot.insert(compressor).compress(json)
    })
}

fn decode(row: &Row<'_>, context: &mut DCtx<'static>) -> Option<StoredTurn> {
    let (body, mut json) = (row.get_ref(1).ok()?.as_blob().ok()?, Vec::new());
    // A damaged frame before this one may have left the context in the middle of its work.
    context.reset(ResetDirective::SessionOnly).ok()?;
    Decoder::with_context(body, context)
        .read_to_end(&mut json)
        .ok()?;
    Some(StoredTurn {
        position: row.get(0).ok()?,
        recorded: row.get(2).ok()?,
        turn: serde_json::from_slice(&json).ok()?,
    })
}
