//! Messages on their way to an agent.

use serde::{Deserialize, Serialize};

use crate::{ItemKind, ItemValue, Message, TurnId};

/// A message in a chat's queue. It stays there until its turn has ended.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct QueuedMessage {
    /// The id of its turn.
    pub id: TurnId,
    /// What is sent.
    pub message: Message,
    /// How the agent's requests for permission are answered.
    pub approve: Approve,
    /// How many turns in a row, each started by an agent's message, led to this one.
    #[serde(default, skip_serializing_if = "is_default")]
    pub hops: u32,
    /// Whether somebody has asked for its turn to stop.
    #[serde(default, skip_serializing_if = "is_default")]
    pub cancelled: bool,
}

/// How an agent's requests for permission are answered.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum Approve {
    /// By the approval of the process that runs the turn. If that has none, they are denied.
    #[default]
    Ask,
    /// All are granted.
    All,
    /// All are denied.
    None,
}

impl QueuedMessage {
    #[doc(hidden)]
    pub fn new(id: TurnId, message: Message, approve: Approve) -> Self {
        Self {
            id,
            message,
            approve,
            hops: 0,
            cancelled: false,
        }
    }
}

impl ItemValue for QueuedMessage {
    const KIND: ItemKind = ItemKind::QueuedMessage;

    fn name(&self) -> String {
        self.id.to_string()
    }
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
