mod unusual;

use chatalog_domain::Transcript;
use serde_json::{Value, json};

use super::*;
use crate::testing::{Home, fact, outline, read_all, read_one, subagents, tokens, with};

fn event(kind: &str, data: Value) -> Value {
    let mut event = json!({"type": kind});
    event["data"] = data;
    event
}

fn bare(kind: &str) -> Value {
    event(kind, json!({}))
}

fn user(text: &str) -> Value {
    event(
        "user.message",
        json!({"content": text, "transformedContent": "<injected>"}),
    )
}

fn reply(text: &str) -> Value {
    event(
        "assistant.message",
        json!({"content": text, "outputTokens": 5}),
    )
}

fn request(id: &str, name: &str) -> Value {
    let request = json!({"toolCallId": id, "name": name, "arguments": {"prompt": "The task"}});
    event(
        "assistant.message",
        json!({"content": "", "toolRequests": [request]}),
    )
}

fn copilot(home: &Home) -> Copilot {
    Copilot { root: home.root() }
}

fn read(events: &[Value]) -> Transcript {
    let home = Home::new();
    home.write_records("session-state/s/events.jsonl", events);
    read_one(&copilot(&home))
}

#[test]
fn a_turn_spans_model_calls_and_can_fail_after_their_end() {
    let (start, end) = (bare("assistant.turn_start"), bare("assistant.turn_end"));
    let failed = json!({"toolCallId": "1", "success": false, "error": {"message": "denied"}});
    let transcript = read(&[
        user("Tools"),
        request("1", "bash"),
        event(
            "tool.execution_start",
            json!({"toolCallId": "1", "toolName": "bash"}),
        ),
        event("tool.execution_complete", failed),
        end.clone(),
        start.clone(),
        reply("Done"),
        end.clone(),
        bare("abort"),
        user("Aborted"),
        end.clone(),
        bare("abort"),
        user("Failed"),
        end,
        event("session.error", json!({"message": "400"})),
        user("Killed"),
        start,
        bare("session.resume"),
    ]);
    let expected = [
        "Tools > bash!=denied | Done",
        "Aborted >  [Cancelled]",
        "Failed > !400 [Error]",
        "Killed >  [Cancelled]",
    ];
    assert_eq!(outline(&transcript.history), expected);
}

#[test]
fn injected_messages_are_not_prompts() {
    let injected = |more| event("user.message", with(json!({"content": "Go on"}), more));
    let once = with(reply("Once"), json!({"id": "repeated"}));
    let transcript = read(&[
        event("system.message", json!({"content": "Rules"})),
        user("Typed"),
        injected(json!({"source": "skill-pdf"})),
        user("<skill-context name=\"pdf\">"),
        once.clone(),
        once,
        injected(json!({"isAutopilotContinuation": true})),
        reply("More"),
        event(
            "system.notification",
            json!({"content": "<system_notification>\nIdle\n</system_notification>"}),
        ),
    ]);
    assert_eq!(
        outline(&transcript.history),
        ["Typed > Once", "Automation: Go on > More | (Idle)"]
    );
}

#[test]
fn subagents_are_routed_by_agent_or_else_by_call() {
    let of_agent = |event| with(event, json!({"agentId": "x"}));
    let started = |call| {
        event(
            "subagent.started",
            json!({"toolCallId": call, "agentName": "helper"}),
        )
    };
    let transcript = read(&[
        user("Delegate"),
        request("1", "task"),
        request("2", "task"),
        of_agent(started("1")),
        started("2"),
        of_agent(event(
            "user.message",
            json!({"content": "Count", "source": "agent-s"}),
        )),
        event(
            "assistant.message",
            json!({"content": "Half", "parentToolCallId": "2"}),
        ),
        reply("Started"),
        of_agent(reply("Late")),
        event(
            "subagent.failed",
            json!({"toolCallId": "2", "error": "Died"}),
        ),
    ]);
    assert_eq!(
        outline(&transcript.history),
        ["Delegate > task= | task= | Started"]
    );
    assert_eq!(
        subagents(&transcript),
        [
            "subagent/x (helper) from default 1: Agent: Count > Late",
            "subagent/2 (helper) from default 2: Agent: The task > Half | !Died [Error]",
        ]
    );
}

#[test]
fn shutdown_totals_count_once_whether_or_not_they_are_cumulative() {
    let run = |runs: u64| {
        let usage = json!({"inputTokens": 100 * runs, "outputTokens": 5 * runs});
        let totals = json!({
            "modelMetrics": {"m": {"requests": {"count": runs}, "usage": usage}},
            "codeChanges": {"linesAdded": runs, "filesModified": ["/a"]},
        });
        [user("Go"), reply("Ok"), event("session.shutdown", totals)]
    };
    for second in [run(1), run(2)] {
        let transcript = read(&[run(1), second].concat());
        assert_eq!(tokens(&transcript.history), [(100, 5), (100, 5)]);
        assert_eq!(
            fact(&transcript, "changes"),
            Some(r#"{"files":1,"additions":2,"deletions":0}"#)
        );
    }
    let mut recorded = run(1).to_vec();
    recorded.insert(
        1,
        event("session.usage_record", json!({"usage": {"inputTokens": 7}})),
    );
    assert_eq!(tokens(&read(&recorded).history), [(7, 0)]);
}

#[test]
fn the_title_is_read_as_yaml_but_never_as_a_number() {
    for (yaml, title, source) in [
        (
            "name: |-\n  Two: lines\n  here\nuser_named: true\n",
            "Two: lines here",
            "user",
        ),
        (
            "\u{feff}nested:\r\n  name: no\r\nname: 1.10\r\n",
            "1.10",
            "agent",
        ),
        ("name: ~\nsummary: 'It''s old'\n", "It's old", "agent"),
        ("name: Hello\nuser_named: false\n", "Hello", "auto"),
        ("name: Mine\nuser_named: True\n", "Mine", "user"),
        ("name: NULL\nsummary: Old\n", "Old", "agent"),
    ] {
        let home = Home::new();
        home.write_records("session-state/s/events.jsonl", &[user("Hello")]);
        home.write("session-state/s/workspace.yaml", yaml);
        let transcript = read_one(&copilot(&home));
        let found = (fact(&transcript, "title"), fact(&transcript, "titleSource"));
        assert_eq!(found, (Some(title), Some(source)));
    }
}

#[test]
fn the_id_in_the_file_counts_in_both_layouts() {
    let home = Home::new();
    let start = |id| event("session.start", json!({"sessionId": id}));
    let trusted = json!({"infoType": "folder_trust", "message": "Folder /srv/old has been added to trusted folders."});
    home.write_records(
        "session-state/flat.jsonl",
        &[start("old"), event("session.info", trusted), user("Hi")],
    );
    home.write_records(
        "session-state/renamed/events.jsonl",
        &[start("new"), user("Hi")],
    );
    home.write_records(
        "session-state/copy/events.jsonl",
        &[start("new"), user("Hi")],
    );
    home.write("session-state/no-events/workspace.yaml", "id: x");

    let all = read_all(&copilot(&home));
    assert_eq!(all.keys().collect::<Vec<_>>(), ["new", "old"]);
    assert_eq!(
        fact(&all["old"].transcript, "workingDirectories"),
        Some(r#"["file:///srv/old"]"#)
    );
}

#[test]
fn a_kill_between_calls_cancels_and_a_persons_tool_reopens_nothing() {
    let tool = |kind, id| event(kind, json!({"toolCallId": id, "toolName": "shell"}));
    let transcript = read(&[
        user("Killed"),
        request("1", "bash"),
        tool("tool.execution_complete", "1"),
        bare("assistant.turn_end"),
        bare("session.resume"),
        user("Answered"),
        reply("Ok"),
        tool("tool.user_requested", "2"),
        tool("tool.execution_complete", "2"),
        bare("session.shutdown"),
    ]);
    assert_eq!(
        outline(&transcript.history),
        ["Killed > bash= [Cancelled]", "Answered > Ok | shell="]
    );
}

#[test]
fn output_counts_once_and_totals_that_fall_are_not_cumulative() {
    let usage = json!({"usage": {"inputTokens": 7, "outputTokens": 5}});
    let late_record = [
        user("Go"),
        reply("Ok"),
        event("session.usage_record", usage),
    ];
    assert_eq!(tokens(&read(&late_record).history), [(7, 5)]);

    let run = |requests, input| {
        let metrics = json!({"requests": {"count": requests}, "usage": {"inputTokens": input}});
        [
            user("Go"),
            reply("Ok"),
            event("session.shutdown", json!({"modelMetrics": {"m": metrics}})),
        ]
    };
    assert_eq!(
        tokens(&read(&[run(1, 100), run(2, 50)].concat()).history),
        [(100, 5), (50, 5)]
    );
}
