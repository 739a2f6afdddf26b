//! What five real agents said, played back.

use serde_json::json;

use super::*;
use crate::sandbox::fixtures;

/// Sends a trace's prompts as its client did, and returns the session's row and turns.
fn play(provider: &str) -> (Value, Vec<Value>) {
    let stage = Stage::new();
    let path = fixtures().join(format!("acp/{provider}.jsonl"));
    let trace = fs::read_to_string(&path).unwrap();
    let entries = trace
        .lines()
        .map(|line| serde_json::from_str::<Value>(line).unwrap());
    let asked: Vec<_> = entries
        .filter(|it| it["from"] == "client")
        .map(|mut it| it["message"].take())
        .collect();
    let mode = asked.iter().find_map(|it| it["params"]["modeId"].as_str());
    let mode = mode
        .map(|mode| format!("mode = '{mode}'"))
        .unwrap_or_default();
    stage.configure(provider, &format!("args = ['{}']\n{mode}", path.display()));

    let session = stage.create(&[]);
    for text in asked
        .iter()
        .filter_map(|it| it["params"]["prompt"][0]["text"].as_str())
    {
        let approve = if text.contains("refused") {
            "none"
        } else {
            "all"
        };
        stage.ok(&["send", &session, text, "--approve", approve]);
    }
    stage.write("play", "");
    stage.await_reply(&session, "tick0");
    stage.ok(&["cancel", &session]);
    stage.await_rest();
    assert_eq!(stage.agents().len(), 1, "{:#?}", stage.chat(&session));
    (
        stage.rows().remove(0),
        items(&stage.chat(&session)["turns"]).to_vec(),
    )
}

fn check(provider: &str) {
    let (row, turns) = play(provider);
    let turn = |word: &str| {
        turns
            .iter()
            .find(|it| it["message"]["text"].as_str().unwrap().contains(word))
            .unwrap()
    };
    let calls = |word| {
        parts(turn(word), "toolCall")
            .map(|it| it["toolCall"].clone())
            .collect::<Vec<_>>()
    };

    assert_eq!(reply(turn("café")), "Echo: THINK Is the café open? ☕");
    assert_eq!(
        parts(turn("café"), "reasoning").next().unwrap()["content"],
        "Thinking it over."
    );
    let [allowed] = &*calls("stock.txt") else {
        panic!("{:#?}", turn("stock.txt"))
    };
    assert_eq!(
        (&allowed["success"], &allowed["confirmed"]),
        (&json!(true), &json!("setting"))
    );
    assert_eq!(reply(turn("stock.txt")), "Done.");
    assert_eq!(calls("refused.txt")[0]["reason"], "denied");
    assert_eq!(turn("SLOW")["state"], "cancelled");
    assert_eq!(turn("FAIL")["state"], "error");
    let error = parts(turn("FAIL"), "error").next().unwrap();
    assert!(error.to_string().contains("Scripted failure"));
    assert_eq!(reply(turn("Still")), "Echo: Still there?");
    assert_eq!(turn("Still")["usage"]["inputTokens"], 120);
    assert_eq!(
        row["changes"],
        json!({"files": 1, "additions": 1, "deletions": 0})
    );
}

#[test]
fn claude() {
    check("claude");
}

#[test]
fn codex() {
    check("codex");
}

#[test]
fn copilot() {
    check("copilot");
}

#[test]
fn gemini() {
    check("gemini");
}

#[test]
fn opencode() {
    check("opencode");
}
