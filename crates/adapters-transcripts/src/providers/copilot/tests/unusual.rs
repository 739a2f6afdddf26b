//! Unusual records that occur in real histories.

use chatalog_domain::{Attachment, ToolContent};

use super::*;

#[test]
fn a_prompt_is_found_in_whatever_was_put_around_it() {
    let clock = "<current_datetime>2026-01-01</current_datetime>";
    for data in [
        json!({"content": "", "transformedContent": format!("{clock}\n\nFix")}),
        json!({"transformedContent": "Fix\n<reminder>\nx\n</reminder>"}),
        json!({"content": format!("Fix\n\n{clock}")}),
        json!({"content": "Fix\n <reminder>x</reminder>\n<userRequest>\nFix\n</userRequest>\n"}),
    ] {
        let history = read(&[event("user.message", data), reply("Done")]).history;
        assert_eq!(outline(&history), ["Fix > Done"]);
    }
}

#[test]
fn the_summary_of_a_task_is_a_reply_once() {
    let summary = json!({"summary": "Done"});
    let call = json!({"toolCallId": "1", "toolName": "task_complete", "arguments": summary});
    let end = [
        event("tool.execution_start", call),
        event("tool.execution_complete", json!({"toolCallId": "1"})),
        event("session.task_complete", summary),
        bare("assistant.turn_end"),
    ];
    for (before, expected) in [
        (vec![user("Go")], "Go > task_complete= | Done"),
        (
            vec![user("Go"), reply("Done")],
            "Go > Done | task_complete=",
        ),
    ] {
        let history = read(&[&before[..], &end].concat()).history;
        assert_eq!(outline(&history), [expected]);
    }
}

#[test]
fn a_reason_for_a_refusal_shows_once() {
    let message = "The user rejected this tool call. User feedback: Use tea";
    let history = read(&[
        user("Go"),
        request("1", "edit"),
        event(
            "permission.completed",
            json!({"toolCallId": "1", "result": {"feedback": "Use tea"}}),
        ),
        event(
            "tool.execution_complete",
            json!({"toolCallId": "1", "success": false, "error": message}),
        ),
        reply("Tea"),
    ])
    .history;
    let expected = format!("Go > edit!={message} | (User: Use tea) | Tea");
    assert_eq!(outline(&history), [expected]);
}

#[test]
fn images_come_from_their_assets_wherever_those_are() {
    let asset = |id| {
        let data = json!({"assetId": id, "mimeType": "image/png", "data": id});
        event("session.binary_asset", data)
    };
    let attached =
        json!({"type": "file", "displayName": "a.png", "path": "/a.png", "assetId": "AA"});
    let result = json!({"binaryResultsForLlm": [{"assetId": "BB"}, {"assetId": "lost"}]});
    let home = Home::new();
    home.write_records(
        "session-state/s/events.jsonl",
        &[
            asset("AA"),
            event(
                "user.message",
                json!({"content": "Look", "attachments": [attached]}),
            ),
            request("1", "view"),
            event(
                "tool.execution_complete",
                json!({"toolCallId": "1", "result": result}),
            ),
            asset("BB"),
        ],
    );
    let reading = &read_all(&copilot(&home))["s"];
    let turn = &reading.transcript.history.turns[0];
    let expected = Attachment::embedded("a.png", "image/png", "AA");
    assert_eq!(turn.message.attachments, [expected]);
    let expected = ToolContent::embedded("image/png", "BB");
    assert_eq!(turn.tool_calls().next().unwrap().content, [expected]);
    assert!(reading.problems.iter().map(|it| it.line).eq([Some(4)]));
}

#[test]
fn the_folder_is_the_latest() {
    let transcript = read(&[
        event("session.start", json!({"context": {"cwd": "/srv/shop"}})),
        user("Go"),
        event("session.context_changed", json!({"cwd": "/srv/depot"})),
    ]);
    let expected = r#"["file:///srv/depot"]"#;
    assert_eq!(fact(&transcript, "workingDirectories"), Some(expected));
}

#[test]
fn words_in_an_unknown_event_are_reported() {
    let home = Home::new();
    let words = |kind| event(kind, json!({"content": "Hello"}));
    let events = [
        "user.voice",
        "mail.received",
        "subagent.message",
        "hook.end",
        "system.message",
    ]
    .map(words);
    home.write_records("session-state/s/events.jsonl", &events);
    let problems = &read_all(&copilot(&home))["s"].problems;
    assert!(problems.iter().filter_map(|it| it.line).eq([1, 2, 3]));
}

#[test]
fn a_message_from_another_agent_has_the_agent_origin() {
    let mail = json!({"content": "Mind the tax", "kind": {"type": "new_inbox_message"}});
    let turns = read(&[user("Go"), event("system.notification", mail)])
        .history
        .turns;
    let expected = chatalog_domain::ResponsePart::notice_from(
        chatalog_domain::MessageOrigin::Agent,
        "Mind the tax",
    );
    assert_eq!(turns[0].response_parts, [expected]);
}
