//! The content that one record of a rollout adds to its turn.

use chatalog_domain::{ErrorInfo, Message, Timestamp, ToolContent, Usage};
use serde::{Deserialize, Serialize};

use crate::problems::Position;

/// The kinds of content that Codex writes to several channels.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Prompt,
    Reply,
    Reasoning,
    Compaction,
    Usage,
}

/// The type of record that content came from, ordered from the worst source to the best.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) enum Channel {
    /// The final reply, as repeated at the end of the turn.
    Echo,
    /// What the model saw.
    Response,
    /// What the user saw, in the format's second generation.
    Event,
    /// What the user saw, in the format's third generation.
    Item,
}

/// For each [`Kind`], the best channel that a turn has it on.
pub(super) type BestChannels = [Option<Channel>; 5];

pub(super) enum Entry {
    Prompt(Channel, Message),
    Reply(Channel, String),
    Reasoning(Channel, String),
    Compaction(Channel, String),
    Usage(Channel, Usage),
    /// A plan that the agent proposed to the user.
    Plan(String),
    /// A message from another agent, and whether its body is encrypted.
    AgentMessage(String, bool),
    /// A command that a person ran, with its output.
    Command(String),
    /// What a person asked to have reviewed.
    Review(String),
    /// The goal that a person has set.
    Goal(String),
    Error(ErrorInfo),
    Call {
        id: String,
        name: String,
        input: Option<String>,
    },
    Output {
        id: String,
        content: Vec<ToolContent>,
        success: bool,
    },
    /// The harness's own record of a call and its result. In code mode, the call has no other
    /// record.
    Outcome {
        id: String,
        name: String,
        input: Option<String>,
        content: Vec<ToolContent>,
        success: bool,
    },
}

/// An entry, with the time and the position of its record.
pub(super) struct TimedEntry {
    pub(super) at: Option<Timestamp>,
    pub(super) position: Position,
    pub(super) entry: Entry,
    /// The index of the resume point that needs a checkpoint before this entry.
    pub(super) resume_point: Option<usize>,
}

impl Entry {
    pub(super) fn channel(&self) -> Option<(Kind, Channel)> {
        match self {
            Self::Prompt(channel, _) => Some((Kind::Prompt, *channel)),
            Self::Reply(channel, _) => Some((Kind::Reply, *channel)),
            Self::Reasoning(channel, _) => Some((Kind::Reasoning, *channel)),
            Self::Compaction(channel, _) => Some((Kind::Compaction, *channel)),
            Self::Usage(channel, _) => Some((Kind::Usage, *channel)),
            _ => None,
        }
    }

    /// The text of an entry that may have a copy in another channel.
    pub(super) fn text(&self) -> Option<&str> {
        match self {
            Self::Prompt(_, Message { text, .. })
            | Self::Reply(_, text)
            | Self::Plan(text)
            | Self::Compaction(_, text) => Some(text),
            _ => None,
        }
    }

    pub(super) fn is_answer(&self) -> bool {
        !matches!(
            self,
            Self::Prompt(..)
                | Self::Compaction(..)
                | Self::Usage(..)
                | Self::AgentMessage(..)
                | Self::Command(_)
                | Self::Review(_)
                | Self::Goal(_)
        )
    }
}
