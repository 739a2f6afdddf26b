//! A message and everything that the agent did in answer.

use serde::{Deserialize, Serialize};

use crate::{Message, MessageOrigin, Meta, PartId, Timestamp, ToolCall, TurnId, Usage};

/// A message and everything that the agent did in answer.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Turn {
    /// Unique within the chat.
    pub id: TurnId,
    /// Other ids of a recorded turn, such as an id that the agent assigned after the turn began.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub aliases: Vec<TurnId>,
    /// Whether and how the turn ended.
    pub state: TurnState,
    /// When the message was sent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub started_at: Option<Timestamp>,
    /// Milliseconds from the start to the last activity.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub duration: Option<u64>,
    /// The message that started the turn.
    pub message: Message,
    /// The answer, in order.
    pub response_parts: Vec<ResponsePart>,
    /// The tokens of all the turn's model calls, excluding those of subagents.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub usage: Option<Usage>,
    /// The host's own data.
    #[serde(rename = "_meta", default, skip_serializing_if = "Meta::is_empty")]
    pub meta: Meta,
}

/// Whether and how a turn ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum TurnState {
    /// The turn has not ended. Only a chat's last turn can be in this state.
    InProgress,
    /// The agent finished.
    Complete,
    /// The turn was interrupted, or its transcript has no end.
    Cancelled,
    /// The turn failed, or the process that was recording it died.
    Error,
}

/// One piece of an answer.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(
    tag = "kind",
    rename_all = "camelCase",
    rename_all_fields = "camelCase"
)]
#[non_exhaustive]
pub enum ResponsePart {
    /// The agent's reply text.
    #[non_exhaustive]
    Markdown {
        /// Unique within the turn.
        id: PartId,
        /// The text.
        content: String,
        /// The host's own data.
        #[serde(rename = "_meta", default, skip_serializing_if = "Meta::is_empty")]
        meta: Meta,
    },
    /// The model's thinking.
    #[non_exhaustive]
    Reasoning {
        /// Unique within the turn.
        id: PartId,
        /// The text.
        content: String,
        /// The host's own data.
        #[serde(rename = "_meta", default, skip_serializing_if = "Meta::is_empty")]
        meta: Meta,
    },
    /// A tool call with its result.
    #[non_exhaustive]
    ToolCall {
        /// The call.
        tool_call: Box<ToolCall>,
    },
    /// A failure.
    #[non_exhaustive]
    Error {
        /// What went wrong.
        error: ErrorInfo,
        /// The host's own data.
        #[serde(rename = "_meta", default, skip_serializing_if = "Meta::is_empty")]
        meta: Meta,
    },
    /// Something that the harness did, such as a compaction or a local command, or a message that
    /// the harness passed on without starting a turn.
    #[non_exhaustive]
    SystemNotification {
        /// The notice. The first line is a summary.
        content: String,
        /// Who wrote the text, or `None` for the harness itself. Set for a person's answer in a
        /// tool's dialog, and for a message from another agent.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        origin: Option<MessageOrigin>,
        /// The host's own data.
        #[serde(rename = "_meta", default, skip_serializing_if = "Meta::is_empty")]
        meta: Meta,
    },
}

impl ResponsePart {
    /// A notice of something that the harness did. The first line is a summary.
    pub fn notice(content: impl Into<String>) -> Self {
        Self::SystemNotification {
            content: content.into(),
            origin: None,
            meta: Meta::new(),
        }
    }

    /// Text from a person or another agent that started no turn. Unlike other notices, this text is
    /// indexed for search.
    pub fn notice_from(origin: MessageOrigin, content: impl Into<String>) -> Self {
        Self::SystemNotification {
            content: content.into(),
            origin: Some(origin),
            meta: Meta::new(),
        }
    }

    /// The host's own data on this part.
    pub fn meta(&self) -> &Meta {
        match self {
            Self::Markdown { meta, .. }
            | Self::Reasoning { meta, .. }
            | Self::Error { meta, .. }
            | Self::SystemNotification { meta, .. } => meta,
            Self::ToolCall { tool_call } => &tool_call.meta,
        }
    }

    /// The host's own data on this part, to change it.
    pub fn meta_mut(&mut self) -> &mut Meta {
        match self {
            Self::Markdown { meta, .. }
            | Self::Reasoning { meta, .. }
            | Self::Error { meta, .. }
            | Self::SystemNotification { meta, .. } => meta,
            Self::ToolCall { tool_call } => &mut tool_call.meta,
        }
    }
}

/// Why a turn failed.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ErrorInfo {
    /// The provider's name for this kind of failure.
    pub error_type: String,
    /// The provider's explanation.
    pub message: String,
}

impl ErrorInfo {
    /// The error type for a turn whose stream ended before the turn did.
    #[doc(hidden)]
    pub const STREAM_ENDED: &str = "streamEnded";
    /// The error type for a turn whose recording process died.
    #[doc(hidden)]
    pub const PROCESS_DIED: &str = "processDied";

    /// A failure of the given kind.
    pub fn new(error_type: impl Into<String>, message: impl Into<String>) -> Self {
        Self {
            error_type: error_type.into(),
            message: message.into(),
        }
    }
}

impl Turn {
    /// A turn that has just started.
    pub fn new(id: TurnId, message: Message) -> Self {
        Self {
            id,
            aliases: Vec::new(),
            state: TurnState::InProgress,
            started_at: None,
            duration: None,
            message,
            response_parts: Vec::new(),
            usage: None,
            meta: Meta::new(),
        }
    }

    /// A complete turn in which the agent answered a person with text.
    pub fn exchange(id: TurnId, prompt: impl Into<String>, reply: impl Into<String>) -> Self {
        let mut turn = Self::new(id, Message::user(prompt));
        turn.push_markdown(reply);
        turn.state = TurnState::Complete;
        turn
    }

    /// The time of the turn's last activity, if the start time is known.
    pub fn ended_at(&self) -> Option<Timestamp> {
        let start = self.started_at?.as_millis();
        let end = start.saturating_add_unsigned(self.duration.unwrap_or(0));
        Some(Timestamp::from_millis(end))
    }

    /// Whether the turn has no message or answer, and only holds notices from before the first
    /// prompt.
    pub fn is_preamble(&self) -> bool {
        let is_notice = |part| matches!(part, &ResponsePart::SystemNotification { .. });
        let parts = &self.response_parts;
        self.message.origin == MessageOrigin::SystemNotification
            && self.message.is_empty()
            && !parts.is_empty()
            && parts.iter().all(is_notice)
    }

    /// Adds another id for this turn, unless it is already known.
    #[doc(hidden)]
    pub fn add_alias(&mut self, id: TurnId) {
        if !self.ids().any(|known| *known == id) {
            self.aliases.push(id);
        }
    }

    pub(crate) fn ids(&self) -> impl Iterator<Item = &TurnId> {
        std::iter::once(&self.id).chain(&self.aliases)
    }

    /// Appends reply text.
    pub fn push_markdown(&mut self, content: impl Into<String>) {
        let id = self.next_part_id();
        let content = content.into();
        self.response_parts.push(ResponsePart::Markdown {
            id,
            content,
            meta: Meta::new(),
        });
    }

    /// Appends the model's thinking.
    pub fn push_reasoning(&mut self, content: impl Into<String>) {
        let id = self.next_part_id();
        let content = content.into();
        self.response_parts.push(ResponsePart::Reasoning {
            id,
            content,
            meta: Meta::new(),
        });
    }

    /// Appends a tool call.
    pub fn push_tool_call(&mut self, call: ToolCall) {
        let tool_call = Box::new(call);
        self.response_parts
            .push(ResponsePart::ToolCall { tool_call });
    }

    /// Ends the turn with a failure as its last part.
    pub fn fail(&mut self, error: ErrorInfo) {
        self.response_parts.push(ResponsePart::Error {
            error,
            meta: Meta::new(),
        });
        self.state = TurnState::Error;
    }

    /// The text of the answer, with a blank line between its parts.
    pub fn reply(&self) -> String {
        let texts = self.response_parts.iter().filter_map(|part| match part {
            ResponsePart::Markdown { content, .. } if !content.is_empty() => Some(content.as_str()),
            _ => None,
        });
        texts.collect::<Vec<_>>().join("\n\n")
    }

    /// The turn's tool calls, in order.
    pub fn tool_calls(&self) -> impl Iterator<Item = &ToolCall> {
        self.response_parts.iter().filter_map(|part| match part {
            ResponsePart::ToolCall { tool_call } => Some(&**tool_call),
            _ => None,
        })
    }

    pub(crate) fn tool_calls_mut(&mut self) -> impl DoubleEndedIterator<Item = &mut ToolCall> {
        let parts = self.response_parts.iter_mut();
        parts.filter_map(|part| match part {
            ResponsePart::ToolCall { tool_call } => Some(&mut **tool_call),
            _ => None,
        })
    }

    /// Finalises the turn. Cancels the turn if it has not ended, and any calls without a result.
    #[doc(hidden)]
    pub fn close(&mut self) {
        if self.state == TurnState::InProgress {
            self.state = TurnState::Cancelled;
        }
        self.tool_calls_mut().for_each(ToolCall::skip_if_running);
    }

    fn next_part_id(&self) -> PartId {
        PartId::at(self.response_parts.len())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::{ToolCallId, ToolContent};

    #[test]
    fn json_has_the_shape_of_the_agent_host_protocol() {
        let mut turn = Turn::new(TurnId::new("t1"), Message::user("Hi"));
        let mut call = ToolCall::running(ToolCallId::new("c1"), "bash");
        call.content.push(ToolContent::text("ok"));
        call.complete(true);
        turn.push_markdown("Hello");
        turn.push_tool_call(call);
        turn.push_tool_call(ToolCall::running(ToolCallId::new("c2"), "view"));
        turn.close();

        let expected = json!({
            "id": "t1",
            "state": "cancelled",
            "message": {"text": "Hi", "origin": {"kind": "user"}},
            "responseParts": [
                {"kind": "markdown", "id": "p0", "content": "Hello"},
                {"kind": "toolCall", "toolCall": {
                    "toolCallId": "c1", "toolName": "bash", "displayName": "bash",
                    "invocationMessage": "bash", "status": "completed", "success": true,
                    "pastTenseMessage": "Ran bash", "confirmed": "not-needed",
                    "content": [{"type": "text", "text": "ok"}],
                }},
                {"kind": "toolCall", "toolCall": {
                    "toolCallId": "c2", "toolName": "view", "displayName": "view",
                    "invocationMessage": "view", "status": "cancelled", "reason": "skipped",
                }},
            ],
        });
        assert_eq!(serde_json::to_value(&turn).unwrap(), expected);
        assert_eq!(serde_json::from_value::<Turn>(expected).unwrap(), turn);
    }
}
