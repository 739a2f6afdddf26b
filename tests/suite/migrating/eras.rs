//! Layouts before and after the recorded one.

use serde_json::json;

use super::profile::{
    EXTERNAL, FORK, PEERS, PLAIN, RENAMED, Recorded, SIDE, chat_uri, each, problems,
    prompts_of_peers,
};
use crate::sandbox::files;

/// Moves the chats of [`PEERS`] to `chats_v2`, where the first is gone and the others are reversed.
fn make_era_c(recorded: &Recorded) {
    let default = chat_uri(PEERS, "default");
    recorded.central(&format!(
        "ALTER TABLE session_chat_catalogs ADD authority_version INTEGER NOT NULL DEFAULT 2;
         ALTER TABLE session_chat_catalogs ADD default_chat_uri TEXT DEFAULT '{default}';
         CREATE TABLE chats_v2 AS SELECT chat_uri, session_uri AS owner_session_uri,
             3 - chat_order AS chat_order, NULL AS storage_resource, provider_data, origin,
             inherited_turn_id, '{{}}' AS metadata, chat_order = 0 AS tombstoned FROM session_chats;
         INSERT INTO chats_v2 VALUES ('{default}', '{PEERS}', 0, NULL, NULL, NULL, NULL, '{{}}', 0)"
    ));
}

fn make_era_d(recorded: &Recorded) {
    make_era_c(recorded);
    recorded.central(&format!(
        "CREATE TABLE session_state (session_uri TEXT PRIMARY KEY, revision INTEGER);
         CREATE TABLE session_state_values (session_uri TEXT, key TEXT, value TEXT, revision INTEGER);
         INSERT INTO session_state VALUES ('{PEERS}', 1);
         INSERT INTO session_state_values VALUES ('{PEERS}', 'isArchived', 'true', 1)"
    ));
}

#[test]
fn era_a_is_read_in_full_whatever_version_it_claims() {
    let recorded = Recorded::with(&[RENAMED, EXTERNAL, PEERS]);
    recorded.make_era_a();
    recorded.central("PRAGMA user_version = 22");
    let report = recorded.json(&["import"]);
    assert!(report["profiles"][0]["era"] == "A" && report["problems"] == json!([]));
    assert_eq!(recorded.listed(), [RENAMED, EXTERNAL, PEERS]);
    assert_eq!(recorded.prompts(PEERS), prompts_of_peers());
    let row = recorded.row(RENAMED);
    assert_eq!(row["title"], "Renamed \"quoted\" \\ naïve 日本語 🚀");
    assert_eq!(
        row["git"],
        json!({"branch": "main", "uncommittedChanges": 1})
    );
}

#[test]
fn a_draft_of_the_catalog_gives_identities_and_the_databases_give_the_rest() {
    let recorded = Recorded::with(&[RENAMED, PEERS]);
    recorded.make_era_a();
    recorded.central(
        "CREATE TABLE sessions_v2 AS SELECT *, 'Stale' AS title FROM sessions; DELETE FROM sessions",
    );
    assert_eq!(recorded.import(), [2, 0, 0]);
    assert_eq!(recorded.prompts(PEERS), prompts_of_peers());
    assert_eq!(recorded.row(RENAMED)["titleSource"], "user");
}

#[test]
fn later_eras_are_imported_with_a_warning_and_never_attached() {
    for (era, make, status) in [
        ("C", make_era_c as fn(&Recorded), "idle"),
        ("D", make_era_d, "archived"),
    ] {
        let recorded = Recorded::with(&[PLAIN, PEERS]);
        make(&recorded);
        let (before, report) = (files(&recorded.root), recorded.json(&["import"]));
        assert!(report["added"] == 2 && report["profiles"][0]["era"] == era);
        assert!(problems(&report).contains("may be incomplete"));
        let row = recorded.row(PEERS);
        assert_eq!(each(&row["chats"], "/id"), json!(["default", SIDE, FORK]));
        assert!(row["status"].as_str().unwrap().contains(status));
        assert_eq!(recorded.prompts(PEERS)[1][1], "Side chat");

        recorded.assert_fails(
            &["legacy", "attach", recorded.folder()],
            &format!("era {era}"),
        );
        assert_eq!(
            recorded.json(&["legacy", "status"]),
            json!({"attached": false})
        );
        assert!(files(&recorded.root) == before);
    }
}

#[test]
fn nothing_is_written_into_a_profile_that_was_upgraded_while_attached() {
    let recorded = Recorded::attached(&[PLAIN, PEERS]);
    make_era_c(&recorded);
    let before = files(&recorded.root);
    for write in [["rename", PLAIN, "Only here"], ["delete", PEERS, "--yes"]] {
        let (status, said) = recorded.failure(&write);
        assert!(status == Some(0) && said.contains("era C"), "{said}");
    }
    assert_eq!(recorded.failure(&["legacy", "sync"]).0, Some(1));
    assert!(problems(&recorded.json(&["import"])).contains("era C"));
    assert!(files(&recorded.root) == before);
    assert_eq!(recorded.row(PLAIN)["title"], "Only here");
}
