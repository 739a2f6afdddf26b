//! Where a session works.

use serde::{Deserialize, Serialize};
use validator::{Validate, ValidationError};

use crate::FolderUri;
use crate::limits::NAME_CHARS;

/// The project that a session belongs to. The session's folder may be a worktree of the project.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, Validate)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Project {
    /// The project's root folder.
    pub uri: FolderUri,
    /// The display name.
    #[validate(length(min = 1, max = NAME_CHARS))]
    pub display_name: String,
}

impl Project {
    /// The project at `uri`.
    pub fn new(uri: FolderUri, display_name: impl Into<String>) -> Self {
        let display_name = display_name.into();
        Self { uri, display_name }
    }
}

/// The editor workspace that joins a session's folders.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, Validate)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct MultiRoot {
    /// The file that defines the workspace.
    pub workspace_file: FolderUri,
}

impl MultiRoot {
    /// The workspace that this file defines.
    pub fn new(workspace_file: FolderUri) -> Self {
        Self { workspace_file }
    }
}

/// Whether a host lets the person choose among a session's folders.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, Validate)]
#[validate(schema(function = "check_picker"))]
#[non_exhaustive]
pub struct FolderPicker {
    /// Whether the picker is hidden.
    pub hidden: bool,
    /// The folder to use while the picker is hidden.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub primary: Option<FolderUri>,
}

fn check_picker(picker: &FolderPicker) -> Result<(), ValidationError> {
    let valid = picker.hidden || picker.primary.is_none();
    let rule = || ValidationError::new("only a hidden picker has a primary folder");
    valid.then_some(()).ok_or_else(rule)
}
