//! Damage to the rows of a database.

use std::path::Path;

use rusqlite::types::Value as Cell;
use rusqlite::{Connection, ErrorCode};

use super::mutator::Mutator;

/// Each table, with the columns to damage. One that is named more often is damaged more often.
pub(super) type Columns = &'static [(&'static str, &'static [&'static str])];

#[rustfmt::skip]
const OPENCODE_COLUMNS: Columns = &[
    ("session", &["id", "parent_id", "directory", "title", "revert", "time_created", "time_archived"]),
    ("message", &["id", "session_id", "time_created", "data", "data", "data", "data"]),
    ("part", &["id", "message_id", "session_id", "data", "data", "data", "data", "data"]),
];

#[rustfmt::skip]
const OPENCODE_2_COLUMNS: Columns = &[
    ("session_v2", &["id", "parent_id", "fork_session_id", "fork_boundary", "directory", "title", "time_created"]),
    ("session_message", &["id", "session_id", "type", "seq", "time_created", "data", "data", "data"]),
    ("session_part", &["message_id", "type", "ordinal", "call_id", "data", "data", "data", "data"]),
];

#[rustfmt::skip]
const CRUSH_COLUMNS: Columns = &[
    ("sessions", &["id", "parent_session_id", "title", "created_at", "prompt_tokens", "summary_message_id"]),
    ("messages", &["id", "session_id", "role", "created_at", "is_summary_message", "parts", "parts", "parts", "parts"]),
];

/// `None` if the file is not a database.
pub(super) fn columns_of(path: &Path) -> Option<Columns> {
    Some(match path.file_name()?.to_str()? {
        "opencode-2.db" => OPENCODE_2_COLUMNS,
        "opencode.db" | "kilo.db" => OPENCODE_COLUMNS,
        "crush.db" => CRUSH_COLUMNS,
        "state.vscdb" => &[("cursorDiskKV", &["key", "value", "value", "value"])],
        "store.db" => &[("meta", &["value"]), ("blobs", &["id", "data", "data"])],
        _ => return None,
    })
}

/// Changes at most `most` cells.
pub(super) fn damage_rows(path: &Path, tables: Columns, most: u8, mutator: &mut Mutator<'_>) {
    let database = Connection::open(path).unwrap();
    let setup = "PRAGMA synchronous = OFF; PRAGMA foreign_keys = OFF";
    database.execute_batch(setup).unwrap();
    // An index on a member of the JSON would refuse damaged JSON.
    let on_json = "SELECT group_concat('DROP INDEX ' || name, ';') FROM sqlite_schema WHERE type = 'index' AND sql LIKE '%json%'";
    let drops: Option<String> = database.query_row(on_json, [], |row| row.get(0)).unwrap();
    database.execute_batch(&drops.unwrap_or_default()).unwrap();
    for _ in 0..mutator.rng.u8(1..=most) {
        let (table, columns) = mutator.pick(tables);
        let column = *mutator.pick(columns);
        let cells = |column: &str| {
            let sql = format!("SELECT rowid, CAST(ifnull({column}, '') AS BLOB) FROM {table}");
            let mut select = database.prepare(&sql).unwrap();
            let cells = select.query_map([], |row| <(i64, Vec<u8>)>::try_from(row));
            cells.unwrap().map(Result::unwrap).collect::<Vec<_>>()
        };
        // A parent is any session, which makes cycles.
        let (own, others) = (
            cells(column),
            cells(if column.starts_with("parent_") {
                "id"
            } else {
                column
            }),
        );
        if own.is_empty() {
            continue;
        }
        let ((row, old), (_, other)) = (mutator.pick(&own), mutator.pick(&others));
        let text = |bytes: &[u8]| Cell::Text(String::from_utf8_lossy(bytes).into_owned());
        let new = match mutator
            .rng
            .u8(..if ["data", "json", "parts", "value"].contains(&column) {
                20
            } else {
                5
            }) {
            0 => Cell::Integer(*mutator.pick(&[0, -1, i64::MAX, i64::MIN])),
            1 => Cell::Blob(mutator.json(old, other)),
            2 | 3 => text(other),
            _ => text(&mutator.json(old, other)),
        };
        let sql = format!("UPDATE OR IGNORE {table} SET {column} = ? WHERE rowid = ?");
        // A strict table refuses a value of another type.
        let outcome = database
            .execute(&sql, (new, row))
            .map_err(|it| it.sqlite_error_code());
        assert!(matches!(
            outcome,
            Ok(_) | Err(Some(ErrorCode::ConstraintViolation))
        ));
    }
}
