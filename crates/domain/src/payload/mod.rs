//! The list payload: the cached part of a session's row in the catalog.

mod encoding;
mod provenance;
mod repository;
mod workspace;

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use validator::Validate;

pub use encoding::{PayloadError, PayloadHash, SealedPayload};
pub(crate) use provenance::check_artifacts;
pub use provenance::{Artifact, ArtifactKind, CreatedBy};
pub use repository::{Changes, GitHubState, GitState, PullRequestState, SourceControl};
pub use workspace::{FolderPicker, MultiRoot, Project};

use crate::ids::folder::check_working_directories;
use crate::json::is_default;
use crate::limits::LISTED_ARTIFACTS;
use crate::{
    Activity, ChatEntry, ChatId, ChatKind, ChatRecord, FolderUri, HostValues, Layer, SessionLink,
    SessionUri, Tag, Title, TitleSource, limits,
};

const LISTED_CHATS: u64 = limits::PEER_CHATS + 1;

/// The listed fields of a session that are not in its envelope. A cache that can always be rebuilt.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, Validate)]
#[serde(rename_all = "camelCase")]
#[expect(clippy::struct_excessive_bools, reason = "the facts are independent")]
pub struct SessionPayload {
    /// The session's title, or else the default chat's title.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub title: Option<Title>,
    /// Who chose the title.
    pub title_source: TitleSource,
    /// What the session's chats are doing.
    pub activity: Activity,
    /// Whether a person has seen the latest activity.
    pub read: bool,
    /// Whether the session is hidden from the default list.
    pub archived: bool,
    /// The session's working directories, the main folder first.
    #[validate(custom(function = "check_working_directories"))]
    pub working_directories: Vec<FolderUri>,
    /// The session's project.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[validate(nested)]
    pub project: Option<Project>,
    /// The workspace that joins the session's folders.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[validate(nested)]
    pub multi_root: Option<MultiRoot>,
    /// How a host offers the session's folders.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[validate(nested)]
    pub folder_picker: Option<FolderPicker>,
    /// Whether the session is meant to have no folder.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub workspaceless: bool,
    /// The state of the session's Git repository.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[validate(nested)]
    pub git: Option<GitState>,
    /// The session's links to GitHub.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[validate(nested)]
    pub github: Option<GitHubState>,
    /// How the session's work was last merged or submitted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[validate(nested)]
    pub source_control: Option<SourceControl>,
    /// The session's latest artifacts.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[validate(length(max = LISTED_ARTIFACTS), custom(function = "check_artifacts"))]
    pub artifacts: Vec<Artifact>,
    /// The session whose agent created this session.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[validate(nested)]
    pub created_by: Option<CreatedBy>,
    /// The number of agent-created sessions in the chain that leads to this session.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub spawn_depth: Option<u32>,
    /// Whether the agent no longer has the transcript.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub source_missing: bool,
    /// The machine on which the session was first stored.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub machine: Option<Title>,
    /// The chat whose work the session took over.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub handoff_from: Option<SessionLink>,
    /// The sessions that took over this session's work.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub handoff_to: Vec<SessionUri>,
    /// The number of turns in the default chat.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub turn_count: Option<u32>,
    /// The models that answered, by their amount of output.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub models: Vec<String>,
    /// The [counts](crate::Tokens::counts) of all chats' tokens.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tokens: Option<[u64; 4]>,
    /// While this number stays the same, only the default chat has changed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub other_writes: u32,
    /// Whether the session is pinned.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub pinned: bool,
    /// Whether the conversation can be continued only in its editor.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub editor_only: bool,
    /// The session's tags.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub tags: BTreeSet<Tag>,
    /// The values of the host's own keys.
    #[serde(default, skip_serializing_if = "HostValues::is_empty")]
    pub host: HostValues,
    /// The totals of the session's file changes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub changes: Option<Changes>,
    /// The default chat, then the peers in order. Empty if the only chat has the session's title.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[validate(length(max = LISTED_CHATS))]
    pub chats: Vec<ChatSummary>,
    /// The subagents that have a turn running.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub running_subagents: Vec<ChatSummary>,
    /// The layer of each non-imported value, by key, for recovery if the session's database is
    /// lost. Chatalog 0.1.0 did not write this field.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub layers: Option<BTreeMap<String, Layer>>,
}

/// The listed fields of one chat.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ChatSummary {
    /// Unique within the session.
    pub id: ChatId,
    /// The chat's role in its session.
    pub kind: ChatKind,
    /// The start of the chat's title.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub title: Option<Title>,
    /// What the chat is doing.
    pub activity: Activity,
    /// The totals of the chat's file edits.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub changes: Option<Changes>,
}

impl ChatSummary {
    pub(crate) fn of(chat: &ChatRecord) -> Self {
        Self {
            title: chat.title.as_ref().map(Title::abridged),
            activity: chat.activity,
            changes: chat.changes,
            ..Self::blank(&chat.entry)
        }
    }

    pub(crate) fn blank(entry: &ChatEntry) -> Self {
        Self {
            id: entry.id.clone(),
            kind: entry.kind,
            title: None,
            activity: Activity::Idle,
            changes: None,
        }
    }
}

impl SessionPayload {
    /// Builds a payload from a session's visible chats, before any metadata is applied.
    pub(crate) fn of_chats(
        default_chat: &ChatRecord,
        peers: &[ChatSummary],
        subagents: &[ChatSummary],
    ) -> Self {
        let chats = [&[ChatSummary::of(default_chat)], peers].concat();
        let all = chats.iter().chain(subagents);
        let changes: Changes = all.filter_map(|chat| chat.changes).sum();
        // A subagent's parent handles its failure, so only running subagents affect the status.
        let running = subagents.iter().filter(|it| it.activity.is_running());
        let activities = chats.iter().chain(running.clone()).map(|it| it.activity);
        Self {
            title: default_chat.title.clone(),
            title_source: default_chat.title_source,
            activity: activities.max().unwrap_or_default(),
            changes: (!changes.is_empty()).then_some(changes),
            running_subagents: running.cloned().collect(),
            chats,
            ..Self::default()
        }
    }

    /// Drops a lone chat's summary if it only repeats the session's fields. Most sessions have one
    /// chat, and its summary would be half of the payload.
    pub(crate) fn omit_implied_chat(&mut self) {
        if matches!(&self.chats[..], [only] if only.title == self.title)
            && self.running_subagents.is_empty()
        {
            self.chats = Vec::new();
        }
    }

    /// The title of the default chat or of a peer, possibly truncated.
    pub fn chat_title(&self, chat: &ChatId) -> Option<&Title> {
        match self.chats.iter().find(|it| it.id == *chat) {
            Some(summary) => summary.title.as_ref(),
            None => self.title.as_ref().filter(|_| chat.is_default()),
        }
    }

    /// The chats that have a turn running.
    pub fn running_chats(&self) -> Vec<ChatId> {
        if self.chats.is_empty() && self.activity.is_running() {
            return vec![ChatId::default_chat()];
        }
        let chats = self.chats.iter().chain(&self.running_subagents);
        let running = chats.filter(|it| it.activity.is_running());
        running.map(|it| it.id.clone()).collect()
    }

    /// Sets a chat's activity, and recomputes the session's activity.
    pub fn set_activity(&mut self, chat: &ChatId, activity: Activity) {
        let mut chats = self.chats.iter_mut().chain(&mut self.running_subagents);
        if let Some(summary) = chats.find(|it| it.id == *chat) {
            summary.activity = activity;
        }
        self.running_subagents.retain(|it| it.activity.is_running());
        let chats = self.chats.iter().chain(&self.running_subagents);
        let busiest = chats.map(|it| it.activity).max();
        self.activity = busiest.unwrap_or(activity);
    }

    /// The names of the fields in which two payloads differ.
    pub fn differences(&self, other: &Self) -> Vec<String> {
        let [ours, theirs] = [self, other].map(|it| serde_json::to_value(it).unwrap_or_default());
        let fields = ours.as_object().into_iter().chain(theirs.as_object());
        let names: BTreeSet<_> = fields.flat_map(serde_json::Map::keys).collect();
        let names = names.into_iter().filter(|name| ours[name] != theirs[name]);
        names.cloned().collect()
    }

    /// The values by which a store indexes the session.
    pub fn terms(&self) -> impl Iterator<Item = String> {
        terms(&self.host, &self.tags, self.pinned)
    }

    /// Whether the session changed any file.
    pub fn has_changes(&self) -> bool {
        self.changes.is_some_and(|changes| !changes.is_empty())
    }

    /// Whether the session is linked to a pull request.
    pub fn has_pull_request(&self) -> bool {
        let github = self.github.as_ref();
        github.is_some_and(|github| !github.pull_request_urls.is_empty())
    }
}

pub(crate) fn terms(
    host: &HostValues,
    tags: &BTreeSet<Tag>,
    pinned: bool,
) -> impl Iterator<Item = String> {
    let tags = tags.iter().map(|it| format!("#{it}"));
    host.terms()
        .chain(tags)
        .chain(pinned.then(|| "pinned".to_owned()))
}
