//! What a chat is doing.

use serde::{Deserialize, Serialize};

use crate::{Turn, TurnState};

/// What a chat is doing. A session shows the greatest activity of its chats, in variant order.
#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum Activity {
    /// Waiting for a message.
    #[default]
    Idle,
    /// Running a turn.
    InProgress,
    /// The last turn failed.
    Error,
    /// Waiting for a person's answer or approval.
    InputNeeded,
}

impl Activity {
    /// Whether a turn is running, even if it waits for an answer.
    pub fn is_running(self) -> bool {
        matches!(self, Self::InProgress | Self::InputNeeded)
    }

    /// The name used in JSON and in filters.
    pub fn name(self) -> &'static str {
        match self {
            Self::Idle => "idle",
            Self::InProgress => "inProgress",
            Self::Error => "error",
            Self::InputNeeded => "inputNeeded",
        }
    }

    /// The activity of a chat that Chatalog is not running, given its last turn. Another program's
    /// turn never counts as running, because nothing would clear that state if the program died.
    #[doc(hidden)]
    pub fn after(last: Option<&Turn>) -> Self {
        match last {
            Some(turn) if turn.state == TurnState::Error => Self::Error,
            _ => Self::Idle,
        }
    }

    /// The status bits of the Agent Host Protocol.
    #[doc(hidden)]
    pub fn bits(self) -> u8 {
        match self {
            Self::Idle => 1,
            Self::Error => 2,
            Self::InProgress => 8,
            Self::InputNeeded => 24,
        }
    }
}
