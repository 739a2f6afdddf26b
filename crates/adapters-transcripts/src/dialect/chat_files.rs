//! What discovery finds of one chat.

use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::parse::copies::Copies;
use crate::scan::files::SourceFile;

/// The files of one chat.
#[derive(Hash)]
pub(crate) struct ChatFiles {
    pub(crate) id: String,
    /// The folder in which discovery began.
    pub(crate) root: Arc<Path>,
    pub(crate) records: SourceFile,
    /// A JSON document about the chat.
    pub(crate) details: Option<SourceFile>,
    /// Further files whose change means that the chat has changed.
    pub(crate) others: Vec<SourceFile>,
    /// The working directory, if the chat's own files do not name it.
    pub(crate) folder: Option<String>,
    /// Whether the chat is archived, if its path says so.
    pub(crate) is_archived: Option<bool>,
    /// What discovery has read from a file, to be saved for the next import.
    pub(crate) header: Option<(SourceFile, Header)>,
    pub(super) copies: Copies,
}

/// What discovery has to know about a chat, and cannot tell from its path.
#[derive(Debug, Default, Clone, Hash, Serialize, Deserialize)]
pub(crate) struct Header {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) id: Option<String>,
    /// The chat that started this subagent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) parent: Option<String>,
    /// The session in an older layout that the agent has carried over into this one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) supersedes: Option<String>,
}

impl ChatFiles {
    pub(crate) fn new(
        id: impl Into<String>,
        root: &Arc<Path>,
        records: SourceFile,
        details: Option<SourceFile>,
    ) -> Self {
        Self {
            id: id.into(),
            root: Arc::clone(root),
            records,
            details,
            others: Vec::new(),
            folder: None,
            is_archived: None,
            header: None,
            copies: Copies::default(),
        }
    }

    pub(super) fn is_log(&self) -> bool {
        self.records.is_compressed()
            || self
                .records
                .path
                .extension()
                .is_some_and(|it| it == "jsonl")
    }
}
