//! Queries and cursors for the session list.

use std::fmt;
use std::num::NonZeroUsize;
use std::str::FromStr;

use base64::Engine as _;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde::{Deserialize, Deserializer, Serialize};

use crate::json::json_as_text;
use crate::{
    FolderUri, InvalidValue, Key, ListFilter, ProviderId, SessionRow, SessionUri, StatusName, Tag,
    Timestamp, ensure,
};

/// Which sessions to list, last modified first. A session must pass every filter.
///
/// In JSON every member is optional: `providers`, `workspace`, `statuses`, `includeArchived`, `unread`,
/// `withChanges`, `withPullRequest`, `pinned`, `tags`, `project`, `branch`, `model`, `machine`, `file`,
/// `commit`, `host`, `createdAfter`, `createdBefore`, `modifiedSince`, `after`, and `limit`,
/// which is `null` for all rows.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[must_use]
#[non_exhaustive]
pub struct ListQuery {
    #[doc(hidden)]
    #[serde(flatten, deserialize_with = "ListFilter::from_json")]
    pub filter: ListFilter,
    /// `None` means no limit.
    #[doc(hidden)]
    #[serde(deserialize_with = "positive")]
    pub limit: Option<usize>,
    #[doc(hidden)]
    pub after: Option<Cursor>,
    /// Sessions with a later modification time are listed after all others.
    #[doc(hidden)]
    #[serde(skip)]
    pub latest_plausible: Option<Timestamp>,
}

fn positive<'de, D: Deserializer<'de>>(json: D) -> Result<Option<usize>, D::Error> {
    Ok(Option::<NonZeroUsize>::deserialize(json)?.map(NonZeroUsize::get))
}

impl ListQuery {
    /// The first 50 sessions that are not archived.
    pub fn new() -> Self {
        Self {
            filter: ListFilter::default(),
            limit: Some(50),
            after: None,
            latest_plausible: None,
        }
    }

    /// Returns at most `limit` rows, and at least one if any session matches.
    pub fn limit(mut self, limit: usize) -> Self {
        self.limit = Some(limit.max(1));
        self
    }

    /// Returns every matching row at once.
    pub fn all(mut self) -> Self {
        self.limit = None;
        self
    }

    /// Continues after the page that gave `cursor`.
    pub fn after(mut self, cursor: Cursor) -> Self {
        self.after = Some(cursor);
        self
    }

    /// Keeps this provider's sessions. Repeat the call to keep several providers.
    pub fn provider(mut self, provider: ProviderId) -> Self {
        self.filter.providers.push(provider);
        self
    }

    /// Keeps sessions that work in `folder` or below it.
    pub fn workspace(mut self, folder: FolderUri) -> Self {
        self.filter.workspace = Some(folder);
        self
    }

    /// Keeps sessions with this status. Repeat the call to keep several statuses.
    pub fn status(mut self, status: StatusName) -> Self {
        self.filter.include_archived |= status == StatusName::Archived;
        self.filter.statuses.push(status);
        self
    }

    /// Stops hiding archived sessions.
    pub fn include_archived(mut self) -> Self {
        self.filter.include_archived = true;
        self
    }

    /// Keeps unread sessions.
    pub fn unread(mut self) -> Self {
        self.filter.flags.unread = true;
        self
    }

    /// Keeps sessions that changed files.
    pub fn with_changes(mut self) -> Self {
        self.filter.flags.with_changes = true;
        self
    }

    /// Keeps sessions that are linked to a pull request.
    pub fn with_pull_request(mut self) -> Self {
        self.filter.flags.with_pull_request = true;
        self
    }

    /// Keeps pinned sessions.
    pub fn pinned(mut self) -> Self {
        self.filter.flags.pinned = true;
        self
    }

    /// Keeps sessions with this tag. Repeat the call to require several.
    pub fn tag(mut self, tag: Tag) -> Self {
        self.filter.tags.insert(tag);
        self
    }

    /// Keeps sessions whose project has this name, or whose main folder has this [name](FolderUri::name).
    pub fn project(mut self, name: impl Into<String>) -> Self {
        self.filter.names.project = Some(name.into());
        self
    }

    /// Keeps sessions that were last on this Git branch.
    pub fn branch(mut self, name: impl Into<String>) -> Self {
        self.filter.names.branch = Some(name.into());
        self
    }

    /// Keeps sessions in which a model answered whose name contains `text`, in any case.
    pub fn model(mut self, text: impl Into<String>) -> Self {
        self.filter.names.model = Some(text.into());
        self
    }

    /// Keeps sessions whose tool calls edited a file with this path, or whose path ends with it. Like a
    /// search, such a list first updates the index.
    pub fn file(mut self, path: impl Into<String>) -> Self {
        self.filter.work.file = Some(path.into());
        self
    }

    /// Keeps sessions that made the Git commit whose hash is this, or starts with it. Like a search, such a
    /// list first updates the index.
    pub fn commit(mut self, hash: impl Into<String>) -> Self {
        self.filter.work.commit = Some(hash.into());
        self
    }

    /// Keeps sessions that were first stored on this machine.
    pub fn machine(mut self, name: impl Into<String>) -> Self {
        self.filter.names.machine = Some(name.into());
        self
    }

    /// Keeps sessions whose value for a [host's own key](Key::host) equals `value`. It fails for any
    /// other key, and for a value that could not be stored.
    pub fn with_value<T>(mut self, key: &Key<T>, value: &T) -> Result<Self, InvalidValue> {
        ensure(
            key.is_host_key(),
            "only a host's own keys can be filtered by value",
        )?;
        self.filter.host.insert(key.name(), &key.encode(value)?)?;
        Ok(self)
    }

    /// Keeps sessions that began at or after `time`.
    pub fn created_after(mut self, time: Timestamp) -> Self {
        self.filter.created_after = Some(time);
        self
    }

    /// Keeps sessions that began at or before `time`.
    pub fn created_before(mut self, time: Timestamp) -> Self {
        self.filter.created_before = Some(time);
        self
    }

    /// Keeps sessions with activity at or after `time`.
    pub fn modified_since(mut self, time: Timestamp) -> Self {
        self.filter.modified_since = Some(time);
        self
    }
}

impl Default for ListQuery {
    fn default() -> Self {
        Self::new()
    }
}

/// One page of the list.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct SessionPage {
    /// The rows, last modified first. Rows that a wrong clock dated in the future come last.
    pub sessions: Vec<SessionRow>,
    /// Where the next page starts, or `None` on the last page.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_cursor: Option<Cursor>,
}

/// A position in the list. It stays valid when sessions are added or removed. Its text is opaque.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub struct Cursor {
    modified_at: Timestamp,
    session: SessionUri,
}

/// Text that is not a valid cursor.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("not a cursor; use the one that the previous page gave")]
#[non_exhaustive]
pub struct InvalidCursor;

#[doc(hidden)]
impl Cursor {
    pub fn new(modified_at: Timestamp, session: SessionUri) -> Self {
        Self {
            modified_at,
            session,
        }
    }

    pub fn position(&self) -> (Timestamp, &SessionUri) {
        (self.modified_at, &self.session)
    }
}

impl fmt::Display for Cursor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let plain = format!("{} {}", self.modified_at.as_millis(), self.session);
        f.write_str(&URL_SAFE_NO_PAD.encode(plain))
    }
}

impl FromStr for Cursor {
    type Err = InvalidCursor;

    fn from_str(text: &str) -> Result<Self, InvalidCursor> {
        let parse = || {
            let plain = String::from_utf8(URL_SAFE_NO_PAD.decode(text).ok()?).ok()?;
            let (millis, session) = plain.split_once(' ')?;
            let modified_at = Timestamp::from_millis(millis.parse().ok()?);
            Some(Self::new(modified_at, session.parse().ok()?))
        };
        parse().ok_or(InvalidCursor)
    }
}

json_as_text!(Cursor, InvalidCursor);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn json_can_name_a_provider_by_its_alias() {
        let query: ListQuery = serde_json::from_str(r#"{"providers": ["copilot"]}"#).unwrap();
        assert_eq!(query.filter.providers, [ProviderId::copilot()]);
    }

    #[test]
    fn a_cursor_round_trips_and_other_text_is_refused() {
        let cursor = Cursor::new(Timestamp::from_millis(7), "codex:/a%20b".parse().unwrap());
        assert_eq!(cursor.to_string().parse(), Ok(cursor));
        for text in ["", "!", "bm9wZQ"] {
            assert_eq!(text.parse::<Cursor>(), Err(InvalidCursor));
        }
    }

    #[test]
    fn asking_for_archived_sessions_stops_hiding_them() {
        let query = ListQuery::new().status(StatusName::Archived);
        assert!(query.filter.include_archived);
    }
}
