//! The `turns` table.

use std::cell::RefCell;
use std::io::{self, Read};

use chatalog_domain::{StoredTurn, Turn};
use chatalog_ports::TurnScope;
use rusqlite::Connection;
use zstd::bulk::Compressor;
use zstd::stream::read::Decoder;
use zstd::zstd_safe::DCtx;

use crate::failure::{Failure, Result};

/// The fastest level that still codes text by frequency. Higher ones gain little on single turns.
const COMPRESSION_LEVEL: i32 = 1;

pub(super) fn read(connection: &Connection, scope: TurnScope) -> Result<Vec<StoredTurn>> {
    const CURRENT: &str = "SELECT position, body FROM turns WHERE position >= 0 ORDER BY position";
    const SUPERSEDED: &str = "SELECT position, body FROM turns WHERE position IS NULL";
    let queries = match scope {
        TurnScope::Current => &[CURRENT][..],
        TurnScope::WithSuperseded => &[CURRENT, SUPERSEDED],
    };
    let (mut turns, mut context) = (Vec::new(), DCtx::create());
    for sql in queries {
        let mut select = connection.prepare_cached(sql)?;
        let mut rows = select.query([])?;
        while let Some(row) = rows.next()? {
            let body = row.get_ref(1)?.as_blob().ok();
            let turn = body.and_then(|body| decode(body, &mut context));
            turns.push(StoredTurn {
                position: row.get(0)?,
                turn: turn.ok_or(Failure::Undecodable("a turn"))?,
            });
        }
    }
    Ok(turns)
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
    let mut insert = connection.prepare_cached("INSERT INTO turns VALUES (?, ?, ?)")?;
    let mut json = Vec::new();
    for StoredTurn { position, turn } in turns {
        json.clear();
        serde_json::to_writer(&mut json, turn).map_err(io::Error::other)?;
        insert.execute((turn.id.as_str(), position, compress(&json)?))?;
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

fn decode(body: &[u8], context: &mut DCtx<'static>) -> Option<Turn> {
    let mut json = Vec::new();
    let mut decoder = Decoder::with_context(body, context);
    decoder.read_to_end(&mut json).ok()?;
    serde_json::from_slice(&json).ok()
}
