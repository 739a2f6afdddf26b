//! Running agents.

use std::fmt;

use async_trait::async_trait;
use chatalog_domain::stream::{AgentEvent, Outcome, ToolRequest};
use chatalog_domain::{
    ErrorInfo, FileEdit, FolderUri, Message, NativeId, ProviderId, SessionLink, ToolCallId, TurnId,
};

/// Starts agents.
#[cfg_attr(feature = "testing", mockall::automock)]
#[async_trait]
pub trait AgentRuntime: Send + Sync {
    /// The providers that the settings give an agent, besides the built-in ones.
    fn providers(&self) -> Vec<ProviderId>;

    /// Checks that the agent is installed and that the folder exists. Nothing is started.
    async fn check(
        &self,
        provider: &ProviderId,
        folder: Option<FolderUri>,
    ) -> Result<(), AgentError>;

    /// Starts an agent and opens its conversation. An agent that hangs is timed out. After a
    /// failure, or if the future is dropped, no process is left.
    async fn start(&self, launch: &Launch) -> Result<Box<dyn Agent>, AgentError>;
}

/// The agents that run within the host. They read a chat's history from the store, so they need no
/// conversation of their own.
pub trait HostAgents: Send + Sync {
    /// The providers that have such an agent.
    fn providers(&self) -> Vec<ProviderId>;

    /// The provider's agent, for one turn of the chat.
    fn start(&self, provider: &ProviderId, chat: &SessionLink) -> Option<Box<dyn Agent>>;
}

/// An agent to start.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Launch {
    /// The chat that the agent runs.
    pub chat: SessionLink,
    /// The agent's provider.
    pub provider: ProviderId,
    /// The agent's folders, the main one first.
    pub folders: Vec<FolderUri>,
    /// The conversation to open.
    pub opening: Opening,
}

/// Which conversation an agent opens. History that the agent replays is not reported as output.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Opening {
    /// A new, empty conversation.
    New,
    /// The conversation with this id.
    Load(NativeId),
    /// A copy of the conversation with this id.
    Fork(NativeId),
}

/// A running agent with an open conversation. Dropping it kills the agent.
#[cfg_attr(feature = "testing", mockall::automock)]
#[async_trait]
pub trait Agent: Send {
    /// The agent's id for the conversation.
    fn conversation(&self) -> NativeId;

    /// Whether the agent is known to have exited.
    fn is_gone(&self) -> bool;

    /// Begins a turn. The previous turn must have ended.
    fn prompt(&mut self, turn: &TurnId, message: &Message);

    /// Waits for the turn's next output. Dropping the future loses no output.
    async fn next(&mut self) -> AgentOutput;

    /// Answers a request for permission.
    fn answer(&mut self, call: &ToolCallId, is_granted: bool);

    /// Asks the agent to end the turn, and withdraws every request that is not answered.
    fn cancel(&mut self);

    /// Lets the agent save its files and exit, and kills it if it does not exit.
    async fn close(&mut self);
}

/// What an agent reports during a turn.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum AgentOutput {
    /// Part of the agent's answer.
    Event(AgentEvent),
    /// The agent waits for permission to make this call.
    Permission(ToolRequest),
    /// The agent changed a file.
    Edit(FileEdit),
    /// The turn is over, and the agent can take another.
    Ended(Outcome),
    /// The agent is gone.
    Lost(AgentError),
}

/// An agent could not do what was asked.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct AgentError {
    kind: AgentErrorKind,
    message: String,
    is_refusal: bool,
}

/// The failures of an agent, grouped by what the caller can do about them.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum AgentErrorKind {
    /// The provider has no agent, or the settings cannot be read.
    NotConfigured,
    /// The agent's program was not found.
    NotInstalled,
    /// The chat's folder does not exist.
    NoFolder,
    /// The agent cannot be given the chat's earlier turns.
    NoHistory,
    /// The agent has deleted the conversation's transcript, and reviving the chat writes that back.
    NeedsRevival,
    /// Another program is running the conversation.
    RunningElsewhere,
    /// The agent crashed, hung or broke the protocol.
    Failed,
}

impl AgentError {
    /// A failure of this kind.
    #[doc(hidden)]
    pub fn new(kind: AgentErrorKind, message: impl fmt::Display) -> Self {
        let message = message.to_string();
        Self {
            kind,
            message,
            is_refusal: false,
        }
    }

    /// Marks the error as the agent's own refusal of a request. Asking for a login is no refusal.
    #[doc(hidden)]
    #[must_use]
    pub fn refusal(self, is_refusal: bool) -> Self {
        Self { is_refusal, ..self }
    }

    /// Whether the agent itself refused the request.
    #[doc(hidden)]
    pub fn is_refusal(&self) -> bool {
        self.is_refusal
    }

    /// What kind of failure this is.
    pub fn kind(&self) -> AgentErrorKind {
        self.kind
    }
}

impl From<AgentError> for ErrorInfo {
    fn from(AgentError { kind, message, .. }: AgentError) -> Self {
        let name = match kind {
            AgentErrorKind::NotConfigured => "agentNotConfigured",
            AgentErrorKind::NotInstalled => "agentNotInstalled",
            AgentErrorKind::NoFolder => "folderMissing",
            AgentErrorKind::NoHistory | AgentErrorKind::NeedsRevival => "historyUnavailable",
            AgentErrorKind::RunningElsewhere => "runningElsewhere",
            AgentErrorKind::Failed => "agentFailed",
        };
        Self::new(name, message)
    }
}

/// Starts processes that outlive this one.
#[cfg_attr(feature = "testing", mockall::automock)]
pub trait Workers: Send + Sync {
    /// Starts a process that runs the chat's queue.
    fn start(&self, chat: &SessionLink) -> Result<(), AgentError>;
}
