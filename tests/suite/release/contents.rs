//! Everything in a data directory, as JSON.

use chatalog::{
    ChatHandle, Chatalog, ListQuery, ReadOptions, Result, SearchQuery, UsageGrouping, UsageQuery,
};
use serde_json::{Map, Value, json};
use twox_hash::XxHash64;

use super::server::{self, Client};
use crate::sandbox::{Sandbox, files, items};

/// Words of a title, of a host's turn, of imported turns, and of what was deleted.
const SEARCHES: [&str; 5] = ["basket", "quantity", "shipping", "レジ", "forgotten"];

/// A longer text is represented by its digest.
const LONGEST_TEXT: usize = 50_000;

pub(super) fn of(sandbox: &Sandbox) -> Value {
    let read = async { in_library(&Chatalog::open(sandbox.data()).await?).await };
    let mut contents = block_on(read).unwrap();
    // Version 0.1.0 had neither a server nor originals.
    let mut sessions = items(&contents["sessions"]).iter();
    if sessions.any(|it| it["row"]["provider"] == "openai-agents") {
        contents["served"] = served(sandbox);
        contents["originals"] = originals(sandbox);
    }
    contents
}

/// Every database that `work` opens is closed by the time this returns.
pub(crate) fn block_on<T>(work: impl Future<Output = T>) -> T {
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    runtime
        .enable_all()
        .build()
        .unwrap()
        .block_on(Box::pin(work))
}

/// What only the server shows: the SDKs' stores, and a chat's own marks.
fn served(sandbox: &Sandbox) -> Value {
    let mut client = Client::start(sandbox);
    let mut found = Map::new();
    for (method, params) in server::parse(server::SDK_READS) {
        found.insert(method.to_owned(), client.call(method, &params));
    }
    let session = client.call("subscribe", &json!({"channel": "my-agent:/basket"}));
    let chats = items(&session["snapshot"]["state"]["chats"]).iter();
    found.insert(
        "marks".into(),
        chats.map(|it| it["status"].clone()).collect(),
    );
    found.into()
}

/// The digest of each file that can be revived. Reviving is a write, so it is done in a copy.
fn originals(sandbox: &Sandbox) -> Value {
    let copy = Sandbox::new();
    super::write_all(&copy.data(), files(&sandbox.data()));
    for row in copy.rows() {
        if ["claude", "codex", "copilotcli", "gemini"].contains(&row["provider"].as_str().unwrap())
        {
            // A failure shows as missing files.
            copy.run(&["revive", row["session"].as_str().unwrap()]);
        }
    }
    let revived = files(&copy.home()).into_iter();
    let name = |path: std::path::PathBuf| path.to_str().unwrap().replace('\\', "/");
    Value::Object(
        revived
            .map(|(path, content)| (name(path), digest(&content)))
            .collect(),
    )
}

fn digest(bytes: &[u8]) -> Value {
    json!(format!("{:016x}", XxHash64::oneshot(0, bytes)))
}

fn shorten(value: &mut Value) {
    match value {
        Value::String(text) if text.len() > LONGEST_TEXT => *value = digest(text.as_bytes()),
        Value::Array(all) => all.iter_mut().for_each(shorten),
        Value::Object(all) => all.values_mut().for_each(shorten),
        _ => {}
    }
}

pub(super) async fn in_library(store: &Chatalog) -> Result<Value> {
    let mut sessions = Vec::new();
    let all = ListQuery::new().include_archived().all();
    for row in store.list(all).await?.sessions {
        let session = store.session(&row.session);
        let mut chats = Vec::new();
        for info in session.chats().await? {
            let mut chat = of_chat(&session.chat(info.id.clone())).await?;
            chat["info"] = json!(info);
            chats.push(chat);
        }
        let metadata = session.metadata().await?.into_iter();
        let metadata: Map<_, _> = metadata.map(|it| (it.key.clone(), json!(it))).collect();
        let rewound = ReadOptions::new().rewound();
        let rewound = store.conversation_with(&row.open_link, rewound).await?;
        sessions.push(json!({
            "row": row, "external": row.external, "registration": row.registration,
            "metadata": metadata, "chats": chats, "rewound": rewound.rewound_turns,
        }));
    }

    // Ranks and snippets may improve, so only which sessions are found counts.
    let mut searches = Map::new();
    for words in SEARCHES {
        let hits = store.search(SearchQuery::new(words)).await?.sessions;
        let mut found: Vec<_> = hits.into_iter().map(|hit| hit.row.session).collect();
        found.sort();
        searches.insert(words.to_owned(), json!(found));
    }
    let exclusions = store.exclusions().await?;
    let mut contents = json!({
        "sessions": sessions, "searches": searches, "exclusions": exclusions,
        "filtered": filtered(store).await?, "tokens": tokens(store).await?,
    });
    shorten(&mut contents);
    Ok(contents)
}

/// The sessions that pass each filter which has an index of its own.
async fn filtered(store: &Chatalog) -> Result<Value> {
    let mut found = Map::new();
    for filter in [
        json!({"pinned": true}),
        json!({"tags": ["bug"]}),
        json!({"host": {"priority": 3}}),
        json!({"file": "cart.js"}),
    ] {
        let query: ListQuery = serde_json::from_value(filter.clone()).unwrap();
        let rows = store.list(query.include_archived()).await?.sessions;
        let sessions = rows.iter().map(|it| json!(it.session));
        found.insert(filter.to_string(), sessions.collect());
    }
    Ok(found.into())
}

/// Prices change, so only the tokens count.
async fn tokens(store: &Chatalog) -> Result<Value> {
    let usage = store
        .usage(UsageQuery::new().by(UsageGrouping::Session))
        .await?;
    let rows = usage.report.rows.into_iter();
    Ok(Value::Object(
        rows.map(|it| (it.key, json!(it.total.tokens))).collect(),
    ))
}

async fn of_chat(chat: &ChatHandle) -> Result<Value> {
    let text = |bytes: Option<Vec<u8>>| bytes.map(|it| String::from_utf8(it).unwrap());
    let (mut attachments, mut edits) = (Vec::new(), Vec::new());
    for info in chat.attachments().await? {
        let content = text(chat.attachment(&info.name).await?);
        attachments.push(json!({"info": info, "content": content}));
    }
    for summary in chat.file_edits().await? {
        let edit = chat.file_edit(&summary).await?.unwrap();
        let (before, after) = (text(edit.before), text(edit.after));
        edits.push(json!({"summary": summary, "before": before, "after": after}));
    }
    let log = chat.log().await?.into_iter();
    let log: Vec<_> = log.map(|it| json!([it.turn, digest(&it.data)])).collect();
    Ok(json!({
        "chat": chat.read().await?, "folders": chat.folders().await?, "draft": chat.draft().await?,
        "annotations": chat.annotations().await?, "reviewedFiles": chat.reviewed_files().await?,
        "changesets": chat.changesets().await?, "queue": chat.queue().await?,
        "attachments": attachments, "edits": edits, "log": log,
    }))
}

/// The places where `found` lacks something that `expected` has. It may have further members.
pub(super) fn losses(expected: &Value, found: &Value, place: &str) -> Vec<String> {
    match (expected, found) {
        (Value::Object(members), Value::Object(_)) => (members.iter())
            .flat_map(|(name, value)| losses(value, &found[name], &format!("{place}.{name}")))
            .collect(),
        (Value::Array(wanted), Value::Array(items)) if wanted.len() == items.len() => {
            (wanted.iter().zip(items).enumerate())
                .flat_map(|(at, (wanted, item))| losses(wanted, item, &format!("{place}[{at}]")))
                .collect()
        }
        _ if expected == found => Vec::new(),
        _ => vec![format!("{place} is {found} instead of {expected}")],
    }
}

#[test]
fn only_a_further_member_is_no_loss() {
    let count = |found| losses(&json!({"turns": [{"id": 1}]}), &found, "").len();
    assert_eq!(count(json!({"turns": [{"id": 1, "new": 2}], "new": 3})), 0);
    for turns in [json!([{}]), json!([{"id": 2}]), json!([]), json!(null)] {
        assert_eq!(count(json!({"turns": turns})), 1);
    }
}
