//! Vibe's stores.

use serde_json::{Value, json};

use super::Vibe;
use crate::dialect::InFolder;
use crate::format::Format;
use crate::problems::ReadProblems;
use crate::testing::{Home, outline, read_all, read_one, subagents, tokens};

fn said(id: &str, role: &str, text: &str) -> Value {
    json!({"type": "message", "id": id, "role": role, "content": [{"type": "text", "text": text}], "createdAt": 1})
}

fn write(home: &Home, id: &str, entries: &[Value], session: &Value) {
    let write =
        |name: &str, value: Value| home.write(&format!("unified/{id}/{name}"), value.to_string());
    write("CURRENT", json!({"generation": "1"}));
    write(
        "generations/1/manifest.json",
        json!({"projection_state": {"chunks": ["a"]}, "recovery_journal_segment": {"path": "journal/2.jsonl"}}),
    );
    write(
        "generations/1/projection-state.json",
        json!({"snapshot": {"session": session}}),
    );
    write("chunks/a.json", json!(entries));
    write("chunks/stale.json", json!([said("x", "user", "Stale")]));
}

#[test]
fn the_journal_changes_the_entries_of_the_current_generation() {
    let home = Home::new();
    let spawn = json!({"type": "effect", "id": "c", "detail": {"toolName": "agents.spawn", "childSessionId": "child-1"}, "state": {"status": "skipped", "reason": "No"}});
    write(
        &home,
        "s",
        &[
            said("a", "user", "One"),
            said("b", "assistant", "Ha"),
            said("r", "assistant", "Removed"),
            spawn,
        ],
        &json!({}),
    );
    write(
        &home,
        "child-1",
        &[said("a", "user", "Look"), said("b", "assistant", "Seen")],
        &json!({"parentSessionId": "s"}),
    );
    let state = json!({"latestTurn": {"status": "failed", "error": {"message": "Busy"}}, "session": {"tokenUsage": {"inputTokens": 7}}});
    let delta = json!([
        {"op": "replace_entry", "id": "b", "entry": said("b", "assistant", "Half")},
        {"op": "remove_entry", "id": "r"},
        {"op": "append_entry", "entry": said("d", "user", "Two")},
        {"op": "set_envelope", "state": state},
    ]);
    home.write_records(
        "unified/s/journal/2.jsonl",
        &[json!({"type": "projection_delta", "payload": {"delta": delta}})],
    );

    let read = read_one(&InFolder::<Vibe>::at(home.root()));
    assert_eq!(
        outline(&read.history),
        [
            "One > Half | agents.spawn!=No [Cancelled]",
            "Two > !Busy [Error]"
        ]
    );
    assert_eq!(tokens(&read.history), [(7, 0), (0, 0)]);
    assert_eq!(
        subagents(&read),
        ["subagent/child-1 () from default c: Agent: Look > Seen"]
    );
}

#[test]
fn a_session_that_version_3_has_taken_over_is_superseded() {
    let home = Home::new();
    home.write_records(
        "session_1_o/messages.jsonl",
        &[json!({"role": "user", "content": "One"})],
    );
    home.write("session_1_o/meta.json", r#"{"session_id": "old"}"#);
    write(&home, "s", &[said("a", "user", "One")], &json!({}));
    home.write(
        "unified/s/meta.json",
        r#"{"import_provenance": {"source": {"backend": "legacy", "session_id": "old"}}}"#,
    );
    let all = read_all(&InFolder::<Vibe>::at(home.root()));
    assert_eq!(
        ["old", "s"].map(|id| all[id].transcript.is_superseded),
        [true, false]
    );
}

#[test]
fn a_name_in_a_store_leads_to_no_other_folder() {
    let home = Home::new();
    write(&home, "other", &[said("a", "user", "One")], &json!({}));
    write(&home, "s", &[], &json!({}));
    home.write(
        "unified/s/generations/1/manifest.json",
        r#"{"projection_state": {"chunks": ["../../other/chunks/a"]}}"#,
    );
    let (_, files) = InFolder::<Vibe>::at(home.root())
        .discover(&[], &mut ReadProblems::default())
        .pop()
        .unwrap();
    let read = crate::testing::read(&files, None).unwrap();
    assert_eq!(
        (read.transcript.has_conversation(), read.problems.len()),
        (false, 1)
    );
}

#[test]
fn version_1_has_one_document() {
    let home = Home::new();
    let messages = json!([{"role": "system", "content": "Rules"}, {"role": "user", "content": "One"}, {"role": "assistant", "content": "Yes"}]);
    let metadata = json!({"session_id": "s", "stats": {"session_prompt_tokens": 7}});
    home.write(
        "session_1_s.json",
        json!({"metadata": metadata, "messages": messages}).to_string(),
    );
    let history = &read_all(&InFolder::<Vibe>::at(home.root()))["s"]
        .transcript
        .history;
    assert_eq!(
        (outline(history), tokens(history)),
        (vec!["One > Yes".to_owned()], vec![(7, 0)])
    );
}

#[test]
fn an_empty_manifest_is_reported() {
    let home = Home::new();
    write(&home, "s", &[said("a", "user", "One")], &json!({}));
    let manifest = home.write("unified/s/generations/1/manifest.json", "{}");
    let problems = &read_all(&InFolder::<Vibe>::at(home.root()))["s"].problems;
    assert!(problems.iter().map(|it| &it.path).eq([&manifest]));
}
