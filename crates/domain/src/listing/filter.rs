//! The filters of the session list.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};

use crate::payload::terms;
use crate::{
    FolderUri, HostValues, ProviderId, SessionPayload, SessionUri, StatusName, Tag, Timestamp,
    Title,
};

/// The filters of a [`ListQuery`](crate::ListQuery), whose methods set them.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct ListFilter {
    /// Any of these providers. Empty means all.
    #[serde(deserialize_with = "providers_by_any_name")]
    pub providers: Vec<ProviderId>,
    /// This folder or any folder below it.
    pub workspace: Option<FolderUri>,
    /// Any of these statuses. Empty means all.
    pub statuses: Vec<StatusName>,
    /// Whether to include archived sessions.
    pub include_archived: bool,
    /// The boolean filters.
    #[serde(flatten)]
    pub flags: FlagFilters,
    /// The filters that take a name.
    #[serde(flatten)]
    pub names: NameFilters,
    /// The filters that the search index answers. A catalog ignores them.
    #[serde(flatten)]
    pub work: WorkFilters,
    /// Any of these sessions.
    #[serde(skip)]
    pub sessions: Option<Vec<SessionUri>>,
    /// All these tags.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub tags: BTreeSet<Tag>,
    /// All these values of the host's own keys.
    pub host: HostValues,
    /// The earliest start time to include.
    pub created_after: Option<Timestamp>,
    /// The latest start time to include.
    pub created_before: Option<Timestamp>,
    /// The earliest time of last activity to include.
    pub modified_since: Option<Timestamp>,
}

/// The boolean filters. Each is also an argument of the list and search tools, and its doc comment
/// is the description that a model reads.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[allow(clippy::struct_excessive_bools, reason = "the filters are independent")]
pub struct FlagFilters {
    /// If true, only sessions that changed files.
    pub with_changes: bool,
    /// If true, only sessions with activity that the user has not seen.
    pub unread: bool,
    /// If true, only sessions that are linked to a pull request.
    pub with_pull_request: bool,
    /// If true, only sessions that the user has pinned.
    pub pinned: bool,
}

/// The filters that take a name. They are arguments of the tools too.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct NameFilters {
    /// Only sessions whose main folder or project has this name, such as `shop` for `/srv/shop`.
    pub project: Option<String>,
    /// Only sessions that were last on this Git branch.
    pub branch: Option<String>,
    /// Only sessions in which a model answered whose name contains this, in any case.
    pub model: Option<String>,
    /// Only sessions that were first stored on the machine with this name.
    pub machine: Option<String>,
}

/// The filters by what a session's tool calls did. They are arguments of the tools too.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct WorkFilters {
    /// Only sessions that edited this file. The end of its path is enough, such as `src/main.rs`.
    pub file: Option<String>,
    /// Only sessions that made this Git commit: its hash, or at least the first four digits.
    pub commit: Option<String>,
}

impl ListFilter {
    /// Reads a filter. As in [`ListQuery::status`](crate::ListQuery::status), asking for archived sessions includes them.
    pub(crate) fn from_json<'de, D: Deserializer<'de>>(json: D) -> Result<Self, D::Error> {
        let mut filter = Self::deserialize(json)?;
        filter.include_archived |= filter.statuses.contains(&StatusName::Archived);
        Ok(filter)
    }

    /// The values that a session must have among its own [`terms`](SessionPayload::terms).
    pub fn terms(&self) -> impl Iterator<Item = String> {
        terms(&self.host, &self.tags, self.flags.pinned)
    }
}

fn providers_by_any_name<'de, D: Deserializer<'de>>(json: D) -> Result<Vec<ProviderId>, D::Error> {
    let named = Vec::<ProviderId>::deserialize(json)?;
    Ok(named.into_iter().map(ProviderId::canonical).collect())
}

impl FlagFilters {
    /// Whether a session passes. A store that filters in its queries must agree with this.
    pub fn accepts(self, payload: &SessionPayload) -> bool {
        (!self.with_changes || payload.has_changes())
            && (!self.unread || !payload.read)
            && (!self.with_pull_request || payload.has_pull_request())
            && (!self.pinned || payload.pinned)
    }
}

impl NameFilters {
    /// Whether a session passes. A store that filters in its queries must agree with this.
    pub fn accepts(&self, payload: &SessionPayload) -> bool {
        let is = |wanted: &Option<String>, name: Option<&str>| {
            wanted.is_none() || wanted.as_deref() == name
        };
        let folder = payload.working_directories.first().map(FolderUri::name);
        let project = payload.project.as_ref().map(|it| it.display_name.as_str());
        (is(&self.project, folder.as_deref()) || is(&self.project, project))
            && is(
                &self.branch,
                payload.git.as_ref().and_then(|it| it.branch.as_deref()),
            )
            && self.model.iter().all(|wanted| {
                payload.models.iter().any(|it| {
                    it.to_ascii_lowercase()
                        .contains(&wanted.to_ascii_lowercase())
                })
            })
            && is(&self.machine, payload.machine.as_ref().map(Title::as_str))
    }
}
