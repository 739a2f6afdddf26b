//! Attaching a profile, writing into it, and merging what it changed.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use serde_json::json;

use super::profile::{FORK, NAMED, PEERS, PLAIN, RENAMED, Recorded, SIDE, chat_uri, connect, each};
use crate::sandbox::{files, names, transcript};

const DIRTY: &str = "sessionsV2PayloadDirty";

/// The version and the definitions of each database.
fn schemas(root: &Path) -> BTreeMap<PathBuf, String> {
    let sql = "SELECT user_version || group_concat(sql) FROM sqlite_schema, pragma_user_version";
    let schema = |path: PathBuf| {
        let schema = connect(&root.join(&path)).query_row(sql, [], |row| row.get(0));
        (path, schema.unwrap())
    };
    names(root).into_iter().map(schema).collect()
}

#[test]
fn the_first_attachment_takes_a_backup_and_changes_nothing() {
    let recorded = Recorded::whole();
    let before = files(&recorded.root);
    recorded.attach();
    let status = recorded.json(&["legacy", "status"]);
    let backup = Path::new(status["backup"].as_str().unwrap());
    assert!(files(backup) == before && files(&recorded.root) == before);
    assert!(status["era"] == "B" && status["pending"] == json!([]));

    recorded.ok(&["rename", PLAIN, "Mirrored"]);
    assert_eq!(
        recorded.json(&["legacy", "detach"]),
        json!({"detached": recorded.root})
    );
    recorded.ok(&["rename", PLAIN, "Not yet"]);
    assert_eq!(recorded.get(PLAIN, "customTitle").unwrap(), "Mirrored");
    recorded.assert_fails(&["legacy", "sync"], "legacy attach");

    recorded.attach();
    assert_eq!(recorded.get(PLAIN, "customTitle").unwrap(), "Not yet");
    assert!(files(backup) == before);
}

#[test]
fn writes_arrive_as_a_build_before_the_catalog_would_make_them() {
    let recorded = Recorded::attached(&[PLAIN, PEERS]);
    let catalog = "SELECT (SELECT group_concat(payload) FROM sessions_v2) || group_concat(chat_uri) FROM session_chats";
    let (before, rows, peers) = (
        schemas(&recorded.root),
        recorded.ask(catalog),
        recorded.peer_list(),
    );

    recorded.ok(&["rename", PLAIN, "Ours"]);
    recorded.ok(&["archive", PLAIN]);
    recorded.ok(&["mark-read", PLAIN]);
    let keys = ["customTitle", "customTitleSource", "isArchived", "isRead"];
    assert_eq!(
        keys.map(|key| recorded.get(PLAIN, key).unwrap()),
        ["Ours", "user", "true", "true"]
    );
    assert_eq!(recorded.marker(DIRTY, PLAIN).unwrap(), "3");
    recorded.ok(&["meta", "unset", PLAIN, "title"]);
    assert_eq!(recorded.get(PLAIN, "customTitle"), None);

    recorded.ok(&["chat", "move", PEERS, "1", "--chat", SIDE]);
    recorded.ok(&["chat", "remove", PEERS, "--chat", NAMED, "--yes"]);
    recorded.ok(&["chat", "rename", PEERS, "Our fork", "--chat", FORK]);
    let made = recorded.json(&["chat", "fork", PEERS]);
    let (list, fork) = (recorded.peer_list(), chat_uri(PEERS, FORK));
    assert_eq!([&list[0], &list[1]], [&peers[2], &peers[1]]);
    assert_eq!(
        list[2]["uri"],
        chat_uri(PEERS, made["chat"].as_str().unwrap())
    );
    assert_eq!(list[2]["origin"], peers[1]["origin"]);
    assert_eq!(recorded.get(&fork, "customTitle").unwrap(), "Our fork");

    assert_eq!(
        (schemas(&recorded.root), recorded.ask(catalog)),
        (before, rows)
    );
    assert!(recorded.pending() == json!([]) && recorded.sync()["mirrored"] == 0);
}

#[test]
fn only_new_or_changed_sessions_of_known_providers_are_told_to_the_profile() {
    let recorded = Recorded::with(&[]);
    recorded.write_session("old", &["One"]);
    recorded.write_session("touched", &["One"]);
    recorded.import();
    recorded.attach();
    recorded.ok(&["create", "--title", "Local"]);
    recorded.ok(&["archive", "claude:/touched"]);
    let made = recorded.json(&["create", "--provider", "codex"])["session"].take();
    let later = transcript(&["One"]).replace("2026-", "2126-");
    recorded.write(".claude/projects/shop/new.jsonl", later);
    recorded.import();

    let all = "SELECT json_group_object(session_uri, external) FROM sessions";
    assert_eq!(
        recorded
            .ask(all)
            .unwrap()
            .parse::<serde_json::Value>()
            .unwrap(),
        json!({"claude:/touched": 1, made.as_str().unwrap(): 0, "claude:/new": 1})
    );
    assert_eq!(
        recorded.get("claude:/touched", "isArchived").unwrap(),
        "true"
    );
    assert_eq!(recorded.pending(), json!([]));
}

#[test]
fn a_write_stands_when_its_mirror_fails_and_the_mirror_is_retried() {
    let recorded = Recorded::attached(&[RENAMED, PLAIN, PEERS]);
    recorded.let_time_pass();
    recorded.sync();
    recorded.without_profile(|| {
        for write in [["rename", PLAIN, "Ours"], ["delete", PEERS, "--yes"]] {
            let (status, said) = recorded.failure(&write);
            assert!(status == Some(0) && said.contains("warning"), "{said}");
        }
        assert_eq!(recorded.shown_row(PLAIN)["title"], "Ours");
        assert_eq!(recorded.failure(&["legacy", "sync"]).0, Some(1));
        assert!(!recorded.root.exists());
    });
    assert_eq!(recorded.pending(), json!([PLAIN, PEERS]));

    let path = recorded.own_path(PLAIN);
    let sound = fs::read(&path).unwrap();
    fs::write(&path, "garbage ".repeat(200)).unwrap();
    assert_eq!(recorded.failure(&["legacy", "sync"]).0, Some(1));
    assert_eq!(recorded.marker("sessionTombstone", PEERS).unwrap(), "true");
    assert_eq!(recorded.pending(), json!([PLAIN]));

    fs::write(&path, sound).unwrap();
    assert_eq!(recorded.sync()["mirrored"], 1);
    assert_eq!(recorded.get(PLAIN, "customTitle").unwrap(), "Ours");
    assert_eq!(recorded.pending(), json!([]));
}

#[test]
fn opening_a_session_takes_in_what_changed_there() {
    let recorded = Recorded::attached(&[PEERS]);
    recorded.rename_there(PEERS, "Theirs");
    recorded.arrange_peers(&[2, 0, 1]);
    assert_eq!(recorded.pending(), json!([PEERS]));
    assert_eq!(recorded.row(PEERS)["title"], "Session with peer chats");

    let shown = recorded.json(&["show", PEERS]);
    assert_eq!(shown["session"]["title"], "Theirs");
    assert_eq!(
        each(&shown["chats"], "/id"),
        json!(["default", SIDE, NAMED, FORK])
    );
    assert_eq!(recorded.pending(), json!([]));
}

#[test]
fn where_both_sides_changed_a_field_ours_wins_and_one_report_says_so() {
    let recorded = Recorded::attached(&[PLAIN, PEERS]);
    recorded.rename_there(PLAIN, "Theirs");
    recorded.set(PLAIN, "isArchived", "true");
    recorded.ok(&["rename", PLAIN, "Ours"]);
    assert_eq!(recorded.get(PLAIN, "customTitle").unwrap(), "Ours");
    assert_ne!(recorded.row(PLAIN)["status"], "idle");

    recorded.ok(&["legacy", "detach"]);
    recorded.ok(&["chat", "move", PEERS, "3", "--chat", NAMED]);
    recorded.ok(&["chat", "rename", PEERS, "Ours", "--chat", NAMED]);
    recorded.arrange_peers(&[2, 1, 0]);
    recorded.set(
        PEERS,
        &format!("customChatTitle:{}", chat_uri(PEERS, NAMED)),
        "Theirs",
    );

    let report = recorded.json(&["legacy", "attach", recorded.folder()]);
    let order = |ids: [&str; 3]| ids.join(",");
    assert_eq!(
        report["profiles"][0]["conflicts"],
        json!([
            {"session": PLAIN, "field": "title", "kept": "Ours", "overridden": "Theirs"},
            {"session": PEERS, "field": "peerOrder", "kept": order([FORK, SIDE, NAMED]), "overridden": order([SIDE, FORK, NAMED])},
            {"session": PEERS, "chat": NAMED, "field": "title", "kept": "Ours", "overridden": "Theirs"},
        ])
    );
    let uris = [FORK, SIDE, NAMED].map(|id| chat_uri(PEERS, id));
    assert_eq!(each(&recorded.peer_list(), "/uri"), json!(uris));
    assert_eq!(recorded.sync()["conflicts"], json!([]));

    recorded.rename_there(PLAIN, "Theirs again");
    recorded.ok(&["rename", PLAIN, "Ours again"]);
    let said = recorded.failure(&["import"]).1;
    assert!(
        said.contains(r#""Ours again" overrides VS Code's "Theirs again""#),
        "{said}"
    );
}

#[test]
fn a_list_of_peers_that_cannot_be_read_removes_none() {
    let recorded = Recorded::with(&[PEERS]);
    recorded.make_era_a();
    recorded.attach();
    let (before, uris) = (recorded.rows(), each(&recorded.peer_list(), "/uri"));
    recorded.set(PEERS, "peerChats", "[{\"uri\":");
    recorded.sync();
    assert_eq!(recorded.rows(), before);
    assert_eq!(each(&recorded.peer_list(), "/uri"), uris);
}

#[test]
fn a_peer_is_kept_while_vs_code_would_overrule_the_list_that_names_it() {
    let recorded = Recorded::attached(&[PEERS]);
    recorded.central(
        "UPDATE session_chat_catalogs SET legacy_mirrored_revision = 0;
         DELETE FROM metadata WHERE key LIKE 'sessionChatCatalogLegacyMirror:%'",
    );
    let (status, said) = recorded.failure(&["chat", "add", PEERS, "--title", "Ours"]);
    assert_eq!(recorded.row(PEERS)["chats"][4]["title"], "Ours");
    assert!(status == Some(0) && said.contains("is behind"), "{said}");

    recorded.central("UPDATE session_chat_catalogs SET legacy_mirrored_revision = revision");
    assert_eq!(recorded.sync()["mirrored"], 1);
    assert_eq!(recorded.peer_list()[3]["origin"], json!({"kind": "user"}));
}

#[test]
fn a_damaged_record_of_the_attachment_names_the_way_out() {
    let recorded = Recorded::attached(&[PLAIN]);
    fs::write(recorded.data().join("legacy/attached.json"), "garbage").unwrap();
    for command in [&["import"][..], &["legacy", "status"]] {
        recorded.assert_fails(command, "legacy detach");
    }
    recorded.ok(&["legacy", "detach"]);
    assert_eq!(recorded.import(), [0, 0, 1]);
}

#[test]
fn choosing_the_value_that_we_have_outweighs_an_earlier_change_there() {
    let recorded = Recorded::attached(&[PLAIN, PEERS]);
    recorded.set(PLAIN, "isArchived", "true");
    recorded.ok(&["unarchive", PLAIN]);
    assert_eq!(recorded.row(PLAIN)["status"], "idle");
    assert_eq!(recorded.get(PLAIN, "isArchived").unwrap(), "");

    recorded.arrange_peers(&[2, 1, 0]);
    recorded.ok(&["chat", "move", PEERS, "1", "--chat", NAMED]);
    assert_eq!(recorded.peer_list()[0]["uri"], chat_uri(PEERS, NAMED));
}
