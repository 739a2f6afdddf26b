//! Unusual records that occur in real histories.

use super::*;

#[test]
fn a_message_that_only_a_lower_channel_has_is_kept() {
    let history = read(&marked(
        "t",
        &[
            said("user", "<new_context>Linux</new_context>"),
            said("user", "Go"),
            shown("user_message", "Go"),
            said("assistant", "Looking"),
            said("user", "And hurry"),
            shown("agent_message", "Done."),
            said("assistant", "Done.<oai-mem-citation>m</oai-mem-citation>"),
        ],
    ))
    .history;
    assert_eq!(outline(&history), ["Go > Looking", "And hurry > Done."]);
}

#[test]
fn a_schedules_prompt_is_not_a_persons_but_counts_in_a_rollback() {
    let beat = "<heartbeat>Count</heartbeat>";
    let mut records = [turn("One"), turn(beat)].concat();
    let expected = ["One > Ok", &format!("Automation: {beat} > Ok")];
    assert_eq!(outline(&read(&records).history), expected);
    records.push(event("thread_rolled_back", json!({"num_turns": 1})));
    assert_eq!(outline(&read(&records).history), ["One > Ok"]);
}

#[test]
fn a_persons_commands_goals_and_answers_are_shown_once() {
    let goal = |status| {
        let goal = json!({"objective": "Ship", "status": status});
        event("thread_goal_updated", json!({"goal": goal}))
    };
    let answers = json!({"answers": {"q": {"answers": ["Tea"]}}}).to_string();
    let shell = "<user_shell_command><command>ls</command><result>a</result></user_shell_command>";
    let history = read(&marked(
        "t",
        &[
            shown("user_message", "Go"),
            goal("active"),
            response(
                "function_call",
                json!({"name": "request_user_input", "call_id": "1"}),
            ),
            response(
                "function_call_output",
                json!({"call_id": "1", "output": answers}),
            ),
            said("user", shell),
            goal("complete"),
        ],
    ))
    .history;
    let expected =
        format!("Go > (User: /goal Ship) | request_user_input={answers} | (User: Tea) | (! ls: a)");
    assert_eq!(outline(&history), [expected]);
}

#[test]
fn the_folder_is_that_of_the_latest_turn() {
    let moved = line("turn_context", &json!({"cwd": "/srv/depot"}));
    let transcript = read(&[turn("One"), vec![moved], turn("Two")].concat());
    let expected = r#"["file:///srv/depot"]"#;
    assert_eq!(fact(&transcript, "workingDirectories"), Some(expected));
}

#[test]
fn a_thread_without_a_parent_is_no_session_if_it_is_a_review_or_housekeeping() {
    let home = Home::new();
    let thread = |id, source: Value, records: &[Value]| {
        let header = meta(
            id,
            json!({"source": source, "timestamp": "2026-01-01T10:00:00Z"}),
        );
        home.write_records(&path(id), &[&[header], records].concat());
    };
    let review = event("entered_review_mode", json!({"user_facing_hint": "cart"}));
    let request = shown("user_message", "Review");
    thread(
        A,
        json!("cli"),
        &[turn("One"), vec![review, request.clone(), request]].concat(),
    );
    thread(B, json!({"subagent": "review"}), &turn("Review"));
    thread(
        C,
        json!({"subagent": {"other": "guardian"}}),
        &turn("Assess"),
    );

    let first = read_all(&codex(&home));
    for all in [&first, &read_again(&codex(&home), &first)] {
        assert!(all.keys().eq([A, C]));
        let expected = ["One > Ok | (/review cart)", "Review >  [InProgress]"];
        assert_eq!(outline(&all[A].transcript.history), expected);
        let expected = format!("subagent/{B} (review): Agent: Review > Ok");
        assert_eq!(subagents(&all[A].transcript), [expected]);
        assert!(all[C].transcript.is_housekeeping && !all[C].transcript.has_conversation());
    }
}

#[test]
fn words_in_an_unknown_event_item_or_part_are_reported() {
    let home = Home::new();
    let records = [
        meta(A, json!({})),
        shown("voice_message", "Hello"),
        item("Letter", json!({"text": "Hello"})),
        said("narrator", "Hello"),
        response(
            "message",
            json!({"role": "assistant", "content": [{"body": "Hello"}]}),
        ),
        shown("background_agent_message", "Hello"),
        item("UserMessage", json!({"text": "Hello"})),
        shown("stream_error", "Trying again"),
    ];
    home.write_records(&path(A), &records);
    let problems = &read_all(&codex(&home))[A].problems;
    assert!(
        problems.iter().filter_map(|it| it.line).eq(2..=7),
        "{problems:?}"
    );
}
