//! Opening Cursor's databases, and noticing that they have changed.

use std::borrow::Cow;
use std::path::{Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

use rusqlite::{Connection, Params, Row};

use crate::problems::ReadProblems;
use crate::scan::files::SourceFile;
use crate::scan::sqlite;

/// How long after a write to the WAL the change may still be invisible to readers.
const SETTLE_TIME: Duration = Duration::from_secs(2);

/// A database file and its WAL, with their sizes and times at discovery.
#[derive(Hash)]
pub(super) struct Database {
    file: SourceFile,
    log: Option<SourceFile>,
    /// Whether the last write is old enough that what is read stays valid until the files change.
    pub(super) is_settled: bool,
}

impl Database {
    pub(super) fn find(path: PathBuf, problems: &mut ReadProblems) -> Option<Self> {
        let file = SourceFile::find(path, problems).filter(|it| !it.is_empty())?;
        let log = SourceFile::find(sqlite::log_of(&file.path), problems);
        let log = log.filter(|it| !it.is_empty());
        let now = UNIX_EPOCH.elapsed().unwrap_or_default();
        let is_recent = |log: &SourceFile| now.abs_diff(log.modified) <= SETTLE_TIME;
        Some(Self {
            is_settled: !log.as_ref().is_some_and(is_recent),
            file,
            log,
        })
    }

    pub(super) fn path(&self) -> &Path {
        &self.file.path
    }

    /// The database's file, with its WAL's size added, and the time of the latest write to either.
    pub(super) fn file(&self) -> SourceFile {
        let mut file = self.file.clone();
        if let Some(log) = &self.log {
            file.size += log.size;
            file.modified = file.modified.max(log.modified);
        }
        file
    }
}

/// Opens a connection in a read transaction, so that all queries see the same state.
pub(super) fn open(path: &Path) -> rusqlite::Result<Connection> {
    let connection = sqlite::open_without_trace(path)?;
    connection.execute_batch("BEGIN")?;
    Ok(connection)
}

/// Runs `SELECT columns FROM table WHERE condition`, unless this version lacks the table.
pub(super) fn select(
    connection: &Connection,
    [columns, table, condition]: [&str; 3],
    parameters: impl Params,
    mut visit: impl FnMut(&Row<'_>) -> rusqlite::Result<()>,
) -> rusqlite::Result<()> {
    let lookup = "SELECT 1 FROM sqlite_schema WHERE name = ?";
    if !connection.prepare_cached(lookup)?.exists([table])? {
        return Ok(());
    }
    let sql = format!("SELECT {columns} FROM {table} WHERE {condition}");
    let mut statement = connection.prepare_cached(&sql)?;
    let mut rows = statement.query(parameters)?;
    while let Some(row) = rows.next()? {
        visit(row)?;
    }
    Ok(())
}

/// A text or blob. Any other value is empty.
pub(super) fn bytes<'a>(row: &'a Row<'_>, column: usize) -> &'a [u8] {
    let value = row.get_ref(column).ok();
    value.and_then(|it| it.as_bytes().ok()).unwrap_or_default()
}

pub(super) fn text<'a>(row: &'a Row<'_>, column: usize) -> Cow<'a, str> {
    String::from_utf8_lossy(bytes(row, column))
}
