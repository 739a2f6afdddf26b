//! `chatalog record`, and `chatalog compare` on its action logs.

use std::fs::File;
use std::io::Write;
use std::process::{Output, Stdio};

use serde_json::{Value, json};

use crate::sandbox::{Sandbox, document, eventually, fixture, items};

fn stream(name: &str) -> String {
    fixture(&format!("streams/{name}.jsonl"))
}

fn record(sandbox: &Sandbox, from: &str, input: &str, more: &[&str]) -> Output {
    let input = File::open(sandbox.write("input", input)).unwrap();
    let mut command = sandbox.command(&[&["record", "--json", "--from", from], more].concat());
    command.stdin(input).output().unwrap()
}

/// The turns' states in each chat of the only session.
fn outline(sandbox: &Sandbox) -> Vec<Vec<Value>> {
    let [session] = &*sandbox.everything() else {
        panic!("{:#?}", sandbox.rows())
    };
    let states = |chat: &Value| {
        items(&chat["turns"])
            .iter()
            .map(|it| it["state"].clone())
            .collect()
    };
    items(&session["chats"]).iter().map(states).collect()
}

/// The transcript that Copilot writes while it prints `stream`.
fn write_transcript(sandbox: &Sandbox, stream: &str) {
    let events = stream
        .lines()
        .map(|line| serde_json::from_str::<Value>(line).unwrap());
    let (result, kept): (Vec<_>, Vec<_>) = events
        .filter(|it| it["ephemeral"] != true)
        .partition(|it| it["type"] == "result");
    let lines: Vec<_> = kept.iter().map(Value::to_string).collect();
    let id = result[0]["sessionId"].as_str().unwrap();
    sandbox.write(
        format!(".copilot/session-state/{id}/events.jsonl"),
        lines.join("\n") + "\n",
    );
}

#[test]
fn a_session_is_idle_again_when_the_process_of_its_only_running_subagent_dies() {
    let sandbox = Sandbox::new();
    let mut command = sandbox.command(&["record", "--from", "copilot"]);
    let mut recorder = command.stdin(Stdio::piped()).spawn().unwrap();
    for line in [
        json!({"type": "user.message", "data": {"content": "Go"}}),
        json!({"type": "subagent.started", "agentId": "a", "data": {}}),
        json!({"type": "assistant.turn_start", "agentId": "a", "data": {}}),
        json!({"type": "assistant.idle", "data": {}}),
    ] {
        writeln!(recorder.stdin.as_ref().unwrap(), "{line}").unwrap();
    }
    eventually(|| {
        let chats = &sandbox.everything().pop().unwrap_or_default()["chats"];
        chats[0]["turns"][0].is_object() && chats[1]["activeTurn"].is_object()
    });
    assert_eq!(sandbox.rows()[0]["status"], "inProgress");
    recorder.kill().unwrap();
    recorder.wait().unwrap();
    assert_eq!(sandbox.rows()[0]["status"], "idle");
    sandbox.assert_healthy();
}

#[test]
fn a_recording_and_its_transcript_are_one_session_in_either_order() {
    for name in ["copilot-tools", "copilot-background"] {
        let (stream, mut outlines) = (stream(name), Vec::new());
        for steps in ["r", "ri", "ir", "rr", "irri"] {
            let sandbox = Sandbox::new();
            write_transcript(&sandbox, &stream);
            for step in steps.chars() {
                if step == 'i' {
                    sandbox.import();
                } else {
                    let recorded = document(&record(&sandbox, "copilot", &stream, &[]));
                    assert_eq!(recorded["session"], sandbox.rows()[0]["session"]);
                }
            }
            outlines.push(outline(&sandbox));
            sandbox.assert_healthy();
        }
        assert!(
            outlines.iter().all(|it| *it == outlines[0]),
            "{name}: {outlines:?}"
        );
        assert_eq!(
            outlines[0].len(),
            1 + usize::from(name.ends_with("background"))
        );
    }
}

#[test]
fn a_resumed_conversation_goes_on_in_its_session() {
    let sandbox = Sandbox::new();
    for prompt in ["one", "two"] {
        let events = [
            json!({"type": "user.message", "id": prompt, "data": {"content": prompt}}),
            json!({"type": "assistant.message", "data": {"content": "Done."}}),
            json!({"type": "assistant.idle", "data": {}}),
            json!({"type": "result", "sessionId": "resumed", "exitCode": 0}),
        ];
        document(&record(
            &sandbox,
            "copilot",
            &events.map(|it| it.to_string()).join("\n"),
            &[],
        ));
    }
    let turns = &sandbox.everything()[0]["chats"][0]["turns"];
    assert_eq!(
        (outline(&sandbox)[0].len(), &turns[1]["message"]["text"]),
        (2, &json!("two"))
    );
}

#[test]
fn a_killed_recording_ends_as_an_error_with_its_text_kept() {
    let (sandbox, stream) = (Sandbox::new(), stream("claude-interrupted"));
    let mut command = sandbox.command(&["record", "--from", "claude"]);
    let mut recorder = command.stdin(Stdio::piped()).spawn().unwrap();
    let start = &stream[..stream.find("whole ").unwrap()];
    recorder
        .stdin
        .as_ref()
        .unwrap()
        .write_all(start.as_bytes())
        .unwrap();
    let first_chat = || sandbox.everything().pop().unwrap_or_default()["chats"][0].clone();
    eventually(|| first_chat()["activeTurn"]["responseParts"][0]["content"] == "Here is the ");
    assert_eq!(sandbox.rows()[0]["status"], "inProgress");

    recorder.kill().unwrap();
    recorder.wait().unwrap();
    sandbox.import();
    assert_eq!(
        items(&sandbox.json(&["list", "--status", "error"])["sessions"]).len(),
        1
    );
    let parts = &first_chat()["turns"][0]["responseParts"];
    assert_eq!(
        (&parts[0]["content"], &parts[1]["error"]["errorType"]),
        (&json!("Here is the "), &json!("processDied"))
    );
}

#[test]
fn a_bad_line_costs_only_itself_and_no_conversation_makes_no_session() {
    let sandbox = Sandbox::new();
    assert_eq!(
        record(&sandbox, "claude", "Usage: claude\n", &[])
            .status
            .code(),
        Some(1)
    );
    assert_eq!(record(&sandbox, "codex", "", &[]).status.code(), Some(2));
    assert_eq!(sandbox.rows().len(), 0);

    let output = record(
        &sandbox,
        "claude",
        &stream("claude-subagent").replacen('\n', "\n{oops\n", 1),
        &[],
    );
    assert_eq!(document(&output)["badLines"], 1);
    assert!(String::from_utf8(output.stderr).unwrap().contains("line 2"));
    assert_eq!(outline(&sandbox), [["complete"], ["complete"]]);
}

#[test]
fn action_logs_are_equal_across_runs_and_a_difference_is_named() {
    let (sandbox, stream) = (Sandbox::new(), stream("copilot-background"));
    let log = |name: &str, input: &str| {
        let path = sandbox.write(name, "").display().to_string();
        document(&record(
            &Sandbox::new(),
            "copilot",
            input,
            &["--actions", &path],
        ));
        path
    };
    let (first, second) = (log("a", &stream), log("b", &stream));
    let failed = log(
        "c",
        &stream.replacen(r#""success":true"#, r#""success":false"#, 1),
    );

    assert_eq!(
        sandbox.json(&["compare", &first, &second]),
        json!({"equal": true})
    );
    let output = sandbox.run(&["compare", &first, &failed, "--strict"]);
    let said = String::from_utf8(output.stdout).unwrap();
    assert!(
        output.status.code() == Some(1) && said.contains("toolCallComplete"),
        "{said}"
    );
    assert_eq!(sandbox.failure(&["compare", &first, "missing"]).0, Some(2));
    assert!(!sandbox.data().exists());
}
