//! Finding a turn and reading it, within the size that clients take.

use serde_json::{Value, json};

use super::column;
use crate::sandbox::{Sandbox, transcript};

fn call(sandbox: &Sandbox, tool: &str, arguments: &Value) -> Value {
    let result = sandbox.json(&["tool", tool, &arguments.to_string()]);
    assert!(result.to_string().len() < 18_000, "{arguments}");
    result
}

#[test]
fn the_link_of_a_search_hit_opens_at_its_turn() {
    let (sandbox, mut prompts) = (Sandbox::new(), ["Go on"; 30]);
    prompts[4] = "Count the plates";
    sandbox.write_session("long", &prompts);
    sandbox.import();
    let found = call(&sandbox, "search_sessions", &json!({"query": "plates"}));
    let link = found["sessions"][0]["matches"][0]["openLink"]
        .as_str()
        .unwrap();
    let read = |arguments| call(&sandbox, "get_session_context", &arguments);

    let context = read(json!({"session": link, "transcriptLimit": 2}));
    assert_eq!(column(&context["transcript"], "user"), prompts[3..5]);
    assert_eq!(context["laterTurns"], 25);
    let earlier = read(json!({"session": link, "before": 4}));
    assert_eq!(column(&earlier["transcript"], "user"), prompts[..3]);

    let gone = read(json!({"session": format!("{link}x"), "transcriptLimit": 1}));
    assert_eq!(gone["transcript"][0]["turn"], 30);
    assert_eq!(gone["turnNotFound"], true);

    let arguments = json!({"session": link, "turn": 31}).to_string();
    let (_, said) = sandbox.failure(&["tool", "get_session_context", &arguments]);
    assert!(said.contains("has 30 turns"), "{said}");
}

#[test]
fn a_long_reply_is_read_in_pieces_or_whole_with_a_higher_limit() {
    let (sandbox, reply) = (Sandbox::new(), "Twelve mugs. ".repeat(3000) + "End.");
    let records = transcript(&["One", "Two"]).replacen("Done.", &reply, 1);
    sandbox.write(".claude/projects/shop/long.jsonl", records);
    sandbox.import();
    let first = json!({"session": "claude:/long", "detail": "digest", "turn": 1});
    let (mut arguments, mut pieces) = (first.clone(), String::new());
    while arguments.get("offset") != Some(&Value::Null) {
        let entry = &call(&sandbox, "get_session_context", &arguments)["transcript"][0];
        pieces += entry["assistant"].as_str().unwrap().trim_end_matches('…');
        arguments["offset"] = entry["nextOffset"].clone();
    }
    assert_eq!(pieces, reply);

    let first = first.to_string();
    let whole = sandbox.json(&[
        "tool",
        "get_session_context",
        &first,
        "--max-result-bytes=48000",
    ]);
    assert_eq!(column(&whole["transcript"], "assistant"), [reply]);
}

#[test]
fn the_pages_of_a_search_have_each_session_once() {
    let (sandbox, prompt) = (Sandbox::new(), "Count the mugs on each shelf. ".repeat(8));
    let ids = (10..70).map(|n| n.to_string()).collect::<Vec<_>>();
    for id in &ids {
        sandbox.write_session(id, &[prompt.as_str(); 3]);
    }
    sandbox.import();
    let (mut arguments, mut found) = (json!({"query": "mugs", "limit": 50}), Vec::new());
    while arguments.get("cursor") != Some(&Value::Null) {
        let page = call(&sandbox, "search_sessions", &arguments);
        let sessions = column(&page["sessions"], "session").into_iter();
        found.extend(sessions.map(|it| it.replace("claude:/", "")));
        arguments["cursor"] = page["nextCursor"].clone();
    }
    found.sort();
    assert_eq!(found, ids);
}

#[test]
fn a_short_id_names_its_session_and_an_ambiguous_one_lists_the_matches() {
    let sandbox = Sandbox::new();
    for id in ["77777777-aaaa-5c91cdd0", "77777777-bbbb-dec04840"] {
        sandbox.write_session(id, &["Hello"]);
    }
    sandbox.import();
    let context = call(
        &sandbox,
        "get_session_context",
        &json!({"session": "5c91cdd0"}),
    );
    assert_eq!(context["session"], "claude:/77777777-aaaa-5c91cdd0");
    let (_, said) = sandbox.failure(&["tool", "get_session_context", r#"{"session": "77777777"}"#]);
    assert!(said.contains("claude:/77777777-bbbb-dec04840"), "{said}");
}

#[test]
fn only_an_empty_search_says_how_to_widen_it() {
    let sandbox = Sandbox::with_imported("old", &["Count the mugs"]);
    let hint = |arguments| {
        let found = call(&sandbox, "search_sessions", &arguments);
        found["hint"].as_str().map(|it| it.contains("filters"))
    };
    assert_eq!(hint(json!({"query": "mugs plates"})), Some(false));
    assert_eq!(
        hint(json!({"query": "mugs", "since": "2026-01-02"})),
        Some(true)
    );
    assert_eq!(hint(json!({"query": "mugs", "since": "2026-01-01"})), None);
}
