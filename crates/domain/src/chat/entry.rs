//! A chat's entry in its session's list of chats.

use serde::{Deserialize, Serialize};

use crate::{ChatId, ChatUri, NativeId, ProviderId, SessionUri, StorageId, ToolCallId, TurnId};

/// A chat's role in its session.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum ChatKind {
    /// The chat that every session has.
    Default,
    /// An additional chat that a person can talk to.
    Peer,
    /// The work of a subagent.
    Subagent,
    /// A peer that another program removed. It is not listed, but its link still opens it.
    Hidden,
}

/// How a chat was created.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(
    tag = "kind",
    rename_all = "camelCase",
    rename_all_fields = "camelCase"
)]
#[non_exhaustive]
pub enum ChatOrigin {
    /// A person started the chat.
    User,
    /// The chat began as a copy of another chat, up to and including a turn.
    #[non_exhaustive]
    Fork {
        /// The source chat.
        chat: ChatUri,
        /// The last turn that was copied.
        turn_id: TurnId,
    },
    /// The chat is a side discussion of one turn of another chat.
    #[non_exhaustive]
    SideChat {
        /// The chat that is being discussed.
        chat: ChatUri,
        /// The turn that is being discussed.
        turn_id: TurnId,
        /// The text that the person had selected.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        selection: Option<Selection>,
    },
    /// A tool call started the chat.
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

    /// A side discussion of a turn of `chat`.
    pub fn side_chat(chat: ChatUri, turn_id: TurnId, selection: Option<Selection>) -> Self {
        Self::SideChat {
            chat,
            turn_id,
            selection,
        }
    }

    /// A chat started by a tool call in `chat`.
    pub fn tool(chat: ChatUri, tool_call_id: ToolCallId) -> Self {
        Self::Tool { chat, tool_call_id }
    }
}

/// Text that a person selected in a turn.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Selection {
    /// The full text.
    pub text: String,
}

impl Selection {
    /// A selection of this text.
    pub fn new(text: impl Into<String>) -> Self {
        Self { text: text.into() }
    }
}

/// The provider's conversation that a chat stands for. No two chats share a backing.
///
/// The two fields fully identify a conversation, so this struct will not gain more.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Backing {
    /// The agent that holds the conversation.
    pub provider: ProviderId,
    /// The provider's id for the conversation.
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

/// A chat's entry in its session's list of chats.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ChatEntry {
    /// Unique within the session.
    pub id: ChatId,
    /// The chat's role in its session.
    pub kind: ChatKind,
    /// The chat's database. The default chat uses the session's database.
    pub storage: StorageId,
    /// How the chat was created, if known.
    pub origin: Option<ChatOrigin>,
    /// The last turn that was copied from another chat.
    pub inherited_turn: Option<TurnId>,
    /// The provider's conversation, if the chat has its own.
    pub backing: Option<Backing>,
}

impl ChatEntry {
    /// The entry of a default chat, which shares its session's database.
    pub fn default_chat(storage: StorageId) -> Self {
        Self::new(ChatId::default_chat(), ChatKind::Default, storage)
    }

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
