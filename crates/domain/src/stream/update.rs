//! The output of the stream machine.

use serde::{Deserialize, Serialize};

use super::{Action, Fact};
use crate::{ChatId, ChatOrigin, NativeId, Title, ToolCallId, ToolContent, TurnId};

/// A change caused by an agent's events.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(
    tag = "type",
    content = "data",
    rename_all = "camelCase",
    rename_all_fields = "camelCase"
)]
#[non_exhaustive]
pub enum Update {
    /// A chat changed.
    #[non_exhaustive]
    Action {
        /// The chat.
        chat: ChatId,
        /// The action.
        action: Action,
    },
    /// A subagent started. Sent before any action on its chat. The session may already have that
    /// chat.
    Spawned(Spawned),
    /// The running turn has a new entry in its [`aliases`](crate::Turn::aliases).
    #[non_exhaustive]
    TurnNamed {
        /// The chat.
        chat: ChatId,
        /// The turn.
        turn: TurnId,
        /// The provider's id for the turn.
        alias: TurnId,
    },
    /// A finished call of the running turn has more output. The protocol has no action for this.
    #[non_exhaustive]
    LateToolOutput {
        /// The chat.
        chat: ChatId,
        /// The call.
        call: ToolCallId,
        /// The call's full output.
        content: Vec<ToolContent>,
    },
    /// Information about the conversation as a whole.
    Fact(Fact),
    /// Events were dropped, because their subagent never started.
    #[non_exhaustive]
    Discarded {
        /// The subagent.
        agent: NativeId,
        /// The number of dropped events.
        events: usize,
    },
}

/// The chat of a subagent that has started.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Spawned {
    /// The chat's id. An import of the transcript produces the same id.
    pub chat: ChatId,
    /// The call that started the subagent, if known.
    pub origin: Option<ChatOrigin>,
    /// The name that the parent gave the subagent.
    pub title: Option<Title>,
}
