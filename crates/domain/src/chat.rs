//! Chats: as members of a session, as stored, and as read.

use std::time::Duration;

use serde::{Deserialize, Serialize, Serializer};

use crate::payload::check_working_directories;
use crate::{
    Activity, Changes, ChatId, ChatUri, FolderUri, InvalidValue, NativeId, ProviderId, SessionLink,
    SessionUri, StorageId, Timestamp, Title, TitleSource, ToolCallId, Turn, TurnId, TurnState,
};

/// The part that a chat plays in its session.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum ChatKind {
    /// The chat that every session has.
    Default,
    /// A further chat that a person can talk to.
    Peer,
    /// The work of a subagent.
    Subagent,
    /// A peer that another program removed. Only its own link still opens it.
    Hidden,
}

/// How a chat came to be.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(
    tag = "kind",
    rename_all = "camelCase",
    rename_all_fields = "camelCase"
)]
#[non_exhaustive]
pub enum ChatOrigin {
    /// A person started it.
    User,
    /// It began as a copy of another chat, up to and including a turn.
    #[non_exhaustive]
    Fork {
        /// The chat that it was copied from.
        chat: ChatUri,
        /// The last turn that was copied.
        turn_id: TurnId,
    },
    /// It is an aside about one turn of another chat.
    SideChat {
        /// The chat that it is about.
        chat: ChatUri,
        /// The turn.
        turn_id: TurnId,
        /// The text that the person had selected.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        selection: Option<Selection>,
    },
    /// A tool call started it.
    Tool {
        /// The chat that made the call.
        chat: ChatUri,
        /// The call.
        tool_call_id: ToolCallId,
    },
}

impl ChatOrigin {
    /// A copy of `chat`, up to and including a turn.
    pub fn fork(chat: ChatUri, turn_id: TurnId) -> Self {
        Self::Fork { chat, turn_id }
    }

    /// An aside about a turn of `chat`.
    pub fn side_chat(chat: ChatUri, turn_id: TurnId, selection: Option<Selection>) -> Self {
        Self::SideChat {
            chat,
            turn_id,
            selection,
        }
    }

    /// The work of a call that `chat` made.
    pub fn tool(chat: ChatUri, tool_call_id: ToolCallId) -> Self {
        Self::Tool { chat, tool_call_id }
    }
}

/// Text that a person selected in a turn.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Selection {
    /// The text, whole.
    pub text: String,
}

impl Selection {
    /// A selection of this text.
    pub fn new(text: impl Into<String>) -> Self {
        Self { text: text.into() }
    }
}

/// The provider's conversation behind a chat. No two chats have the same one.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Backing {
    /// The agent that holds the conversation.
    pub provider: ProviderId,
    /// Its id there.
    pub id: NativeId,
}

impl Backing {
    /// The conversation that has the same provider and id as `session`.
    pub fn of(session: &SessionUri) -> Self {
        Self {
            provider: session.provider().clone(),
            id: session.id().clone(),
        }
    }
}

/// A chat's place in its session.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ChatEntry {
    /// Unique within the session.
    pub id: ChatId,
    /// The part it plays.
    pub kind: ChatKind,
    /// Its database. For the default chat, that is the session's.
    pub storage: StorageId,
    /// How it came to be, if known.
    pub origin: Option<ChatOrigin>,
    /// The last turn that it took over from another chat.
    pub inherited_turn: Option<TurnId>,
    /// The provider's conversation behind it, if it has one of its own.
    pub backing: Option<Backing>,
}

impl ChatEntry {
    /// A chat of unknown origin and without a backing.
    pub fn new(id: ChatId, kind: ChatKind, storage: StorageId) -> Self {
        Self {
            id,
            kind,
            storage,
            origin: None,
            inherited_turn: None,
            backing: None,
        }
    }
}

/// What a chat's database says about the chat itself.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ChatRecord {
    /// The session that it belongs to.
    pub session: SessionUri,
    /// A copy of its entry in the catalog.
    pub entry: ChatEntry,
    /// Its title.
    pub title: Option<Title>,
    /// Who chose the title.
    pub title_source: TitleSource,
    /// What it is doing.
    pub activity: Activity,
    /// The time of its last conversation activity.
    pub modified_at: Timestamp,
    /// The folders that it is limited to. Without any, it works in all of its session's.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub working_directories: Vec<FolderUri>,
    /// The totals of its file edits.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub changes: Option<Changes>,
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
        }
    }

    /// Takes account of a turn that was appended at `now`.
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
        if !folders.iter().all(|folder| is_within_any(folder, session)) {
            return Err(InvalidValue::new(
                "a chat's folders must lie within its session's",
            ));
        }
        self.working_directories = folders;
        Ok(())
    }

    /// The folders that the chat works in. One that its session has since given up is left out.
    pub fn folders(&self, session: &[FolderUri]) -> Vec<FolderUri> {
        if self.working_directories.is_empty() {
            return session.to_vec();
        }
        let own = self.working_directories.iter();
        own.filter(|it| is_within_any(it, session))
            .cloned()
            .collect()
    }
}

fn is_within_any(folder: &FolderUri, others: &[FolderUri]) -> bool {
    others.iter().any(|other| folder.is_within(other))
}

/// A chat as the catalog knows it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ChatInfo {
    /// Unique within the session.
    pub id: ChatId,
    /// The part it plays.
    pub kind: ChatKind,
    /// Its URI.
    pub resource: ChatUri,
    /// The link that opens it.
    pub open_link: SessionLink,
    /// The first 200 characters of its title. The catalog has none for a subagent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub title: Option<Title>,
    /// How it came to be, if known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub origin: Option<ChatOrigin>,
    /// The last turn that it took over from another chat.
    #[serde(rename = "inheritedTurnId", skip_serializing_if = "Option::is_none")]
    pub inherited_turn: Option<TurnId>,
    /// The provider's conversation behind it, if that is known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub backing: Option<Backing>,
}

impl ChatInfo {
    #[doc(hidden)]
    pub fn new(session: &SessionUri, entry: ChatEntry, title: Option<Title>) -> Self {
        Self {
            resource: session.chat(&entry.id),
            open_link: session.link().with_chat(entry.id.clone()),
            id: entry.id,
            kind: entry.kind,
            title,
            origin: entry.origin,
            inherited_turn: entry.inherited_turn,
            backing: entry.backing,
        }
    }
}

/// A chat with its turns. Its JSON is the chat state of the Agent Host Protocol, with additions.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Chat {
    /// Unique within the session.
    pub id: ChatId,
    /// The part it plays.
    pub kind: ChatKind,
    /// Its URI.
    pub resource: ChatUri,
    /// The link that opens it.
    pub open_link: SessionLink,
    /// Its title, or nothing.
    pub title: String,
    /// What it is doing.
    #[serde(rename = "status", serialize_with = "status_bits")]
    pub activity: Activity,
    /// The time of its last conversation activity.
    pub modified_at: Timestamp,
    /// How it came to be, if known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub origin: Option<ChatOrigin>,
    /// The finished turns, oldest first.
    pub turns: Vec<Turn>,
    /// The turn that is running.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub active_turn: Option<Turn>,
    /// The messages whose turns have not begun, in order.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub queued_messages: Vec<crate::QueuedMessage>,
}

impl Chat {
    /// A transcript cannot tell a running turn from a killed one, so silence has to.
    const LONGEST_SILENCE: Duration = Duration::from_mins(15);

    /// The chat as it stands at `now`.
    #[doc(hidden)]
    pub fn at(now: Timestamp, record: ChatRecord, mut turns: Vec<Turn>) -> Self {
        let recent =
            record.activity.is_running() || now.since(record.modified_at) < Self::LONGEST_SILENCE;
        let active_turn = turns.pop_if(|last| recent && last.state == TurnState::InProgress);
        turns.iter_mut().for_each(Turn::close);
        let ChatEntry {
            id, kind, origin, ..
        } = record.entry;
        Self {
            resource: record.session.chat(&id),
            open_link: record.session.link().with_chat(id.clone()),
            id,
            kind,
            title: record.title.map(|it| it.to_string()).unwrap_or_default(),
            activity: match active_turn {
                Some(_) if !record.activity.is_running() => Activity::InProgress,
                _ => record.activity,
            },
            modified_at: record.modified_at,
            origin,
            turns,
            active_turn,
            queued_messages: Vec::new(),
        }
    }

    /// The finished turns, then the running one.
    pub fn all_turns(&self) -> impl Iterator<Item = &Turn> {
        self.turns.iter().chain(&self.active_turn)
    }
}

#[expect(
    clippy::trivially_copy_pass_by_ref,
    reason = "serde passes a reference"
)]
fn status_bits<S: Serializer>(activity: &Activity, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_u8(activity.bits())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Message;

    fn record() -> ChatRecord {
        let entry = ChatEntry::new(
            ChatId::default_chat(),
            ChatKind::Default,
            StorageId::new("s"),
        );
        ChatRecord::new("claude:/a".parse().unwrap(), entry, Timestamp::default())
    }

    fn open_chat_after(minutes: i64) -> Chat {
        let turn = Turn::new(TurnId::new("t"), Message::user("Hi"));
        Chat::at(
            Timestamp::from_millis(minutes * 60_000),
            record(),
            vec![turn],
        )
    }

    #[test]
    fn a_chats_folders_stay_within_its_sessions() {
        let folders = |paths: &[&str]| {
            paths
                .iter()
                .map(|it| FolderUri::parse(it).unwrap())
                .collect::<Vec<_>>()
        };
        let (mut chat, session) = (record(), folders(&["/a", "/b"]));
        assert_eq!(chat.folders(&session), session);
        assert!(chat.limit_to(folders(&["/ab"]), &session).is_err());
        chat.limit_to(folders(&["/a/sub", "/b"]), &session).unwrap();
        assert_eq!(chat.folders(&session[..1]), folders(&["/a/sub"]));
    }

    #[test]
    fn a_recent_turn_without_an_end_is_active() {
        let chat = open_chat_after(1);
        assert!(chat.turns.is_empty() && chat.active_turn.is_some());
        assert_eq!(serde_json::to_value(chat).unwrap()["status"], 8);
    }

    #[test]
    fn after_a_long_silence_it_is_cancelled() {
        let chat = open_chat_after(15);
        assert_eq!((chat.activity, chat.active_turn), (Activity::Idle, None));
        assert_eq!(chat.turns[0].state, TurnState::Cancelled);
    }
}
