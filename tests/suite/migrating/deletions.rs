//! Tombstones and exclusions, on either side.

use serde_json::json;

use super::profile::{EXTERNAL, FORK, NAMED, PEERS, PLAIN, Recorded, SIDE, each, prompts_of_peers};

#[test]
fn tombstones_and_lasting_exclusions_hold_but_age_and_absence_hide_nothing() {
    let recorded = Recorded::with(&[PLAIN, EXTERNAL]);
    recorded.mark("sessionTombstone", PLAIN, "true");
    recorded.mark("sessionTombstone", EXTERNAL, "false");
    for reason in ["backing", "subagent", "providerAbsent", "staleExternal"] {
        recorded.write_session(reason, &["One"]);
        let why = json!({"reason": reason, "fingerprint": "1"}).to_string();
        recorded.mark(
            "sessionsV2Excluded:claude",
            &format!("claude:/{reason}"),
            &why,
        );
        recorded.central(&format!(
            "INSERT INTO sessions VALUES ('claude:/{reason}', 'claude', 1, 1, 'discovery', 1)"
        ));
    }
    recorded.import();
    assert_eq!(
        recorded.listed(),
        [EXTERNAL, "claude:/providerAbsent", "claude:/staleExternal"]
    );
}

#[test]
fn a_session_deleted_there_is_hidden_until_it_is_restored_or_deleted_here() {
    let recorded = Recorded::with(&[EXTERNAL, PEERS]);
    recorded.import();
    recorded.delete_there(PEERS);
    recorded.delete_there(EXTERNAL);
    assert_eq!(
        recorded.json(&["import"])["profiles"][0]["hidden"],
        json!([EXTERNAL, PEERS])
    );
    recorded.assert_fails(&["show", PEERS], "deleted in VS Code");
    assert!(recorded.listed().is_empty() && recorded.databases().len() == 5);

    recorded.ok(&["import", "--restore", PEERS]);
    recorded.ok(&["delete", EXTERNAL, "--yes"]);
    recorded.import();
    assert!(recorded.listed() == [PEERS] && recorded.databases().len() == 4);
    assert_eq!(recorded.prompts(PEERS), prompts_of_peers());
}

#[test]
fn a_session_whose_tombstone_is_lifted_there_comes_back() {
    let recorded = Recorded::with(&[PLAIN]);
    for (tombstone, listed) in [("true", 0), ("", 1), ("true", 0), ("", 1)] {
        recorded.mark("sessionTombstone", PLAIN, tombstone);
        recorded.import();
        assert_eq!(recorded.listed().len(), listed);
    }
    assert_eq!(recorded.prompts(PLAIN)[0][1], "Second turn");
}

#[test]
fn restoring_while_attached_revives_a_session_there_until_it_is_deleted_again() {
    let recorded = Recorded::attached(&[PEERS]);
    let peers = each(&recorded.peer_list(), "/uri");
    recorded.delete_there(PEERS);
    assert_eq!(recorded.sync()["hidden"], json!([PEERS]));

    recorded.ok(&["import", "--restore", PEERS]);
    assert_eq!(recorded.marker("sessionTombstone", PEERS), None);
    assert_eq!(
        recorded.ask("SELECT session_uri FROM sessions").unwrap(),
        PEERS
    );
    assert_eq!(each(&recorded.peer_list(), "/uri"), peers);
    assert!(
        recorded
            .get(PEERS, "defaultChatProviderData")
            .unwrap()
            .contains("37f2bc48")
    );
    assert_eq!(recorded.prompts(PEERS), prompts_of_peers());

    recorded.delete_there(PEERS);
    let said = recorded.run(&["legacy", "sync"]).stdout;
    assert!(said.starts_with(b"1 session hidden.") && recorded.listed().is_empty());
}

#[test]
fn a_deletion_here_is_mirrored_and_can_be_undone_in_either_era() {
    for is_era_a in [false, true] {
        let recorded = Recorded::with(&[PEERS]);
        if is_era_a {
            recorded.make_era_a();
        }
        recorded.attach();
        let before = recorded.row(PEERS)["createdAt"].take();
        recorded.ok(&["delete", PEERS, "--yes"]);
        assert_eq!(recorded.marker("sessionTombstone", PEERS).unwrap(), "true");
        assert_eq!(recorded.ask("SELECT session_uri FROM sessions"), None);
        assert_eq!(recorded.import(), [0, 0, 0]);

        recorded.ok(&["import", "--restore", PEERS]);
        assert_eq!(recorded.prompts(PEERS), prompts_of_peers());
        assert_eq!(recorded.row(PEERS)["createdAt"], before);
        assert_eq!(recorded.marker("sessionTombstone", PEERS), None);
        assert_eq!(
            recorded.ask("SELECT session_uri FROM sessions").unwrap(),
            PEERS
        );
    }
}

#[test]
fn a_peer_removed_there_is_hidden_and_still_opens_by_its_link() {
    let recorded = Recorded::with(&[PEERS]);
    recorded.import();
    let link = recorded.json(&["show", PEERS])["chats"][1]["openLink"].take();
    recorded.arrange_peers(&[2, 1]);
    recorded.import();
    assert_eq!(recorded.listed(), [PEERS]);
    assert_eq!(
        each(&recorded.row(PEERS)["chats"], "/id"),
        json!(["default", SIDE, FORK])
    );
    assert_eq!(
        recorded.prompts(link.as_str().unwrap()),
        json!([["First peer chat"]])
    );
    recorded.assert_healthy();
}

#[test]
fn a_peer_removed_here_stays_away_until_it_is_restored() {
    let recorded = Recorded::with(&[PEERS]);
    recorded.let_time_pass();
    recorded.import();
    recorded.ok(&["chat", "remove", PEERS, "--chat", FORK, "--yes"]);
    recorded.set(PEERS, "isRead", "true");
    recorded.let_time_pass();
    recorded.import();
    assert_eq!(
        each(&recorded.row(PEERS)["chats"], "/id"),
        json!(["default", NAMED, SIDE])
    );

    recorded.ok(&["import", "--restore", PEERS]);
    assert_eq!(recorded.prompts(PEERS), prompts_of_peers());
    // That restoration was earlier, so it does not outweigh this.
    recorded.delete_there(PEERS);
    assert_eq!(
        recorded.json(&["import"])["profiles"][0]["hidden"],
        json!([PEERS])
    );
}

#[tokio::test]
async fn a_hosts_exclusion_stays_whatever_its_reason_says() {
    let recorded = Recorded::with(&[PLAIN]);
    recorded.mark("sessionTombstone", PLAIN, "true");
    recorded.import();
    let store = chatalog::Chatalog::open(recorded.data()).await.unwrap();
    let exclusions = store.exclusions().await.unwrap();
    let ours = exclusions.iter().find(|it| it.session.to_string() == PLAIN);
    let ours = ours.unwrap();
    store.exclude(&ours.session, &ours.reason).await.unwrap();

    recorded.mark("sessionTombstone", PLAIN, "");
    recorded.import();
    assert!(!recorded.listed().contains(&PLAIN.to_owned()));
}

#[test]
fn a_restoration_outweighs_only_earlier_tombstones_even_if_the_ledger_is_lost() {
    let recorded = Recorded::with(&[EXTERNAL]);
    recorded.import();
    let lose_the_ledger = || {
        std::fs::remove_file(recorded.data().join("deletions.jsonl")).unwrap();
        recorded.all_ok(&["doctor --repair", "import"]);
    };
    for _ in 0..2 {
        recorded.mark("sessionTombstone", EXTERNAL, "true");
        recorded.import();
        assert!(recorded.listed().is_empty());
        recorded.ok(&["import", "--restore", EXTERNAL]);
        lose_the_ledger();
        assert_eq!(recorded.listed(), [EXTERNAL]);
        recorded.mark("sessionTombstone", EXTERNAL, "");
        recorded.import();
    }
}

#[test]
fn an_attachment_names_the_earlier_deletions_that_it_passes_on() {
    let recorded = Recorded::with(&[PLAIN]);
    recorded.import();
    recorded.ok(&["delete", PLAIN, "--yes"]);
    let report = recorded.json(&["legacy", "attach", recorded.folder()]);
    assert_eq!(report["profiles"][0]["deleted"], json!([PLAIN]));
    assert_eq!(recorded.sync()["deleted"], json!([]));
}
