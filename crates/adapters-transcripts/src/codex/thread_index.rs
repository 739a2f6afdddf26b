//! What Codex keeps outside its rollouts: the names of threads, and which file is current.

use std::collections::HashMap;
use std::path::Path;

use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use rusqlite::{Connection, ErrorCode, OpenFlags};

use crate::files::{self, SourceFile};
use crate::lines::{self, Verdict};
use crate::losses::Losses;

/// Extra facts about threads. Indexes fall behind, so they never decide which threads exist.
#[derive(Default)]
pub(super) struct ThreadIndex {
    names: HashMap<String, String>,
    current_files: HashMap<String, String>,
}

impl ThreadIndex {
    pub(super) fn read(root: &Path, databases: &Path, losses: &mut Losses) -> Self {
        let mut index = Self::default();
        if let Some(log) = SourceFile::find(root.join("session_index.jsonl"), losses) {
            let read = lines::read(&log, losses, |record, _| {
                let name = record.fields.str("thread_name").into_owned();
                index
                    .names
                    .extend(record.fields.text("id").map(|id| (id, name)));
                Verdict::Understood
            });
            read.unwrap_or_else(|problem| losses.missed(problem));
        }
        if let Some(state) = state_database(databases, losses) {
            match index.read_state(&state.path) {
                // Codex is writing. The log has most names, and the next import gets the rest.
                Err(error) if error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy) => {}
                Err(error) => losses.unreadable(&state.path, error),
                Ok(()) => {}
            }
        }
        index
    }

    pub(super) fn take_name(&mut self, thread: &str) -> Option<String> {
        self.names.remove(thread).filter(|name| !name.is_empty())
    }

    pub(super) fn current_file(&self, thread: &str) -> Option<&str> {
        self.current_files.get(thread).map(String::as_str)
    }

    fn read_state(&mut self, path: &Path) -> rusqlite::Result<()> {
        let connection = open_without_trace(path)?;
        let has = |column| connection.column_exists(None::<&str>, "threads", column);
        for (column, wanted, values) in [
            ("name", "name <> ''", &mut self.names),
            (
                "rollout_path",
                "rollout_path GLOB '*-????????????_*'",
                &mut self.current_files,
            ),
        ] {
            if has(column)? {
                let sql = format!("SELECT id, {column} FROM threads WHERE {wanted}");
                let mut select = connection.prepare(&sql)?;
                for row in select.query_map([], |row| Ok((row.get(0)?, row.get(1)?)))? {
                    values.extend([row?]);
                }
            }
        }
        Ok(())
    }
}

/// The latest generation of `state_<n>.sqlite`.
fn state_database(folder: &Path, losses: &mut Losses) -> Option<SourceFile> {
    let generation = |name: &str| {
        let number = name.strip_prefix("state_")?.strip_suffix(".sqlite")?;
        number.parse::<u32>().ok()
    };
    let entries = files::list(folder, losses).into_iter();
    let states = entries.filter_map(|entry| Some((generation(&entry.name)?, entry)));
    states.max_by_key(|(number, _)| *number)?.1.file(losses)
}

/// Even a read-only connection creates the side files of a WAL database. If they exist, it is in
/// use and they are shared without being written. If not, all its content is in the main file.
fn open_without_trace(path: &Path) -> rusqlite::Result<Connection> {
    let exists = |ending| path.with_extension(ending).exists();
    let in_use = exists("sqlite-wal") && exists("sqlite-shm");
    let mode = if in_use {
        "readonly_shm=1"
    } else {
        "immutable=1"
    };
    let encoded = percent_encode(path.as_os_str().as_encoded_bytes(), NON_ALPHANUMERIC);
    let uri = format!("file:{encoded}?{mode}");
    let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI;
    let connection = Connection::open_with_flags(uri, flags)?;
    connection.busy_timeout(std::time::Duration::from_millis(200))?;
    Ok(connection)
}
