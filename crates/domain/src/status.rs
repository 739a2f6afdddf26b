//! The status of a listed session, and the names by which it is filtered.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize, Serializer};

use crate::{Turn, TurnState};

/// What a chat is doing. A session shows the greatest activity of its chats, in variant order.
#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum Activity {
    /// Waiting for a message.
    #[default]
    Idle,
    /// Running a turn.
    InProgress,
    /// The last turn failed.
    Error,
    /// Waiting for a person's answer or approval.
    InputNeeded,
}

impl Activity {
    /// Whether a turn is running, even if it waits for an answer.
    pub fn is_running(self) -> bool {
        matches!(self, Self::InProgress | Self::InputNeeded)
    }

    /// The name used in JSON and in filters.
    pub fn name(self) -> &'static str {
        match self {
            Self::Idle => "idle",
            Self::InProgress => "inProgress",
            Self::Error => "error",
            Self::InputNeeded => "inputNeeded",
        }
    }

    /// The activity of a chat that Chatalog is not running, given its last turn. Another program's
    /// turn never counts as running, because nothing would clear that state if the program died.
    #[doc(hidden)]
    pub fn after(last: Option<&Turn>) -> Self {
        match last {
            Some(turn) if turn.state == TurnState::Error => Self::Error,
            _ => Self::Idle,
        }
    }

    /// The status bits of the Agent Host Protocol.
    pub(crate) fn bits(self) -> u8 {
        match self {
            Self::Idle => 1,
            Self::Error => 2,
            Self::InProgress => 8,
            Self::InputNeeded => 24,
        }
    }
}

/// The status of a listed session. It is written as names, such as `idle,archived`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Status {
    /// What the session is doing.
    pub activity: Activity,
    /// Whether the session is hidden from the default list.
    pub archived: bool,
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let archived = if self.archived { ",archived" } else { "" };
        write!(f, "{}{archived}", self.activity.name())
    }
}

impl Serialize for Status {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// One name of a [`Status`], to filter by.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum StatusName {
    /// Sessions with this activity.
    Activity(Activity),
    /// Archived sessions.
    Archived,
}

impl StatusName {
    /// The activity to filter by, or `None` for archived sessions.
    #[doc(hidden)]
    pub fn activity(self) -> Option<Activity> {
        match self {
            Self::Activity(activity) => Some(activity),
            Self::Archived => None,
        }
    }
}

/// Text that is not a status name.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("a status is one of idle, inProgress, inputNeeded, error and archived")]
#[non_exhaustive]
pub struct UnknownStatus;

impl FromStr for StatusName {
    type Err = UnknownStatus;

    fn from_str(text: &str) -> Result<Self, UnknownStatus> {
        match text.replace('-', "").to_ascii_lowercase().as_str() {
            "idle" => Ok(Self::Activity(Activity::Idle)),
            "inprogress" => Ok(Self::Activity(Activity::InProgress)),
            "inputneeded" => Ok(Self::Activity(Activity::InputNeeded)),
            "error" => Ok(Self::Activity(Activity::Error)),
            "archived" => Ok(Self::Archived),
            _ => Err(UnknownStatus),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Activity::{Error, Idle, InProgress, InputNeeded};
    use super::*;

    #[test]
    fn every_written_name_can_be_filtered_by() {
        for activity in [Idle, InProgress, Error, InputNeeded] {
            let status = Status {
                activity,
                archived: true,
            };
            let names: Result<Vec<_>, _> = status.to_string().split(',').map(str::parse).collect();
            let expected = vec![StatusName::Activity(activity), StatusName::Archived];
            assert_eq!(names, Ok(expected));
        }
        assert_eq!("in-progress".parse(), Ok(StatusName::Activity(InProgress)));
        assert!("busy".parse::<StatusName>().is_err());
    }
}
