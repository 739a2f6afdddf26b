//! Lines that the recordings do not have.

use serde_json::{Value, json};

use super::*;

fn child(kind: &str, data: Value) -> Value {
    let mut event = event(kind, data);
    event["agentId"] = "a".into();
    event
}

fn said(text: &str) -> Value {
    json!({"type": "assistant", "message": {"id": text, "content": [{"type": "text", "text": text}]}})
}

#[test]
fn an_injected_message_neither_closes_a_part_nor_starts_a_turn() {
    let records = [
        event("user.message", json!({"content": "Go"})),
        event(
            "tool.execution_start",
            json!({"toolCallId": "c", "toolName": "task", "arguments": {"prompt": "Task"}}),
        ),
        child("subagent.started", json!({"toolCallId": "c"})),
        child("assistant.message_delta", json!({"deltaContent": "One"})),
        child(
            "user.message",
            json!({"content": "Skill", "source": "skill-pdf"}),
        ),
        event(
            "user.message",
            json!({"content": "<skill-context name=\"pdf\">"}),
        ),
        event(
            "user.message",
            json!({"content": "Mail", "source": "agent-a"}),
        ),
        event(
            "assistant.message_delta",
            json!({"deltaContent": " two", "parentToolCallId": "c"}),
        ),
        event("session.idle", json!({"aborted": true})),
    ];
    let expected = [
        "Go > task=<data> [Cancelled]",
        "Agent: Task > One two [Cancelled]",
    ];
    let recording = Recording::of_records(Decoder::copilot(), &records);
    assert_eq!(recording.outline(), expected);
    assert_eq!(recording.log.matches("chat/delta").count(), 1);
}

#[test]
fn a_copilot_denial_and_failure_show_in_the_turn() {
    let records = [
        event("user.message", json!({"content": "Go"})),
        event(
            "tool.execution_start",
            json!({"toolCallId": "c", "toolName": "bash"}),
        ),
        event(
            "permission.requested",
            json!({"requestId": "r", "permissionRequest": {"toolCallId": "c"}}),
        ),
        event(
            "permission.completed",
            json!({"requestId": "r", "result": {"kind": "denied-by-rules"}}),
        ),
        event(
            "session.error",
            json!({"errorType": "query", "message": "Down"}),
        ),
        event("assistant.idle", json!({})),
    ];
    let recording = Recording::of_records(Decoder::copilot(), &records);
    assert_eq!(recording.outline(), ["Go > bash= | !Down [Error]"]);
    let turns = recording.history(&ChatId::default_chat()).turns;
    assert!(
        turns[0]
            .tool_calls()
            .all(chatalog_domain::ToolCall::was_denied)
    );
}

#[test]
fn each_message_of_one_model_call_is_kept_once() {
    let whole = |id, text| {
        event(
            "assistant.message",
            json!({"messageId": id, "content": text}),
        )
    };
    let delta = json!({"messageId": "c", "deltaContent": "Three"});
    let records = [
        event("user.message", json!({"content": "Go"})),
        event("assistant.turn_start", json!({})),
        whole("a", "One"),
        whole("b", "Two"),
        whole("b", "Two"),
        event("assistant.message_delta", delta),
        whole("c", "Three"),
        event("assistant.idle", json!({})),
    ];
    assert_eq!(
        Recording::of_records(Decoder::copilot(), &records).outline(),
        ["Go > One | Two | Three"]
    );
}

#[test]
fn claude_runs_end_once_and_in_their_own_way() {
    let init = json!({"type": "system", "subtype": "init"});
    let done = json!({"type": "result", "is_error": false});
    let failed = json!({"type": "result", "is_error": true, "result": "Down"});
    let prompt = json!({"type": "user", "message": {"content": "Go"}});
    let api_error = json!({
        "type": "assistant", "error": "unknown",
        "message": {"model": "<synthetic>", "content": "Down"},
    });
    for (records, expected) in [
        (vec![&init, &prompt, &said("Hi"), &done], vec!["Go > Hi"]),
        (
            vec![&init, &said("A"), &done, &said("B"), &done],
            vec![" > A", " > B"],
        ),
        (vec![&init, &api_error, &failed], vec![" > !Down [Error]"]),
        (
            vec![&init, &said("Hi"), &failed],
            vec![" > Hi | !Down [Error]"],
        ),
    ] {
        let records: Vec<_> = records.into_iter().cloned().collect();
        assert_eq!(
            Recording::of_records(Decoder::claude(), &records).outline(),
            expected
        );
    }
}

#[test]
fn a_bad_line_is_reported_and_an_unknown_one_is_not() {
    let (mut claude, mut copilot) = (Decoder::claude(), Decoder::copilot());
    let nested = "{\"a\":".repeat(100_000);
    for line in ["Warning", "[1]", "{}", r#"{"type":7}"#, &nested] {
        assert!(claude.decode(line).is_err() && copilot.decode(line).is_err());
    }
    for line in ["", " \r", r#"{"type":"novel"}"#] {
        assert_eq!(
            (claude.decode(line), copilot.decode(line)),
            (Ok(vec![]), Ok(vec![]))
        );
    }
    for kind in [
        "user.message",
        "assistant.message",
        "assistant.message_delta",
        "tool.execution_start",
        "subagent.started",
    ] {
        assert!(
            copilot.decode(event(kind, json!(7)).to_string()).is_err(),
            "{kind}"
        );
    }
    let start = event("session.start", json!({"context": {"cwd": "relative"}}));
    assert!(copilot.decode(start.to_string()).is_err());
    for line in [
        r#"{"type":"user"}"#,
        r#"{"type":"assistant"}"#,
        r#"{"type":"system","subtype":"init","cwd":"relative"}"#,
        r#"{"type":"result","session_id":"\n"}"#,
    ] {
        assert!(claude.decode(line).is_err(), "{line}");
    }
    assert_eq!(claude.decode(b"\xff").unwrap_err().line, 13);
}
