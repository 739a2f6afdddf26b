//! Provider-independent events that describe what an agent does.

use serde::{Deserialize, Serialize};

use crate::{
    ChatUri, Confirmation, ErrorInfo, Message, Meta, NativeId, Timestamp, Title, ToolCallId,
    ToolContent, TurnId, Usage,
};

/// Something that an agent or one of its subagents did.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct AgentEvent {
    /// The subagent, or `None` for the root agent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub agent: Option<NativeId>,
    /// When the event happened, if the provider reports a time.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub at: Option<Timestamp>,
    /// What happened.
    #[serde(flatten)]
    pub kind: EventKind,
}

/// What an agent did.
///
/// At a minimum, an adapter sends `UserMessage`, `TextDelta` and `Idle`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(
    tag = "type",
    content = "data",
    rename_all = "camelCase",
    rename_all_fields = "camelCase"
)]
#[non_exhaustive]
pub enum EventKind {
    /// The host starts a turn whose message the provider will echo later. After a cancellation,
    /// output is still ignored until that echo or a new model call. For a provider that does not
    /// echo, send `UserMessage` instead.
    #[non_exhaustive]
    TurnRequested {
        /// The turn's id. Generated if `None`.
        turn: Option<TurnId>,
        /// The message that was sent.
        message: Message,
    },
    /// The agent accepted a message, which completes any running turn and starts a new turn. A
    /// system notification starts a turn only if none is running, and is a notice otherwise.
    #[non_exhaustive]
    UserMessage {
        /// The turn's id. Generated if `None`.
        turn: Option<TurnId>,
        /// The message that was sent.
        message: Message,
    },
    /// The provider's own id for the running turn.
    TurnNamed(TurnId),
    /// A model call begins. If no turn is running, one starts with an empty message.
    RoundStarted,
    /// A piece of the answer.
    TextDelta(String),
    /// A piece of the model's thinking.
    ReasoningDelta(String),
    /// A complete message, which may repeat text already sent as deltas.
    Text(String),
    /// A complete reasoning block, which may repeat text already sent as deltas.
    Reasoning(String),
    /// The message has ended, as when the model calls tools. Further text starts a new part.
    MessageEnded,
    /// Something that the harness did during the running turn.
    Notice(String),
    /// A tool call is announced. Repeats are harmless until the call returns. After that, the same
    /// id starts a new call.
    ToolStarted(ToolRequest),
    /// A piece of a call's arguments. The message that makes the call may still be incomplete.
    #[non_exhaustive]
    ToolInput {
        /// The call.
        call: ToolCallId,
        /// The tool's name. Deltas that arrive before the name is known are dropped.
        name: Option<String>,
        /// The next piece of the arguments.
        delta: String,
    },
    /// A call has its arguments and is running. `ToolStarted` is optional, and a repeat updates the
    /// call.
    ToolReady(ToolRequest),
    /// A call is waiting for approval. `ToolStarted` is optional.
    PermissionRequested(ToolRequest),
    /// The answer for a call that waits for approval.
    #[non_exhaustive]
    PermissionAnswered {
        /// The call.
        call: ToolCallId,
        /// The answer.
        permission: Permission,
    },
    /// A call returned. Ignored if the call is unknown or was denied.
    #[non_exhaustive]
    ToolFinished {
        /// The call.
        call: ToolCallId,
        /// Whether the call succeeded.
        success: bool,
        /// The call's output.
        content: Vec<ToolContent>,
    },
    /// The full output of a call that kept running after it was reported as finished.
    #[non_exhaustive]
    LateToolOutput {
        /// The call.
        call: ToolCallId,
        /// Replaces the call's earlier output.
        content: Vec<ToolContent>,
    },
    /// Adds the host's own data to the running turn.
    TurnMeta(Meta),
    /// Adds the host's own data to the text that is being streamed, and ends that part. If there is no
    /// such text, it adds an empty part.
    TextMeta(Meta),
    /// Like [`TextMeta`](Self::TextMeta), for the model's thinking. Send a signature this way.
    ReasoningMeta(Meta),
    /// Adds the host's own data to a call that was announced.
    #[non_exhaustive]
    ToolMeta {
        /// The call.
        call: ToolCallId,
        /// The data.
        meta: Meta,
    },
    /// A running call has started a subagent whose chat is recorded separately.
    #[doc(hidden)]
    #[non_exhaustive]
    SubagentLinked {
        /// The call.
        call: ToolCallId,
        /// The subagent's chat.
        chat: ChatUri,
        /// The subagent's title.
        title: String,
    },
    /// Tokens to add to the running turn.
    Usage(Usage),
    /// The event's agent starts, or is given another task.
    SubagentStarted(SubagentStart),
    /// The event's agent seems to be done. Its turn ends after a quiet period.
    SubagentEnded(Outcome),
    /// What the provider's task list says about the event's agent.
    #[non_exhaustive]
    SubagentListed {
        /// The recording's `revision` before the list was read. Used to ignore an outdated list.
        revision: u64,
        /// `None` if the agent is still running.
        outcome: Option<Outcome>,
    },
    /// The agent has finished its turn.
    Idle,
    /// The agent has stopped after a cancellation. A requested turn that the provider has not
    /// started stays open.
    Aborted,
    /// The turn is cancelled. For the root agent, the turns of all subagents are cancelled too.
    Cancelled,
    /// The turn failed.
    Failed(ErrorInfo),
    /// Information about the conversation as a whole.
    Fact(Fact),
}

/// Information that a stream gives about its conversation.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(
    tag = "type",
    content = "data",
    rename_all = "camelCase",
    rename_all_fields = "camelCase"
)]
#[non_exhaustive]
pub enum Fact {
    /// The provider's id for the conversation.
    Backing(NativeId),
    /// The folder that the agent works in, as a path or URI.
    WorkingDirectory(String),
    /// The model that answers. Used for each turn whose usage names no model.
    Model(String),
    /// The title that the agent chose, for the peer chat or else for the session. Never replaces a
    /// title that a person chose.
    Title(Title),
}

/// How a turn ended.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(
    tag = "type",
    content = "data",
    rename_all = "camelCase",
    rename_all_fields = "camelCase"
)]
#[non_exhaustive]
pub enum Outcome {
    /// The agent finished.
    Complete,
    /// The turn was interrupted.
    Cancelled,
    /// The turn failed.
    Failed(ErrorInfo),
}

/// The answer to a request for approval.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(
    tag = "type",
    content = "data",
    rename_all = "camelCase",
    rename_all_fields = "camelCase"
)]
#[non_exhaustive]
pub enum Permission {
    /// The call may run, for this reason.
    Granted(Confirmation),
    /// The call may not run.
    Denied,
}

/// A tool call that the model makes. A field that is `None` keeps its value from earlier events.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ToolRequest {
    /// The provider's id for the call.
    pub id: ToolCallId,
    /// The tool.
    pub name: String,
    /// A one-line description of the call.
    pub description: Option<String>,
    /// The arguments, usually as JSON text.
    pub input: Option<String>,
}

/// How a subagent starts.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct SubagentStart {
    /// The call that started the subagent.
    pub call: Option<ToolCallId>,
    /// The name that the parent gave the subagent.
    pub title: Option<Title>,
    /// The subagent's task.
    pub prompt: Option<String>,
    /// Whether the subagent is a phase of the root turn, and so ends with that turn.
    #[serde(default)]
    pub is_phase: bool,
}

impl AgentEvent {
    /// An event of the root agent. Its time defaults to the moment when it is fed.
    pub fn new(kind: EventKind) -> Self {
        Self {
            agent: None,
            at: None,
            kind,
        }
    }

    /// Whether the event proves that a conversation exists. The events up to the first such event
    /// identify the conversation, and are used to open a recorded session.
    pub fn shows_conversation(&self) -> bool {
        use EventKind::{Fact, Idle, Usage};
        !matches!(self.kind, Fact(_) | Usage(_) | Idle)
    }

    /// Attributes the event to a subagent.
    #[must_use]
    pub fn by(mut self, agent: impl Into<Option<NativeId>>) -> Self {
        self.agent = agent.into();
        self
    }

    /// Gives the event the provider's time.
    #[must_use]
    pub fn at(mut self, time: impl Into<Option<Timestamp>>) -> Self {
        self.at = time.into();
        self
    }
}

impl From<EventKind> for AgentEvent {
    fn from(kind: EventKind) -> Self {
        Self::new(kind)
    }
}

impl EventKind {
    /// A message that a person typed, for a turn without an id.
    pub fn prompt(text: impl Into<String>) -> Self {
        Self::user_message(None, Message::user(text))
    }

    /// Makes a [`TurnRequested`](Self::TurnRequested).
    pub fn turn_requested(turn: Option<TurnId>, message: Message) -> Self {
        Self::TurnRequested { turn, message }
    }

    /// Makes a [`UserMessage`](Self::UserMessage).
    pub fn user_message(turn: Option<TurnId>, message: Message) -> Self {
        Self::UserMessage { turn, message }
    }

    /// Makes a [`ToolInput`](Self::ToolInput).
    pub fn tool_input(call: ToolCallId, name: Option<String>, delta: impl Into<String>) -> Self {
        let delta = delta.into();
        Self::ToolInput { call, name, delta }
    }

    /// Makes a [`PermissionAnswered`](Self::PermissionAnswered).
    pub fn permission_answered(call: ToolCallId, permission: Permission) -> Self {
        Self::PermissionAnswered { call, permission }
    }

    /// Makes a [`ToolFinished`](Self::ToolFinished).
    pub fn tool_finished(call: ToolCallId, success: bool, content: Vec<ToolContent>) -> Self {
        Self::ToolFinished {
            call,
            success,
            content,
        }
    }

    /// Makes a [`LateToolOutput`](Self::LateToolOutput).
    pub fn late_tool_output(call: ToolCallId, content: Vec<ToolContent>) -> Self {
        Self::LateToolOutput { call, content }
    }

    /// Makes a [`ToolMeta`](Self::ToolMeta).
    pub fn tool_meta(call: ToolCallId, meta: Meta) -> Self {
        Self::ToolMeta { call, meta }
    }

    /// Makes a [`SubagentLinked`](Self::SubagentLinked).
    #[doc(hidden)]
    pub fn subagent_linked(call: ToolCallId, chat: ChatUri, title: impl Into<String>) -> Self {
        let title = title.into();
        Self::SubagentLinked { call, chat, title }
    }

    /// Makes a [`SubagentListed`](Self::SubagentListed).
    pub fn subagent_listed(revision: u64, outcome: Option<Outcome>) -> Self {
        Self::SubagentListed { revision, outcome }
    }
}

impl From<Outcome> for EventKind {
    /// The event that ends a turn in this way.
    fn from(outcome: Outcome) -> Self {
        match outcome {
            Outcome::Complete => Self::Idle,
            Outcome::Cancelled => Self::Cancelled,
            Outcome::Failed(error) => Self::Failed(error),
        }
    }
}

impl ToolRequest {
    /// A call without a description or arguments.
    pub fn new(id: ToolCallId, name: impl Into<String>) -> Self {
        Self {
            id,
            name: name.into(),
            description: None,
            input: None,
        }
    }

    /// Adds a one-line description.
    #[must_use]
    pub fn with_description(mut self, description: impl Into<Option<String>>) -> Self {
        self.description = description.into();
        self
    }

    /// Adds the arguments.
    #[must_use]
    pub fn with_input(mut self, input: impl Into<Option<String>>) -> Self {
        self.input = input.into();
        self
    }
}
