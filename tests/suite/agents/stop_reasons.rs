//! The reason that an agent gives for ending its turn.

use serde_json::json;

use super::*;

/// The state of a turn whose prompt gets `answer`.
fn state_after(answer: &Value) -> Value {
    let exchanges = [
        ("initialize", &json!({"protocolVersion": 1})),
        ("session/new", &json!({"sessionId": "s"})),
        ("session/prompt", answer),
    ];
    let trace = exchanges.map(|(method, result)| {
        let request = json!({"from": "client", "message": {"method": method}});
        let response = json!({"from": "agent", "message": {"result": result}});
        format!("{request}\n{response}\n")
    });
    let stage = Stage::new();
    let trace = stage.write("trace.jsonl", trace.concat());
    stage.write("play", "");
    stage.configure("claude", &format!("args = ['{}']", trace.display()));
    let session = stage.create(&[]);
    stage.run(&["send", &session, "Hello", "--wait"]);
    stage.chat(&session)["turns"][0]["state"].take()
}

#[test]
fn an_unknown_reason_completes_the_turn_and_none_at_all_fails_it() {
    for (answer, state) in [
        (json!({"stopReason": "from_the_future"}), "complete"),
        (json!({"stopReason": "refusal"}), "error"),
        (json!({}), "error"),
    ] {
        assert_eq!(state_after(&answer), state, "{answer}");
    }
}
