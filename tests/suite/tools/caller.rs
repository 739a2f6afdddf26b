//! A server that is set up without `--as`, with the names, variables and `_meta` of real clients.

use std::time::{Duration, SystemTime};

use chatalog::Timestamp;
use serde_json::{Value, json};

use super::client::Client;
use crate::sandbox::Sandbox;

fn minutes_ago(minutes: u64) -> Timestamp {
    (SystemTime::now() - Duration::from_mins(minutes)).into()
}

/// A session of Claude Code that waits for a call with the id `call-<id>`.
fn claude_calls(sandbox: &Sandbox, id: &str, tool: &str, at: Timestamp) {
    let prompt =
        json!({"type": "user", "uuid": "u", "timestamp": at, "message": {"content": "Go"}});
    let block = json!({
        "type": "tool_use", "id": format!("call-{id}"), "name": format!("mcp__chatalog__{tool}"),
        "input": {},
    });
    let call = json!({
        "type": "assistant", "uuid": "a", "parentUuid": "u", "timestamp": at,
        "message": {"content": [block], "stop_reason": "tool_use"},
    });
    let path = format!(".claude/projects/shop/{id}.jsonl");
    sandbox.write(path, format!("{prompt}\n{call}\n"));
}

/// A session of Gemini CLI that waits for a call.
fn gemini_calls(sandbox: &Sandbox, id: &str, tool: &str, arguments: &Value) {
    let now = minutes_ago(0);
    let header = json!({"sessionId": id, "projectHash": "0", "startTime": now});
    let prompt = json!({"id": "u", "type": "user", "timestamp": now, "content": "Go"});
    let call = json!({
        "id": "c", "name": format!("mcp_chatalog_{tool}"), "args": arguments, "status": "scheduled",
    });
    let reply = json!({"id": "a", "type": "gemini", "timestamp": now, "toolCalls": [call]});
    let path = format!(".gemini/tmp/shop/chats/session-{id}.jsonl");
    sandbox.write(path, format!("{header}\n{prompt}\n{reply}\n"));
}

/// Both variables are always set, as when one agent has started another.
async fn connect(sandbox: &Sandbox, name: &str, meta: Value) -> Client {
    let mut command = sandbox.command(&["mcp", "--allow-write"]);
    command.env("CLAUDE_CODE_SESSION_ID", "first");
    command.env("COPILOT_AGENT_SESSION_ID", "pilot");
    let mut client = Client::named(name, command).await;
    client.meta = meta;
    client
}

async fn current(client: &Client) -> Option<String> {
    let (failed, text) = client.call("get_current_session", json!({})).await.unwrap();
    assert_eq!(failed, text.contains("no current session"), "{text}");
    let row: Value = serde_json::from_str(&text).ok()?;
    row["session"].as_str().map(str::to_owned)
}

async fn delete(client: &Client, session: &str) -> String {
    let deletion = client.call("delete_session", json!({"session": session}));
    deletion.await.unwrap().1
}

#[tokio::test]
async fn each_client_is_identified_by_what_it_provides_and_by_no_inherited_variable() {
    let sandbox = Sandbox::new();
    for id in ["switched", "beside"] {
        claude_calls(&sandbox, id, "get_current_session", minutes_ago(0));
    }
    claude_calls(&sandbox, "slow", "get_current_session", minutes_ago(60));
    claude_calls(&sandbox, "child", "get_current_session", minutes_ago(0));
    let project = sandbox.home().join(".claude/projects/shop");
    std::fs::create_dir_all(project.join("beside/subagents")).unwrap();
    let subagent = project.join("beside/subagents/agent-child.jsonl");
    std::fs::rename(project.join("child.jsonl"), subagent).unwrap();
    gemini_calls(&sandbox, "asking", "get_current_session", &json!({}));
    gemini_calls(&sandbox, "listing", "list_sessions", &json!({}));
    let call = |id| json!({"claudecode/toolUseId": id});
    let subagent = json!({"threadId": "child", "sessionId": "parent"});
    for (name, meta, expected) in [
        (
            "claude-code",
            call("call-switched"),
            Some("claude:/switched"),
        ),
        ("claude-code", call("call-slow"), Some("claude:/slow")),
        ("claude-code", call("call-child"), Some("claude:/beside")),
        ("claude-code", call("unwritten"), Some("claude:/first")),
        (
            "codex-mcp-client",
            json!({"threadId": "t"}),
            Some("codex:/t"),
        ),
        ("codex-mcp-client", subagent, Some("codex:/parent")),
        ("copilot-cli", Value::Null, Some("copilotcli:/pilot")),
        ("gemini-cli-mcp-client", Value::Null, Some("gemini:/asking")),
        ("opencode", Value::Null, None),
        ("Visual Studio Code", Value::Null, None),
    ] {
        let client = connect(&sandbox, name, meta).await;
        assert_eq!(current(&client).await.as_deref(), expected, "{name}");
        client.hang_up().await;
    }
}

#[tokio::test]
async fn an_identified_caller_can_neither_delete_nor_message_itself() {
    let sandbox = Sandbox::new();
    for id in ["own", "other"] {
        claude_calls(&sandbox, id, "delete_session", minutes_ago(0));
    }
    let meta = json!({"claudecode/toolUseId": "call-own"});
    let client = connect(&sandbox, "claude-code", meta).await;
    assert!(
        delete(&client, "claude:/own")
            .await
            .contains("cannot delete itself")
    );
    let message = json!({"session": "claude:/own", "message": "Hi"});
    let (_, said) = client.call("send_message", message).await.unwrap();
    assert!(said.contains("cannot message itself"), "{said}");
    assert!(
        delete(&client, "claude:/other")
            .await
            .starts_with("Deleted")
    );
    client.hang_up().await;
}

#[tokio::test]
async fn calls_without_ids_are_told_apart_by_their_arguments_or_not_at_all() {
    let sandbox = Sandbox::new();
    for id in ["a", "b"] {
        let arguments = json!({"session": format!("gemini:/{id}"), "wait_for_previous": true});
        gemini_calls(&sandbox, id, "delete_session", &arguments);
    }
    for id in ["c", "d"] {
        gemini_calls(&sandbox, id, "get_current_session", &json!({}));
    }
    let client = connect(&sandbox, "gemini-cli-mcp-client", Value::Null).await;
    assert!(
        delete(&client, "gemini:/a")
            .await
            .contains("cannot delete itself")
    );
    assert_eq!(current(&client).await, None);
    client.hang_up().await;
}

#[tokio::test]
async fn an_unknown_or_guessed_caller_deletes_no_running_session() {
    for name in ["Visual Studio Code", "claude-code"] {
        let sandbox = Sandbox::new();
        claude_calls(&sandbox, "running", "list_sessions", minutes_ago(0));
        claude_calls(&sandbox, "unapproved", "delete_session", minutes_ago(60));
        claude_calls(&sandbox, "killed", "list_sessions", minutes_ago(60));
        sandbox.import();
        let client = connect(&sandbox, name, Value::Null).await;
        for (session, expected) in [
            ("claude:/running", "is running"),
            ("claude:/unapproved", "is running"),
            ("claude:/killed", "Deleted"),
        ] {
            let said = delete(&client, session).await;
            assert!(said.contains(expected), "{name}, {session}: {said}");
        }
        client.hang_up().await;
    }
}

#[test]
fn a_session_that_began_to_run_after_the_last_import_counts_as_running() {
    let sandbox = Sandbox::new();
    claude_calls(&sandbox, "own", "list_sessions", minutes_ago(60));
    sandbox.import();
    claude_calls(&sandbox, "own", "search_sessions", minutes_ago(0));
    let delete = [
        "tool",
        "delete_session",
        r#"{"session": "claude:/own"}"#,
        "--yes",
    ];
    sandbox.assert_fails(&delete, "is running");
}
