//! The chunks of a long turn, which let its end be read and written without the rest.
//!
//! A chunk is a row of `items`. Its name is the turn's id and the index after its last part, and its
//! content is the compressed list of its parts.

use chatalog_domain::{ResponsePart, TurnId};
use chatalog_sqlite_support::sql::execute;
use chatalog_sqlite_support::{Failure, Result};
use rusqlite::Connection;

use crate::compression::{compress_value, decompress};

pub(super) const DAMAGED: Failure = Failure::Undecodable("a turn");

const CHUNK_BYTES: usize = 128 << 10;

/// Selects the chunks of a turn whose names are above `?1` and below `?2`. The length rules out a
/// turn whose id merely starts like the name of a chunk.
const RANGE: &str = "kind = 'parts' AND name > ?1 AND name < ?2 AND length(name) = length(?1)";

/// Stores the full chunks of `parts`, which follow `earlier` parts. Returns how many parts those have.
pub(super) fn write(
    connection: &Connection,
    turn: &TurnId,
    earlier: usize,
    parts: &[ResponsePart],
) -> Result<usize> {
    let (mut written, mut bytes) = (0, 0);
    // The last part can still change, so it never fills a chunk.
    for (end, part) in (1..parts.len()).zip(parts) {
        bytes += part.size();
        if bytes >= CHUNK_BYTES {
            let sql = "INSERT INTO items (kind, name, json, content) VALUES ('parts', ?, '', ?)";
            let content = compress_value(&&parts[written..end])?;
            execute(connection, sql, (name(turn, earlier + end), content))?;
            (written, bytes) = (end, 0);
        }
    }
    Ok(written)
}

/// Reads the chunk that has the part `from`, and later chunks until there are `bytes` from that part
/// on. `total` is the number of parts in all the turn's chunks. Also returns the index of the first
/// part that was read.
pub(super) fn read(
    connection: &Connection,
    turn: &TurnId,
    from: usize,
    total: usize,
    bytes: usize,
) -> Result<(usize, Vec<ResponsePart>)> {
    if from >= total {
        return Ok((total, Vec::new()));
    }
    let sql = format!(
        "SELECT CAST(substr(name, -10) AS INTEGER), content FROM items WHERE {RANGE} ORDER BY name"
    );
    let mut select = connection.prepare_cached(&sql)?;
    let mut rows = select.query(range(turn, from))?;
    let (mut first, mut parts, mut size) = (None, Vec::<ResponsePart>::new(), 0);
    loop {
        let row = rows.next()?.ok_or(DAMAGED)?;
        let chunk: Vec<ResponsePart> = row
            .get_ref(1)?
            .as_blob()
            .ok()
            .and_then(decompress)
            .ok_or(DAMAGED)?;
        let end = row.get::<_, u32>(0)? as usize;
        let start = end.checked_sub(chunk.len()).ok_or(DAMAGED)?;
        let first = *first.get_or_insert(start);
        if first > from || start != first + parts.len() {
            return Err(DAMAGED);
        }
        size += chunk
            .iter()
            .skip(from.saturating_sub(start))
            .map(ResponsePart::size)
            .sum::<usize>();
        parts.extend(chunk);
        if end >= total || size >= bytes {
            return Ok((first, parts));
        }
    }
}

/// Removes the chunk that has the part `from`, and all later chunks.
pub(super) fn remove(connection: &Connection, turn: &TurnId, from: usize) -> Result<()> {
    execute(
        connection,
        &format!("DELETE FROM items WHERE {RANGE}"),
        range(turn, from),
    )
    .map(drop)
}

fn name(turn: &TurnId, end: usize) -> String {
    format!("{turn}/{end:010}")
}

fn range(turn: &TurnId, from: usize) -> [String; 2] {
    // `0` is the character after `/`.
    [name(turn, from), format!("{turn}0")]
}
