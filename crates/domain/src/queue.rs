//! Messages on their way to an agent.

use serde::{Deserialize, Serialize};

use crate::{ItemKind, ItemValue, Message, MessageOrigin, SessionLink, TurnId};

const FROM: &str = "[Message from";
const AS_TEXT: &str = "[Text, not a command]";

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
    /// The chat whose agent sent it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub sender: Option<SessionLink>,
    /// Whether the agent must not take it for one of its own commands.
    #[serde(default, skip_serializing_if = "is_default")]
    pub as_text: bool,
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
            sender: None,
            as_text: false,
            cancelled: false,
        }
    }

    /// The message as its agent gets it. Agents run a message that starts with `/` or another sign
    /// as their own command, so one that must stay text gets a first line.
    #[doc(hidden)]
    pub fn outgoing(&self) -> Message {
        let Message { text, origin, .. } = &self.message;
        let first_line = match &self.sender {
            Some(sender) => format!("{FROM} the agent of {sender}]"),
            None if *origin == MessageOrigin::Agent => format!("{FROM} another agent]"),
            None if self.as_text && !text.starts_with(char::is_alphanumeric) => AS_TEXT.to_owned(),
            None => return self.message.clone(),
        };
        Message {
            text: format!("{first_line}\n\n{text}"),
            ..self.message.clone()
        }
    }
}

/// A text without the first line that [`QueuedMessage::outgoing`] gives it.
pub(crate) fn without_sender_line(text: &str) -> &str {
    let is_added = |line: &str| line.starts_with(FROM) && line.ends_with(']') || line == AS_TEXT;
    match text.split_once("\n\n") {
        Some((line, own)) if is_added(line) => own,
        _ => text,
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
