//! Copying one conversation's rows of an agent's database into a database of their own.

use std::io;
use std::path::Path;
use std::sync::{Arc, Mutex};

use rusqlite::{Connection, params_from_iter};
use tempfile::NamedTempFile;

use super::content::CopiedContent;
use crate::scan::sqlite::open_without_trace;

/// Returns the copy with its size. It has the columns of each table that exists, and no indexes.
pub(super) fn copy(
    source: &Path,
    tables: &[(&str, &str)],
    ids: &[&str],
    temporary: &Path,
) -> io::Result<(u64, CopiedContent)> {
    let (file, path) = NamedTempFile::new_in(temporary)?.into_parts();
    let target = Connection::open(&path).map_err(io::Error::other)?;
    // Where an open file can lose its name, a kill leaves nothing behind.
    let _path = (!cfg!(unix)).then_some(path);
    copy_tables(source, target, tables, ids).map_err(io::Error::other)?;
    Ok((
        file.metadata()?.len(),
        CopiedContent {
            source: source.to_owned(),
            file: Arc::new(Mutex::new(file)),
        },
    ))
}

fn copy_tables(
    source: &Path,
    mut target: Connection,
    tables: &[(&str, &str)],
    ids: &[&str],
) -> rusqlite::Result<()> {
    let mut source = open_without_trace(source)?;
    let source = source.transaction()?;
    target.execute_batch("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF")?;
    let target = target.transaction()?;
    for &(table, condition) in tables {
        if !source.table_exists(None, table)? {
            continue;
        }
        let mut select = source.prepare(&format!("SELECT * FROM {table} WHERE {condition}"))?;
        let columns: Vec<_> = select
            .column_names()
            .map(|it| format!("\"{}\"", it.replace('"', "\"\"")))
            .collect();
        target.execute_batch(&format!("CREATE TABLE {table} ({})", columns.join(", ")))?;
        let mut insert = target.prepare(&format!(
            "INSERT INTO {table} VALUES ({})",
            vec!["?"; columns.len()].join(", ")
        ))?;
        for id in ids {
            let mut rows = select.query([id])?;
            while let Some(row) = rows.next()? {
                let values = (0..columns.len()).flat_map(|at| row.get_ref(at));
                insert.execute(params_from_iter(values))?;
            }
        }
    }
    target.commit()
}
