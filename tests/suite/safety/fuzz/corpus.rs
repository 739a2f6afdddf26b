//! Each agent's recordings, as they are and in the layout of its older versions.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use rusqlite::Connection;
use serde_json::{Value, json};

use crate::safety::lines;
use crate::sandbox::{files, fixtures};

/// The contents of files, by their paths in a home.
pub(super) type Files = BTreeMap<PathBuf, Vec<u8>>;

/// The files whose paths start with `folder`.
pub(super) fn recorded(folder: &str) -> Files {
    let mut all = files(&fixtures().join("home"));
    for home in ["home-more", "home-others", "home-editors"] {
        all.extend(files(&fixtures().join(home)));
    }
    // OpenCode reads every database whose name starts with its own.
    for (path, content) in files(&fixtures().join("home-opencode2")) {
        all.insert(path.with_file_name("opencode-2.db"), content);
    }
    all.retain(|path, _| path.to_str().unwrap().starts_with(folder));
    all
}

/// For an agent with one layout, or with all its layouts among the recordings.
pub(super) fn unchanged(path: &Path, content: &[u8]) -> Files {
    [(path.to_owned(), content.to_vec())].into()
}

/// Subagents lie beside their sessions.
pub(super) fn older_claude(path: &Path, content: &[u8]) -> Files {
    let project: PathBuf = path.iter().take(3).collect();
    [(project.join(path.file_name().unwrap()), content.to_vec())].into()
}

/// There are no events, or no envelopes either.
pub(super) fn older_codex(path: &Path, content: &[u8]) -> Files {
    let mut kept = records(content);
    kept.retain(|it| it["type"] != "event_msg");
    if content.len().is_multiple_of(2) && path.starts_with(".codex/sessions") {
        kept = kept.iter().map(|it| it["payload"].clone()).collect();
    }
    [(path.to_owned(), lines(&kept).into_bytes())].into()
}

/// A session is one file.
pub(super) fn older_copilot(path: &Path, content: &[u8]) -> Files {
    let flat = path.parent().unwrap().with_extension("jsonl");
    Files::from_iter(
        path.ends_with("events.jsonl")
            .then(|| (flat, content.to_vec())),
    )
}

/// A chat is one document.
pub(super) fn older_gemini(path: &Path, content: &[u8]) -> Files {
    if path.extension().is_none_or(|it| it != "jsonl") {
        return [(path.to_owned(), content.to_vec())].into();
    }
    let mut messages = records(content);
    let mut document = messages.remove(0);
    messages.retain(|it| it["id"].is_string());
    document["messages"] = json!(messages);
    [(
        path.with_extension("json"),
        document.to_string().into_bytes(),
    )]
    .into()
}

/// Each row is a file.
pub(super) fn older_opencode(path: &Path, content: &[u8]) -> Files {
    if !path.ends_with("opencode.db") {
        return Files::new();
    }
    let mut database = Connection::open_in_memory().unwrap();
    // A database in memory cannot be in WAL mode, which these two bytes would say.
    let image = [&content[..18], &[1, 1], &content[20..]].concat();
    (database.deserialize_read_exact("main", &*image, image.len(), true)).unwrap();
    let sql = "SELECT 'session/shop/' || id, json_object('id', id, 'parentID', parent_id, 'title', title,
                   'directory', directory, 'time', json_object('created', time_created)) FROM session
         UNION SELECT 'message/' || session_id || '/' || id, data FROM message
         UNION SELECT 'part/' || message_id || '/' || id, data FROM part";
    let mut select = database.prepare(sql).unwrap();
    let file = |row: &rusqlite::Row<'_>| {
        let (name, data): (String, String) = (row.get(0)?, row.get(1)?);
        Ok((
            path.with_file_name(format!("storage/{name}.json")),
            data.into_bytes(),
        ))
    };
    select
        .query_map([], file)
        .unwrap()
        .map(Result::unwrap)
        .collect()
}

fn records(content: &[u8]) -> Vec<Value> {
    let records = serde_json::Deserializer::from_slice(content).into_iter();
    records.map(Result::unwrap).collect()
}
