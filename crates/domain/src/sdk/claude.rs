//! The keys and entries of the Claude Agent SDK's session store.

use std::collections::HashSet;

use serde::Deserialize;
use serde_json::Value;
use sha2::{Digest, Sha256};

use super::{Batch, Entry, Purpose};
use crate::{
    InvalidId, InvalidValue, Key, NativeId, ProviderId, SessionUri, Timestamp, ensure, limits,
};

/// The project of a session that has entries. It lets an index find a project's sessions.
pub static PROJECT: Key<String> = Key::host("claudeProjectKey");

/// Names one transcript.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TranscriptKey {
    /// The caller's scope, by default a form of the working directory.
    pub project_key: String,
    /// The session's id, which is unique only within the project.
    pub session_id: NativeId,
    /// Absent for the main transcript.
    pub subpath: Option<String>,
}

/// The members of an entry that the store looks at. Each can have any type.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Header {
    #[serde(rename = "type")]
    kind: Value,
    uuid: Value,
    timestamp: Value,
}

impl TranscriptKey {
    /// Checks the limits.
    pub fn check(&self) -> Result<(), InvalidValue> {
        let fits = |text: &String| (1..=limits::ID_BYTES).contains(&text.len());
        ensure(
            fits(&self.project_key) && self.subpath.iter().all(fits),
            "a project key or subpath has 1 to 512 bytes",
        )
    }

    /// The session that an import of the same transcript creates.
    pub fn session(&self) -> SessionUri {
        SessionUri::new(ProviderId::claude(), self.session_id.clone())
    }

    /// The session to use if another project already has [`session`](Self::session).
    pub fn separate_session(&self) -> Result<SessionUri, InvalidId> {
        let id = self.session_id.as_str();
        let digest = Sha256::digest(format!("{id}\n{}", self.project_key));
        let digest = digest
            .iter()
            .take(8)
            .fold(0, |all, it| all << 8 | u64::from(*it));
        let start = &id[..id.floor_char_boundary(limits::ID_BYTES / 2)];
        let id = format!("{start}~{digest:016x}").try_into()?;
        Ok(SessionUri::new(ProviderId::claude(), id))
    }

    /// The key of a batch of entries.
    pub fn of(batch: &Batch) -> Option<Self> {
        let Purpose::ClaudeEntries {
            project,
            session,
            subpath,
            ..
        } = &batch.purpose
        else {
            return None;
        };
        Some(Self {
            project_key: project.clone(),
            session_id: session.parse().ok()?,
            subpath: subpath.clone(),
        })
    }

    /// Whether both keys belong to one session.
    pub fn is_same_session(&self, other: &Self) -> bool {
        self.project_key == other.project_key && self.session_id == other.session_id
    }

    /// Describes entries that are appended under this key.
    pub fn purpose(&self, entries: &[Entry]) -> Purpose {
        let is_metadata =
            |it: &Entry| self.subpath.is_some() && header(it).kind == "agent_metadata";
        Purpose::ClaudeEntries {
            project: self.project_key.clone(),
            session: self.session_id.to_string(),
            subpath: self.subpath.clone(),
            metadata: entries.iter().rposition(is_metadata),
        }
    }
}

/// The id of the subagent whose transcript has this subpath.
pub fn subagent(subpath: &str) -> Option<&str> {
    let name = subpath.strip_prefix("subagents/")?.rsplit('/').next()?;
    name.strip_prefix("agent-")
}

/// Removes each entry whose `uuid` came before. Doing this on loading keeps an append independent
/// of the session's size.
pub fn drop_repeats(entries: &mut Vec<Entry>) {
    let mut seen = HashSet::new();
    entries.retain(|entry| match header(entry).uuid {
        Value::String(uuid) if !uuid.is_empty() => seen.insert(uuid),
        _ => true,
    });
}

/// The time of the first entry that has one.
pub fn first_time(entries: &[Entry]) -> Option<Timestamp> {
    entries
        .iter()
        .find_map(|it| header(it).timestamp.as_str()?.parse().ok())
}

fn header(entry: &Entry) -> Header {
    entry.parse().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_repeated_uuid_is_dropped() {
        let json = r#"[{"uuid":"a","n":1},{},{"uuid":"a","n":2},{},{"uuid":7},{"uuid":7}]"#;
        let mut entries: Vec<Entry> = serde_json::from_str(json).unwrap();
        drop_repeats(&mut entries);
        assert_eq!(
            serde_json::to_string(&entries).unwrap(),
            json.replace(r#"{"uuid":"a","n":2},"#, "")
        );
    }

    #[test]
    fn the_longest_id_has_a_separate_session_in_each_project() {
        let session = |project: &str| {
            let key = TranscriptKey {
                project_key: project.into(),
                session_id: "é".repeat(256).parse().unwrap(),
                subpath: None,
            };
            key.separate_session().unwrap()
        };
        assert_ne!(session("a"), session("b"));
    }

    #[test]
    fn only_an_agents_file_is_a_subagent() {
        assert_eq!(subagent("subagents/agent-1"), Some("1"));
        assert_eq!(subagent("subagents/workflows/r/agent-2"), Some("2"));
        assert_eq!(subagent("subagents/model-calls/3"), None);
    }
}
