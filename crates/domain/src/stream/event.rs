//! What agents do, in words that fit any provider.

use crate::{
    Confirmation, ErrorInfo, Message, NativeId, Timestamp, Title, ToolCallId, ToolContent, TurnId,
    Usage,
};

/// Something that an agent or one of its subagents did.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct AgentEvent {
    /// The subagent, or `None` for the root agent.
    pub agent: Option<NativeId>,
    /// When it happened, if the provider says.
    pub at: Option<Timestamp>,
    /// What happened.
    pub kind: EventKind,
}

/// What an agent did.
///
/// The least that an adapter sends is `UserMessage`, `TextDelta` and `Idle`.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum EventKind {
    /// The host begins a turn ahead of a provider that will echo its message. It does not end a
    /// quarantine. For a provider without echoes, send `UserMessage` instead.
    #[non_exhaustive]
    TurnRequested {
        /// The turn's id. Without one, it is made up.
        turn: Option<TurnId>,
        /// What was sent.
        message: Message,
    },
    /// The agent took up a message, which completes a running turn and starts another. A system
    /// notification starts a turn only if none is running, and is a notice otherwise.
    #[non_exhaustive]
    UserMessage {
        /// The turn's id. Without one, it is made up.
        turn: Option<TurnId>,
        /// What was sent.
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
    /// A whole message, which may repeat its deltas.
    Text(String),
    /// A whole thought, which may repeat its deltas.
    Reasoning(String),
    /// The message is over, as when it asks for tools. Further text is a new part.
    MessageEnded,
    /// Something that the harness did during the running turn.
    Notice(String),
    /// A call is announced. A repeat is harmless until the call has returned: from then on, its id
    /// names a new call.
    ToolStarted(ToolRequest),
    /// A piece of a call's arguments. The message that makes the call may still be incomplete.
    #[non_exhaustive]
    ToolInput {
        /// The call.
        call: ToolCallId,
        /// The tool. Pieces that come before it is known are not shown.
        name: Option<String>,
        /// The piece.
        delta: String,
    },
    /// A call has its arguments and runs. It need not have been announced, and a repeat updates it.
    ToolReady(ToolRequest),
    /// A call waits for approval. It need not have been announced.
    PermissionRequested(ToolRequest),
    /// The answer for a call that waits for approval.
    #[non_exhaustive]
    PermissionAnswered {
        /// The call.
        call: ToolCallId,
        /// The answer.
        permission: Permission,
    },
    /// A call returned. It is ignored for a call that is unknown or was denied.
    #[non_exhaustive]
    ToolFinished {
        /// The call.
        call: ToolCallId,
        /// Whether it did what was asked.
        success: bool,
        /// What it returned.
        content: Vec<ToolContent>,
    },
    /// The whole output of a call that went on after it was reported as finished.
    #[non_exhaustive]
    LateToolOutput {
        /// The call.
        call: ToolCallId,
        /// It replaces what the call returned.
        content: Vec<ToolContent>,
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
        /// The recording's `revision` before the list was read.
        revision: u64,
        /// `None` if the agent is still running.
        outcome: Option<Outcome>,
    },
    /// The agent has finished its turn.
    Idle,
    /// The agent has stopped after a cancellation. A requested turn that has not begun stays open.
    Aborted,
    /// The turn is cancelled. For the root agent, so are those of all its subagents.
    Cancelled,
    /// The turn failed.
    Failed(ErrorInfo),
    /// Something about the conversation as a whole.
    Fact(Fact),
}

/// Something that a stream tells about its conversation.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Fact {
    /// The provider's id for the conversation.
    Backing(NativeId),
    /// The folder that the agent works in, as a path or URI.
    WorkingDirectory(String),
    /// The model that answers. It goes into the usage of each turn that names no other.
    Model(String),
    /// The title that the agent chose: a peer's own, or else the session's. A person's title stays.
    Title(Title),
}

/// How a turn ended.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Outcome {
    /// The agent finished.
    Complete,
    /// It was interrupted.
    Cancelled,
    /// It failed.
    Failed(ErrorInfo),
}

/// The answer to a request for approval.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Permission {
    /// The call may run, for this reason.
    Granted(Confirmation),
    /// It may not.
    Denied,
}

/// A call that the model makes. What is left out stays as an earlier event gave it.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct ToolRequest {
    /// The provider's id for the call.
    pub id: ToolCallId,
    /// The tool.
    pub name: String,
    /// One line on what the call does.
    pub description: Option<String>,
    /// The arguments, usually as JSON text.
    pub input: Option<String>,
}

/// How a subagent starts.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct SubagentStart {
    /// The call that started it.
    pub call: Option<ToolCallId>,
    /// What its parent calls it.
    pub title: Option<Title>,
    /// Its task.
    pub prompt: Option<String>,
    /// Whether it is a phase of the root turn, and so ends with that turn.
    pub is_phase: bool,
}

impl AgentEvent {
    /// An event of the root agent that happens when it is fed.
    pub fn new(kind: EventKind) -> Self {
        Self {
            agent: None,
            at: None,
            kind,
        }
    }

    /// Whether the event shows that there is a conversation. The events up to the first that does
    /// say which conversation it is, and so are the opening of a recorded session.
    pub fn shows_conversation(&self) -> bool {
        !matches!(
            self.kind,
            EventKind::Fact(_) | EventKind::Usage(_) | EventKind::Idle
        )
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
    /// A call of which only the tool is known.
    pub fn new(id: ToolCallId, name: impl Into<String>) -> Self {
        Self {
            id,
            name: name.into(),
            description: None,
            input: None,
        }
    }

    /// Adds one line on what the call does.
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
