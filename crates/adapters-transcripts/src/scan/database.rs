//! Finding an agent's database, listing its sessions and reading its rows.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

use chatalog_domain::Problem;
use rusqlite::types::ValueRef;
use rusqlite::{Connection, Params, Row};

use super::files::SourceFile;
use super::sqlite;
use crate::digest::digest;
use crate::format::{Parsed, SourceFiles};
use crate::incremental::reader_state::HeaderCache;
use crate::incremental::{IncrementalRead, Log};
use crate::originals::Originals;
use crate::problems::ReadProblems;

/// How long after a write to the WAL the change may still be invisible to readers.
const SETTLE_TIME: Duration = Duration::from_secs(2);

/// A database file and its WAL, with their sizes and times at discovery.
#[derive(Hash)]
pub(crate) struct Database {
    pub(crate) file: SourceFile,
    log: Option<SourceFile>,
}

/// A session, or the list of a database's sessions. The list is saved like a session without turns, so
/// that an unchanged database need not be opened.
#[derive(Hash)]
pub(crate) enum OrListing<F> {
    Session(F),
    /// The database's path, and the reader state to save.
    Listing(PathBuf, String),
}

impl Database {
    pub(crate) fn find(path: PathBuf, problems: &mut ReadProblems) -> Option<Self> {
        let file = SourceFile::find(path, problems).filter(|it| !it.is_empty())?;
        let log = SourceFile::find(sqlite::log_of(&file.path), problems);
        Some(Self { file, log })
    }

    pub(crate) fn path(&self) -> &Path {
        &self.file.path
    }

    /// Whether the last write is old enough that what is read stays valid until the files change.
    pub(crate) fn is_settled(&self) -> bool {
        let now = UNIX_EPOCH.elapsed().unwrap_or_default();
        (self.log.as_ref()).is_none_or(|log| now.saturating_sub(log.modified) > SETTLE_TIME)
    }

    /// The database's file, with its WAL's size added, and the time of the latest write to either.
    pub(crate) fn with_log(&self) -> SourceFile {
        let mut file = self.file.clone();
        if let Some(log) = self.log.as_ref().filter(|it| !it.is_empty()) {
            file.size += log.size;
            file.modified = file.modified.max(log.modified);
        }
        file
    }

    /// A source id for the database's listing.
    pub(crate) fn id(&self) -> String {
        format!("database-{:x}", digest(self.path()))
    }

    /// The sessions from `cache`, or else those that `list` finds before any failure. Also returns the cache
    /// to save, if the list will hold until the files change.
    pub(crate) fn list<T: Clone>(
        &self,
        cache: &mut HeaderCache<Vec<T>>,
        problems: &mut ReadProblems,
        list: impl FnOnce(&Connection, &mut BTreeMap<String, T>) -> rusqlite::Result<()>,
    ) -> (Vec<T>, Option<HeaderCache<Vec<T>>>) {
        let mut is_whole = true;
        let sessions = cache.take(self).unwrap_or_else(|| {
            let mut sessions = BTreeMap::new();
            let listed = snapshot(self.path()).and_then(|it| list(&it, &mut sessions));
            is_whole = listed
                .map_err(|error| problems.unreadable(self.path(), error))
                .is_ok();
            sessions.into_values().collect()
        });
        let saved = (is_whole && self.is_settled()).then(|| {
            let mut saved = HeaderCache::default();
            saved.insert(self, sessions.clone());
            saved
        });
        (sessions, saved)
    }
}

impl<F: SourceFiles> SourceFiles for OrListing<F> {
    type State = F::State;

    const READER_VERSION: u32 = F::READER_VERSION;

    fn path(&self) -> &Path {
        match self {
            Self::Session(session) => session.path(),
            Self::Listing(path, _) => path,
        }
    }

    fn is_partial(&self) -> bool {
        matches!(self, Self::Session(session) if session.is_partial())
    }

    fn originals(&self, originals: &mut Originals<'_>) {
        if let Self::Session(session) = self {
            session.originals(originals);
        }
    }

    fn log(&self) -> Option<Log<'_>> {
        match self {
            Self::Session(session) => session.log(),
            Self::Listing(..) => None,
        }
    }

    fn read(
        &self,
        incremental: &mut IncrementalRead<F::State>,
        problems: &mut ReadProblems,
    ) -> Result<Parsed, Problem> {
        match self {
            Self::Session(session) => session.read(incremental, problems),
            Self::Listing(_, state) => Ok(Parsed {
                reader_state: state.clone(),
                ..Parsed::default()
            }),
        }
    }
}

/// Opens a connection in a read transaction, so that all queries see the same state.
pub(crate) fn snapshot(path: &Path) -> rusqlite::Result<Connection> {
    let connection = sqlite::open_without_trace(path)?;
    connection.execute_batch("BEGIN")?;
    Ok(connection)
}

/// Runs a query on `table`, unless this version of the schema lacks the table.
pub(crate) fn each_row(
    connection: &Connection,
    table: &str,
    sql: &str,
    parameters: impl Params,
    mut visit: impl FnMut(&Row<'_>),
) -> rusqlite::Result<()> {
    let lookup = "SELECT 1 FROM sqlite_schema WHERE name = ?";
    if !connection.prepare_cached(lookup)?.exists([table])? {
        return Ok(());
    }
    let mut select = connection.prepare(sql)?;
    let mut rows = select.query(parameters)?;
    while let Some(row) = rows.next()? {
        visit(row);
    }
    Ok(())
}

/// A column's text or blob, or `None` if the row has no such column.
pub(crate) fn bytes<'a>(row: &'a Row<'_>, column: &str) -> Option<&'a [u8]> {
    row.get_ref(column).ok()?.as_bytes().ok()
}

/// A column's text, or `None` if it is absent or empty.
pub(crate) fn text(row: &Row<'_>, column: &str) -> Option<String> {
    let text = bytes(row, column).filter(|bytes| !bytes.is_empty())?;
    Some(String::from_utf8_lossy(text).into_owned())
}

pub(crate) fn row_digest(row: &Row<'_>) -> u64 {
    let values = (0..).map_while(|column: usize| row.get_ref(column).ok());
    values.fold(0, |sum, value| match value {
        ValueRef::Null => digest(&sum),
        ValueRef::Integer(number) => digest(&(sum, number)),
        ValueRef::Real(number) => digest(&(sum, number.to_bits())),
        ValueRef::Text(bytes) | ValueRef::Blob(bytes) => digest(&(sum, bytes)),
    })
}
