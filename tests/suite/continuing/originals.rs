//! Keeping the agents' files, and noticing when they are gone.

use std::fs;

use serde_json::{Value, json};

use super::{execute, prompts, revive};
use crate::recordings::other_recordings;
use crate::sandbox::{Sandbox, items, run_sql, transcript};

#[test]
fn a_row_says_when_its_source_is_missing_until_it_is_back() {
    let sandbox = Sandbox::new();
    let path = sandbox.write_session("a", &["One"]);
    let subagent = sandbox.write_subagent("a");
    sandbox.ok(&["create", "--provider", "claude", "--id", "unused"]);
    let missing = || {
        sandbox.import();
        ["a", "unused"].map(|it| sandbox.shown_row(it)["sourceMissing"] == true)
    };
    assert_eq!(missing(), [false, false]);
    for gone in [&path, &subagent] {
        fs::remove_file(gone).unwrap();
        assert_eq!(missing(), [true, false]);
    }
    sandbox.write_session("a", &["One"]);
    assert_eq!(missing(), [false, false]);
}

#[test]
fn a_folder_that_cannot_be_searched_is_no_missing_source() {
    let sandbox = Sandbox::with_imported("a", &["One"]);
    fs::remove_dir_all(sandbox.home().join(".claude/projects")).unwrap();
    sandbox.write(".claude/projects", "not a folder");
    assert_eq!(items(&sandbox.json(&["import"])["problems"]).len(), 1);
    assert_eq!(sandbox.shown_row("a")["sourceMissing"], Value::Null);
}

#[test]
fn a_source_that_grows_shrinks_or_is_rewritten_destroys_nothing() {
    let sandbox = Sandbox::new();
    let long = "word ".repeat(60_000);
    let (whole, other) = ([&*long, "Two", &long], ["Another start"]);
    for prompts in [&whole[..1], &whole[..2], &whole, &whole[..1], &other] {
        sandbox.write_session("a", prompts);
        sandbox.import();
    }
    for (earlier, expected) in [("0", &whole[..]), ("1", &other)] {
        fs::remove_dir_all(sandbox.home().join(".claude")).unwrap();
        assert!(revive(&sandbox, &["a", "--earlier", earlier]) == transcript(expected));
    }
    sandbox.assert_fails(&["revive", "a", "--earlier", "2"], "earlier versions");
}

#[test]
fn originals_can_be_turned_off_and_are_gained_by_the_next_import() {
    let sandbox = Sandbox::new();
    let config = sandbox.write(
        sandbox.data().join("config.toml"),
        "keep_originals = false\nmachine = 'desk'",
    );
    let paths = ["a", "b"].map(|id| sandbox.write_session(id, &["One"]));
    sandbox.import();
    assert_eq!(sandbox.shown_row("a")["machine"], "desk");
    fs::remove_file(&paths[0]).unwrap();
    sandbox.assert_fails(&["revive", "a"], "chatalog handoff claude:/a");

    fs::write(&config, "keep_originals = flase").unwrap();
    assert_eq!(
        sandbox.json(&["import"])["problems"][0]["path"],
        json!(config)
    );
    fs::remove_file(config).unwrap();
    assert_eq!(sandbox.import(), [0, 0, 1]);
    fs::remove_file(&paths[1]).unwrap();
    assert_eq!(revive(&sandbox, &["b"]), transcript(&["One"]));
}

/// As if an older reader had imported every chat, and had found no turn.
fn misread(sandbox: &Sandbox) {
    execute(
        sandbox,
        "DELETE FROM turns; UPDATE records SET json = json_set(json, '$.readerVersion', 0) WHERE name = 'chat'",
    );
    run_sql(
        &sandbox.catalog(),
        "UPDATE import_sources SET fingerprint = 1",
    );
}

#[test]
fn a_better_reader_reads_every_agents_sessions_again_from_their_originals() {
    read_again_from_originals(&Sandbox::with_recordings(), 26);
    read_again_from_originals(&other_recordings(), 36);
    read_again_from_originals(&Sandbox::with_home("home-editors"), 6);
}

fn read_again_from_originals(sandbox: &Sandbox, sessions: u64) {
    sandbox.import();
    let chats = || {
        sandbox
            .everything()
            .into_iter()
            .map(|mut it| it["chats"].take())
            .collect::<Vec<_>>()
    };
    let before = chats();
    fs::remove_dir_all(sandbox.home()).unwrap();
    misread(sandbox);
    assert_ne!(chats(), before);

    assert_eq!(sandbox.import()[1], sessions);
    assert_eq!(chats(), before);
    assert!(sandbox.rows().iter().all(|it| it["sourceMissing"] == true));
    assert_eq!(sandbox.import(), [0, 0, 0]);
}

#[test]
fn a_session_of_which_only_a_subagent_is_left_is_read_again_too() {
    let sandbox = Sandbox::new();
    sandbox.write_subagent("a");
    let path = sandbox.write_session("a", &["One"]);
    sandbox.import();
    fs::remove_file(path).unwrap();
    misread(&sandbox);
    sandbox.import();
    assert_eq!(prompts(&sandbox, "a"), ["One", "Task"]);
}
