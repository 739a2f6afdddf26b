//! Who created a session, and what the session produced.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};
use validator::{Validate, ValidationError};

use crate::limits::{NAME_CHARS, URI_CHARS};
use crate::{ChatId, SessionUri, TurnId};

/// The session whose agent created this session.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, Validate)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct CreatedBy {
    /// The creating session.
    pub session: SessionUri,
    /// The creating chat.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub chat: Option<ChatId>,
    /// The creating turn.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[validate(custom(function = "check_turn_id"))]
    pub turn_id: Option<TurnId>,
}

impl CreatedBy {
    /// Created by `session`, with the chat and turn unknown.
    pub fn new(session: SessionUri) -> Self {
        Self {
            session,
            chat: None,
            turn_id: None,
        }
    }
}

fn check_turn_id(id: &TurnId) -> Result<(), ValidationError> {
    id.check().map_err(|_| ValidationError::new("length"))
}

/// Something that a session produced or refers to.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, Validate)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Artifact {
    /// Unique within the session.
    #[validate(length(min = 1, max = URI_CHARS))]
    pub id: String,
    /// The kind of artifact.
    #[serde(rename = "type")]
    pub kind: ArtifactKind,
    /// The display name.
    #[validate(length(min = 1, max = NAME_CHARS))]
    pub label: String,
    /// The location: a URL, an absolute or relative path, or a commit hash.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[validate(length(min = 1, max = URI_CHARS))]
    pub uri: Option<String>,
    /// The chat that produced the artifact, or `None` for the default chat.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub chat: Option<ChatId>,
}

/// What an artifact is.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum ArtifactKind {
    /// A pull request.
    PullRequest,
    /// An issue.
    Issue,
    /// A commit.
    Commit,
    /// A web page.
    Website,
    /// A file.
    File,
    /// Anything else.
    Resource,
}

impl Artifact {
    /// An artifact without a location.
    pub fn new(id: impl Into<String>, kind: ArtifactKind, label: impl Into<String>) -> Self {
        Self {
            id: id.into(),
            kind,
            label: label.into(),
            uri: None,
            chat: None,
        }
    }
}

pub(crate) fn check_artifacts(artifacts: &[Artifact]) -> Result<(), ValidationError> {
    let mut ids = HashSet::new();
    if !artifacts.iter().all(|artifact| ids.insert(&artifact.id)) {
        return Err(ValidationError::new("two artifacts have the same id"));
    }
    let valid = artifacts.iter().all(|artifact| artifact.validate().is_ok());
    let rule = || ValidationError::new("an artifact's id, label or URI is empty or too long");
    valid.then_some(()).ok_or_else(rule)
}
