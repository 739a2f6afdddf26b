//! Collecting the problems of a read, and the records that it left out.

pub(crate) mod verdict;

use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use chatalog_domain::Problem;
use chatalog_ports::{LeftOut, Reading, has_memory_for};

use crate::json::Object;
use verdict::{Rule, Verdict, contains_prose};

/// The most damaged lines listed for one file. The rest are only counted, since the file may not be
/// a transcript at all.
const MAX_LISTED_LINES: u64 = 20;

/// How much is read between two checks of the memory.
const UNCHECKED_BYTES: usize = 2 << 20;

/// How many copies of a record are in memory while it is parsed.
const COPIES: usize = 3;

const NOT_UNDERSTOOD: &str = "the record holds words but was not understood, and was left out";

/// The location of a record.
#[derive(Debug, Clone)]
pub(crate) struct Position {
    pub(crate) path: Arc<Path>,
    pub(crate) within: Within,
}

/// The location of a record within its file.
#[derive(Debug, Clone)]
pub(crate) enum Within {
    Line(u64),
    /// A row of a database, by its table and id.
    Row(String),
}

/// The problems and left-out records of one discovery or read.
#[derive(Default)]
pub(crate) struct ReadProblems {
    problems: Vec<Problem>,
    unknown_records: u64,
    left_out: Vec<LeftOut>,
    incomplete: bool,
    /// The file with the most recent damaged line, and its number of damaged lines.
    damaged: (PathBuf, u64),
    unchecked_bytes: usize,
}

impl ReadProblems {
    /// Reports a file or folder that could not be read. The failure may be transient, so the next
    /// import retries.
    pub(crate) fn unreadable(&mut self, path: &Path, cause: impl Display) {
        self.transient(Problem::new(path, cause));
    }

    /// Like [`unreadable`](Self::unreadable), for an existing [`Problem`].
    pub(crate) fn transient(&mut self, problem: Problem) {
        self.incomplete = true;
        self.problems.push(problem);
    }

    /// Reports damaged content. The damage is permanent, so the next import does not retry.
    pub(crate) fn damaged(&mut self, path: &Path, cause: impl Display) {
        self.problems.push(Problem::new(path, cause));
    }

    pub(crate) fn damaged_line(&mut self, path: &Path, line: u64, cause: &str) {
        if self.damaged.0 != path {
            self.summarize_lines();
            self.damaged = (path.to_owned(), 0);
        }
        self.damaged.1 += 1;
        if self.damaged.1 <= MAX_LISTED_LINES {
            self.problems.push(Problem::new(path, cause).at_line(line));
        }
    }

    /// Fails the read before a record of this size, and those that follow, exhaust a limit on the
    /// process's memory.
    pub(crate) fn check_memory(&mut self, path: &Path, bytes: usize) -> Result<(), Problem> {
        self.unchecked_bytes += bytes;
        if self.unchecked_bytes >= UNCHECKED_BYTES {
            self.unchecked_bytes = 0;
            if !has_memory_for(bytes * COPIES) {
                return Err(out_of_memory(path));
            }
        }
        Ok(())
    }

    /// Whether nothing has been reported.
    pub(crate) fn is_empty(&self) -> bool {
        self.problems.is_empty()
    }

    /// Records the reader's verdict on a record. Prose that was dropped without a [`Rule`] is
    /// reported as a problem.
    pub(crate) fn add_verdict(&mut self, at: &Position, record: &Object<'_>, verdict: Verdict) {
        self.unknown_records += u64::from(verdict == Verdict::Unknown);
        match verdict {
            Verdict::LeftOut(rule) => self.leave_out(at, rule),
            Verdict::Malformed(cause) => self.damaged_record(at, cause),
            Verdict::Unused | Verdict::Unknown if contains_prose(record) => {
                self.damaged_record(at, NOT_UNDERSTOOD);
            }
            Verdict::Used | Verdict::Unused | Verdict::Unknown | Verdict::Stop => {}
        }
    }

    pub(crate) fn damaged_record(&mut self, at: &Position, cause: &str) {
        match &at.within {
            Within::Line(line) => self.damaged_line(&at.path, *line, cause),
            Within::Row(row) => self.damaged(&at.path, format!("{row}: {cause}")),
        }
    }

    pub(crate) fn leave_out(&mut self, at: &Position, rule: Rule) {
        let Within::Line(line) = at.within else {
            return self.leave_out_file(&at.path, rule);
        };
        let rule = rule.name();
        let path = Arc::clone(&at.path);
        // Merge consecutive lines into one range: a file can have millions of progress records.
        if let Some(last) = self.left_out.last_mut()
            && (last.rule == rule && Arc::ptr_eq(&last.path, &path))
            && let Some(lines) = last.lines.as_mut().filter(|it| it.end() + 1 == line)
        {
            *lines = *lines.start()..=line;
        } else {
            let lines = Some(line..=line);
            self.left_out.push(LeftOut { rule, path, lines });
        }
    }

    pub(crate) fn leave_out_file(&mut self, path: &Path, rule: Rule) {
        self.left_out.push(LeftOut {
            rule: rule.name(),
            path: path.into(),
            lines: None,
        });
    }

    /// Returns an otherwise empty [`Reading`] with these problems and counts.
    pub(crate) fn into_reading(mut self) -> Reading {
        self.summarize_lines();
        Reading {
            problems: self.problems,
            unknown_records: self.unknown_records,
            left_out: self.left_out,
            incomplete: self.incomplete,
            ..Reading::default()
        }
    }

    fn summarize_lines(&mut self) {
        let (path, lines) = std::mem::take(&mut self.damaged);
        if lines > MAX_LISTED_LINES {
            let cause = format!(
                "{lines} lines are damaged or not understood; the first {MAX_LISTED_LINES} are listed"
            );
            self.damaged(&path, cause);
        }
    }
}

pub(crate) fn out_of_memory(path: &Path) -> Problem {
    Problem::new(
        path,
        "reading it needs more memory than this process may use",
    )
}
