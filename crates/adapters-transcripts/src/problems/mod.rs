//! Keeping account of what could not be read.

pub(crate) mod verdict;

use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use chatalog_domain::Problem;
use chatalog_ports::{LeftOut, Reading};

use crate::json::Object;
use verdict::{Rule, Verdict, holds_words};

/// After this many lines of one file, the rest are summed up: the file may be no transcript at all.
const LISTED_LINES: u64 = 20;

const UNREAD_WORDS: &str = "the record holds words but was not understood, and was left out";

/// Where a record is.
#[derive(Debug, Clone)]
pub(crate) struct Position {
    pub(crate) path: Arc<Path>,
    pub(crate) within: Within,
}

/// Where in its file a record is.
#[derive(Debug, Clone)]
pub(crate) enum Within {
    Line(u64),
    /// A row of a database, by its table and id.
    Row(String),
}

/// What a discovery or a reading has lost so far.
#[derive(Default)]
pub(crate) struct ReadProblems {
    problems: Vec<Problem>,
    unknown_records: u64,
    left_out: Vec<LeftOut>,
    incomplete: bool,
    /// The file of the latest damaged line, and how many it has had.
    damaged: (PathBuf, u64),
}

impl ReadProblems {
    /// A file or folder could not be read. That may pass, so the next import tries again.
    pub(crate) fn unreadable(&mut self, path: &Path, cause: impl Display) {
        self.missed(Problem::new(path, cause));
    }

    /// Like [`unreadable`](Self::unreadable).
    pub(crate) fn missed(&mut self, problem: Problem) {
        self.incomplete = true;
        self.problems.push(problem);
    }

    /// Something is wrong with a file's content, which reading it again would not change.
    pub(crate) fn damaged(&mut self, path: &Path, cause: impl Display) {
        self.problems.push(Problem::new(path, cause));
    }

    pub(crate) fn damaged_line(&mut self, path: &Path, line: u64, cause: &str) {
        if self.damaged.0 != path {
            self.sum_up_lines();
            self.damaged = (path.to_owned(), 0);
        }
        self.damaged.1 += 1;
        if self.damaged.1 <= LISTED_LINES {
            self.problems.push(Problem::new(path, cause).at_line(line));
        }
    }

    /// Whether nothing has been reported.
    pub(crate) fn is_empty(&self) -> bool {
        self.problems.is_empty()
    }

    /// Takes account of what a reader made of a record. Words that it dropped without naming a
    /// rule are reported.
    pub(crate) fn account(&mut self, at: &Position, record: &Object<'_>, verdict: Verdict) {
        self.unknown_records += u64::from(verdict == Verdict::Unknown);
        match verdict {
            Verdict::LeftOut(rule) => self.leave_out(at, rule),
            Verdict::Malformed(cause) => self.damaged_record(at, cause),
            Verdict::Unused | Verdict::Unknown if holds_words(record) => {
                self.damaged_record(at, UNREAD_WORDS);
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
        let (rule, path) = (rule.name(), Arc::clone(&at.path));
        // A file can have millions of progress records in a row.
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

    /// A reading with these problems and counts, and nothing else yet.
    pub(crate) fn into_reading(mut self) -> Reading {
        self.sum_up_lines();
        Reading {
            problems: self.problems,
            unknown_records: self.unknown_records,
            left_out: self.left_out,
            incomplete: self.incomplete,
            ..Reading::default()
        }
    }

    fn sum_up_lines(&mut self) {
        let (path, lines) = std::mem::take(&mut self.damaged);
        if lines > LISTED_LINES {
            let cause = format!(
                "{lines} lines are damaged or not understood; the first {LISTED_LINES} are listed"
            );
            self.damaged(&path, cause);
        }
    }
}
