//! Counting the files and lines that a session changed.

use std::collections::{HashMap, HashSet};

use chatalog_domain::Changes;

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

/// The edits of a session by call and file, so that one which is reported twice counts once.
#[derive(Default)]
pub(crate) struct ChangeTally(HashMap<(String, String), LineCounts>);

impl ChangeTally {
    pub(crate) fn record(&mut self, call: &str, file: &str, lines: LineCounts) {
        self.0.insert((call.to_owned(), file.to_owned()), lines);
    }

    /// Records a patch in the format of `apply_patch`.
    pub(crate) fn record_patch(&mut self, call: &str, patch: &str) {
        let mut counts = None;
        for line in patch.lines() {
            if let Some(file) = patched_file(line) {
                let entry = self.0.entry((call.to_owned(), file.to_owned()));
                counts = Some(entry.insert_entry(LineCounts::default()).into_mut());
            } else if let Some(counts) = &mut counts {
                counts.count(line);
            }
        }
    }

    pub(crate) fn clear(&mut self) {
        self.0.clear();
    }

    pub(crate) fn extend(&mut self, other: Self) {
        self.0.extend(other.0);
    }

    pub(crate) fn totals(&self) -> Option<Changes> {
        let clamp = |count: u64| u32::try_from(count).unwrap_or(u32::MAX);
        let sum = |field: fn(&LineCounts) -> u64| {
            clamp(self.0.values().map(field).fold(0, u64::saturating_add))
        };
        let files: HashSet<_> = self.0.keys().map(|(_, file)| file).collect();
        let files = clamp(files.len() as u64);
        (files > 0).then(|| Changes::new(files, sum(|it| it.added), sum(|it| it.removed)))
    }
}

/// The file that a header line of an `apply_patch` patch names.
pub(super) fn patched_file(line: &str) -> Option<&str> {
    let (action, file) = line.strip_prefix("*** ")?.split_once(" File: ")?;
    matches!(action, "Add" | "Update" | "Delete").then_some(file)
}
