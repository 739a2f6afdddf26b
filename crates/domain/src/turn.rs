//! A message and everything that the agent did in answer.

use std::ops::AddAssign;

use serde::{Deserialize, Serialize};

use crate::{Message, MessageOrigin, PartId, Timestamp, ToolCall, TurnId};

/// A message and everything that the agent did in answer.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Turn {
    /// Unique within the chat.
    pub id: TurnId,
    /// Other ids of a recorded turn, such as the one that its agent gave it after it had begun.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub aliases: Vec<TurnId>,
    /// Whether and how it ended.
    pub state: TurnState,
    /// When the message was sent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub started_at: Option<Timestamp>,
    /// Milliseconds from the start to the last activity.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub duration: Option<u64>,
    /// What started it.
    pub message: Message,
    /// The answer, in order.
    pub response_parts: Vec<ResponsePart>,
    /// The tokens of all its model calls. Subagents count their own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub usage: Option<Usage>,
}

/// Whether and how a turn ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum TurnState {
    /// It has not ended. Only a chat's last turn can be in this state.
    InProgress,
    /// The agent finished.
    Complete,
    /// It was interrupted, or its transcript has no end.
    Cancelled,
    /// It failed, or its process died while it was being recorded.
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
    /// Text for the reader.
    #[non_exhaustive]
    Markdown {
        /// Unique within the turn.
        id: PartId,
        /// The text.
        content: String,
    },
    /// The model's thinking.
    #[non_exhaustive]
    Reasoning {
        /// Unique within the turn.
        id: PartId,
        /// The text.
        content: String,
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
    },
    /// Something that the harness did, such as a compaction or a local command, or words that it
    /// passed on without starting a turn.
    #[non_exhaustive]
    SystemNotification {
        /// The notice. Its first line sums it up.
        content: String,
        /// Whose words these are, unless they are the harness's own. A person's answer in a tool's
        /// dialog has one, and so does a message from another agent.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        origin: Option<MessageOrigin>,
    },
}

impl ResponsePart {
    /// Something that the harness did. The first line sums it up.
    pub fn notice(content: impl Into<String>) -> Self {
        Self::SystemNotification {
            content: content.into(),
            origin: None,
        }
    }

    /// Words of a person or another agent that started no turn. Unlike other notices, they are
    /// searched.
    pub fn notice_from(origin: MessageOrigin, content: impl Into<String>) -> Self {
        Self::SystemNotification {
            content: content.into(),
            origin: Some(origin),
        }
    }
}

/// Why a turn failed.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ErrorInfo {
    /// The provider's name for this kind of failure.
    pub error_type: String,
    /// The provider's explanation.
    pub message: String,
}

impl ErrorInfo {
    /// The type of error of a turn whose stream ended before it did.
    #[doc(hidden)]
    pub const STREAM_ENDED: &str = "streamEnded";
    /// The type of error of a turn whose recording process died.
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

/// Token counts, with the same meaning for every provider.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
#[non_exhaustive]
pub struct Usage {
    /// All input, including what was read from or written to the cache.
    pub input_tokens: u64,
    /// All output, including reasoning.
    pub output_tokens: u64,
    /// The part of the input that was read from the cache.
    pub cache_read_tokens: u64,
    /// The part of the input that was written to the cache.
    pub cache_write_tokens: u64,
    /// The model that answered last.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
}

impl AddAssign for Usage {
    fn add_assign(&mut self, later: Self) {
        let add = |total: &mut u64, more: u64| *total = total.saturating_add(more);
        add(&mut self.input_tokens, later.input_tokens);
        add(&mut self.output_tokens, later.output_tokens);
        add(&mut self.cache_read_tokens, later.cache_read_tokens);
        add(&mut self.cache_write_tokens, later.cache_write_tokens);
        self.model = later.model.or(self.model.take());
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
        }
    }

    /// A complete turn in which the agent answered a person with text.
    pub fn exchange(id: TurnId, prompt: impl Into<String>, reply: impl Into<String>) -> Self {
        let mut turn = Self::new(id, Message::user(prompt));
        turn.push_markdown(reply);
        turn.state = TurnState::Complete;
        turn
    }

    /// The time of its last activity, if its start is known.
    pub fn ended_at(&self) -> Option<Timestamp> {
        let start = self.started_at?.as_millis();
        let end = start.saturating_add_unsigned(self.duration.unwrap_or(0));
        Some(Timestamp::from_millis(end))
    }

    /// Whether it has no message and no answer, and only holds what came before the first prompt.
    pub fn is_preamble(&self) -> bool {
        let is_notice = |part| matches!(part, &ResponsePart::SystemNotification { .. });
        let parts = &self.response_parts;
        self.message.origin == MessageOrigin::SystemNotification
            && self.message.is_empty()
            && !parts.is_empty()
            && parts.iter().all(is_notice)
    }

    /// Notes another id of this turn.
    #[doc(hidden)]
    pub fn add_alias(&mut self, id: TurnId) {
        if !self.ids().any(|known| *known == id) {
            self.aliases.push(id);
        }
    }

    pub(crate) fn ids(&self) -> impl Iterator<Item = &TurnId> {
        std::iter::once(&self.id).chain(&self.aliases)
    }

    /// Appends text for the reader.
    pub fn push_markdown(&mut self, content: impl Into<String>) {
        let (id, content) = (self.next_part_id(), content.into());
        self.response_parts
            .push(ResponsePart::Markdown { id, content });
    }

    /// Appends the model's thinking.
    pub fn push_reasoning(&mut self, content: impl Into<String>) {
        let (id, content) = (self.next_part_id(), content.into());
        self.response_parts
            .push(ResponsePart::Reasoning { id, content });
    }

    /// Appends a tool call.
    pub fn push_tool_call(&mut self, call: ToolCall) {
        let tool_call = Box::new(call);
        self.response_parts
            .push(ResponsePart::ToolCall { tool_call });
    }

    /// Ends the turn with a failure as its last part.
    pub fn fail(&mut self, error: ErrorInfo) {
        self.response_parts.push(ResponsePart::Error { error });
        self.state = TurnState::Error;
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

    /// Makes the turn final: one without an end is cancelled, and so are calls without a result.
    #[doc(hidden)]
    pub fn close(&mut self) {
        if self.state == TurnState::InProgress {
            self.state = TurnState::Cancelled;
        }
        self.tool_calls_mut().for_each(ToolCall::skip_if_running);
    }

    fn next_part_id(&self) -> PartId {
        PartId::new(format!("p{}", self.response_parts.len()))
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
        call.content.push(ToolContent::Text { text: "ok".into() });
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

    #[test]
    fn usage_adds_up_without_overflow_and_keeps_the_last_known_model() {
        let usage = |input_tokens, model: Option<&str>| Usage {
            input_tokens,
            model: model.map(str::to_owned),
            ..Usage::default()
        };
        let mut total = usage(1, Some("small"));
        total += usage(u64::MAX, Some("large"));
        total += usage(1, None);
        assert_eq!(total, usage(u64::MAX, Some("large")));
    }
}
