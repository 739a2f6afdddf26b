//! The tools through `chatalog mcp`.

use std::fs::{self, File};

use rmcp::ServiceError;
use serde_json::{Value, json};

use super::client::Client;
use super::column;
use crate::agents::Stage;
use crate::sandbox::{Sandbox, items};

#[tokio::test]
async fn a_client_lists_reads_messages_and_reads_the_reply() {
    let stage = Stage::new();
    stage.create(&["--prompt", "Hello", "--wait"]);
    let client = Client::start(stage.command(&["mcp", "--allow-write"])).await;
    let list = client.read("list_sessions", json!({})).await;
    let session = &list["sessions"][0]["openLink"];
    let reading = json!({"session": session, "detail": "digest"});
    let context = client.read("get_session_context", reading.clone()).await;
    assert_eq!(column(&context["transcript"], "assistant"), ["Echo: Hello"]);

    let send = async |text| {
        client
            .call("send_message", json!({"session": session, "message": text}))
            .await
            .unwrap()
    };
    assert!(send("HOLD gate").await.1.starts_with("Sent"));
    let is_answering = |it: &Value| it["transcript"][1]["assistant"] == "So far.";
    let running = client
        .until("get_session_context", reading.clone(), is_answering)
        .await;
    assert_eq!(
        column(&running["transcript"], "state"),
        ["complete", "inProgress"]
    );
    assert!(send("And then").await.1.contains("queued"));
    stage.write("gate", "");

    let is_done = |it: &Value| it["transcript"][2]["state"] == "complete";
    let context = client.until("get_session_context", reading, is_done).await;
    assert_eq!(
        column(&context["transcript"], "assistant"),
        ["Echo: Hello", "So far. Echo: HOLD gate", "Echo: And then"]
    );
    client.hang_up().await;
    stage.await_rest();
}

#[tokio::test]
async fn without_leave_to_write_it_only_reads_and_bad_calls_do_not_stop_it() {
    let sandbox = Sandbox::new();
    let client = Client::start(sandbox.command(&["mcp"])).await;
    let tools = client.tools().await;
    assert_eq!(
        column(&tools, "name"),
        [
            "list_sessions",
            "get_current_session",
            "get_session_context",
            "search_sessions"
        ]
    );
    assert!(
        items(&tools)
            .iter()
            .all(|it| it["annotations"]["readOnlyHint"] == true)
    );
    let deleted = client
        .call("delete_session", json!({"session": "claude:/a"}))
        .await;
    assert!(matches!(deleted, Err(ServiceError::McpError(_))));
    let (failed, text) = client
        .call("list_sessions", json!({"unread": "yes"}))
        .await
        .unwrap();
    assert!(failed && text.contains("`unread`"), "{text}");
    assert_eq!(
        client.read("list_sessions", json!({})).await["sessions"],
        json!([])
    );
    client.hang_up().await;
}

#[tokio::test]
async fn it_follows_the_agents_files() {
    let sandbox = Sandbox::new();
    sandbox.write_session("old", &["Count the mugs"]);
    let client = Client::start(sandbox.command(&["mcp"])).await;
    let list = client
        .until("list_sessions", json!({}), |it| it["importing"].is_null())
        .await;
    assert_eq!(column(&list["sessions"], "session"), ["claude:/old"]);

    sandbox.write_session("new", &["Hello", "Count the plates"]);
    let has_hit = |it: &Value| it["sessions"] != json!([]);
    let found = client
        .until("search_sessions", json!({"query": "plate*"}), has_hit)
        .await;
    let hit = &found["sessions"][0]["matches"][0];
    let before = hit["turnNumber"].as_u64().unwrap() + 1;
    let arguments = json!({"session": hit["openLink"], "before": before, "transcriptLimit": 1});
    let context = client.read("get_session_context", arguments).await;
    assert_eq!(column(&context["transcript"], "user"), ["Count the plates"]);
    client.hang_up().await;
}

#[tokio::test]
async fn it_answers_and_exits_while_its_import_waits_for_another() {
    let sandbox = Sandbox::with_imported("old", &["Hello"]);
    sandbox.write_session("new", &["Hello"]);
    let import = File::open(sandbox.data().join("import.lock")).unwrap();
    import.lock().unwrap();
    let client = Client::start(sandbox.command(&["mcp"])).await;
    let list = client.read("list_sessions", json!({})).await;
    assert_eq!(column(&list["sessions"], "session"), ["claude:/old"]);
    assert_eq!(list["importing"], true);
    client.hang_up().await;
}

#[tokio::test]
async fn an_agent_gets_the_server_as_its_own_chat_and_writes_only_if_configured() {
    for (setting, destructive) in [
        ("", vec![]),
        ("[tools]\nallow_write = true", vec!["delete_session"]),
    ] {
        let (stage, elsewhere) = (Stage::new(), Sandbox::new());
        stage.configure("claude", setting);
        fs::create_dir_all(elsewhere.home()).unwrap();
        let home = elsewhere.home().to_str().unwrap().to_owned();
        let session = stage.create(&["--prompt", "Hello", "--home", &home]);
        stage.await_rest();

        let given = &stage.heard("session/new")[0]["mcpServers"][0];
        let args: Vec<_> = items(&given["args"])
            .iter()
            .filter_map(Value::as_str)
            .collect();
        assert_eq!(args[..2], ["--home", &home]);
        let command = elsewhere.command(&args);
        assert_eq!(given["command"].as_str(), command.get_program().to_str());
        let client = Client::start(command).await;
        assert_eq!(
            client.read("get_current_session", json!({})).await["session"],
            session
        );
        let mut tools = client.tools().await;
        (tools.as_array_mut().unwrap()).retain(|it| it["annotations"]["destructiveHint"] == true);
        assert_eq!(column(&tools, "name"), destructive);
        client.hang_up().await;
    }
}
