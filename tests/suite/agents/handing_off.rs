//! Continuing a session in another agent.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use serde_json::json;

use super::*;
use crate::sandbox::{document, outcome};

/// A session of Codex in the shop, with one turn.
fn with_source() -> (Stage, String) {
    let stage = Stage::new();
    stage.configure("codex", "");
    let source = stage.create(&["--prompt", "Count the mugs", "--wait"]);
    stage.configure("claude", "");
    (stage, source)
}

#[test]
fn the_new_agent_gets_the_brief_once_and_the_sessions_link_to_each_other() {
    let (stage, source) = with_source();
    let brief = stage.json(&["handoff", &source, "--print"])["brief"].take();
    let brief = brief.as_str().unwrap();
    assert!(brief.contains("Agent: Echo: Count the mugs"), "{brief}");

    let sent = stage.json(&[
        "handoff", &source, "--to", "claude", "--prompt", "Go on", "--wait",
    ]);
    let new = sent["session"].as_str().unwrap();
    stage.ok(&["send", new, "And then", "--wait"]);
    let prompts = stage.prompts();
    assert!(
        prompts[1].contains(brief) && prompts[1].ends_with("\nGo on"),
        "{prompts:?}"
    );
    assert_eq!(
        (&*prompts[2], &stage.heard("session/new")[1]["cwd"]),
        ("And then", &json!(stage.shop()))
    );

    stage.import();
    let turns = stage.chat(new)["turns"].take();
    let stored = items(&turns)
        .iter()
        .map(|it| &it["message"]["text"])
        .collect::<Vec<_>>();
    assert_eq!(stored, ["Go on", "And then"]);
    assert_eq!(
        stage.shown_row(new)["handoffFrom"],
        stage.shown_row(&source)["openLink"]
    );
    assert_eq!(stage.shown_row(&source)["handoffTo"], json!([new]));
    stage.assert_healthy();
}

#[test]
fn a_missing_agent_leaves_no_session_and_no_link() {
    let (stage, source) = with_source();
    stage.import();
    let before = stage.rows();
    stage.assert_fails(
        &["handoff", &source, "--to", "nobody", "--prompt", "Go on"],
        "nobody",
    );
    assert_eq!(stage.rows(), before);
}

#[test]
fn the_agents_own_interface_reads_the_brief_from_a_file_that_is_then_removed() {
    let (stage, source) = with_source();
    let script = r#"#!/bin/sh
/bin/cat "$3/brief.md" > "$HOME/read"
printf %s "$3" > "$HOME/folder"
/bin/mkdir -p "$HOME/.claude/projects/shop"
printf '{"type":"user","uuid":"u","cwd":"%s","message":{"content":"%s"}}\n' "$PWD" "$1" > "$HOME/.claude/projects/shop/next.jsonl"
"#;
    let program = stage.write("bin/claude", script);
    fs::set_permissions(&program, fs::Permissions::from_mode(0o700)).unwrap();
    let mut command = stage.command(&["handoff", &source, "--to", "claude"]);
    command.env("PATH", program.parent().unwrap());
    let (status, said) = outcome(command);
    assert_eq!(status, Some(0), "{said}");

    let read = |name| fs::read_to_string(stage.home().join(name)).unwrap();
    assert!(read("read").contains("## Goal\n\nCount the mugs"));
    assert!(!Path::new(&read("folder")).exists());
    let (old, new) = (stage.shown_row(&source), stage.shown_row("claude:/next"));
    assert_eq!(
        (&new["handoffFrom"], &new["workingDirectory"]),
        (&old["openLink"], &old["workingDirectory"])
    );
    assert_eq!(old["handoffTo"], json!(["claude:/next"]));
}

#[test]
fn a_message_can_come_from_standard_input() {
    let stage = Stage::new();
    let text = "More than an argument can hold.\n".repeat(5000);
    let input = fs::File::open(stage.write("message", &text)).unwrap();
    let mut command = stage.command(&[
        "create",
        "--no-workspace",
        "--prompt",
        "-",
        "--wait",
        "--json",
    ]);
    let sent = document(&command.stdin(input).output().unwrap());
    assert_eq!(sent["turn"]["message"]["text"], text);
}
