//! Qwen Code's records.

use serde_json::{Value, json};

use super::Qwen;
use crate::dialect::InFolder;
use crate::format::Format;
use crate::testing::{Home, fact, outline, read_one, rewound, subagents, tokens, with};

fn record(id: &str, kind: &str, parts: &Value) -> Value {
    json!({"uuid": id, "type": kind, "message": {"parts": parts}})
}

fn said(id: &str, kind: &str, text: &str) -> Value {
    record(id, kind, &json!([{"text": text}]))
}

fn system(subtype: &str, payload: &Value) -> Value {
    json!({"type": "system", "subtype": subtype, "systemPayload": payload})
}

#[test]
fn an_archived_session_has_a_rewind_a_title_and_only_what_was_typed() {
    let home = Home::new();
    let files = json!([{"text": "Read @a"}, {"text": "\n--- Content from referenced files ---"}, {"text": "let a"}]);
    let usage = json!({"usageMetadata": {"promptTokenCount": 10, "candidatesTokenCount": 2, "totalTokenCount": 15}});
    let failure = |id| json!({"uiEvent": {"event.name": "qwen-code.api_error", "prompt_id": id, "error_message": "No"}});
    home.write_records("p/chats/archive/s.jsonl", &[
        record("a", "user", &files),
        system("ui_telemetry", &failure("s#scout#0")),
        with(said("b", "assistant", "Read"), usage),
        said("c", "user", "Undo this"),
        with(system("rewind", &json!({})), json!({"parentUuid": "b"})),
        with(said("d", "user", "Go on with the goal"), json!({"provenance": "goal_runtime"})),
        said("p", "user", "Slow"),
with(said("q", "assistant", "Ha"), json!({"provenance": "assistant_output"})),
said("e", "user", "Two"),
        with(said("f", "user", "[While you worked] Stop"), json!({"subtype": "mid_turn_user_message", "systemPayload": {"displayText": "Stop"}})),
        system("ui_telemetry", &failure("s########2")),
        system("custom_title", &json!({"customTitle": "Tax"})),
    ]);
    let read = read_one(&InFolder::<Qwen>::at(home.root()));
    assert_eq!(
        outline(&read.history),
        [
            "Read @a > Read",
            "Slow > Ha [Cancelled]",
            "Two > ",
            "Stop > !No [Error]"
        ]
    );
    assert_eq!(rewound(&read.history), ["Undo this >  [InProgress]"]);
    assert_eq!(tokens(&read.history)[0], (10, 5));
    assert_eq!(
        ["title", "titleSource", "archived"].map(|it| fact(&read, it)),
        [Some("Tax"), Some("user"), Some("true")]
    );
}

#[test]
fn a_subagent_outlives_its_parent() {
    let home = Home::new();
    home.write_records(
        "p/subagents/s/agent-x.jsonl",
        &[said("a", "user", "Task"), said("b", "assistant", "Done")],
    );
    home.write(
        "p/subagents/s/agent-x.meta.json",
        r#"{"description": "Scout"}"#,
    );
    assert_eq!(
        subagents(&read_one(&InFolder::<Qwen>::at(home.root()))),
        ["subagent/x (Scout): Agent: Task > Done"]
    );
}

#[test]
fn an_aborted_request_is_no_failure() {
    let home = Home::new();
    let event = json!({"event.name": "qwen-code.api_error", "prompt_id": "s########0", "error_type": "APIUserAbortError"});
    home.write_records(
        "p/chats/s.jsonl",
        &[
            said("a", "user", "One"),
            system("ui_telemetry", &json!({"uiEvent": event})),
        ],
    );
    assert_eq!(
        outline(&read_one(&InFolder::<Qwen>::at(home.root())).history),
        ["One >  [Cancelled]"]
    );
}
