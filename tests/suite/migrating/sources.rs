//! Finding profiles, and reading them whatever state they are in.

use std::fs;

use serde_json::json;

use super::profile::{
    EDITED, PEERS, PLAIN, RENAMED, Recorded, SIDE, chat_uri, connect, each, problems,
    prompts_of_peers,
};
use crate::sandbox::{document, files};

#[test]
fn profiles_are_found_in_their_usual_places_or_where_one_says() {
    let recorded = Recorded::with(&[PLAIN]);
    let (home, mut place) = (
        recorded.home().canonicalize().unwrap(),
        recorded.root.clone(),
    );
    let mut move_to = |folder: &str| {
        let next = home.join(folder);
        fs::create_dir_all(next.parent().unwrap()).unwrap();
        fs::rename(&place, &next).unwrap();
        place.clone_from(&next);
        json!([next])
    };
    let found = |args: &[&str]| each(&recorded.json(args)["profiles"], "/path");
    for usual in [
        ".config/Code - Insiders",
        ".vscode-server/data",
        ".vscode-server-insiders/data",
        "Library/Application Support/Code",
        "AppData/Roaming/Code",
    ] {
        assert_eq!(move_to(usual), found(&["import"]));
    }

    let unusual = move_to("portable/user-data");
    assert_eq!(found(&["import"]), json!([]));
    assert_eq!(
        found(&["import", "--vscode", unusual[0].as_str().unwrap()]),
        unusual
    );
    for (args, expected) in [
        (&["import", "--json"][..], &unusual),
        (
            &["import", "--json", "--home", home.to_str().unwrap()],
            &json!([]),
        ),
    ] {
        let mut import = recorded.command(args);
        let output = import
            .env("VSCODE_PORTABLE", home.join("portable"))
            .output();
        assert_eq!(
            each(&document(&output.unwrap())["profiles"], "/path"),
            *expected
        );
    }
    assert_eq!(recorded.listed(), [PLAIN]);

    recorded.assert_fails(
        &["import", "--vscode", home.to_str().unwrap()],
        "is not a profile",
    );
}

#[test]
fn a_profile_in_use_is_read_with_its_logs_and_left_without_a_trace() {
    let recorded = Recorded::with(&[PLAIN, RENAMED, EDITED]);
    let wal = "PRAGMA journal_mode = WAL;";
    let rename = "REPLACE INTO session_metadata VALUES ('customTitle', 'In the log')";
    recorded.own(EDITED, wal);
    let open = [
        (recorded.own_path(PLAIN), rename.to_owned()),
        (
            recorded.central_path(),
            format!("INSERT INTO metadata VALUES ('sessionTombstone:{RENAMED}', 'true')"),
        ),
    ]
    .map(|(path, sql)| {
        let connection = connect(&path);
        connection.execute_batch(&format!("{wal} {sql}")).unwrap();
        connection
    });

    let before = files(&recorded.home());
    assert_eq!(recorded.import(), [2, 0, 0]);
    assert_eq!(recorded.row(PLAIN)["title"], "In the log");
    recorded.ok(&["rename", PLAIN, "Only here"]);
    recorded.ok(&["delete", EDITED, "--yes"]);
    recorded.import();
    assert!(files(&recorded.home()) == before);
    drop(open);
}

#[test]
fn a_write_that_a_crash_left_half_done_is_neither_read_nor_rolled_back() {
    let recorded = Recorded::with(&[RENAMED]);
    for (path, table) in [
        (recorded.central_path(), "sessions_v2; DELETE FROM sessions"),
        (recorded.own_path(RENAMED), "session_metadata"),
    ] {
        let connection = connect(&path);
        connection
            .execute_batch(&format!("BEGIN; DELETE FROM {table}"))
            .unwrap();
        connection.cache_flush().unwrap();
        let half_written = files(path.parent().unwrap());
        assert_eq!(half_written.len(), 2);
        drop(connection);
        for (name, content) in half_written {
            fs::write(path.with_file_name(name), content).unwrap();
        }
    }
    let before = files(&recorded.root);
    assert_eq!(recorded.import(), [1, 0, 0]);
    assert_eq!(recorded.prompts(RENAMED), json!([["This will be renamed"]]));
    assert!(files(&recorded.root) == before);
}

#[test]
fn a_damaged_database_costs_what_it_holds_and_is_tried_until_it_reads() {
    let recorded = Recorded::with(&[EDITED, PEERS]);
    let path = recorded.own_path(EDITED);
    recorded.rename_there(EDITED, "Not in the payload");
    let sound = fs::read(&path).unwrap();
    fs::write(&path, "garbage ".repeat(200)).unwrap();
    recorded.let_time_pass();

    let report = recorded.json(&["import"]);
    assert_eq!(each(&report["problems"], "/path"), json!([path]));
    assert!(report["added"] == 2 && report["profiles"][0]["complete"] == false);
    assert_eq!(recorded.prompts(PEERS), prompts_of_peers());
    // Even the quick import before a list looks again, since no marker vouches for the profile.
    recorded.assert_says(&[], "is damaged");

    fs::write(&path, sound).unwrap();
    recorded.ok(&[]);
    assert_eq!(recorded.row(EDITED)["title"], "Not in the payload");
    assert_eq!(recorded.listed(), [EDITED, PEERS]);
}

#[test]
fn a_file_that_is_lost_or_damaged_later_takes_nothing_away() {
    let recorded = Recorded::with(&[RENAMED, PEERS]);
    recorded.make_era_a();
    let side = chat_uri(PEERS, SIDE);
    recorded.set(&side, "customTitle", "Only in its own database");
    recorded.import();
    let before = recorded.everything();
    fs::remove_file(recorded.own_path(RENAMED)).unwrap();
    fs::write(recorded.own_path(&side), "garbage ".repeat(200)).unwrap();
    assert!(problems(&recorded.json(&["import"])).contains("is damaged"));
    assert_eq!(recorded.everything(), before);

    fs::write(recorded.central_path(), "garbage ".repeat(200)).unwrap();
    recorded.write_session("new", &["One"]);
    let report = recorded.json(&["import"]);
    assert!(report["added"] == 1 && problems(&report).contains("is damaged"));
    assert_eq!(recorded.everything()[..2], before);
}

#[test]
fn a_locked_session_is_left_for_later_while_lists_go_on() {
    let recorded = Recorded::with(&[PLAIN, RENAMED]);
    recorded.write_session("earlier", &["One"]);
    recorded.without_profile(|| recorded.ok(&["create", "--title", "Ours"]));
    let lock = connect(&recorded.own_path(PLAIN));
    lock.execute_batch("BEGIN EXCLUSIVE").unwrap();

    let import = recorded.command(&["import", "--json"]).spawn().unwrap();
    assert_eq!(recorded.rows()[0]["title"], "Ours");
    let report = document(&import.wait_with_output().unwrap());
    assert!(
        problems(&report).contains("left for another try"),
        "{report}"
    );
    assert!(report["added"] == 2 && report["profiles"][0]["complete"] == false);

    drop(lock);
    assert_eq!(recorded.import(), [1, 0, 2]);
    assert_eq!(recorded.prompts(PLAIN)[0][1], "Second turn");
}

#[test]
fn an_import_of_another_provider_does_not_mark_the_profile_as_done() {
    let recorded = Recorded::with(&[PLAIN]);
    recorded.let_time_pass();
    let report = recorded.json(&["import", "--provider", "codex"]);
    assert!(report["added"] == 0 && report["profiles"][0]["complete"] == false);
    recorded.ok(&[]);
    assert_eq!(recorded.listed(), [PLAIN]);

    recorded.rename_there(PLAIN, "After the marker");
    recorded.ok(&[]);
    assert_eq!(recorded.row(PLAIN)["title"], "After the marker");
}

#[test]
fn bad_rows_and_stray_folders_are_named_while_the_rest_imports() {
    let recorded = Recorded::with(&[PLAIN]);
    recorded.central(
        "INSERT INTO sessions (session_uri, provider, start_time)
         VALUES ('no uri', 'claude', 1), ('claude:/..', 'claude', 1)",
    );
    recorded.own(
        "claude:/stray",
        "CREATE TABLE session_metadata (key, value)",
    );
    let report = recorded.json(&["import"]);
    let said = problems(&report);
    assert!(
        said.contains("no uri") && said.contains("claude:/.."),
        "{said}"
    );
    assert_eq!(report["profiles"][0]["unreferenced"], json!(["stray"]));
    assert_eq!(recorded.listed(), [PLAIN]);
}
