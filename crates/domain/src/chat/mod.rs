//! Chats, their turns, and the items stored with them.

pub(crate) mod activity;
pub(crate) mod changes;
mod content;
mod entry;
pub(crate) mod items;
pub(crate) mod message;
pub(crate) mod meta;
pub(crate) mod queue;
mod record;
mod status_bits;
pub(crate) mod tool_call;
pub(crate) mod turn;
pub(crate) mod usage;

use std::time::Duration;

use serde::{Deserialize, Serialize};

pub use entry::{Backing, ChatEntry, ChatKind, ChatOrigin, Selection};
pub use record::ChatRecord;

use crate::{
    Activity, ChatId, ChatUri, SessionLink, SessionUri, Timestamp, Title, Turn, TurnId, TurnState,
};

/// The catalog's information about a chat.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ChatInfo {
    /// Unique within the session.
    pub id: ChatId,
    /// The chat's role in its session.
    pub kind: ChatKind,
    /// The chat's URI.
    pub resource: ChatUri,
    /// The link that opens the chat.
    pub open_link: SessionLink,
    /// The chat's title. The catalog holds the first 200 characters, and no title for a subagent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub title: Option<Title>,
    /// How the chat was created, if known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub origin: Option<ChatOrigin>,
    /// The last turn that was copied from another chat.
    #[serde(rename = "inheritedTurnId", skip_serializing_if = "Option::is_none")]
    pub inherited_turn: Option<TurnId>,
    /// The provider's conversation, if known.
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
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Chat {
    /// Unique within the session.
    pub id: ChatId,
    /// The chat's role in its session.
    pub kind: ChatKind,
    /// The chat's URI.
    pub resource: ChatUri,
    /// The link that opens the chat.
    pub open_link: SessionLink,
    /// The chat's title, or an empty string.
    pub title: String,
    /// What the chat is doing.
    #[serde(rename = "status", with = "status_bits")]
    pub activity: Activity,
    /// The time of the chat's last conversation activity.
    pub modified_at: Timestamp,
    /// How the chat was created, if known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub origin: Option<ChatOrigin>,
    /// How many earlier turns a paged snapshot leaves out.
    #[serde(default, skip_serializing_if = "crate::json::is_default")]
    pub omitted_turns: u32,
    /// The finished turns, oldest first.
    pub turns: Vec<Turn>,
    /// The turn that is running.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub active_turn: Option<Turn>,
    /// The messages whose turns have not begun, in order.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub queued_messages: Vec<crate::QueuedMessage>,
}

impl Chat {
    /// A transcript does not show whether an unfinished turn is still running or was killed. After
    /// this long without activity, the turn counts as cancelled.
    const INACTIVITY_TIMEOUT: Duration = Duration::from_mins(15);

    /// Builds the chat's state at the time `now`.
    #[doc(hidden)]
    pub fn at(now: Timestamp, record: ChatRecord, mut turns: Vec<Turn>) -> Self {
        let recent = record.activity.is_running()
            || now.since(record.modified_at) < Self::INACTIVITY_TIMEOUT;
        let active_turn = turns.pop_if(|last| recent && last.state == TurnState::InProgress);
        turns.iter_mut().for_each(Turn::close);
        Self {
            resource: record.session.chat(&record.entry.id),
            open_link: record.session.link().with_chat(record.entry.id.clone()),
            id: record.entry.id,
            kind: record.entry.kind,
            title: record.title.map(|it| it.to_string()).unwrap_or_default(),
            activity: match active_turn {
                Some(_) if !record.activity.is_running() => Activity::InProgress,
                _ => record.activity,
            },
            modified_at: record.modified_at,
            origin: record.entry.origin,
            omitted_turns: 0,
            turns,
            active_turn,
            queued_messages: Vec::new(),
        }
    }

    /// The finished turns, then the running turn.
    pub fn all_turns(&self) -> impl Iterator<Item = &Turn> {
        self.turns.iter().chain(&self.active_turn)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{FolderUri, Message, StorageId};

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
        let mut chat = record();
        let session = folders(&["/a", "/b"]);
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
    fn an_inactive_turn_without_an_end_is_cancelled() {
        let chat = open_chat_after(15);
        assert_eq!((chat.activity, chat.active_turn), (Activity::Idle, None));
        assert_eq!(chat.turns[0].state, TurnState::Cancelled);
    }
}
