//! The transcripts behind chats, which an import may meet before it meets the profile.

use serde_json::json;

use super::profile::{
    BEHIND_PLAIN, BEHIND_RENAMED, BEHIND_SIDE, EXTERNAL, PEERS, PLAIN, RENAMED, Recorded, each,
    prompts_of_peers,
};
use crate::sandbox::items;

#[test]
fn backings_that_were_listed_join_their_chats_with_what_was_set_on_them() {
    let recorded = Recorded::with(&[RENAMED, PLAIN, EXTERNAL, PEERS]);
    recorded.without_profile(|| assert_eq!(recorded.import(), [8, 0, 0]));
    recorded.ok(&["rename", BEHIND_RENAMED, "Ours"]);
    recorded.ok(&["rename", BEHIND_SIDE, "Our side chat"]);
    recorded.ok(&["archive", BEHIND_PLAIN, EXTERNAL]);
    recorded.ok(&["meta", "set", BEHIND_PLAIN, "acme.ticket", "7"]);
    recorded.ok(&["chat", "add", BEHIND_PLAIN, "--title", "Our peer"]);

    let report = recorded.json(&["import"]);
    assert_eq!(report["problems"], json!([]));
    assert_eq!(
        each(&report["profiles"][0]["conflicts"], "/kept"),
        json!(["Ours"])
    );
    assert_eq!(recorded.listed(), [RENAMED, PLAIN, EXTERNAL, PEERS]);
    assert_eq!(recorded.prompts(PEERS), prompts_of_peers());
    assert_eq!(recorded.row(RENAMED)["title"], "Ours");
    assert_eq!(recorded.row(PEERS)["chats"][3]["title"], "Our side chat");
    let plain = recorded.row(PLAIN);
    assert_eq!(plain["chats"][1]["title"], "Our peer");
    assert!(plain["status"] != "idle" && plain["status"] == recorded.row(EXTERNAL)["status"]);
    assert!(
        recorded
            .json(&["meta", "get", PLAIN, "acme.ticket"])
            .to_string()
            .contains("\"7\"")
    );

    let rows = recorded.rows();
    assert_eq!(recorded.import(), [0, 0, 4]);
    recorded.ok(&["rebuild"]);
    recorded.import();
    assert_eq!(recorded.rows(), rows);
    recorded.assert_healthy();
}

#[test]
fn without_exclusions_the_folders_alone_say_what_is_a_backing() {
    let recorded = Recorded::with(&[PEERS, "claude:/28f41235-5644-4adf-94b1-f60b7b0f92cf"]);
    recorded.make_era_a();
    recorded.without_profile(|| assert_eq!(recorded.import(), [6, 0, 0]));
    let before = recorded.listed();
    let report = recorded.json(&["import"]);
    assert_eq!(recorded.listed(), [PEERS]);

    // Each session that left the list was either reported, or can still be reached by its URI.
    let hidden = items(&report["profiles"][0]["hidden"]);
    assert_eq!(hidden.len(), 2);
    for session in before.iter().filter(|it| !hidden.contains(&json!(it))) {
        let arguments = json!({"session": session}).to_string();
        let found = recorded.json(&["tool", "list_sessions", &arguments]);
        assert_eq!(found["sessions"][0]["session"], PEERS);
        let context = recorded.json(&["tool", "get_session_context", &arguments]);
        assert_eq!(context["session"], PEERS);
    }
}

#[test]
fn a_backing_that_an_older_build_registered_is_still_no_session() {
    let recorded = Recorded::with(&[PLAIN]);
    recorded.make_era_a();
    recorded.central(&format!(
        "INSERT INTO sessions VALUES ('{BEHIND_PLAIN}', 'claude', 1, 1, 'discovery', 1),
             ('{PLAIN}/subagent/call', 'claude', 1, 0, 'explicit', 1)"
    ));
    assert_eq!(recorded.import(), [1, 0, 0]);
    assert_eq!(recorded.prompts(PLAIN)[0][1], "Second turn");
}

#[test]
fn a_backing_that_was_deleted_here_stays_deleted_and_costs_its_session_nothing_else() {
    let recorded = Recorded::with(&[PEERS]);
    recorded.without_profile(|| assert_eq!(recorded.import(), [5, 0, 0]));
    let behind_default = "claude:/37f2bc48-16cb-43fe-8d9b-e1e8c3de6174";
    recorded.ok(&["delete", behind_default, BEHIND_SIDE, "--yes"]);
    recorded.json(&["import"]);
    assert_eq!(recorded.listed(), [PEERS]);
    let mut expected = prompts_of_peers();
    (expected[0], expected[3]) = (json!([]), json!([]));
    assert_eq!(recorded.prompts(PEERS), expected);
}

#[test]
fn a_session_whose_only_conversation_was_deleted_here_neither_returns_nor_stays_pending() {
    let recorded = Recorded::with(&[PLAIN]);
    recorded.without_profile(|| assert_eq!(recorded.import(), [1, 0, 0]));
    recorded.ok(&["delete", BEHIND_PLAIN, "--yes"]);
    recorded.attach();
    assert!(recorded.listed().is_empty() && recorded.pending() == json!([]));
}
