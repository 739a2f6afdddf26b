//! Unusual records that occur in real histories.

use super::*;

fn document(id: &str, minutes: [u8; 2], messages: &[Value]) -> Value {
    let [start, end] = minutes.map(|it| format!("2026-01-01T10:{it:02}:00Z"));
    json!({"sessionId": id, "startTime": start, "lastUpdated": end, "messages": messages})
}

#[test]
fn steering_is_a_prompt_even_beside_a_result() {
    let output = result(&json!({"output": "a"}));
    let steering =
        json!({"text": "User steering update:\n<user_input>\nStop\n</user_input>\nAdvice"});
    let history = read(&[
        user("a", "Go"),
        calling("b", json!({})),
        message("user", "c", json!([steering, output[0]])),
        reply("d", "Stopped"),
    ])
    .history;
    assert_eq!(
        outline(&history),
        ["Go > run_shell_command=a", "Stop > Stopped"]
    );
}

#[test]
fn a_result_that_is_filed_as_a_users_string_goes_to_its_call() {
    let history = read(&[
        user("a", "Go"),
        calling("b", json!({"status": "success"})),
        message(
            "user",
            "c",
            "[Function Response: run_shell_command]<image/png>",
        ),
        reply("d", "Seen"),
    ])
    .history;
    assert_eq!(
        outline(&history),
        ["Go > run_shell_command=<image/png> | Seen"]
    );
}

#[test]
fn a_restarted_list_is_not_a_rewind() {
    let context = user("context", "<session_context>Linux</session_context>");
    let anew = json!({"$set": {"messages": [context]}});
    let records = [
        anew.clone(),
        user("a", "One"),
        reply("b", "1"),
        anew,
        user("c", "Two"),
    ];
    let expected = ["One > 1", "Two >  [InProgress]"];
    assert_eq!(outline(&read(&records).history), expected);
}

#[test]
fn a_prompt_after_a_compaction_that_is_under_way_stays() {
    let summary = user("c", "<state_snapshot>One</state_snapshot>");
    let records = [
        user("a", "One"),
        reply("b", "1"),
        summary,
        user("d", "One"),
        user("e", "Two"),
    ];
    let expected = ["One > 1", "Two >  [InProgress]"];
    assert_eq!(outline(&read(&records).history), expected);
}

#[test]
fn a_subagents_file_among_the_sessions_is_a_chat_of_its_parent() {
    let known = "Your task is to do a deep investigation of the codebase";
    let task = |id, minutes, text| document(id, minutes, &[user("x", text), reply("y", "Dug")]);
    let marked = |it| with(it, json!({"kind": "subagent"}));
    for (file, subagents) in [
        (marked(task("s", [1, 9], "Dig")), 1),
        (marked(task("own", [1, 2], "Dig")), 1),
        (task("s", [1, 9], known), 1),
        (task("s", [1, 2], "Dig"), 1),
        (task("s", [6, 7], "After a compaction"), 0),
    ] {
        let home = Home::new();
        let main = document("s", [0, 5], &[user("a", "One"), reply("b", "1")]);
        home.write("tmp/shop/chats/session-1.json", main.to_string());
        home.write("tmp/shop/chats/session-2.json", file.to_string());
        let transcript = read_one(&gemini(&home));
        let found = (transcript.history.turns.len(), transcript.subagents.len());
        assert_eq!(found, (2 - subagents, subagents), "{file}");
    }
}

#[test]
fn chats_under_the_sandbox_are_found_and_a_moved_project_has_its_new_folder() {
    let home = Home::new();
    home.write(
        "projects.json",
        r#"{"projects":{"/srv/new":"a","/srv/old":"b"}}"#,
    );
    let chat = |prompt| document("s", [0, 1], &[user(prompt, prompt), reply("b", "Ok")]);
    home.write("cache/tmp/a/chats/session-2.json", chat("Two").to_string());
    home.write("tmp/b/chats/session-1.json", chat("One").to_string());
    let transcript = read_one(&Gemini {
        root: home.root(),
        sandbox_root: Some(home.root().join("cache")),
    });
    assert_eq!(transcript.history.turns.len(), 2);
    let expected = r#"["file:///srv/new"]"#;
    assert_eq!(fact(&transcript, "workingDirectories"), Some(expected));
}

#[test]
fn words_of_an_unknown_kind_are_reported_with_their_line_in_a_document() {
    let home = Home::new();
    let (known, unknown) = (user("a", "One"), message("voice", "b", "Hello"));
    let text = format!("{{\"sessionId\":\"s\",\"messages\":[\n{known},\n{unknown}]}}");
    home.write("tmp/shop/chats/session-1.json", text);
    let problems = &read_all(&gemini(&home))["s"].problems;
    assert!(problems.iter().map(|it| it.line).eq([Some(3)]));
}
