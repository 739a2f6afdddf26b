//! Reading sessions with `show`, through the real program.

use serde_json::json;

use crate::sandbox::{Sandbox, items};

/// Runs a command that must succeed, two hours east of UTC.
fn text(sandbox: &Sandbox, args: &[&str]) -> String {
    let output = sandbox.command(args).env("TZ", "EET-2").output().unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

fn prompts(shown: &str) -> Vec<&str> {
    let lines = shown.lines().filter_map(|it| it.split_once("> "));
    lines.map(|(_, prompt)| prompt).collect()
}

#[test]
fn turns_are_chosen_by_number_or_by_the_link_of_a_search_hit() {
    let sandbox = Sandbox::with_imported("s", &["apple", "banana", "cherry", "damson"]);
    let shown = text(&sandbox, &["show", "s", "--turn", "2..3"]);
    assert_eq!(prompts(&shown), ["banana", "cherry"]);
    for line in [
        "1 earlier turn: use --turn ..1",
        "Turn 2 · You · 2026-01-01",
        "1 later turn: use --turn 4..",
    ] {
        assert!(shown.contains(line), "{shown}");
    }
    #[cfg(unix)]
    assert!(shown.contains("2026-01-01 12:01"), "{shown}");

    let found = sandbox.json(&["search", "cherry"]);
    let link = found["sessions"][0]["matches"][0]["openLink"]
        .as_str()
        .unwrap();
    assert_eq!(
        text(&sandbox, &["show", link]),
        text(&sandbox, &["show", "s", "--turn", "3"])
    );
    assert_eq!(
        prompts(&text(&sandbox, &["show", link, "--last", "1"])),
        ["damson"]
    );

    sandbox.assert_fails(&["show", "s", "--turn", "5"], "has no turn `5`");
    assert_eq!(sandbox.failure(&["show", "s", "--turn", "3..2"]).0, Some(2));
}

#[test]
fn an_old_session_is_listed_with_its_date() {
    let sandbox = Sandbox::with_imported("s", &["apple"]);
    assert!(text(&sandbox, &["list"]).contains("  2026-01-01  "));
}

#[test]
fn a_rewound_turn_is_shown_on_request_where_it_happened() {
    let record = |second: u32, kind: &str, id: &str, parent: Option<&str>| {
        let time = format!("2026-01-01T10:00:0{second}Z");
        let record = json!({"type": kind, "uuid": id, "parentUuid": parent, "timestamp": time, "message": {"content": id}});
        record.to_string() + "\n"
    };
    let records = [
        record(0, "user", "start", None),
        record(1, "assistant", "ok", Some("start")),
        record(2, "user", "walrus", Some("ok")),
        record(3, "assistant", "tried", Some("walrus")),
        record(4, "user", "otter", Some("ok")),
        record(5, "assistant", "done", Some("otter")),
    ];
    let sandbox = Sandbox::new();
    sandbox.write(".claude/projects/shop/s.jsonl", records.concat());
    sandbox.import();
    assert_eq!(prompts(&text(&sandbox, &["show", "s"])), ["start", "otter"]);
    let shown = text(&sandbox, &["show", "s", "--rewound"]);
    assert_eq!(prompts(&shown), ["start", "walrus", "otter"]);
    assert!(
        shown.contains("┆ Rewound · You") && shown.contains("Turn 2 · You"),
        "{shown}"
    );

    let document = sandbox.json(&["show", "s", "--rewound"]);
    let id = document["rewoundTurns"][0]["turn"]["id"].as_str().unwrap();
    let link = format!("agent-host-session://claude/s?turn={id}");
    assert_eq!(prompts(&text(&sandbox, &["show", &link])), ["walrus"]);
}

#[test]
fn each_agents_edit_is_shown_as_a_diff() {
    let sandbox = Sandbox::with_recordings();
    sandbox.import();
    for session in ["2efaa16b", "aad067dc", "85b20b64"] {
        let shown = text(&sandbox, &["show", session]);
        let diff = "│ -  return items.reduce((sum, i) => sum + i.price, 0);\n  \
            │ +  return items.reduce((sum, i) => sum + i.price * i.quantity, 0);\n";
        assert!(shown.contains(diff), "{shown}");
    }
}

#[test]
fn a_subagents_short_id_names_its_chat_and_never_the_whole_session() {
    let sandbox = Sandbox::with_recordings();
    sandbox.import();
    for reference in ["dec04840/191d30b3", "191d30b3"] {
        let shown = sandbox.json(&["show", reference]);
        let kinds: Vec<_> = items(&shown["chats"])
            .iter()
            .map(|it| &it["kind"])
            .collect();
        assert_eq!(kinds, ["subagent"]);
        sandbox.assert_says(&["delete", reference, "--yes"], "that names one chat");
    }
}
