//! The status of a listed session, and the names by which it is filtered.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize, Serializer};

use crate::Activity;

/// The status of a listed session. It is written as names, such as `idle,archived`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(try_from = "String")]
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

impl TryFrom<String> for Status {
    type Error = UnknownStatus;

    fn try_from(text: String) -> Result<Self, UnknownStatus> {
        let mut status = Self::default();
        for name in text.split(',') {
            match name.parse()? {
                StatusName::Activity(activity) => status.activity = activity,
                StatusName::Archived => status.archived = true,
            }
        }
        Ok(status)
    }
}

/// One name of a [`Status`], to filter by.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Deserialize)]
#[serde(try_from = "String")]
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

impl Serialize for StatusName {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.activity().map_or("archived", Activity::name))
    }
}

impl TryFrom<String> for StatusName {
    type Error = UnknownStatus;

    fn try_from(text: String) -> Result<Self, UnknownStatus> {
        text.parse()
    }
}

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
