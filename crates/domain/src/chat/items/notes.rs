//! Attachments, annotations and review marks, which are stored but not sent to the agent.

use serde::{Deserialize, Serialize};

use super::{ItemKind, ItemValue};
use crate::TurnId;

/// A file that is kept with a chat.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct AttachmentInfo {
    /// Unique within the chat. Never used as a path.
    pub name: String,
    /// The media type.
    pub content_type: String,
    /// The size in bytes.
    pub size: u64,
}

impl AttachmentInfo {
    #[doc(hidden)]
    pub fn of(name: &str, content_type: &str, content: &[u8]) -> Self {
        Self {
            name: name.to_owned(),
            content_type: content_type.to_owned(),
            size: content.len() as u64,
        }
    }
}

impl ItemValue for AttachmentInfo {
    const KIND: ItemKind = ItemKind::Attachment;

    fn name(&self) -> String {
        self.name.clone()
    }
}

/// A note on a chat, one of its turns, or a place in a file.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Annotation {
    /// Unique within the chat.
    pub id: String,
    /// The note.
    pub text: String,
    /// The turn that the note is about.
    pub turn: Option<TurnId>,
    /// The file that the note is about.
    pub path: Option<String>,
    /// The line in that file, from 1.
    pub line: Option<u32>,
    /// Whether the note is resolved.
    pub resolved: bool,
}

impl Annotation {
    /// An unresolved note on the chat as a whole.
    pub fn new(id: impl Into<String>, text: impl Into<String>) -> Self {
        Self {
            id: id.into(),
            text: text.into(),
            turn: None,
            path: None,
            line: None,
            resolved: false,
        }
    }
}

impl ItemValue for Annotation {
    const KIND: ItemKind = ItemKind::Annotation;

    fn name(&self) -> String {
        self.id.clone()
    }
}

/// A file that a person has reviewed.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ReviewedFile {
    /// The file's path or URI.
    pub path: String,
    /// Identifies the reviewed content, such as by its hash. Any other version needs a new review.
    pub version: String,
}

impl ReviewedFile {
    /// Marks one version of a file as reviewed.
    pub fn new(path: impl Into<String>, version: impl Into<String>) -> Self {
        let path = path.into();
        let version = version.into();
        Self { path, version }
    }
}

impl ItemValue for ReviewedFile {
    const KIND: ItemKind = ItemKind::ReviewedFile;

    fn name(&self) -> String {
        self.path.clone()
    }
}
