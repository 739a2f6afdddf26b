//! The tools through `chatalog tool`.

use serde_json::{Value, json};

use super::column;
use crate::agents::Stage;
use crate::sandbox::{Sandbox, eventually};

#[test]
fn filters_combine_include_their_bounds_and_hide_archived_sessions() {
    let sandbox = Sandbox::new();
    for id in ["plain", "seen", "shelved"] {
        sandbox.write_session(id, &["Count the mugs"]);
    }
    sandbox.import();
    sandbox.ok(&["mark-unread", "plain", "shelved"]);
    sandbox.ok(&["archive", "shelved"]);
    let start = "2026-01-01T10:00:00Z";
    for (tool, arguments, expected) in [
        (
            "list_sessions",
            json!({"createdAfter": start, "createdBefore": start}),
            "plain seen",
        ),
        (
            "list_sessions",
            json!({"createdAfter": "2026-01-01T10:00:00.001"}),
            "",
        ),
        (
            "list_sessions",
            json!({"unread": true, "includeArchived": true}),
            "plain shelved",
        ),
        (
            "list_sessions",
            json!({"unread": true, "workspace": "/srv/shop"}),
            "plain",
        ),
        ("list_sessions", json!({"workspace": "/srv"}), ""),
        ("list_sessions", json!({"status": ["archived"]}), "shelved"),
        (
            "list_sessions",
            json!({"session": "claude:/shelved", "provider": "codex"}),
            "shelved",
        ),
        (
            "search_sessions",
            json!({"query": "mugs", "unread": true, "workspace": "/srv"}),
            "plain shelved",
        ),
        (
            "search_sessions",
            json!({"query": "mugs", "provider": "codex"}),
            "",
        ),
    ] {
        let found = sandbox.json(&["tool", tool, &arguments.to_string()]);
        let mut sessions = column(&found["sessions"], "session");
        sessions.sort_unstable();
        assert_eq!(
            sessions.join(" ").replace("claude:/", ""),
            expected,
            "{arguments}"
        );
    }
}

#[test]
fn a_change_needs_yes_and_a_failure_says_what_to_do() {
    let sandbox = Sandbox::with_imported("old", &["Hello"]);
    let delete = ["tool", "delete_session", r#"{"session": "claude:/old"}"#];
    for (args, status, advice) in [
        (&delete[..], 1, "--yes"),
        (
            &[&delete[..], &["--yes", "--as", "old"]].concat(),
            1,
            "cannot delete itself",
        ),
        (&["tool", "get_current_session"], 1, "--as"),
        (&["tool", "delete_session"], 2, "`session`"),
        (&["tool", "list_sessions", "{"], 2, "JSON"),
        (&["tool", "sessions"], 2, "list_sessions"),
    ] {
        let (code, said) = sandbox.failure(args);
        assert!(
            code == Some(status) && said.contains(advice),
            "{args:?}: {said}"
        );
    }
    assert_eq!(sandbox.rows().len(), 1);
    let deleted = sandbox.json(&[&delete[..], &["--yes"]].concat());
    assert_eq!(
        deleted,
        json!({"result": "Deleted the session claude:/old."})
    );
    assert_eq!(sandbox.rows(), [Value::Null; 0]);
}

#[test]
fn spawn_depth_outlives_its_process_and_the_catalog() {
    let stage = Stage::new();
    let arguments = json!({"workspace": stage.shop(), "prompt": "Go"}).to_string();
    let create = ["tool", "create_session", &arguments, "--yes", "--as"];
    let mut caller = stage.create(&[]);
    for _ in 0..3 {
        let created = stage.json(&[&create[..], &[&caller]].concat());
        let session = created["session"].as_str().unwrap().to_owned();
        assert_eq!(stage.shown_row(&session)["createdBy"]["session"], caller);
        caller = session;
    }
    stage.await_rest();
    stage.ok(&["rebuild"]);
    let (_, said) = stage.failure(&[&create[..], &[&caller]].concat());
    assert!(said.contains("spawn depth"), "{said}");

    let chat = stage.json(&["tool", "create_chat", &arguments, "--yes", "--as", &caller]);
    stage.await_rest();
    assert_eq!(
        stage.turns(chat["openLink"].as_str().unwrap()),
        ["Go | complete | Echo: Go"]
    );
}

#[test]
fn two_agents_that_answer_each_other_for_ever_are_stopped() {
    let stage = Stage::new();
    stage.configure("claude", "[tools]\nallow_write = true");
    let (first, second) = (stage.create(&[]), stage.create(&[]));
    stage.ok(&["send", &first, &format!("RELAY {second} {first}")]);
    eventually(|| stage.turns(&first).concat().contains("limit on messages"));
    stage.await_rest();
    assert_eq!(stage.prompts().len(), 17);
}

#[test]
fn processes_that_race_cannot_pass_a_fan_out_limit() {
    let stage = Stage::new();
    let arguments = json!({"workspace": stage.shop(), "prompt": "Go"}).to_string();
    let create = ["tool", "create_session", &arguments, "--yes"];
    let mut refusals = 0;
    for _ in 0..4 {
        let racers = (0..7)
            .map(|_| stage.command(&create).spawn().unwrap())
            .collect::<Vec<_>>();
        for racer in racers {
            let said = String::from_utf8(racer.wait_with_output().unwrap().stderr).unwrap();
            refusals += usize::from(said.contains("limit of 25 created sessions"));
        }
    }
    stage.await_rest();
    assert_eq!((stage.rows().len(), refusals), (25, 3));
}
