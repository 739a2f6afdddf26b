//! Keeping account of what could not be read.

use std::fmt::Display;
use std::path::{Path, PathBuf};

use chatalog_domain::Problem;
use chatalog_ports::Reading;

use crate::source::Parsed;

/// After this many lines of one file, the rest are summed up: the file may be no transcript at all.
const LISTED_LINES: u64 = 20;

/// What a discovery or a reading has lost so far.
#[derive(Default)]
pub(crate) struct Losses {
    problems: Vec<Problem>,
    unknown_records: u64,
    incomplete: bool,
    /// The file of the latest damaged line, and how many it has had.
    damaged: (PathBuf, u64),
}

impl Losses {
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

    pub(crate) fn unknown_record(&mut self) {
        self.unknown_records += 1;
    }

    pub(crate) fn into_reading(mut self, parsed: Parsed) -> Reading {
        self.sum_up_lines();
        Reading {
            transcript: parsed.transcript,
            problems: self.problems,
            unknown_records: self.unknown_records,
            memo: parsed.memo,
            incomplete: self.incomplete,
            informs_others: parsed.informs_others,
        }
    }

    fn sum_up_lines(&mut self) {
        let (path, lines) = std::mem::take(&mut self.damaged);
        if lines > LISTED_LINES {
            let cause = format!("{lines} lines are damaged; the first {LISTED_LINES} are listed");
            self.damaged(&path, cause);
        }
    }
}
