//! Counting the files and lines that a session changed.

use std::collections::{BTreeSet, HashMap};

use chatalog_domain::Changes;
use serde::{Deserialize, Serialize};

use crate::digest::digest;

/// Lines added and removed.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct LineCounts {
    pub(crate) added: u64,
    pub(crate) removed: u64,
}

impl LineCounts {
    /// The counts of a new file with this content.
    pub(crate) fn of_new_file(content: &str) -> Self {
        let added = content.lines().count() as u64;
        Self { added, removed: 0 }
    }

    /// The counts of a unified diff of one file.
    pub(crate) fn of_diff(diff: &str) -> Self {
        let mut lines = Self::default();
        let hunks = diff.lines().skip_while(|line| !line.starts_with("@@"));
        hunks.for_each(|line| lines.count(line));
        lines
    }

    /// Counts one line of a diff's hunk.
    pub(crate) fn count(&mut self, line: &str) {
        self.added += u64::from(line.starts_with('+'));
        self.removed += u64::from(line.starts_with('-'));
    }
}

/// A session's edits, keyed by call and file so that an edit reported twice counts once.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(from = "Totals", into = "Totals")]
pub(crate) struct ChangeCounter {
    /// Each edit's sequence number and line counts.
    edits: HashMap<(String, String), (usize, LineCounts)>,
    recorded: usize,
    /// The totals restored from a bookmark.
    earlier: Totals,
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct Totals {
    /// Digests of the changed files' paths.
    files: BTreeSet<u64>,
    added: u64,
    removed: u64,
}

impl ChangeCounter {
    pub(crate) fn record(&mut self, call: &str, file: &str, lines: LineCounts) {
        let key = (call.to_owned(), file.to_owned());
        self.edits.insert(key, (self.recorded, lines));
        self.recorded += 1;
    }

    /// How many edits have been recorded.
    pub(crate) fn recorded(&self) -> usize {
        self.recorded
    }

    /// Keeps only the first `recorded` edits.
    pub(crate) fn truncate(&mut self, recorded: usize) {
        self.edits.retain(|_, (number, _)| *number < recorded);
    }

    pub(crate) fn clear(&mut self) {
        self.edits.clear();
        self.earlier = Totals::default();
    }

    /// Adds a subagent's edits. A subagent is always read in full, so it has no earlier totals.
    pub(crate) fn extend(&mut self, other: Self) {
        self.edits.extend(other.edits);
    }

    /// The lines of all edits.
    pub(crate) fn lines(&self) -> LineCounts {
        let Totals { added, removed, .. } = self.clone().into();
        LineCounts { added, removed }
    }

    /// Takes back the lines of a subagent that is read again.
    pub(crate) fn subtract(&mut self, lines: LineCounts) {
        self.earlier.added = self.earlier.added.saturating_sub(lines.added);
        self.earlier.removed = self.earlier.removed.saturating_sub(lines.removed);
    }

    pub(crate) fn into_totals(self) -> Option<Changes> {
        let clamp = |count: u64| u32::try_from(count).unwrap_or(u32::MAX);
        let totals = Totals::from(self);
        let files = clamp(totals.files.len() as u64);
        (files > 0).then(|| Changes::new(files, clamp(totals.added), clamp(totals.removed)))
    }
}

impl From<Totals> for ChangeCounter {
    fn from(earlier: Totals) -> Self {
        Self {
            earlier,
            ..Self::default()
        }
    }
}

impl From<ChangeCounter> for Totals {
    fn from(counter: ChangeCounter) -> Self {
        let mut totals = counter.earlier;
        for ((_, file), (_, lines)) in counter.edits {
            totals.files.insert(digest(&file));
            totals.added = totals.added.saturating_add(lines.added);
            totals.removed = totals.removed.saturating_add(lines.removed);
        }
        totals
    }
}

/// Returns the file named by a header line of an `apply_patch` patch.
pub(crate) fn patched_file(line: &str) -> Option<&str> {
    let (action, file) = line.strip_prefix("*** ")?.split_once(" File: ")?;
    matches!(action, "Add" | "Update" | "Delete").then_some(file)
}
