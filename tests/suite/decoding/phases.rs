//! Turns that Copilot divides among several models, in the shapes of its SDK's event definitions.

use serde_json::{Value, json};

use super::*;

fn phase(step: &str, id: &str, mut data: Value) -> Value {
    (data["phaseId"], data["phaseKind"], data["model"]) =
        (json!(format!("f:{id}")), json!(id), json!("m"));
    event(&format!("assistant.fusion_phase_{step}"), data)
}

/// A phase's work: a call, and then this answer.
fn work(id: &str, answer: &str, commit: Option<&str>) -> [Value; 4] {
    let call = format!("call-{id}");
    [
        (
            "assistant.message",
            json!({"messageId": "1", "content": "", "toolRequests": [{}]}),
        ),
        (
            "tool.execution_start",
            json!({"toolCallId": call, "toolName": "bash"}),
        ),
        (
            "tool.execution_complete",
            json!({"toolCallId": call, "result": {"content": "ok"}}),
        ),
        (
            "assistant.message",
            json!({"messageId": "2", "content": answer}),
        ),
    ]
    .map(|(kind, mut data)| {
        data["fusion"] = json!({"phaseId": format!("f:{id}"), "phaseKind": id, "commitId": commit});
        let mut event = event(kind, data);
        event["ephemeral"] = json!(commit.is_none());
        event
    })
}

fn record(events: &[&[Value]]) -> Recording {
    Recording::of_records(Decoder::copilot(), &events.concat())
}

fn prompt(text: &str) -> Value {
    event("user.message", json!({"content": text}))
}

#[test]
fn each_phase_is_a_chat_and_only_the_committed_one_is_the_answer() {
    let draft = work("draft", "Wrong", None);
    let recording = record(&[
        &[prompt("Go"), phase("started", "draft", json!({}))],
        &draft[..2],
        &[
            event(
                "permission.requested",
                json!({"requestId": "r", "permissionRequest": {"toolCallId": "call-draft"}}),
            ),
            event(
                "permission.completed",
                json!({"requestId": "r", "result": {"kind": "denied"}}),
            ),
        ],
        &draft[2..],
        &[
            phase("completed", "draft", json!({"content": "Wrong"})),
            phase("started", "judge", json!({})),
            phase("completed", "judge", json!({"content": "Rejected"})),
            phase(
                "failed",
                "critic",
                json!({"status": "failed", "reason": "timeout"}),
            ),
            phase("started", "repair", json!({})),
        ],
        &work("repair", "Right", None),
        &[event("assistant.turn_start", json!({}))],
        &work("repair", "Right", Some("commit")),
        &[event("assistant.idle", json!({}))],
    ]);
    let expected = [
        "Go > bash=ok | Right",
        "Agent:  > !timeout [Error]",
        "Agent:  > bash= | Wrong",
        "Agent:  > Rejected",
        "Agent:  > bash=ok | Right",
    ];
    assert!(recording.log.contains(r#""reason":"denied""#));
    assert_eq!(recording.outline(), expected);
    assert_eq!(
        recording.spawned[0].title.as_ref().unwrap().as_str(),
        "Phase: draft (m)"
    );
}

#[test]
fn a_phase_goes_on_after_a_steering_message_and_ends_with_a_cancellation() {
    let recording = record(&[
        &[
            prompt("Go"),
            phase("started", "draft", json!({})),
            prompt("Faster"),
        ],
        &work("draft", "Half", None),
        &[
            event("abort", json!({})),
            phase("failed", "draft", json!({"status": "cancelled"})),
        ],
    ]);
    let expected = [
        "Go > ",
        "Faster >  [Cancelled]",
        "Agent:  > ",
        "Agent:  > bash=ok | Half [Cancelled]",
    ];
    assert_eq!(recording.outline(), expected);
}
