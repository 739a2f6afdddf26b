//! What a migration brings.

use serde_json::{Value, json};

use super::profile::{
    EDITED, EXTERNAL, FORK, NAMED, PEERS, PLAIN, RENAMED, Recorded, SIDE, UNUSED, chat_uri,
    connect, each, hash, problems, profile_fixture, prompts_of_peers,
};
use crate::sandbox::items;

#[test]
fn the_recorded_profile_is_listed_as_vs_code_lists_it() {
    let recorded = Recorded::whole();
    assert_eq!(recorded.import(), [9, 0, 0]);
    let expected: Value = serde_json::from_str(&profile_fixture("expected.json")).unwrap();
    let rows = recorded.rows();
    assert_eq!(rows.len(), items(&expected["items"]).len());
    for item in items(&expected["items"]) {
        let row = rows
            .iter()
            .find(|it| it["session"] == item["resource"])
            .unwrap();
        let has = |bit| item["status"].as_u64().unwrap() & bit != 0;
        let is_archived = row["status"].as_str().unwrap().contains("archived");
        assert_eq!(
            json!([
                row["title"],
                row["workingDirectory"],
                row["changes"],
                row["createdAt"]
            ]),
            json!([
                item["title"],
                item["workingDirectories"][0],
                item["changes"],
                item["createdAt"]
            ]),
        );
        assert_eq!(
            [row["unread"] != true, is_archived],
            [32, 64].map(has),
            "{row}"
        );
    }

    let chats = &recorded.json(&["show", PEERS])["chats"];
    assert_eq!(each(chats, "/id"), json!(["default", NAMED, FORK, SIDE]));
    assert_eq!(
        each(chats, "/origin/kind"),
        json!([null, null, "fork", "sideChat"])
    );
    assert_eq!(chats[1]["title"], "Renamed peer");
    assert_eq!(recorded.prompts(PEERS), prompts_of_peers());
    assert_eq!((recorded.import(), recorded.rows()), ([0, 0, 9], rows));
    recorded.assert_healthy();
}

#[test]
fn both_registries_and_the_transcripts_are_united_by_uri() {
    let recorded = Recorded::with(&[RENAMED, PLAIN, EXTERNAL]);
    recorded.central(&format!(
        "DELETE FROM sessions WHERE session_uri = '{PLAIN}';
         DELETE FROM sessions_v2 WHERE session_uri = '{RENAMED}'"
    ));
    recorded.write_session("only-a-transcript", &["One"]);
    assert_eq!(recorded.import(), [4, 0, 0]);
    assert_eq!(
        recorded.listed(),
        [RENAMED, PLAIN, EXTERNAL, "claude:/only-a-transcript"]
    );
}

#[test]
fn a_pending_receipt_is_newer_than_the_catalog_row_if_it_is_sound_and_ahead() {
    let recorded = Recorded::with(&[PLAIN]);
    let payload = |title: &str| {
        let data = json!({"summary": title, "titleSource": "auto", "workingDirectories": ["file:///moved"]});
        json!({"data": data, "payloadVersion": 1}).to_string()
    };
    let pend = |revision: u32, hashed: &str| {
        let sql = "UPDATE catalog_sync_snapshot SET source_revision = ?, pending_payload = ?, pending_hash = ?";
        let receipt = (revision, payload("Pending"), hash(&payload(hashed)));
        connect(&recorded.own_path(PLAIN))
            .execute(sql, receipt)
            .unwrap();
        recorded.import();
        recorded.row(PLAIN)
    };
    assert_eq!(pend(3, "Pending")["title"], "Second turn");
    assert_eq!(pend(5, "Something else")["title"], "Second turn");
    let row = pend(5, "Pending");
    assert!(row["title"] == "Pending" && row["workingDirectory"] == "file:///moved");
}

#[test]
fn a_session_without_a_database_or_a_transcript_comes_from_its_payload() {
    let recorded = Recorded::with(&[RENAMED]);
    std::fs::remove_dir_all(recorded.root.join("agentSessionData")).unwrap();
    std::fs::remove_dir_all(recorded.home().join(".claude")).unwrap();
    recorded.mark("sessionProvisional", RENAMED, "true");
    assert_eq!(recorded.import(), [1, 0, 0]);
    assert_eq!(
        recorded.row(RENAMED)["title"],
        "Renamed \"quoted\" \\ naïve 日本語 🚀"
    );
}

#[test]
fn a_provisional_session_is_imported_once_it_is_used() {
    let recorded = Recorded::with(&[UNUSED]);
    assert_eq!(recorded.import(), [0, 0, 0]);
    recorded.central("DELETE FROM metadata WHERE key LIKE 'sessionProvisional:%'");
    recorded.write_session("002a08f7-fbbf-429a-90c5-4ed9cd54bbdd", &["At last"]);
    assert_eq!(recorded.import(), [1, 0, 0]);
    assert_eq!(recorded.prompts(UNUSED), json!([["At last"]]));
}

#[test]
fn artifacts_and_pull_requests_are_brought_and_a_bad_one_is_named() {
    let recorded = Recorded::with(&[EDITED]);
    let link = "https://github.com/acme/shop/pull/7";
    let artifacts = json!([
        {"id": "a", "type": "pullRequest", "label": "Fix", "link": link, "isGitHub": true},
        {"id": "b", "type": "file", "label": "Notes", "uri": "file:///notes.txt"},
        {"id": "c", "type": "hologram"},
    ]);
    let github = json!({"owner": "acme", "repo": "shop", "pullRequestUrls": [link], "pullRequestState": "open"});
    recorded.set(EDITED, "sessionArtifacts", &artifacts.to_string());
    recorded.set(EDITED, "agentHost.github", &github.to_string());
    recorded.set(
        EDITED,
        "agentHost.git",
        r#"{"branchName":"fix","outgoingChanges":2}"#,
    );
    recorded.set(
        EDITED,
        "multiRoot",
        r#"{"workspaceFile":"file:///a.code-workspace"}"#,
    );

    assert!(problems(&recorded.json(&["import"])).contains("1 of its artifacts"));
    let row = recorded.row(EDITED);
    assert_eq!(
        each(&row["artifacts"], "/uri"),
        json!([link, "file:///notes.txt"])
    );
    assert_eq!(row["github"]["pullRequestUrl"], link);
    assert_eq!(row["git"], json!({"branch": "fix", "ahead": 2}));
    assert_eq!(
        row["multiRoot"]["workspaceFile"],
        "file:///a.code-workspace"
    );
}

#[test]
fn turns_that_the_host_answered_keep_their_places_as_the_transcript_grows() {
    let recorded = Recorded::with(&[UNUSED, PEERS]);
    let add = |session: &str, chat: &str, anchor: Option<&str>, seq: u32| {
        let text = format!("/local {seq}");
        let reply = json!({"kind": "markdown", "id": "p", "content": "Done."});
        let turn =
            json!({"message": {"text": text}, "responseParts": [reply], "state": "complete"});
        let row = (
            &text,
            chat_uri(session, chat),
            anchor,
            seq,
            turn.to_string(),
        );
        let sql = "INSERT INTO local_turns VALUES (?, ?, ?, ?, ?)";
        connect(&recorded.own_path(session))
            .execute(sql, row)
            .unwrap();
    };
    let converse = |prompts: &[&str]| {
        recorded.write_session("002a08f7-fbbf-429a-90c5-4ed9cd54bbdd", prompts);
        recorded.import();
        recorded.prompts(UNUSED)[0].take()
    };
    add(
        PEERS,
        NAMED,
        Some("551765c3-5993-40d4-81f4-ec81840778f3"),
        0,
    );
    add(UNUSED, "default", None, 1);
    add(UNUSED, "default", Some("user-0"), 2);
    assert_eq!(
        converse(&["One", "Two"]),
        json!(["/local 1", "One", "/local 2", "Two"])
    );
    assert_eq!(
        recorded.prompts(PEERS)[1],
        json!(["First peer chat", "/local 0"])
    );

    add(UNUSED, "default", Some("user-1"), 3);
    converse(&["One", "Two"]);
    assert_eq!(
        converse(&["One", "Two", "Three"]),
        json!(["/local 1", "One", "/local 2", "Two", "/local 3", "Three"])
    );
}

#[test]
fn what_is_set_here_outlasts_later_imports_and_what_is_not_follows_the_profile() {
    let recorded = Recorded::with(&[PLAIN]);
    recorded.import();
    recorded.ok(&["rename", PLAIN, "Ours"]);
    recorded.set(PLAIN, "isRead", "true");
    assert_eq!(recorded.import(), [0, 1, 0]);
    let row = recorded.row(PLAIN);
    assert!(row["title"] == "Ours" && row["unread"].is_null());
    assert_eq!(recorded.get(PLAIN, "customTitle"), None);
}
