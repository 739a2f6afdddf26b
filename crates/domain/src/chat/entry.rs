//! A chat as a member of its session.

use serde::{Deserialize, Serialize};

use crate::{ChatId, ChatUri, NativeId, ProviderId, SessionUri, StorageId, ToolCallId, TurnId};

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
    #[non_exhaustive]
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
    #[non_exhaustive]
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
///
/// These two fields are its whole identity, so it will never have more.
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
