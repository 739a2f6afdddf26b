//! The list payload: the cached part of a session's row in the catalog.

mod encoding;
mod repository;

use std::collections::HashSet;

use serde::{Deserialize, Serialize};
use validator::{Validate, ValidationError};

pub use encoding::{PayloadError, PayloadHash, SealedPayload};
pub use repository::{Changes, GitHubState, GitState};

use crate::{Activity, ChatId, ChatKind, ChatRecord, FolderUri, Title, TitleSource, limits};

const LISTED_CHATS: u64 = limits::PEER_CHATS + 1;

/// What a list shows of a session beyond its envelope. It is a cache, and can always be rebuilt.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, Validate)]
#[serde(rename_all = "camelCase")]
pub struct SessionPayload {
    /// The session's title, or else that of its default chat.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub title: Option<Title>,
    /// Who chose the title.
    pub title_source: TitleSource,
    /// What the session's chats are doing.
    pub activity: Activity,
    /// Whether a person has seen the latest activity.
    pub read: bool,
    /// Whether the session is hidden from the usual list.
    pub archived: bool,
    /// The folders that it works in, the main one first.
    #[validate(custom(function = "check_working_directories"))]
    pub working_directories: Vec<FolderUri>,
    /// The state of its Git repository.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[validate(nested)]
    pub git: Option<GitState>,
    /// Its links to GitHub.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[validate(nested)]
    pub github: Option<GitHubState>,
    /// How much it changed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub changes: Option<Changes>,
    /// The default chat, then the peers in order.
    #[validate(length(max = LISTED_CHATS))]
    pub chats: Vec<ChatSummary>,
}

/// What a list shows of one chat.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ChatSummary {
    /// Unique within the session.
    pub id: ChatId,
    /// The part it plays.
    pub kind: ChatKind,
    /// Its title.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub title: Option<Title>,
}

impl SessionPayload {
    /// The payload that a session's visible chats give it, before any metadata applies.
    pub(crate) fn of_chats<'a>(chats: impl IntoIterator<Item = &'a ChatRecord>) -> Self {
        let mut payload = Self::default();
        for chat in chats {
            if chat.entry.kind == ChatKind::Default {
                payload.title.clone_from(&chat.title);
                payload.title_source = chat.title_source;
            }
            payload.activity = payload.activity.max(chat.activity);
            payload.chats.push(ChatSummary {
                id: chat.entry.id.clone(),
                kind: chat.entry.kind,
                title: chat.title.clone(),
            });
        }
        payload
    }

    /// Whether the session changed any file.
    pub fn has_changes(&self) -> bool {
        self.changes.is_some_and(|changes| !changes.is_empty())
    }

    /// Whether the session is linked to a pull request.
    pub fn has_pull_request(&self) -> bool {
        let github = self.github.as_ref();
        github.is_some_and(|github| !github.pull_request_urls.is_empty())
    }
}

pub(crate) fn check_working_directories(folders: &[FolderUri]) -> Result<(), ValidationError> {
    if folders.len() as u64 > limits::WORKING_DIRECTORIES {
        return Err(ValidationError::new("a session has at most 1,000 folders"));
    }
    if folders.len() > 1 && folders.iter().collect::<HashSet<_>>().len() < folders.len() {
        return Err(ValidationError::new("a folder is listed twice"));
    }
    Ok(())
}
