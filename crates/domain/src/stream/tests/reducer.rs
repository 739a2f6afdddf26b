//! What the reducer refuses.

use serde_json::json;

use super::*;
use crate::{PartId, TurnId};

#[test]
fn an_action_that_does_not_fit_is_an_error_and_changes_nothing() {
    use InvalidAction::{
        DuplicateCall, DuplicatePart, DuplicateTurn, TurnNotRunning, TurnRunning, UnknownCall,
        UnknownPart, WrongCallState, WrongPartKind,
    };
    let mut host = Host::new("t");
    host.send(ROOT, [EventKind::prompt("One"), EventKind::Idle]);
    let idle = host.chat(ROOT).clone();
    let busy = host
        .send(ROOT, [EventKind::prompt("Two"), delta("A"), input("c")])
        .chat(ROOT);

    let refusal = |chat: &Chat, kind: &str, fields: Value| {
        let mut action = json!({
            "type": format!("chat/{kind}"), "turnId": "t-2", "partId": "p0", "content": "x",
            "toolCallId": "c", "toolName": "tool", "displayName": "tool", "approved": true,
            "startedAt": "2026-01-01T00:00:00Z", "message": Message::user("Go"), "duration": 1,
            "result": {"success": true, "pastTenseMessage": "Ran"},
        });
        (action.as_object_mut().unwrap()).extend(fields.as_object().cloned().unwrap_or_default());
        let mut after = chat.clone();
        let error = after.apply(&serde_json::from_value(action).unwrap());
        assert_eq!(after, *chat);
        error.unwrap_err()
    };
    let (first, second) = (TurnId::new("t-1"), TurnId::new("t-2"));
    let part = PartId::new("p0");
    let call = ToolCallId::new("c");
    let reasoning = json!({"part": {"kind": "reasoning", "id": "p0", "content": ""}});
    let error = json!({"part": {"kind": "error", "error": {"errorType": "", "message": ""}}});
    for (chat, kind, fields, expected) in [
        (
            &idle,
            "turnStarted",
            json!({"turnId": first}),
            DuplicateTurn(first.clone()),
        ),
        (
            &idle,
            "turnCancelled",
            json!({}),
            TurnNotRunning(second.clone()),
        ),
        (
            busy,
            "turnStarted",
            json!({"turnId": "t-3"}),
            TurnRunning(second),
        ),
        (
            busy,
            "delta",
            json!({"turnId": first}),
            TurnNotRunning(first),
        ),
        (
            busy,
            "delta",
            json!({"partId": "x"}),
            UnknownPart(PartId::new("x")),
        ),
        (busy, "reasoning", json!({}), UnknownPart(part.clone())),
        (busy, "responsePart", reasoning, DuplicatePart(part)),
        (busy, "responsePart", error, WrongPartKind),
        (
            busy,
            "toolCallStart",
            json!({}),
            DuplicateCall(call.clone()),
        ),
        (
            busy,
            "toolCallDelta",
            json!({"toolCallId": "x"}),
            UnknownCall(ToolCallId::new("x")),
        ),
        (
            busy,
            "toolCallComplete",
            json!({}),
            WrongCallState(call.clone()),
        ),
        (busy, "toolCallConfirmed", json!({}), WrongCallState(call)),
    ] {
        assert_eq!(refusal(chat, kind, fields), expected);
    }
}
