//! Writers in several processes, and deletions that hold.

use std::thread;

use serde_json::json;

use crate::sandbox::{Sandbox, files, items};

#[test]
fn eight_processes_open_a_fresh_directory_and_add_chats_to_one_session() {
    const EACH: usize = 4;
    let sandbox = Sandbox::new();
    thread::scope(|scope| {
        for racer in 0..8 {
            let sandbox = &sandbox;
            scope.spawn(move || {
                sandbox.ok(&["create", "--id", "shared"]);
                for n in 0..EACH {
                    sandbox.ok(&["chat", "add", "shared", "--title", &format!("{racer}-{n}")]);
                }
            });
        }
    });

    let listed = sandbox.json(&["chat", "list", "shared"]);
    let titles: Vec<_> = items(&listed["chats"])[1..]
        .iter()
        .map(|it| it["title"].as_str().unwrap())
        .collect();
    for racer in 0..8 {
        let own = titles
            .iter()
            .filter(|title| title.starts_with(&format!("{racer}-")));
        assert!(
            own.copied().eq((0..EACH).map(|n| format!("{racer}-{n}"))),
            "{titles:?}"
        );
    }
    assert_eq!(sandbox.databases().len(), 1 + 8 * EACH);
    sandbox.assert_healthy();
}

#[test]
fn what_a_person_set_outlasts_imports_and_moves_no_time() {
    let sandbox = Sandbox::with_imported("a", &["One"]);
    let modified = sandbox.rows()[0]["modifiedAt"].clone();
    for args in [
        &["rename", "a", "Mine"][..],
        &["archive", "a"],
        &["mark-unread", "a"],
        &["chat", "fork", "a"],
    ] {
        sandbox.ok(args);
    }
    assert_eq!(sandbox.rows()[0]["modifiedAt"], modified);

    sandbox.write_session("a", &["One", "Two"]);
    assert_eq!(sandbox.import(), [0, 1, 0]);
    let row = &sandbox.rows()[0];
    assert_eq!(
        json!([row["title"], row["status"], row["unread"]]),
        json!(["Mine", "idle,archived", true])
    );
    sandbox.ok(&["meta", "unset", "a", "title"]);
    assert_eq!(sandbox.rows()[0]["title"], "One");
}

#[test]
fn every_registered_key_round_trips_through_the_command_line() {
    let sandbox = Sandbox::new();
    sandbox.ok(&["create", "--id", "s"]);
    for key in items(&sandbox.json(&["meta", "keys"])["keys"]) {
        let (name, example) = (
            key["name"].as_str().unwrap(),
            key["example"].as_str().unwrap(),
        );
        let before = sandbox.rows();
        sandbox.ok(&["meta", "set", "s", name, example]);
        assert_eq!(sandbox.json(&["meta", "get", "s", name])["value"], example);
        assert!(
            name == "read" || sandbox.rows() != before,
            "{name} is not listed"
        );
    }
    sandbox.assert_healthy();
}

#[test]
fn a_deleted_session_stays_deleted_until_it_is_restored() {
    let sandbox = Sandbox::with_recordings();
    let [sessions, ..] = sandbox.import();
    let (sources, databases) = (files(&sandbox.home()), sandbox.databases().len());
    let before = sandbox.json(&["show", "9ca11848"]);

    sandbox.ok(&["delete", "9ca11848", "--yes"]);
    assert_eq!(sandbox.databases().len(), databases - 2);
    assert_eq!(sandbox.import(), [0, 0, sessions - 1]);
    sandbox.assert_says(&["show", "9ca11848"], "was deleted");
    assert_eq!(files(&sandbox.home()), sources);

    assert_eq!(
        sandbox.json(&["import", "--restore", "9ca11848"])["added"],
        1
    );
    assert_eq!(sandbox.json(&["show", "9ca11848"]), before);
    sandbox.assert_healthy();
}

#[test]
fn a_subagent_is_listed_with_its_title_and_without_if_it_is_damaged() {
    let sandbox = Sandbox::with_imported("a", &["One"]);
    let own = sandbox.databases();
    sandbox.write_subagent("a");
    sandbox.import();
    let listed = || sandbox.json(&["chat", "list", "a"])["chats"][1].take();
    assert_eq!(listed()["title"], "Task");

    let added = sandbox.databases().into_iter().find(|it| !own.contains(it));
    std::fs::write(added.unwrap(), "garbage ".repeat(999)).unwrap();
    assert!(listed()["id"] == "subagent/x" && listed()["title"].is_null());
}

#[test]
fn a_removed_subagent_is_not_imported_again() {
    let sandbox = Sandbox::new();
    sandbox.write_session("a", &["One"]);
    sandbox.write_subagent("a");
    sandbox.import();
    sandbox.ok(&["chat", "remove", "a", "--chat", "subagent/x"]);
    sandbox.write_session("a", &["One", "Two"]);
    sandbox.import();
    assert_eq!(
        (
            items(&sandbox.json(&["show", "a"])["chats"]).len(),
            sandbox.databases().len()
        ),
        (1, 1)
    );
}

#[test]
fn a_restoration_says_whether_anything_came_back() {
    let sandbox = Sandbox::new();
    sandbox.write_session("a", &["One"]);
    sandbox.all_ok(&["import", "create --id b", "delete a b --yes"]);
    for (session, is_back) in [("a", true), ("b", false)] {
        let (status, said) = sandbox.failure(&["import", "--restore", session]);
        assert_eq!(
            (status, said.contains("found nothing")),
            (Some(0), !is_back),
            "{said}"
        );
    }
}
