//! The changes that a chat made to files.

use std::collections::HashSet;

use imara_diff::{Algorithm, Diff, InternedInput};
use serde::{Deserialize, Serialize};

use super::{Item, ItemKind, ItemValue};
use crate::{Changes, InvalidValue, ToolCallId, TurnId};

/// What one tool call did to one file.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct FileEdit {
    /// The turn that made the call. Truncating that turn removes the edit.
    pub turn: TurnId,
    /// The call.
    pub tool_call: ToolCallId,
    /// The file's path or URI.
    pub path: String,
    /// The content before, or `None` if the call created the file.
    pub before: Option<Vec<u8>>,
    /// The content after, or `None` if the call removed the file.
    pub after: Option<Vec<u8>>,
}

/// A [`FileEdit`] without its contents.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct FileEditSummary {
    /// The turn of the call.
    pub turn: TurnId,
    /// The call.
    pub tool_call: ToolCallId,
    /// The file and its line counts. A binary file has none.
    pub file: ChangedFile,
}

/// A file, and how many of its lines changed.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ChangedFile {
    /// The file's path or URI.
    pub path: String,
    /// Lines added.
    pub additions: u32,
    /// Lines removed.
    pub deletions: u32,
}

/// A named group of changes, such as those of a branch or the uncommitted ones.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Changeset {
    /// Unique within the chat.
    pub id: String,
    /// The display name.
    pub label: String,
    /// The changed files.
    pub files: Vec<ChangedFile>,
}

impl FileEdit {
    /// Creates an edit without contents. Set them with `before` and `after`.
    pub fn new(turn: TurnId, tool_call: ToolCallId, path: impl Into<String>) -> Self {
        Self {
            turn,
            tool_call,
            path: path.into(),
            before: None,
            after: None,
        }
    }

    /// Sets the content before the call.
    #[must_use]
    pub fn before(mut self, content: impl Into<Vec<u8>>) -> Self {
        self.before = Some(content.into());
        self
    }

    /// Sets the content after the call.
    #[must_use]
    pub fn after(mut self, content: impl Into<Vec<u8>>) -> Self {
        self.after = Some(content.into());
        self
    }

    /// Encodes the edit as an item. The size limits are checked before the diff is computed.
    #[doc(hidden)]
    pub fn into_item(self) -> Result<(FileEditSummary, Item), InvalidValue> {
        let mut summary = FileEditSummary {
            turn: self.turn,
            tool_call: self.tool_call,
            file: ChangedFile::new(self.path, 0, 0),
        };
        let contents = summary.to_item([self.before, self.after])?.contents;
        let [before, after] = contents
            .each_ref()
            .map(|it| it.as_deref().unwrap_or_default());
        if !before.contains(&0) && !after.contains(&0) {
            let diff = Diff::compute(Algorithm::Myers, &InternedInput::new(before, after));
            summary.file.additions = diff.count_additions();
            summary.file.deletions = diff.count_removals();
        }
        let item = summary.to_item(contents)?;
        Ok((summary, item))
    }
}

impl ItemValue for FileEditSummary {
    const KIND: ItemKind = ItemKind::FileEdit;

    fn name(&self) -> String {
        // JSON quoting keeps the three parts unambiguous.
        let parts = [self.turn.as_str(), self.tool_call.as_str(), &self.file.path];
        serde_json::Value::from(parts.as_slice()).to_string()
    }
}

impl ChangedFile {
    /// A file with these counts.
    pub fn new(path: impl Into<String>, additions: u32, deletions: u32) -> Self {
        Self {
            path: path.into(),
            additions,
            deletions,
        }
    }

    /// The totals of these changes. A file that changed several times counts once.
    #[doc(hidden)]
    pub fn totals<'a>(files: impl IntoIterator<Item = &'a Self>) -> Changes {
        let mut paths = HashSet::new();
        let changes = |file: &'a Self| {
            let is_new = paths.insert(&file.path);
            Changes::new(is_new.into(), file.additions, file.deletions)
        };
        files.into_iter().map(changes).sum()
    }
}

impl Changeset {
    /// A group of these files.
    pub fn new(id: impl Into<String>, label: impl Into<String>, files: Vec<ChangedFile>) -> Self {
        let id = id.into();
        let label = label.into();
        Self { id, label, files }
    }
}

impl ItemValue for Changeset {
    const KIND: ItemKind = ItemKind::Changeset;

    fn name(&self) -> String {
        self.id.clone()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_are_counted_for_text_and_a_file_counts_once() {
        let edit = |path| FileEdit::new(TurnId::new("t"), ToolCallId::new("c"), path);
        let files = [
            edit("a").after("1\n2\n"),
            edit("a").before("1\n2\n").after("1\nII\n3\n"),
            edit("b").before("gone\n"),
            edit("c").after("\0binary\n"),
        ]
        .map(|edit| edit.into_item().unwrap().0.file);
        let counts = files.each_ref().map(|it| (it.additions, it.deletions));
        assert_eq!(counts, [(2, 0), (2, 1), (0, 1), (0, 0)]);
        assert_eq!(ChangedFile::totals(&files), Changes::new(3, 4, 2));
    }
}
