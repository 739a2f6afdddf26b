//! Changes to a chat. Their JSON is that of the Agent Host Protocol.

use serde::{Deserialize, Serialize};

use crate::{
    CancelReason, ChatUri, Confirmation, ErrorInfo, Message, Meta, PartId, ResponsePart, Timestamp,
    ToolCallId, ToolContent, TurnId, Usage,
};

/// One change to a chat. Each variant but `Meta` is the Agent Host Protocol's action of the same name.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all_fields = "camelCase")]
#[non_exhaustive]
#[expect(missing_docs, reason = "the fields are the protocol's")]
pub enum Action {
    /// Starts a turn.
    #[serde(rename = "chat/turnStarted")]
    #[non_exhaustive]
    TurnStarted {
        turn_id: TurnId,
        started_at: Timestamp,
        message: Message,
    },
    /// Appends text, thinking or a notice.
    #[serde(rename = "chat/responsePart")]
    #[non_exhaustive]
    ResponsePart { turn_id: TurnId, part: ResponsePart },
    /// Extends a markdown part.
    #[serde(rename = "chat/delta")]
    #[non_exhaustive]
    Delta {
        turn_id: TurnId,
        part_id: PartId,
        content: String,
    },
    /// Extends a reasoning part.
    #[serde(rename = "chat/reasoning")]
    #[non_exhaustive]
    Reasoning {
        turn_id: TurnId,
        part_id: PartId,
        content: String,
    },
    /// Appends a tool call whose arguments have not arrived yet.
    #[serde(rename = "chat/toolCallStart")]
    #[non_exhaustive]
    ToolCallStart {
        turn_id: TurnId,
        tool_call_id: ToolCallId,
        tool_name: String,
        display_name: String,
    },
    /// Extends a call's arguments.
    #[serde(rename = "chat/toolCallDelta")]
    #[non_exhaustive]
    ToolCallDelta {
        turn_id: TurnId,
        tool_call_id: ToolCallId,
        content: String,
    },
    /// Starts a call if `confirmed` is set. Otherwise the call waits for approval.
    #[serde(rename = "chat/toolCallReady")]
    #[non_exhaustive]
    ToolCallReady {
        turn_id: TurnId,
        tool_call_id: ToolCallId,
        invocation_message: String,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        tool_input: Option<String>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        confirmed: Option<Confirmation>,
    },
    /// Approves or denies a waiting call.
    #[serde(rename = "chat/toolCallConfirmed")]
    #[non_exhaustive]
    ToolCallConfirmed {
        turn_id: TurnId,
        tool_call_id: ToolCallId,
        approved: bool,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        confirmed: Option<Confirmation>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        reason: Option<CancelReason>,
    },
    /// Replaces the content of a running call.
    #[serde(rename = "chat/toolCallContentChanged")]
    #[non_exhaustive]
    ToolCallContentChanged {
        turn_id: TurnId,
        tool_call_id: ToolCallId,
        content: Vec<ToolContent>,
    },
    /// Gives a call its result.
    #[serde(rename = "chat/toolCallComplete")]
    #[non_exhaustive]
    ToolCallComplete {
        turn_id: TurnId,
        tool_call_id: ToolCallId,
        result: ToolResult,
    },
    /// Adds the host's own data to a part or a call, or else to the turn.
    #[serde(rename = "chatalog/meta")]
    #[non_exhaustive]
    Meta {
        turn_id: TurnId,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        part_id: Option<PartId>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        tool_call_id: Option<ToolCallId>,
        meta: Meta,
    },
    /// Replaces the turn's token counts.
    #[serde(rename = "chat/usage")]
    #[non_exhaustive]
    Usage { turn_id: TurnId, usage: Usage },
    /// Ends the turn after `duration` milliseconds.
    #[serde(rename = "chat/turnComplete")]
    #[non_exhaustive]
    TurnComplete { turn_id: TurnId, duration: u64 },
    /// Ends the turn as interrupted.
    #[serde(rename = "chat/turnCancelled")]
    #[non_exhaustive]
    TurnCancelled { turn_id: TurnId, duration: u64 },
    /// Ends the turn as failed.
    #[serde(rename = "chat/error")]
    #[non_exhaustive]
    Error {
        turn_id: TurnId,
        duration: u64,
        part: ErrorPart,
    },
}

/// What a call returned.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ToolResult {
    /// Whether the call succeeded.
    pub success: bool,
    /// A one-line summary of what the call did.
    pub past_tense_message: String,
    /// The call's output.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub content: Vec<ToolContent>,
}

/// The last part of a turn that failed.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename = "error")]
#[non_exhaustive]
pub struct ErrorPart {
    /// What went wrong.
    pub error: ErrorInfo,
}

/// One line of an action log.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ActionRecord {
    /// The chat.
    pub channel: ChatUri,
    /// The change to the chat.
    pub action: Action,
}

impl Action {
    /// Creates a `Delta`. Public for the contract tests of stores.
    #[doc(hidden)]
    pub fn delta(turn_id: TurnId, part_id: PartId, content: String) -> Self {
        Self::Delta {
            turn_id,
            part_id,
            content,
        }
    }

    /// The turn that the action is about.
    pub fn turn_id(&self) -> &TurnId {
        match self {
            Self::TurnStarted { turn_id, .. }
            | Self::ResponsePart { turn_id, .. }
            | Self::Delta { turn_id, .. }
            | Self::Reasoning { turn_id, .. }
            | Self::ToolCallStart { turn_id, .. }
            | Self::ToolCallDelta { turn_id, .. }
            | Self::ToolCallReady { turn_id, .. }
            | Self::ToolCallConfirmed { turn_id, .. }
            | Self::ToolCallContentChanged { turn_id, .. }
            | Self::ToolCallComplete { turn_id, .. }
            | Self::Meta { turn_id, .. }
            | Self::Usage { turn_id, .. }
            | Self::TurnComplete { turn_id, .. }
            | Self::TurnCancelled { turn_id, .. }
            | Self::Error { turn_id, .. } => turn_id,
        }
    }

    /// Whether the turn is over after this action.
    pub fn ends_turn(&self) -> bool {
        matches!(
            self,
            Self::TurnComplete { .. } | Self::TurnCancelled { .. } | Self::Error { .. }
        )
    }
}

impl ActionRecord {
    /// An action on the chat with this URI.
    pub fn new(channel: ChatUri, action: Action) -> Self {
        Self { channel, action }
    }
}
