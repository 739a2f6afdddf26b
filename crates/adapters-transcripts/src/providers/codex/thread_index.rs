//! The indexes that Codex keeps outside its rollouts: thread names, and each thread's current file.

use std::collections::HashMap;
use std::path::Path;

use rusqlite::ErrorCode;

use crate::parse::lines;
use crate::problems::ReadProblems;
use crate::problems::verdict::Verdict;
use crate::scan::files::{self, SourceFile};
use crate::scan::sqlite::open_without_trace;

pub(super) const LOG: &str = "session_index.jsonl";

/// Extra facts about threads. The indexes can be stale, so they never decide which threads exist.
#[derive(Default)]
pub(super) struct ThreadIndex {
    names: HashMap<String, String>,
    current_files: HashMap<String, String>,
    /// The index log, if it is damaged. The damage is reported when the log is read as a source.
    pub(super) damaged_log: Option<SourceFile>,
}

impl ThreadIndex {
    pub(super) fn read(root: &Path, databases: &Path, problems: &mut ReadProblems) -> Self {
        let mut index = Self::default();
        if let Some(log) = SourceFile::find(root.join(LOG), problems) {
            let mut lost = ReadProblems::default();
            let read = lines::read(&log, &mut lost, |record, _| {
                let name = record.fields.str("thread_name").into_owned();
                index
                    .names
                    .extend(record.fields.text("id").map(|id| (id, name)));
                Verdict::Used
            });
            index.damaged_log = (read.is_err() || !lost.is_empty()).then_some(log);
        }
        if let Some(state) = state_database(databases, problems) {
            match index.read_state(&state.path) {
                // Codex is writing. The index log has most names, and the next import gets the
                // rest.
                Err(error) if error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy) => {}
                Err(error) => problems.unreadable(&state.path, error),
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

/// Finds the `state_<n>.sqlite` with the highest number.
fn state_database(folder: &Path, problems: &mut ReadProblems) -> Option<SourceFile> {
    let generation = |name: &str| {
        let number = name.strip_prefix("state_")?.strip_suffix(".sqlite")?;
        number.parse::<u32>().ok()
    };
    let entries = files::list(folder, problems).into_iter();
    let states = entries.filter_map(|entry| Some((generation(&entry.name)?, entry)));
    states.max_by_key(|(number, _)| *number)?.1.file(problems)
}
