//! Copying one conversation's rows of an agent's database into a database of their own.

use std::fs::{self, File};
use std::io;
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

use rusqlite::{Connection, OpenFlags, params_from_iter};
use tempfile::{NamedTempFile, TempPath};

use super::content::CopiedContent;
use crate::scan::sqlite::open_without_trace;

const PREFIX: &str = ".copied-rows-";

/// Held while a new file needs its name, so that no other thread takes it for a leftover.
static NAMING: Mutex<()> = Mutex::new(());

/// Returns the copy with its size. It has the columns of each table that exists, and no indexes.
pub(super) fn copy(
    source: &Path,
    tables: &[(&str, &str)],
    ids: &[&str],
    temporary: &Path,
) -> io::Result<(u64, CopiedContent)> {
    let (file, _path, target) = create_database(temporary)?;
    copy_tables(source, target, tables, ids).map_err(io::Error::other)?;
    Ok((
        file.metadata()?.len(),
        CopiedContent {
            source: source.to_owned(),
            file: Arc::new(Mutex::new(file)),
        },
    ))
}

/// Creates a temporary database, and removes those that a killed process left. On Unix the file loses
/// its name at once, so a leftover is empty.
fn create_database(folder: &Path) -> io::Result<(File, Option<TempPath>, Connection)> {
    let _naming = NAMING.lock().unwrap_or_else(PoisonError::into_inner);
    for entry in fs::read_dir(folder)?.flatten() {
        if entry.file_name().to_string_lossy().starts_with(PREFIX) {
            let _fails_if_open_on_windows = fs::remove_file(entry.path());
        }
    }
    let (file, path) = NamedTempFile::with_prefix_in(PREFIX, folder)?.into_parts();
    // If another process has removed the file, SQLite must fail instead of creating another.
    let flags = OpenFlags::default() - OpenFlags::SQLITE_OPEN_CREATE;
    let connection = Connection::open_with_flags(&path, flags).map_err(io::Error::other)?;
    Ok((file, (!cfg!(unix)).then_some(path), connection))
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_copy_removes_the_file_that_a_killed_one_left() {
        let folder = tempfile::tempdir().unwrap();
        let source = folder.path().join("agent.db");
        let setup = "CREATE TABLE message (id); INSERT INTO message VALUES ('a')";
        Connection::open(&source)
            .unwrap()
            .execute_batch(setup)
            .unwrap();
        File::create(folder.path().join(format!("{PREFIX}left"))).unwrap();

        let (size, _) = copy(&source, &[("message", "id = ?")], &["a"], folder.path()).unwrap();
        assert!(size > 0);
        let left = fs::read_dir(folder.path())
            .unwrap()
            .map(|it| it.unwrap().path());
        assert_eq!(left.collect::<Vec<_>>(), [source]);
    }
}
