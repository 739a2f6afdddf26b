//! Pi's entries.

use chatalog_domain::ToolContent;
use serde_json::{Value, json};

use super::Pi;
use crate::dialect::InFolder;
use crate::format::Format;
use crate::testing::{Home, fact, outline, read_all, read_one, rewound, tokens, with};

fn entry(id: &str, parent: Option<&str>, more: Value) -> Value {
    with(
        json!({"type": "message", "id": id, "parentId": parent, "timestamp": "2026-01-01T10:00:00Z"}),
        more,
    )
}

fn user(text: &str) -> Value {
    json!({"message": {"role": "user", "content": text}})
}

fn reply(text: &str, stop: &str) -> Value {
    let usage = json!({"input": 1, "output": 2, "cacheRead": 10, "cacheWrite": 100});
    json!({"message": {"role": "assistant", "content": [{"type": "text", "text": text}], "stopReason": stop, "usage": usage}})
}

#[test]
fn the_last_entry_chooses_the_branch() {
    let home = Home::new();
    home.write_records(
        "p/1_s.jsonl",
        &[
            entry("a", None, user("Root")),
            entry("b", None, user("One")),
            entry("c", Some("b"), reply("Yes", "stop")),
            entry("d", Some("c"), user("Two")),
            entry(
                "e",
                Some("c"),
                json!({"type": "branch_summary", "summary": "Tried two"}),
            ),
            entry("f", Some("e"), user("Three")),
            entry("g", Some("lost"), reply("Half", "aborted")),
        ],
    );
    let history = read_one(&InFolder::<Pi>::at(home.root())).history;
    assert_eq!(
        outline(&history),
        [
            "One > Yes | (Left a branch: Tried two)",
            "Three > Half [Cancelled]"
        ]
    );
    assert_eq!(
        rewound(&history),
        ["Root >  [InProgress]", "Two >  [InProgress]"]
    );
    assert_eq!(tokens(&history), [(111, 2); 2]);
}

#[test]
fn a_plain_list_has_skills_commands_edits_and_text_of_extensions() {
    let home = Home::new();
    let arguments = json!({"path": "a.js", "edits": [{"oldText": "a", "newText": "b\nc"}]});
    let call = json!({"type": "toolCall", "id": "c", "name": "edit", "arguments": arguments});
    let records = [
        json!({"type": "session", "id": "own", "cwd": "/srv"}),
        json!({"type": "custom_message", "content": "Be brief"}),
        user("<skill name=\"tax\" location=\"/x\">\nRules\n</skill>\n\nfor mugs"),
        json!({"message": {"role": "assistant", "content": [call], "stopReason": "toolUse"}}),
        json!({"message": {"role": "toolResult", "toolCallId": "c", "content": "Edited"}}),
        user("<file name=\"/a/x.md\">\nBody\n</file>\nAnd plates"),
        json!({"type": "session_info", "name": "Named"}),
        json!({"type": "session_info", "name": ""}),
        reply("Done", "stop"),
        json!({"message": {"role": "bashExecution", "command": "ls", "output": "a.js"}}),
        json!({"type": "compaction", "summary": "Tax"}),
    ];
    home.write_records(
        "renamed.jsonl",
        &records.map(|it| with(json!({"type": "message"}), it)),
    );
    let read = &read_all(&InFolder::<Pi>::at(home.root()))["own"];
    assert_eq!(read.problems, []);
    let expected = [
        "/skill:tax for mugs > edit=Edited",
        "And plates > Done | (! ls: a.js) | (Conversation compacted: Tax)",
    ];
    assert_eq!(outline(&read.transcript.history), expected);
    assert_eq!(
        read.transcript.history.turns[1].message.attachments.len(),
        1
    );
    assert_eq!(fact(&read.transcript, "title"), None);
    assert_eq!(
        fact(&read.transcript, "changes"),
        Some(r#"{"files":1,"additions":2,"deletions":1}"#)
    );
}

#[test]
fn words_in_an_unknown_entry_or_block_are_reported() {
    let home = Home::new();
    let block =
        json!({"message": {"role": "assistant", "content": [{"type": "poem", "body": "Roses"}]}});
    home.write_records(
        "1_s.jsonl",
        &[
            entry("a", None, user("One")),
            entry("b", Some("a"), block),
            json!({"type": "memo", "text": "Hi"}),
        ],
    );
    let problems = &read_all(&InFolder::<Pi>::at(home.root()))["s"].problems;
    assert_eq!(
        problems.iter().map(|it| it.line).collect::<Vec<_>>(),
        [Some(2), Some(3)]
    );
}

#[test]
fn a_second_result_is_kept_and_words_in_a_nameless_call_are_reported() {
    let home = Home::new();
    let call = |call: Value| json!({"message": {"role": "assistant", "content": [with(json!({"type": "toolCall"}), call)]}});
    let result =
        |text| json!({"message": {"role": "toolResult", "toolCallId": "c", "content": text}});
    let records = [
        entry("a", None, user("Go")),
        entry("b", Some("a"), call(json!({"id": "c", "name": "bash"}))),
        entry("c", Some("b"), result("Longer")),
        entry("d", Some("c"), result("Short")),
        entry("e", Some("d"), result("Short")),
        entry("f", Some("e"), call(json!({"text": "Words"}))),
    ];
    home.write_records("p/1_s.jsonl", &records);
    let (_, read) = read_all(&InFolder::<Pi>::at(home.root()))
        .pop_first()
        .unwrap();
    let call = read.transcript.history.turns[0]
        .tool_calls()
        .next()
        .unwrap();
    assert_eq!(call.content, ["Longer", "Short"].map(ToolContent::text));
    assert!(read.problems.iter().map(|it| it.line).eq([Some(6)]));
}
