//! Data that a search, a rebuild or a backup had to skip.

use std::fmt;

use chatalog_domain::{Problem, SessionUri};
use serde::{Deserialize, Serialize};

/// Something in the data directory that could not be read or copied. The rest of the work went on.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct DataProblem {
    /// The affected session, if it is known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub session: Option<SessionUri>,
    /// The cause. It never quotes a conversation.
    pub message: String,
}

impl DataProblem {
    pub(crate) fn new(message: impl Into<String>) -> Self {
        Self {
            session: None,
            message: message.into(),
        }
    }

    pub(crate) fn of(session: &SessionUri, message: impl Into<String>) -> Self {
        Self {
            session: Some(session.clone()),
            message: message.into(),
        }
    }
}

impl From<DataProblem> for Problem {
    /// Uses the session's URI as the problem's path.
    fn from(DataProblem { session, message }: DataProblem) -> Self {
        let place = session.map(|it| it.to_string()).unwrap_or_default();
        Self::new(place, message)
    }
}

impl fmt::Display for DataProblem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(session) = &self.session {
            write!(f, "{session}: ")?;
        }
        f.write_str(&self.message)
    }
}
