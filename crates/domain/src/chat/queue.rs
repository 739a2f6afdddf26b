//! Messages that are queued for an agent.

use serde::{Deserialize, Serialize};

use crate::json::is_default;
use crate::{ItemKind, ItemValue, Message, MessageOrigin, SessionLink, TurnId};

const SENDER_HEADER: &str = "[Message from";
const TEXT_HEADER: &str = "[Text, not a command]";

/// A message in a chat's queue. It stays queued until its turn has ended.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct QueuedMessage {
    /// The id of the message's turn.
    pub id: TurnId,
    /// The message to send.
    pub message: Message,
    /// How the agent's requests for permission are answered.
    pub approve: Approve,
    /// The number of consecutive turns, each started by an agent's message, that led to this turn.
    #[serde(default, skip_serializing_if = "is_default")]
    pub hops: u32,
    /// The chat whose agent sent the message.
    #[serde(default, skip_serializing_if = "is_default")]
    pub sender: Option<SessionLink>,
    /// Whether the agent must treat the message as text, even if it looks like a command.
    #[serde(default, skip_serializing_if = "is_default")]
    pub as_text: bool,
    /// Whether cancellation of the turn was requested.
    #[serde(default, skip_serializing_if = "is_default")]
    pub cancelled: bool,
}

/// How an agent's requests for permission are answered.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum Approve {
    /// The approval handler of the process that runs the turn decides. Without a handler, requests
    /// are denied.
    #[default]
    Ask,
    /// All requests are granted.
    All,
    /// All requests are denied.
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

    /// The message to send to the agent. Agents run a message that starts with `/` or another
    /// symbol as a command, so a header line is prepended to a message that must stay text.
    #[doc(hidden)]
    pub fn outgoing(&self) -> Message {
        let Message { text, origin, .. } = &self.message;
        let first_line = match &self.sender {
            Some(sender) => format!("{SENDER_HEADER} the agent of {sender}]"),
            None if *origin == MessageOrigin::Agent => format!("{SENDER_HEADER} another agent]"),
            None if self.as_text && !text.starts_with(char::is_alphanumeric) => {
                TEXT_HEADER.to_owned()
            }
            None => return self.message.clone(),
        };
        Message {
            text: format!("{first_line}\n\n{text}"),
            ..self.message.clone()
        }
    }
}

/// Removes the header line that [`QueuedMessage::outgoing`] prepends.
pub(crate) fn without_sender_line(text: &str) -> &str {
    let is_added =
        |line: &str| line.starts_with(SENDER_HEADER) && line.ends_with(']') || line == TEXT_HEADER;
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
