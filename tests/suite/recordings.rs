//! Real agents' files, compared with what was said and done while they were recorded.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use crate::sandbox::{Sandbox, files, fixture, fixtures, items, parts};

/// The recordings of the agents in `home` and `home-more`.
pub(crate) fn all_recordings() -> Sandbox {
    let sandbox = Sandbox::with_recordings();
    sandbox.copy_home("home-more");
    sandbox
}

/// The recordings of the agents in `home-others`.
pub(crate) fn other_recordings() -> Sandbox {
    let sandbox = Sandbox::with_home("home-others");
    let database = sandbox.home().join(".local/share/crush/crush.db");
    let moved = sandbox.write("shop/.crush/crush.db", "");
    fs::rename(database, &moved).unwrap();
    let list = json!({"projects": [{"path": "/srv/demo/shop", "data_dir": moved.parent()}]});
    sandbox.write(".local/share/crush/projects.json", list.to_string());
    sandbox
}

fn scripts() -> Vec<Value> {
    let read = |name| serde_json::from_str(&fixture(name)).unwrap();
    let both: [Vec<Value>; 2] = ["expected.json", "home-more/expected.json"].map(read);
    both.concat()
}

fn check_turn(expected: &Value, turn: &Value, has_usage: bool) {
    assert_eq!(turn["message"]["text"], expected["user"]);
    let state = match expected["state"].as_str().unwrap() {
        "completed" => "complete",
        "interrupted" => "cancelled",
        _ => "error",
    };
    assert_eq!(turn["state"], state, "{turn}");

    let contents = |kind| {
        parts(turn, kind)
            .map(|it| it["content"].clone())
            .collect::<Vec<_>>()
    };
    assert_eq!(contents("reasoning"), items(&expected["reasoning"]));
    if state == "complete" {
        let only = json!([expected["assistant"]]);
        assert_eq!(
            contents("markdown"),
            items(expected.get("assistantParts").unwrap_or(&only))
        );
        assert!(!has_usage || turn["usage"]["outputTokens"].as_u64() > Some(0));
    }

    let calls: Vec<_> = parts(turn, "toolCall").map(|it| &it["toolCall"]).collect();
    assert!(
        calls
            .iter()
            .all(|call| call["success"] == true && call["content"].is_array())
    );
    let names = calls.iter().map(|call| call["toolName"].clone());
    let (inner, outer): (Vec<_>, Vec<_>) =
        names.partition(|it| items(&expected["innerTools"]).contains(it));
    assert_eq!(
        (&*outer, &*inner),
        (items(&expected["tools"]), items(&expected["innerTools"]))
    );
}

fn check_turns(expected: &Value, chat: &Value, origin: &str, has_usage: bool) {
    let turns = items(&chat["turns"]).iter();
    let turns: Vec<_> = turns
        .filter(|it| it["message"]["origin"]["kind"] == origin)
        .collect();
    let kept = items(&expected["turns"]).iter();
    let kept: Vec<_> = kept.filter(|it| it["rewound"] != true).collect();
    assert_eq!(turns.len(), kept.len());
    for (expected, turn) in kept.into_iter().zip(turns) {
        check_turn(expected, turn, has_usage);
    }
}

#[test]
fn every_recording_reads_as_it_happened() {
    let (sandbox, scripts) = (all_recordings(), scripts());
    assert_eq!(sandbox.import(), [scripts.len() as u64, 0, 0]);

    for expected in &scripts {
        // These record neither a branch nor who chose a title.
        let says_less = ["gemini", "opencode"].contains(&expected["provider"].as_str().unwrap());
        let shown = sandbox.json(&["show", expected["id"].as_str().unwrap()]);
        let (row, chats) = (&shown["session"], items(&shown["chats"]));
        assert_eq!(row["workingDirectory"], "file:///srv/demo/shop");
        let branch = if says_less {
            &Value::Null
        } else {
            &expected["branch"]
        };
        assert_eq!(row["git"]["branch"], *branch);
        assert_eq!(
            row["status"] == "idle,archived",
            expected["archived"] == true
        );
        if let Some(title) = expected.get("title") {
            assert_eq!(
                (&row["title"], &row["titleSource"]),
                (title, &json!(if says_less { "agent" } else { "user" }))
            );
        }
        check_turns(expected, &chats[0], "user", true);

        assert_eq!(chats.len() - 1, items(&expected["subagents"]).len());
        for (expected, chat) in items(&expected["subagents"]).iter().zip(&chats[1..]) {
            check_turns(expected, chat, "agent", true);
            let mut calls = parts(&chats[0]["turns"][0], "toolCall").map(|it| &it["toolCall"]);
            let spawn = calls.find(|it| it["toolCallId"] == chat["origin"]["toolCallId"]);
            let link = items(&spawn.unwrap()["content"]).last().unwrap();
            assert_eq!(link["resource"], chat["resource"]);
        }
    }
}

#[test]
fn the_recordings_of_the_other_agents_read_as_they_happened() {
    let sandbox = other_recordings();
    let sources = files(&sandbox.home());
    let report = sandbox.json(&["import"]);
    let scripts: Vec<Value> = serde_json::from_slice(&sources[Path::new("expected.json")]).unwrap();
    let counts = ["added", "unknownRecords", "problems"].map(|it| &report[it]);
    assert_eq!(counts, [&json!(scripts.len()), &json!(0), &json!([])]);
    assert_eq!(files(&sandbox.home()), sources);

    let everything = sandbox.everything();
    for mut expected in scripts {
        let provider = expected["provider"].as_str().unwrap().to_owned();
        let uri = format!("{provider}:/{}", expected["id"].as_str().unwrap());
        let shown = everything
            .iter()
            .find(|it| it["session"]["session"] == *uri)
            .unwrap();
        let (row, chats) = (&shown["session"], items(&shown["chats"]));
        assert_eq!(row["workingDirectory"], "file:///srv/demo/shop", "{uri}");
        assert!(
            row["usage"]["outputTokens"].as_u64() > Some(0) || expected["scenario"] == "failed",
            "{uri}"
        );
        assert!(
            expected.get("title").is_none_or(|it| *it == row["title"]),
            "{uri}"
        );
        // These record that a turn stopped, but not why.
        if [("vibe", "failed"), ("kimi", "failed-legacy")]
            .contains(&(&provider, expected["scenario"].as_str().unwrap()))
        {
            expected["turns"][0]["state"] = "interrupted".into();
        }
        if provider == "vibe" && expected["scenario"] == "tools" {
            expected["turns"][0]["tools"] = json!(["file_system.bash"]);
        }
        let has_usage_per_turn = !["crush", "vibe"].contains(&provider.as_str());
        check_turns(&expected, &chats[0], "user", has_usage_per_turn);
        assert_eq!(
            chats.len() - 1,
            items(&expected["subagents"]).len(),
            "{uri}"
        );
        for (expected, chat) in items(&expected["subagents"]).iter().zip(&chats[1..]) {
            check_turns(expected, chat, "agent", true);
            assert_eq!(chat["origin"]["kind"], "tool", "{uri}");
        }
    }
}

#[test]
fn a_session_that_its_agent_carries_over_to_a_new_id_stays_listed_once() {
    let sandbox = Sandbox::new();
    let begin = r#"{"message": {"type": "TurnBegin", "payload": {"user_input": "Go"}}}"#;
    for id in ["plain", "renamed"] {
        sandbox.write(format!(".kimi/sessions/p/{id}/wire.jsonl"), begin);
    }
    sandbox.import();
    sandbox.ok(&["rename", "kimi:/renamed", "Mine"]);
    for id in ["plain", "renamed"] {
        let folder = format!(".kimi-code/sessions/p/ses_{id}");
        sandbox.write(
            format!("{folder}/agents/main/wire.jsonl"),
            r#"{"type": "turn.prompt", "input": "Go"}"#,
        );
        sandbox.write(
            format!("{folder}/state.json"),
            json!({"custom": {"kimi_cli_session_id": id}}).to_string(),
        );
    }
    sandbox.import();
    let mut listed: Vec<_> = sandbox
        .rows()
        .iter()
        .map(|it| it["session"].as_str().unwrap().to_owned())
        .collect();
    listed.sort();
    assert_eq!(
        listed,
        ["kimi:/renamed", "kimi:/ses_plain", "kimi:/ses_renamed"]
    );
}

#[test]
fn a_chat_that_only_its_editor_can_continue_opens_there_and_takes_no_message() {
    let sandbox = Sandbox::with_home("home-editors");
    assert_eq!(sandbox.import(), [6, 0, 0]);
    let resume = |id| sandbox.json(&["resume", id, "--print"]);
    assert_eq!(
        [
            &resume("11111111")["program"],
            &resume("11111111")["opensEditor"]
        ],
        [&json!("code"), &json!(true)]
    );
    assert_eq!(resume("77777777")["program"], "cursor-agent");
    sandbox.assert_fails(&["send", "11111111", "Go on"], "only its editor");
    sandbox.assert_fails(
        &["handoff", "77777777", "--to", "kimi"],
        "cannot be opened with a prompt",
    );
}

#[test]
fn the_recording_of_opencode_2_reads_as_it_happened() {
    let (sandbox, mut home) = (Sandbox::new(), files(&fixtures().join("home-opencode2")));
    let scripts = home.remove(Path::new("expected.json")).unwrap();
    for (path, content) in home {
        sandbox.write(path, content);
    }
    assert_eq!(sandbox.json(&["import"])["unknownRecords"], 0);
    assert_eq!(sandbox.rows().len(), 3);

    for expected in serde_json::from_slice::<Vec<Value>>(&scripts).unwrap() {
        let shown = sandbox.json(&["show", expected["id"].as_str().unwrap()]);
        let (row, chats) = (&shown["session"], items(&shown["chats"]));
        assert_eq!(row["title"], expected["title"]);
        assert_eq!(row["workingDirectory"], "file:///srv/demo/shop");
        assert_eq!(chats.len() - 1, items(&expected["subagents"]).len());
        assert!(chats[1..].iter().all(|it| it["origin"]["kind"] == "tool"));
        let prompts = items(&chats[0]["turns"])
            .iter()
            .map(|it| &it["message"]["text"]);
        assert!(prompts.eq(items(&expected["turns"]).iter().map(|it| &it["user"])));
    }
}

#[test]
fn sources_are_only_read_and_take_more_room_than_their_copy() {
    let sandbox = all_recordings();
    let sources = files(&sandbox.home());
    let [added, ..] = sandbox.import();
    assert_eq!(files(&sandbox.home()), sources);

    let stored = files(&sandbox.data());
    assert_eq!(sandbox.import(), [0, 0, added]);
    assert!(
        files(&sandbox.data()) == stored,
        "a second import wrote something"
    );
    let size =
        |files: std::collections::BTreeMap<_, Vec<u8>>| files.values().map(Vec::len).sum::<usize>();
    assert!(size(stored) < size(sources));
}

#[test]
fn importing_files_as_they_grow_ends_like_importing_them_whole() {
    let (whole, growing) = (all_recordings(), Sandbox::new());
    whole.import();
    let sources = files(&whole.home());
    for sixths in 1..=6 {
        for (path, content) in &sources {
            let is_log = path.extension().is_some_and(|it| it == "jsonl");
            let length = if is_log {
                content.len() * sixths / 6
            } else {
                content.len()
            };
            growing.write(path, &content[..length]);
        }
        growing.json(&["import"]);
    }
    assert_eq!(growing.everything(), whole.everything());
    assert_eq!(growing.databases().len(), whole.databases().len());
}

#[test]
fn history_outlives_sources_that_are_cut_short_or_removed() {
    let sandbox = all_recordings();
    sandbox.import();
    let before = sandbox.everything();

    for (path, content) in files(&sandbox.home()) {
        if path.extension().is_some_and(|it| it == "jsonl") {
            sandbox.write(path, &content[..content.len() * 2 / 3]);
        }
    }
    sandbox.json(&["import"]);
    for (cut, before) in sandbox.everything().iter().zip(&before) {
        assert_eq!(cut["chats"], before["chats"]);
    }

    fs::remove_dir_all(sandbox.home()).unwrap();
    assert_eq!(sandbox.import(), [0, 0, 0]);
    assert_eq!(sandbox.rows().len(), before.len());
}
