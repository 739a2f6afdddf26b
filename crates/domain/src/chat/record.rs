//! A chat as it is stored.

use serde::{Deserialize, Serialize};

use crate::ids::folder::check_working_directories;
use crate::{
    Activity, Changes, ChatEntry, ChatId, ChatKind, ChatOrigin, FolderUri, InvalidValue,
    SessionUri, StorageId, StoredTurn, Timestamp, Title, TitleBasis, TitleSource, Turn, ensure,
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
    /// What an automatic title was made from, if that is known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub title_basis: Option<TitleBasis>,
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
            title_basis: None,
            activity: Activity::Idle,
            modified_at,
            working_directories: Vec::new(),
            changes: None,
            reader_version: 0,
        }
    }

    /// The record of a subagent that has just started. It gets its database when it is added, and its
    /// time from its first turn.
    pub fn of_subagent(
        session: SessionUri,
        id: ChatId,
        origin: Option<ChatOrigin>,
        title: Option<Title>,
    ) -> Self {
        let mut entry = ChatEntry::new(id, ChatKind::Subagent, StorageId::new(""));
        entry.origin = origin;
        let mut record = Self::new(session, entry, Timestamp::default());
        if title.is_some() {
            (record.title, record.title_source) = (title, TitleSource::Agent);
        }
        record
    }

    /// Updates the time, activity and title for a turn that was appended at `now`.
    pub fn note_turn(&mut self, turn: &Turn, now: Timestamp) {
        self.modified_at = self.modified_at.max(turn.ended_at().unwrap_or(now));
        self.activity = Activity::after(Some(turn));
        self.note_first_title(turn);
    }

    /// Takes a title from the turn's message, if the chat has none.
    pub fn note_first_title(&mut self, turn: &Turn) {
        if self.title.is_none() {
            self.title = Title::from_prompt(&turn.message.text);
            self.title_basis = self.title.as_ref().map(|_| TitleBasis::Prompt);
        }
    }

    /// Updates an automatic title from some of the chat's turns. Unless those start the chat, only a
    /// better title replaces the present one.
    pub fn note_automatic_title(&mut self, turns: &[StoredTurn]) {
        let is_start = turns.first().is_some_and(|it| it.position == Some(0));
        if self.title_source == TitleSource::Auto
            && let Some((basis, title)) = StoredTurn::automatic_title(turns)
            && (is_start || self.title.is_none() || Some(basis) < self.title_basis)
        {
            (self.title, self.title_basis) = (Some(title), Some(basis));
        }
    }

    /// Whether the title may come from a prompt without the record saying so, as in version 0.1.0.
    pub fn lacks_title_basis(&self) -> bool {
        self.title_source == TitleSource::Auto && self.title.is_some() && self.title_basis.is_none()
    }

    /// Finds out what the title was made from, given the chat's first turns.
    pub fn recover_title_basis(&mut self, turns: &[StoredTurn]) {
        let is_title = |(_, title): &(TitleBasis, Title)| Some(title) == self.title.as_ref();
        self.title_basis = StoredTurn::automatic_title(turns)
            .filter(is_title)
            .map(|it| it.0);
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::TurnId;
    use crate::search::Document;

    #[test]
    fn an_old_records_title_is_indexed_only_if_no_prompt_has_it() {
        let turn = Turn::exchange(TurnId::new("t"), "Fix the basket", "Done");
        let turns = [StoredTurn {
            position: Some(0),
            recorded: false,
            turn,
        }];
        for (title, is_indexed) in [("Fix the basket", false), ("From elsewhere", true)] {
            let entry = ChatEntry::default_chat(StorageId::new("a"));
            let mut record = ChatRecord::new("a:/s".parse().unwrap(), entry, Timestamp::default());
            record.title = Title::shortened(title);
            assert!(record.lacks_title_basis());
            record.recover_title_basis(&turns);
            assert_eq!(Document::of_titles(&record, None).is_some(), is_indexed);
        }
    }
}
