//! Droid's events.

use serde_json::{Value, json};

use super::Droid;
use crate::dialect::InFolder;
use crate::format::Format;
use crate::testing::{Home, fact, outline, read_one, subagents, tokens, with};

fn message(id: &str, role: &str, block: &Value) -> Value {
    json!({"type": "message", "id": id, "message": {"role": role, "content": [block]}})
}

fn said(id: &str, role: &str, text: &str) -> Value {
    message(id, role, &json!({"type": "text", "text": text}))
}

#[test]
fn a_subagent_is_a_session_that_names_its_caller() {
    let home = Home::new();
    home.write_records("s.jsonl", &[
        json!({"type": "session_start", "id": "s", "title": "Audit the..."}),
        said("a", "user", "<system-reminder>Today</system-reminder>\nAudit the shop"),
        message("b", "assistant", &json!({"type": "tool_use", "id": "c", "name": "Task", "input": {"description": "Scout"}})),
        message("c", "user", &json!({"type": "tool_result", "tool_use_id": "c", "content": "Stopped", "is_error": true})),
        said("d", "user", "Request interrupted by user"),
        said("e", "user", "Again"),
        json!({"type": "agent_turn_outcome", "reason": "model_rate_limited"}),
    ]);
    home.write(
        "s.settings.json",
        r#"{"tokenUsage": {"inputTokens": 1, "outputTokens": 2, "cacheReadTokens": 10}}"#,
    );
    let header = json!({"type": "session_start", "id": "t", "callingSessionId": "s", "callingToolUseId": "c"});
    home.write_records(
        "p/t.jsonl",
        &[
            header,
            said("a", "user", "Look"),
            said("b", "assistant", "Seen"),
        ],
    );

    let read = read_one(&InFolder::<Droid>::at(home.root()));
    assert_eq!(
        outline(&read.history),
        [
            "Audit the shop > Task!=Stopped [Cancelled]",
            "Again > !model rate limited [Error]"
        ]
    );
    assert_eq!(tokens(&read.history), [(11, 2), (0, 0)]);
    assert_eq!(
        subagents(&read),
        ["subagent/t (Scout) from default c: Agent: Look > Seen"]
    );
    assert_eq!(fact(&read, "title"), None);
}

#[test]
fn what_droid_writes_in_the_persons_name_is_no_prompt() {
    let home = Home::new();
    let by_droid = |text, more| json!({"type": "message", "message": with(json!({"role": "user", "content": text}), more)});
    let seen_by = |text, visibility| by_droid(text, json!({"visibility": visibility}));
    home.write_records(
        "s.jsonl",
        &[
            seen_by("Skill \"init\" activated", "user_only"),
            seen_by("The tools listed below", "llm_only"),
            said(
                "a",
                "user",
                "<system-notification>The skill</system-notification>",
            ),
            said("b", "assistant", "Ha"),
            seen_by("Request interrupted by user", "llm_only"),
            by_droid("Go on with the mission", json!({"isUserVisible": false})),
            said(
                "c",
                "user",
                r#"{"type":"bash_result","command":"ls","stdout":"a.txt"}"#,
            ),
            said("d", "user", "Again"),
            seen_by("Error: 403", "both"),
            json!({"type": "agent_turn_outcome", "reason": "error"}),
        ],
    );
    let expected = [
        "/init > Ha | (! ls: a.txt) [Cancelled]",
        "Again > !Error: 403 [Error]",
    ];
    assert_eq!(
        outline(&read_one(&InFolder::<Droid>::at(home.root())).history),
        expected
    );
}
