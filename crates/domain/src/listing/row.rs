//! A row of the session list.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::json::is_default;
use crate::{
    Artifact, Changes, ChatSummary, CreatedBy, Envelope, FolderPicker, FolderUri, GitState,
    HostValues, Key, MultiRoot, ProviderId, PullRequestState, Registration, SessionLink,
    SessionPayload, SessionUri, SourceControl, Status, Tag, Timestamp, Title, TitleSource, Tokens,
};

/// A row of the session list. In JSON, fields without a value are left out.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
#[expect(clippy::struct_excessive_bools, reason = "the facts are independent")]
pub struct SessionRow {
    /// The session's URI.
    pub session: SessionUri,
    /// The link that opens the session.
    pub open_link: SessionLink,
    /// The agent that runs the session.
    pub provider: ProviderId,
    /// The session's title.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub title: Option<Title>,
    /// Who chose the title.
    pub title_source: TitleSource,
    /// The session's activity, and whether it is archived.
    pub status: Status,
    /// Whether there is activity that nobody has seen.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub unread: bool,
    /// The session's main folder.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub working_directory: Option<FolderUri>,
    /// All the session's folders. Included in JSON only if there are several.
    #[serde(skip_serializing_if = "at_most_one")]
    pub working_directories: Vec<FolderUri>,
    /// The name of the session's project.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub project: Option<String>,
    /// The root of the session's project.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub project_uri: Option<FolderUri>,
    /// When the session began, or the Unix epoch if unknown.
    #[serde(skip_serializing_if = "is_default")]
    pub created_at: Timestamp,
    /// The time of the last conversation activity, or the Unix epoch if unknown.
    #[serde(skip_serializing_if = "is_default")]
    pub modified_at: Timestamp,
    /// The totals of the session's file changes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub changes: Option<Changes>,
    /// The state of the session's Git repository.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub git: Option<GitState>,
    /// The session's links to GitHub.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub github: Option<GitHubSummary>,
    /// The workspace that joins the session's folders.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub multi_root: Option<MultiRoot>,
    /// How a host offers the session's folders.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub folder_picker: Option<FolderPicker>,
    /// Whether the session is meant to have no folder.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub workspaceless: bool,
    /// How the session's work was last merged or submitted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source_control: Option<SourceControl>,
    /// The session's last 100 artifacts.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub artifacts: Vec<Artifact>,
    /// The session whose agent created this session.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub created_by: Option<CreatedBy>,
    /// The number of agent-created sessions in the chain that leads to this session.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub spawn_depth: Option<u32>,
    /// Whether the last import found that the agent no longer has the transcript.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub source_missing: bool,
    /// Whether only the editor that holds the conversation can continue it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub editor_only: bool,
    /// The machine on which the session was first stored.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub machine: Option<Title>,
    /// The chat whose work the session took over.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub handoff_from: Option<SessionLink>,
    /// The sessions that took over this session's work.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub handoff_to: Vec<SessionUri>,
    /// The number of turns in the default chat. Like the models and the usage, it is lacking until a
    /// session of version 0.1.0 is next imported or continued.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub turn_count: Option<u32>,
    /// The models that answered, the one with the most output first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub models: Vec<String>,
    /// The tokens of all chats. Rewound turns count, and those that a peer inherited do not.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub usage: Option<Tokens>,
    /// Whether the session is pinned.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub pinned: bool,
    /// The session's tags.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub tags: BTreeSet<Tag>,
    /// The values of the host's own keys. [`get`](Self::get) gives one with its type.
    #[serde(skip_serializing_if = "HostValues::is_empty")]
    pub host: HostValues,
    /// The default chat, then the peers in order. Empty if the session has no peers.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub chats: Vec<ChatSummary>,
    /// Whether another program created the session. JSON leaves out `true`.
    #[serde(skip_serializing_if = "Clone::clone")]
    pub external: bool,
    /// How the session was added to the catalog. JSON leaves out `discovery`.
    #[serde(skip_serializing_if = "is_discovery")]
    pub registration: Registration,
    /// Whether the row is up to date.
    #[serde(skip_serializing_if = "RowHealth::is_current")]
    pub health: RowHealth,
}

/// A listed session's links to GitHub.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct GitHubSummary {
    /// The repository's owner.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub owner: Option<String>,
    /// The repository's name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub repo: Option<String>,
    /// The latest pull request.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pull_request_url: Option<String>,
    /// The state of the latest pull request.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pull_request_state: Option<PullRequestState>,
}

/// Whether a row is up to date. A row that cannot be repaired is still listed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum RowHealth {
    /// The row matches the session's database.
    Current,
    /// The row is the last valid copy, and the session may have changed since.
    Stale,
    /// Only the session's identity and times are known.
    IdentityOnly,
}

impl RowHealth {
    /// Whether the row matches the session's database.
    pub fn is_current(&self) -> bool {
        *self == Self::Current
    }
}

#[expect(
    clippy::trivially_copy_pass_by_ref,
    reason = "serde passes a reference"
)]
fn is_discovery(registration: &Registration) -> bool {
    *registration == Registration::Discovery
}

fn at_most_one<T>(items: &[T]) -> bool {
    items.len() <= 1
}

impl SessionRow {
    /// The value of a host's own key, if the session has one of that type.
    pub fn get<T>(&self, key: &Key<T>) -> Option<T> {
        key.among(&self.host).ok()?
    }

    /// Builds a row from the catalog's envelope and payload.
    #[doc(hidden)]
    pub fn new(envelope: Envelope, payload: SessionPayload, health: RowHealth) -> Self {
        Self {
            open_link: envelope.session.link(),
            provider: envelope.session.provider().clone(),
            session: envelope.session,
            title: payload.title,
            title_source: payload.title_source,
            status: Status {
                activity: payload.activity,
                archived: payload.archived,
            },
            unread: !payload.read && health != RowHealth::IdentityOnly,
            working_directory: payload.working_directories.first().cloned(),
            working_directories: payload.working_directories,
            created_at: envelope.started_at,
            modified_at: envelope.modified_at,
            changes: payload.changes,
            git: payload.git,
            github: payload.github.map(|github| GitHubSummary {
                owner: github.owner,
                repo: github.repo,
                pull_request_state: github.pull_request_state,
                pull_request_url: github.pull_request_urls.into_iter().next(),
            }),
            project: payload.project.as_ref().map(|it| it.display_name.clone()),
            project_uri: payload.project.map(|it| it.uri),
            multi_root: payload.multi_root,
            folder_picker: payload.folder_picker,
            workspaceless: payload.workspaceless,
            source_control: payload.source_control,
            artifacts: payload.artifacts,
            created_by: payload.created_by,
            spawn_depth: payload.spawn_depth,
            source_missing: payload.source_missing,
            editor_only: payload.editor_only,
            machine: payload.machine,
            handoff_from: payload.handoff_from,
            handoff_to: payload.handoff_to,
            turn_count: payload.turn_count,
            models: payload.models,
            usage: payload.tokens.map(Tokens::new),
            pinned: payload.pinned,
            tags: payload.tags,
            host: payload.host,
            chats: if at_most_one(&payload.chats) {
                Vec::new()
            } else {
                payload.chats
            },
            external: envelope.external,
            registration: envelope.registration,
            health,
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn json_leaves_out_what_has_no_value() {
        let envelope = Envelope {
            session: "codex:/s1".parse().unwrap(),
            started_at: Timestamp::from_millis(1000),
            modified_at: Timestamp::from_millis(2000),
            external: true,
            registration: Registration::Discovery,
        };
        let payload = SessionPayload {
            read: true,
            archived: true,
            working_directories: vec![FolderUri::parse("/srv").unwrap()],
            ..SessionPayload::default()
        };
        let row = SessionRow::new(envelope, payload, RowHealth::Current);
        let expected = json!({
            "session": "codex:/s1",
            "openLink": "agent-host-session://codex/s1",
            "provider": "codex",
            "titleSource": "auto",
            "status": "idle,archived",
            "workingDirectory": "file:///srv",
            "createdAt": "1970-01-01T00:00:01.000Z",
            "modifiedAt": "1970-01-01T00:00:02.000Z",
        });
        assert_eq!(serde_json::to_value(row).unwrap(), expected);
    }
}
