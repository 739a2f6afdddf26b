//! A profile of VS Code that 0.1.0 was attached to. `fixtures/attached` describes it.

use std::fs;

use chatalog_domain::legacy::ProfileLink;
use rusqlite::Connection;
use serde_json::{Value, json};

use crate::migrating::profile::{PEERS, Recorded};
use crate::release::write_all;
use crate::sandbox::{files, fixtures, items};

const RECORDED_PATH: &str = "/home/dev/.config/Code";

/// The fixture, with the profile's path changed to that of the sandbox.
pub(crate) fn profile() -> Recorded {
    let (recorded, fixture) = (Recorded::with(&[PEERS]), fixtures().join("attached"));
    for (path, sql) in files(&fixture.join("mirrored")) {
        let database = Connection::open(recorded.root.join(path.with_extension("")));
        database
            .unwrap()
            .execute_batch(str::from_utf8(&sql).unwrap())
            .unwrap();
    }
    write_all(&recorded.data(), files(&fixture.join("data")));

    let paths = [RECORDED_PATH, recorded.root.to_str().unwrap()];
    let [old, new] = paths.map(|it| json!(it).to_string());
    let record = recorded.data().join("legacy/attached.json");
    let text = fs::read_to_string(&record).unwrap();
    fs::write(record, text.replace(&old, &new)).unwrap();
    for path in recorded.databases() {
        let sql =
            "UPDATE items SET json = replace(json, ?, ?), name = ? WHERE kind = 'profileLink'";
        Connection::open(path)
            .unwrap()
            .execute(sql, [&old, &new, paths[1]])
            .unwrap();
    }
    let sources = paths.map(|it| format!("vscode-{}", ProfileLink::mark(it)));
    let catalog = Connection::open(recorded.data().join("agent-host.db")).unwrap();
    let sql = "UPDATE import_sources SET provider = ?2 WHERE provider = ?1";
    assert_eq!(catalog.execute(sql, sources), Ok(2));
    recorded
}

fn database(recorded: &Recorded) -> Connection {
    let folder = PEERS.replace("claude:", "agentSessionData");
    Connection::open(recorded.root.join(folder).join("session.db")).unwrap()
}

/// A value of the session in the profile.
pub(crate) fn value_there(recorded: &Recorded, key: &str) -> String {
    let sql = "SELECT value FROM session_metadata WHERE key = ?";
    database(recorded)
        .query_row(sql, [key], |row| row.get(0))
        .unwrap()
}

#[test]
fn a_profile_stays_attached_and_both_sides_go_on_from_where_they_were() {
    let recorded = profile();
    let pending = || recorded.json(&["legacy", "status"])["pending"].take();
    assert_eq!(pending(), json!([PEERS]));
    assert_eq!(recorded.rows()[0]["title"], "Named in 0.1.0");

    // Only the state of the last sync shows that this is no conflict with that title.
    let rename = "UPDATE session_metadata SET value = 'Named there' WHERE key = 'customTitle'";
    database(&recorded).execute(rename, []).unwrap();
    let report = recorded.json(&["legacy", "sync"]);
    assert_eq!(report["profiles"][0]["conflicts"], json!([]));
    assert_eq!(pending(), json!([]));
    assert_eq!(value_there(&recorded, "isArchived"), "true");

    let shown = recorded.json(&["show", PEERS]);
    assert_eq!(shown["session"]["title"], "Named there");
    let last_prompt =
        |chat: &Value| items(&chat["turns"]).last().unwrap()["message"]["text"].clone();
    assert_eq!(
        items(&shown["chats"])
            .iter()
            .map(last_prompt)
            .collect::<Vec<_>>(),
        [
            "Session with peer chats",
            "Side chat",
            "First peer chat",
            "Forked peer chat"
        ]
    );
    recorded.ok(&["rename", PEERS, "Named here"]);
    assert_eq!(value_there(&recorded, "customTitle"), "Named here");
    assert_eq!(recorded.rows().len(), 1);
    recorded.assert_healthy();
}
