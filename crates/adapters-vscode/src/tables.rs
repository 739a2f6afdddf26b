//! Reads tables that may be missing, or have different columns, in some builds of VS Code.

use std::collections::HashMap;
use std::path::Path;

use chatalog_sqlite_support::sql::exists;
use chatalog_sqlite_support::{Result, foreign};
use rusqlite::types::ValueRef;
use rusqlite::{Connection, Params};
use serde_json::Value;

/// The contents of a key-value table.
pub(crate) type Keys = HashMap<String, String>;

pub(crate) fn has_table(connection: &Connection, table: &str) -> Result<bool> {
    let sql = "SELECT 1 FROM sqlite_schema WHERE type = 'table' AND name = ?";
    exists(connection, sql, [table])
}

pub(crate) fn columns(connection: &Connection, table: &str) -> Result<Vec<String>> {
    let mut select = connection.prepare_cached("SELECT name FROM pragma_table_info(?)")?;
    let names = select.query_map([table], |row| row.get(0))?;
    Ok(names.collect::<Result<_, _>>()?)
}

/// The rows that `clause` selects, as JSON objects. A missing table has no rows, and a missing
/// column reads as null.
pub(crate) fn rows(
    connection: &Connection,
    table: &str,
    clause: &str,
    parameters: impl Params,
) -> Result<Vec<Value>> {
    if !has_table(connection, table)? {
        return Ok(Vec::new());
    }
    let sql = format!("SELECT * FROM {table} {clause}");
    select(connection, &sql, parameters)
}

pub(crate) fn select(
    connection: &Connection,
    sql: &str,
    parameters: impl Params,
) -> Result<Vec<Value>> {
    let mut select = connection.prepare(sql)?;
    let names: Vec<_> = select.column_names().map(str::to_owned).collect();
    let rows = select.query_map(parameters, |row| {
        let cell = |(at, name): (usize, &String)| Ok((name.clone(), json(row.get_ref(at)?)));
        let cells = names.iter().enumerate().map(cell);
        cells.collect::<rusqlite::Result<_>>().map(Value::Object)
    })?;
    Ok(rows.collect::<Result<_, _>>()?)
}

pub(crate) fn keys(connection: &Connection, table: &str) -> Result<Keys> {
    let pair = |row: &Value| Some((row["key"].as_str()?.into(), row["value"].as_str()?.into()));
    let rows = rows(connection, table, "", [])?;
    Ok(rows.iter().filter_map(pair).collect())
}

/// The `session_metadata` of the database at `path`, or `None` if the file is missing.
pub(crate) fn read_metadata(path: &Path) -> Result<Option<Keys>> {
    foreign::read(path, |view| keys(view, "session_metadata"))
}

/// The JSON in a text cell, or null.
pub(crate) fn parse(text: Option<&str>) -> Value {
    text.and_then(|it| serde_json::from_str(it).ok())
        .unwrap_or_default()
}

/// Builds a JSON object, omitting null members.
pub(crate) fn json_object<'a>(members: impl IntoIterator<Item = (&'a str, Value)>) -> Value {
    let present = members.into_iter().filter(|(_, value)| !value.is_null());
    present.collect()
}

fn json(cell: ValueRef<'_>) -> Value {
    match cell {
        ValueRef::Null => Value::Null,
        ValueRef::Integer(number) => number.into(),
        // JavaScript stores a fractional timestamp as a float.
        #[expect(
            clippy::cast_possible_truncation,
            reason = "the fraction is not wanted"
        )]
        ValueRef::Real(number) => (number as i64).into(),
        ValueRef::Text(bytes) | ValueRef::Blob(bytes) => String::from_utf8_lossy(bytes).into(),
    }
}
