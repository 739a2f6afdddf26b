//! The provider's own store: Claude Code transcripts of one turn each.

use std::fs;
use std::path::PathBuf;

use serde_json::{Value, json};

use crate::Result;

/// When everything happens, in milliseconds: 2026-01-01 at 10:00 UTC.
pub(crate) const NOW: i64 = 1_767_261_600_000;

pub(crate) struct Provider(PathBuf);

impl Provider {
    pub(crate) fn at(mut home: PathBuf) -> Self {
        home.push(".claude/projects/shop");
        Self(home)
    }

    pub(crate) fn converse(&self, id: &str, prompt: &str) -> Result {
        let record = |kind: &str, text: &str| {
            json!({
                "type": kind, "uuid": format!("{kind}-{id}"), "cwd": "/srv/shop",
                "timestamp": "2026-01-01T10:00:00Z", "message": {"content": text},
            })
        };
        let (asked, answered) = (record("user", prompt), record("assistant", "Done."));
        fs::create_dir_all(&self.0)?;
        Ok(fs::write(self.path(id), format!("{asked}\n{answered}\n"))?)
    }

    pub(crate) fn conversations(&self) -> Vec<String> {
        let entries = fs::read_dir(&self.0).into_iter().flatten().flatten();
        let names = entries.filter_map(|it| it.file_name().into_string().ok());
        let ids = names.filter_map(|it| Some(it.strip_suffix(".jsonl")?.to_owned()));
        ids.collect()
    }

    pub(crate) fn first_prompt(&self, id: &str) -> Option<String> {
        let text = fs::read_to_string(self.path(id)).ok()?;
        let record: Value = serde_json::from_str(text.lines().next()?).ok()?;
        Some(record["message"]["content"].as_str()?.to_owned())
    }

    fn path(&self, id: &str) -> PathBuf {
        self.0.join(format!("{id}.jsonl"))
    }
}

/// The conversation that a chat's provider data names.
pub(crate) fn conversation(data: &str) -> Option<String> {
    let data: Value = serde_json::from_str(data).ok()?;
    Some(data["sdkSessionId"].as_str()?.to_owned())
}
