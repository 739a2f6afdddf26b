//! The fields of a rollout's first record that decide which session the file belongs to.

use chatalog_domain::{Problem, Timestamp};
use serde::{Deserialize, Serialize};

use crate::json::Object;
use crate::parse::lines;
use crate::scan::files::SourceFile;

const UUID_LENGTH: usize = 36;

/// The kinds of threads that Codex runs for its own purposes.
const HOUSEKEEPING: [&str; 4] = [
    "compact",
    "guardian",
    "guardian_review",
    "memory_consolidation",
];

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Header {
    pub(super) thread: String,
    pub(super) started_at: Option<Timestamp>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(super) is_subagent: bool,
    /// Whether Codex ran the thread for its own purposes, for example to review an approval
    /// request.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(super) is_housekeeping: bool,
    /// Whether the thread is the subagent that `/review` starts.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(super) is_review: bool,
    /// For a subagent, the root thread if the header names it, and otherwise the parent thread.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) owner: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) base: Option<Base>,
}

/// The prefix of another rollout that a fork or revert refers to instead of copying it.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct Base {
    pub(super) rollout: String,
    pub(super) end_ordinal: Option<u64>,
    pub(super) end_offset: Option<u64>,
}

impl Header {
    /// Reads a file's header. If the header is missing, the thread id comes from the file name.
    pub(super) fn read(file: &SourceFile, stem: &str) -> Result<Self, Problem> {
        let found = lines::header(file, |record| match &*record.str("type") {
            "session_meta" => Self::parse(&record.object("payload")),
            // The format's first generation has no `payload` wrapper.
            "" => Self::parse(record),
            _ => None,
        })?;
        Ok(found.unwrap_or_else(|| {
            let reverted = rollout_id(stem).and_then(|_| stem.rsplit_once('_'));
            let name = reverted.map_or(stem, |(name, _)| name);
            Self {
                thread: trailing_uuid(name).unwrap_or(name).to_owned(),
                ..Self::default()
            }
        }))
    }

    fn parse(meta: &Object<'_>) -> Option<Self> {
        let thread = meta.text("id")?;
        let source = meta.object("source");
        let spawn = source.object("subagent").object("thread_spawn");
        let kind = (source.text("subagent")).or(source.object("subagent").text("other"));
        let kinds = [kind.clone(), meta.text("thread_source")];
        let is_housekeeping = source.has("internal")
            || (kinds.iter().flatten()).any(|it| HOUSEKEEPING.contains(&it.as_str()));
        let is_subagent = is_housekeeping
            || source.has("subagent")
            || meta.str("thread_source") == "subagent"
            || meta.has("parent_thread_id");
        let owners = [
            meta.text("session_id"),
            spawn.text("parent_thread_id"),
            meta.text("parent_thread_id"),
        ];
        let base = meta.object("history_base");
        let mut owners = owners.into_iter().flatten();
        Some(Self {
            owner: owners.find(|it| is_subagent && *it != thread),
            thread,
            started_at: meta.time("timestamp"),
            is_subagent,
            is_housekeeping,
            is_review: kind.as_deref() == Some("review"),
            // Despite its name, `thread_id` holds a rollout id here.
            base: base.text("thread_id").map(|rollout| Base {
                rollout,
                end_ordinal: base.integer("end_ordinal_exclusive"),
                end_offset: base.integer("end_byte_offset"),
            }),
        })
    }
}

/// The rollout id in a file name of the form `…<thread>_<rollout>`, which a revert creates.
pub(super) fn rollout_id(stem: &str) -> Option<&str> {
    let (name, id) = stem.rsplit_once('_')?;
    trailing_uuid(name).map(|_| id)
}

fn trailing_uuid(name: &str) -> Option<&str> {
    let id = name.get(name.len().checked_sub(UUID_LENGTH)?..)?;
    let is_uuid = id.split('-').map(str::len).eq([8, 4, 4, 4, 12]);
    is_uuid.then_some(id)
}
