//! What a data directory holds, read through the library, and what must be true of it after a fault.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use chatalog::{AgentFolders, Chatalog, ImportOptions, ListQuery, SearchQuery};
use serde_json::{Value, json};

use crate::release::contents::block_on;
use crate::sandbox::{Sandbox, items};

/// Each session by its URI, without the ids and times that differ from run to run.
pub(super) type Contents = BTreeMap<String, Value>;

/// A word for prompts, by which the search index is checked.
pub(super) const WORD: &str = "marmalade";

/// Gives `work` a handle of its own, whose files are all closed by the time this returns.
pub(super) fn with_store<T>(
    sandbox: &Sandbox,
    work: impl AsyncFnOnce(Chatalog) -> T,
) -> chatalog::Result<T> {
    let builder =
        Chatalog::builder(sandbox.data()).agent_folders(AgentFolders::under(sandbox.home()));
    block_on(async { Ok(work(builder.open().await?).await) })
}

/// What a reader sees, with no recovery but that of any read.
pub(super) fn read(sandbox: &Sandbox) -> Contents {
    with_store(sandbox, async |store| contents(&store).await).unwrap()
}

/// Imports, which is all the recovery that a kill or a lifted fault may need. The doctor must then
/// find nothing, a search must agree with the chats, and no file may be left over.
pub(super) fn recover(sandbox: &Sandbox) -> Contents {
    let recovered = with_store(sandbox, async |store| {
        let imported = store.import(ImportOptions::new()).await.unwrap();
        assert_eq!(imported.problems, []);
        assert_eq!(strays(&sandbox.data()), Vec::<PathBuf>::new());
        assert_eq!(store.doctor().await.unwrap().findings, []);

        let all = contents(&store).await;
        let found = store.search(SearchQuery::new(WORD).limit(1000)).await;
        let hits = found.unwrap().sessions.into_iter();
        let hits: BTreeSet<_> = hits.map(|hit| hit.row.session.to_string()).collect();
        let with_word = all.iter().filter(|(_, it)| it.to_string().contains(WORD));
        assert_eq!(hits, with_word.map(|(uri, _)| uri.clone()).collect());
        all
    });
    let recovered = recovered.unwrap();
    for session in recovered.values() {
        assert_eq!(session["trouble"], json!([null, null]));
    }
    let chats = recovered.values().flat_map(|it| items(&it["chats"]));
    assert_eq!(sandbox.databases().len(), chats.count());
    recovered
}

/// Each session is wholly as it was, or wholly as it was to become.
#[track_caller]
pub(super) fn assert_between(before: &Contents, now: &Contents, after: &Contents) {
    for uri in before.keys().chain(now.keys()).chain(after.keys()) {
        let [before, now, after] = [before, now, after].map(|it| json!(it.get(uri)));
        assert!(
            now == before || now == after,
            "{uri} is torn\nbefore: {before}\n   now: {now}\n after: {after}"
        );
    }
}

async fn contents(store: &Chatalog) -> Contents {
    let mut all = Contents::new();
    let everything = ListQuery::new().include_archived().all();
    for row in store.list(everything).await.unwrap().sessions {
        let shown = json!(store.conversation(&row.open_link).await.unwrap());
        let metadata = store.session(&row.session).metadata().await.unwrap();
        let (uri, row) = (row.session.to_string(), json!(row));
        let session = json!({
            "row": [row["title"], row["status"], row["unread"]],
            "trouble": [row["health"], shown["unreadableChats"]],
            "listedChats": each(&row["chats"], |chat| chat["title"].clone()),
            "metadata": metadata,
            "chats": each(&shown["chats"], chat),
        });
        all.insert(uri, session);
    }
    all
}

fn chat(chat: &Value) -> Value {
    let turns = items(&chat["turns"]).iter().chain(chat.get("activeTurn"));
    json!({
        "title": chat["title"],
        "kind": chat["kind"],
        "isRunning": chat.get("activeTurn").is_some(),
        "states": each(&chat["turns"], |turn| turn["state"].clone()),
        "text": turns.flat_map(texts).collect::<String>(),
    })
}

/// The prompt, and then the text or the tool of each part.
fn texts(turn: &Value) -> impl Iterator<Item = &str> {
    let parts = items(&turn["responseParts"]).iter();
    let parts = parts.flat_map(|part| [&part["content"], &part["toolCall"]["toolName"]]);
    let all = [&turn["message"]["text"]].into_iter().chain(parts);
    all.filter_map(Value::as_str)
}

fn each(list: &Value, pick: impl Fn(&Value) -> Value) -> Value {
    items(list).iter().map(pick).collect()
}

pub(super) fn entries(folder: &Path) -> Vec<PathBuf> {
    let found = fs::read_dir(folder).into_iter().flatten();
    found.map(|entry| entry.unwrap().path()).collect()
}

/// What has no place in a data directory that is at rest.
pub(super) fn strays(data: &Path) -> Vec<PathBuf> {
    const EXPECTED: [&str; 10] = [
        "backup.json",
        "config.toml",
        "damaged",
        "deletions.jsonl",
        "identity",
        "import.lock",
        "leases",
        "legacy",
        "sessions",
        "staging",
    ];
    let is_expected = |path: &PathBuf| EXPECTED.iter().any(|name| *path == data.join(name));
    let mut found = entries(data);
    found.retain(|path| !is_expected(path));
    for batch in entries(&data.join("sessions")) {
        let files = entries(&batch);
        found.extend(if files.is_empty() { vec![batch] } else { files });
    }
    found.retain(|path| !is_of_a_database(path));
    found.extend(entries(&data.join("staging")));
    let leases = entries(&data.join("leases")).into_iter();
    found.extend(leases.filter(|path| !path.ends_with("gate")));
    found
}

fn is_of_a_database(path: &Path) -> bool {
    let endings = ["db", "db-wal", "db-shm", "db-journal"];
    let ending = path.extension().unwrap_or_default();
    endings.iter().any(|it| ending == *it) && path.with_extension("db").exists()
}
