//! A chat as it is stored.

use serde::{Deserialize, Serialize};

use crate::ids::folder::check_working_directories;
use crate::{
    Activity, Changes, ChatEntry, FolderUri, InvalidValue, SessionUri, Timestamp, Title,
    TitleSource, Turn, ensure,
};

/// The chat's own state, as stored in its database.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ChatRecord {
    /// The session that the chat belongs to.
    pub session: SessionUri,
    /// A copy of the chat's entry in the catalog.
    pub entry: ChatEntry,
    /// The chat's title.
    pub title: Option<Title>,
    /// Who chose the title.
    pub title_source: TitleSource,
    /// What the chat is doing.
    pub activity: Activity,
    /// The time of the chat's last conversation activity.
    pub modified_at: Timestamp,
    /// The folders that the chat is limited to. Empty means all the session's folders.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub working_directories: Vec<FolderUri>,
    /// The totals of the chat's file edits.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub changes: Option<Changes>,
    /// The version of the reader that last imported the chat and its subagents. Chatalog 0.1.0 did
    /// not write this field.
    #[serde(default)]
    pub reader_version: u32,
}

impl ChatRecord {
    /// An idle chat without a title.
    pub fn new(session: SessionUri, entry: ChatEntry, modified_at: Timestamp) -> Self {
        Self {
            session,
            entry,
            title: None,
            title_source: TitleSource::Auto,
            activity: Activity::Idle,
            modified_at,
            working_directories: Vec::new(),
            changes: None,
            reader_version: 0,
        }
    }

    /// Updates the time, activity and title for a turn that was appended at `now`.
    pub fn note_turn(&mut self, turn: &Turn, now: Timestamp) {
        self.modified_at = self.modified_at.max(turn.ended_at().unwrap_or(now));
        self.activity = Activity::after(Some(turn));
        if self.title.is_none() {
            self.title = Title::from_prompt(&turn.message.text);
        }
    }

    /// Limits the chat to `folders`, which must lie within those of its session.
    pub fn limit_to(
        &mut self,
        folders: Vec<FolderUri>,
        session: &[FolderUri],
    ) -> Result<(), InvalidValue> {
        check_working_directories(&folders).map_err(|error| InvalidValue::new(error.code))?;
        let are_within = folders.iter().all(|folder| is_within_any(folder, session));
        ensure(are_within, "a chat's folders must lie within its session's")?;
        self.working_directories = folders;
        Ok(())
    }

    /// The folders that the chat works in, without those that the session no longer has.
    pub fn folders(&self, session: &[FolderUri]) -> Vec<FolderUri> {
        if self.working_directories.is_empty() {
            return session.to_vec();
        }
        let mut own = self.working_directories.clone();
        own.retain(|it| is_within_any(it, session));
        own
    }
}

fn is_within_any(folder: &FolderUri, others: &[FolderUri]) -> bool {
    others.iter().any(|other| folder.is_within(other))
}
