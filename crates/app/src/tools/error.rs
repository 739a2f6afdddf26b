//! How a tool fails. A model reads these messages.

use chatalog_domain::tools::{InvalidArgument, shorten};

use crate::Error;

/// A session at this depth cannot create sessions. A session that a person created has depth 0.
pub(super) const SPAWN_DEPTH: u32 = 3;

/// The limit on an error message, which can quote an argument of any length but must fit into a
/// result.
const MESSAGE_CHARS: usize = 4400;

/// A call that gave no result. The message names the tool, and is meant for the model.
#[derive(Debug, thiserror::Error)]
#[error("{}", shorten(&format!("{}: {}", .tool, .kind), MESSAGE_CHARS))]
pub struct ToolError {
    tool: String,
    kind: ToolErrorKind,
}

/// Why a call gave no result.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ToolErrorKind {
    /// No tool of this name is offered.
    #[error("there is no such tool")]
    UnknownTool,
    /// An argument is missing or wrong.
    #[error(transparent)]
    InvalidArgument(#[from] InvalidArgument),
    /// The call would change something, and was not approved.
    #[error("the call was not approved")]
    NotApproved,
    /// A guard refused the call.
    #[error(transparent)]
    Refused(#[from] Refusal),
    /// The store or an agent failed.
    #[error("{}", describe(.0))]
    Failed(Box<Error>),
}

/// The reason why a guard refused a call. Nothing was changed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Refusal {
    /// The tool is about the caller's session, and there is no caller.
    #[error("there is no current session, because the calling chat is unknown")]
    NoCaller,
    /// A chat cannot message itself.
    #[error("`session` is the calling chat, which cannot message itself")]
    OwnChat,
    /// A session cannot delete itself.
    #[error("`session` is the current session, which cannot delete itself")]
    OwnSession,
    /// The link names one chat, but deleting its session would delete the other chats too.
    #[error("`session` is a link to one chat, and only a whole session can be deleted")]
    ChatLink,
    /// The caller is too far down a chain of sessions that agents created.
    #[error("the spawn depth limit of {SPAWN_DEPTH} is reached; do the work in this session")]
    TooDeep,
    /// The hourly limit for this action is reached. All processes share the limit.
    #[error("the limit of {limit} {what} in an hour is reached; stop, and report to the user")]
    #[non_exhaustive]
    FanOut {
        /// What is counted.
        what: &'static str,
        /// The maximum per hour.
        limit: u32,
    },
    /// Agents have been prompting each other for too long.
    #[error("the limit on messages between agents is reached; stop, and report to the user")]
    Loop,
    /// The session is running, and may be the caller's own session.
    #[error("`session` is running and may be the current session, so only the user can delete it")]
    Running,
}

impl ToolError {
    #[doc(hidden)]
    pub fn new(tool: &str, kind: ToolErrorKind) -> Self {
        let tool = tool.to_owned();
        Self { tool, kind }
    }

    /// Why the call failed.
    pub fn kind(&self) -> &ToolErrorKind {
        &self.kind
    }
}

impl From<Error> for ToolErrorKind {
    fn from(error: Error) -> Self {
        Self::Failed(error.into())
    }
}

/// Describes an error for a model. The matches of an ambiguous id are listed, because the model has
/// no other way to see them.
fn describe(error: &Error) -> String {
    match error {
        Error::AmbiguousSession { matches, .. } => {
            let matches: Vec<_> = matches.iter().map(ToString::to_string).collect();
            format!("{error}: {}", matches.join(", "))
        }
        _ => error.with_cause(),
    }
}
