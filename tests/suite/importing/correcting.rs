//! Correcting a data directory that 0.1.0 wrote. `fixtures/misread` describes it.

use serde_json::Value;

use crate::sandbox::{Sandbox, files, fixtures, items};

fn corrected() -> Sandbox {
    let sandbox = Sandbox::with_home("misread/home");
    for (path, content) in files(&fixtures().join("misread/data")) {
        sandbox.write(sandbox.data().join(path), content);
    }
    assert_eq!(sandbox.rows().len(), 9);
    sandbox.import();
    sandbox
}

fn turns(sandbox: &Sandbox, session: &str) -> Vec<Value> {
    let shown = sandbox.json(&["show", session]);
    let chats = items(&shown["chats"]).iter();
    chats.map(|chat| chat["turns"].clone()).collect()
}

#[test]
fn each_session_becomes_what_a_first_import_makes_of_it() {
    let (old, new) = (corrected(), Sandbox::with_home("misread/home"));
    new.import();
    for session in ["hidden", "steered", "merged", "clock", "parent"] {
        assert_eq!(turns(&old, session), turns(&new, session), "{session}");
        let [old, new] = [&old, &new].map(|it| it.shown_row(session));
        for member in ["git", "workingDirectory"] {
            assert_eq!(old[member], new[member], "{session}");
        }
        assert!(
            old["title"] == new["title"] || session == "steered",
            "{old}"
        );
    }
    let found = |word| items(&old.json(&["search", word])["sessions"]).len();
    assert_eq!(["blue", "teapots", "saucer"].map(found), [1, 1, 0]);
    assert_eq!(old.import()[..2], [0, 0]);
    old.assert_healthy();
}

#[test]
fn no_misread_turn_is_left_behind_as_rewound() {
    let sandbox = corrected();
    for path in sandbox.databases() {
        let database = rusqlite::Connection::open(path).unwrap();
        let rewound = "SELECT count(*) FROM turns WHERE position IS NULL";
        assert_eq!(database.query_one(rewound, [], |row| row.get(0)), Ok(0));
    }
}

#[test]
fn what_was_set_stays_and_so_does_what_the_file_has_lost() {
    let sandbox = corrected();
    assert_eq!(sandbox.shown_row("steered")["title"], "Shelf");
    let status = &sandbox.shown_row("merged")["status"];
    assert!(status.as_str().unwrap().contains("archived"), "{status}");
    let cut = turns(&sandbox, "cut").remove(0);
    let prompts = items(&cut).iter().map(|turn| &turn["message"]["text"]);
    assert!(prompts.eq(&["Check @tax.js", "Round it down."]), "{cut}");
}

#[test]
fn a_subagent_that_was_listed_alone_joins_its_parent_or_is_hidden() {
    let sandbox = corrected();
    let rows = sandbox.rows();
    let listed = |uri: &str| rows.iter().any(|row| row["session"] == uri);
    let sessions = [
        "opencode:/child",
        "codex:/guardian",
        "codex:/guardian-renamed",
    ];
    assert_eq!(sessions.map(listed), [false, false, true]);
    assert_eq!(
        turns(&sandbox, "guardian-renamed")[0][0]["state"],
        "complete"
    );

    let followed = sandbox.json(&["show", "opencode:/child"]);
    assert_eq!(followed["session"]["session"], "opencode:/parent");
    assert_eq!(followed["chats"][0]["title"], "Rate audit");
}
