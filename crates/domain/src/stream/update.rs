//! What the machine makes of events.

use super::{Action, Fact};
use crate::{ChatId, ChatOrigin, NativeId, Title, ToolCallId, ToolContent, TurnId};

/// What came of an agent's events.
#[derive(Debug, Clone, PartialEq, Eq)]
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
    /// A subagent started, whose chat the session may have already. It comes before that chat's actions.
    Spawned(Spawned),
    /// The running turn got one more of its [`aliases`](crate::Turn::aliases).
    #[non_exhaustive]
    TurnNamed {
        /// The chat.
        chat: ChatId,
        /// The turn.
        turn: TurnId,
        /// The provider's id for it.
        alias: TurnId,
    },
    /// A finished call of the running turn has more output, which no action can tell.
    #[non_exhaustive]
    LateToolOutput {
        /// The chat.
        chat: ChatId,
        /// The call.
        call: ToolCallId,
        /// Its whole output.
        content: Vec<ToolContent>,
    },
    /// Something about the conversation as a whole.
    Fact(Fact),
    /// Events were given up, because their subagent never started.
    #[non_exhaustive]
    Discarded {
        /// The subagent.
        agent: NativeId,
        /// How many.
        events: usize,
    },
}

/// The chat of a subagent that has started.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Spawned {
    /// The id that an import of the transcript gives it too.
    pub chat: ChatId,
    /// The call that started it, if that is known.
    pub origin: Option<ChatOrigin>,
    /// What its parent calls it.
    pub title: Option<Title>,
}
