//! A worker outlives whoever ends its sender's descendants, as some agents do to a tool server.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::iter::successors;
use std::process::Stdio;

use serde_json::json;

use super::lines;
use crate::agents::Stage;
use crate::sandbox::eventually;

fn parent(pid: u32) -> Option<u32> {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    let parent = status.lines().find_map(|line| line.strip_prefix("PPid:"));
    parent?.trim().parse().ok()
}

#[test]
fn a_turn_that_a_tool_starts_runs_in_no_descendant_of_the_server() {
    let stage = Stage::new();
    let session = stage.create(&[]);
    let mut server = stage.command(&["mcp", "--allow-write"]);
    let mut server = server.stdin(Stdio::piped()).spawn().unwrap();
    let client = json!({"name": "test", "version": "1"});
    let hello = json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client});
    let arguments = json!({"session": session, "message": "HOLD go"});
    let call = json!({"name": "send_message", "arguments": arguments});
    let messages = lines(&[
        json!({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": hello}),
        json!({"jsonrpc": "2.0", "method": "notifications/initialized"}),
        json!({"jsonrpc": "2.0", "id": 2, "method": "tools/call", "params": call}),
    ]);
    let mut input = server.stdin.take().unwrap();
    input.write_all(messages.as_bytes()).unwrap();
    let mut answers = BufReader::new(server.stdout.take().unwrap()).lines();
    answers.nth(1).unwrap().unwrap();
    eventually(|| stage.prompts().len() == 1);

    let agent = fs::read_to_string(stage.home().join("pids")).unwrap();
    let ancestors: Vec<_> = successors(agent.trim().parse().ok(), |pid| parent(*pid)).collect();
    server.kill().unwrap();
    server.wait().unwrap();
    stage.write("go", "");
    stage.await_rest();
    assert!(ancestors.len() > 2 && !ancestors.contains(&server.id()));
    assert_eq!(
        stage.turns(&session),
        ["HOLD go | complete | So far. Echo: HOLD go"]
    );
}
