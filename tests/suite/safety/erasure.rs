//! What is deleted leaves every file of the data directory, while a host still has that open.

use std::process::Command;

use chatalog::{
    Chatalog, DeleteOutcome, ImportOptions, NewChat, SearchQuery, Session, Turn, TurnId,
};
use serde_json::json;

use super::{lines, open};
use crate::sandbox::{Sandbox, transcript};

/// Each secret ends in this. The index would share the start of a word with its neighbour.
const MARK: &str = "qzjxwv";

/// Another process reads them, since closing a file would drop SQLite's locks on it.
fn files_with_a_secret(sandbox: &Sandbox) -> Vec<String> {
    let mut grep = Command::new("grep");
    let found = grep
        .args(["-rl", MARK])
        .arg(sandbox.data())
        .output()
        .unwrap();
    assert!(found.stderr.is_empty(), "{found:?}");
    let found = String::from_utf8(found.stdout).unwrap();
    found.lines().map(str::to_owned).collect()
}

/// A session among others, whose transcript is `content`.
async fn imported(content: &str) -> (Sandbox, Chatalog, Session) {
    let sandbox = Sandbox::new();
    for other in ["a", "z"] {
        sandbox.write_session(other, &["Fix the basket"]);
    }
    sandbox.write(".claude/projects/shop/s.jsonl", content);
    let store = open(&sandbox).await;
    store.import(ImportOptions::new()).await.unwrap();
    let session = store.session(&"claude:/s".parse().unwrap());
    (sandbox, store, session)
}

async fn add_secret_chat(store: &Chatalog, session: &Session) -> chatalog::ChatHandle {
    let new = NewChat::new().title(format!("first{MARK}"));
    let chat = session.add_chat(new).await.unwrap().value;
    let turn = Turn::exchange(TurnId::new("t"), format!("said{MARK}"), "Done.");
    chat.append_turn(turn).await.unwrap();
    chat.rename(&format!("second{MARK}")).await.unwrap();
    let found = store.search(SearchQuery::new(format!("said{MARK}"))).await;
    assert_eq!(found.unwrap().sessions.len(), 1);
    chat
}

#[tokio::test]
async fn a_session_takes_its_words_titles_and_folder_with_it() {
    // It is long enough to leave a bookmark, which has its title.
    let title = json!({"type": "custom-title", "customTitle": format!("title{MARK}")});
    let turns = transcript(&[&format!("prompt{MARK}"), &"long ".repeat(60_000), "Last"]);
    let content = lines(&[title]) + &turns.replace("/srv/shop", &format!("/srv/{MARK}"));
    let (sandbox, store, session) = imported(&content).await;
    session.rename(&format!("renamed{MARK}")).await.unwrap();
    add_secret_chat(&store, &session).await;
    assert!(files_with_a_secret(&sandbox).len() >= 4);

    assert!(matches!(session.delete().await, Ok(DeleteOutcome::Removed)));
    assert_eq!(files_with_a_secret(&sandbox), [""; 0]);
    store.import(ImportOptions::new()).await.unwrap();
    assert_eq!(files_with_a_secret(&sandbox), [""; 0]);
}

#[tokio::test]
async fn a_chat_takes_its_words_and_titles_out_of_its_session() {
    let (sandbox, store, session) = imported(&transcript(&["Fix the total"])).await;
    let chat = add_secret_chat(&store, &session).await;
    assert!(files_with_a_secret(&sandbox).len() >= 4);

    assert!(matches!(chat.remove().await, Ok(DeleteOutcome::Removed)));
    assert_eq!(files_with_a_secret(&sandbox), [""; 0]);
}

#[test]
fn a_rebuild_clears_what_is_left_in_the_unused_part_of_a_page() {
    const PAGE: usize = 4096;
    let sandbox = Sandbox::with_imported("a", &["Fix the basket"]);
    for (file, table) in [
        ("search.db", "texts"),
        ("search.db", "words_data"),
        ("agent-host.db", "sessions_v2"),
    ] {
        let path = sandbox.data().join(file);
        let sql = "SELECT rootpage FROM sqlite_schema WHERE name = ?";
        let root: u16 = (rusqlite::Connection::open(&path).unwrap())
            .query_one(sql, [table], |row| row.get(0))
            .unwrap();
        // Rows fill a page from its end, so its middle is free.
        let (mut bytes, gap) = (
            std::fs::read(&path).unwrap(),
            usize::from(root) * PAGE - PAGE / 2,
        );
        bytes[gap..][..MARK.len()].copy_from_slice(MARK.as_bytes());
        std::fs::write(path, bytes).unwrap();
    }
    assert_eq!(files_with_a_secret(&sandbox).len(), 2);

    sandbox.ok(&["rebuild"]);
    assert_eq!(files_with_a_secret(&sandbox), [""; 0]);
}
