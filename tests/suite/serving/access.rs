//! Who can connect, what they can change, and what a bad client costs the others.

use std::fs;
use std::io::{Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::process::Stdio;

use futures_util::{SinkExt, StreamExt};
use serde_json::{Value, json};
use tokio_tungstenite::connect_async;
use tokio_tungstenite::tungstenite::client::IntoClientRequest;
use tokio_tungstenite::tungstenite::{Error, Message};

use super::{ROOT, Server, message, rename, start};
use crate::sandbox::Sandbox;

/// The HTTP status of an attempt to connect.
async fn status(url: &str, origin: Option<&str>) -> u16 {
    let mut request = url.into_client_request().unwrap();
    if let Some(origin) = origin {
        request
            .headers_mut()
            .insert("Origin", origin.parse().unwrap());
    }
    match connect_async(request).await {
        Ok((_, response)) => response.status().as_u16(),
        Err(Error::Http(response)) => response.status().as_u16(),
        Err(error) => panic!("{error}"),
    }
}

fn initialize() -> Value {
    let params = json!({"clientId": "raw", "protocolVersions": ["1.0.0"], "initialSubscriptions": ["claude:/s"]});
    json!({"jsonrpc": "2.0", "id": "first", "method": "initialize", "params": params})
}

#[tokio::test(flavor = "multi_thread")]
async fn only_the_token_and_a_known_origin_get_in() {
    let sandbox = Sandbox::new();
    let file = sandbox.root().join("token");
    let args = [
        "--token-file",
        file.to_str().unwrap(),
        "--allow-origin",
        "http://localhost:3000",
    ];
    let mut server = Server::start(&sandbox, &args);
    let url = server.url.clone();
    let (address, token) = url.split_once("?tkn=").unwrap();
    assert!(address.starts_with("ws://127.0.0.1:") && token.len() >= 32);
    assert_eq!(
        fs::metadata(&file).unwrap().permissions().mode() & 0o777,
        0o600
    );

    for wrong in [
        address.to_owned(),
        format!("{address}?tkn="),
        format!("{url}0"),
        url[..url.len() - 1].to_owned(),
    ] {
        assert_eq!(status(&wrong, None).await, 403, "{wrong}");
    }
    for (origin, expected) in [
        (None, 101),
        (Some("http://localhost:3000"), 101),
        (Some("http://localhost:3001"), 403),
        (Some("null"), 403),
    ] {
        assert_eq!(status(&url, origin).await, expected, "{origin:?}");
    }
    server.stop();
    let mut said = String::new();
    server
        .process
        .stderr
        .take()
        .unwrap()
        .read_to_string(&mut said)
        .unwrap();
    assert_eq!(said, "");

    assert!(Server::start(&sandbox, &args).url.ends_with(token));
    assert!(!Server::start(&sandbox, &[]).url.ends_with(token));
    fs::write(&file, "\n").unwrap();
    sandbox.assert_fails(&["serve", args[0], args[1]], "the token is empty");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_read_only_server_refuses_every_change() {
    let sandbox = Sandbox::with_imported("s", &["One"]);
    let before = sandbox.everything();
    let server = Server::start(&sandbox, &["--read-only"]);
    let mut peer = server.join("a").await;
    let chat = peer.open("claude:/s").await;
    for (channel, action) in [
        ("claude:/s", rename("No")),
        (
            "claude:/s",
            json!({"type": "session/isReadChanged", "isRead": true}),
        ),
        (&chat, start("t", "No")),
        (&chat, json!({"type": "chat/truncated"})),
        (
            &chat,
            json!({"type": "chat/draftChanged", "draft": message("No")}),
        ),
    ] {
        assert_eq!(
            peer.send(channel, action).await.unwrap_err(),
            "the server is read-only"
        );
    }
    for method in [
        "createSession",
        "disposeSession",
        "createChat",
        "disposeChat",
        "chatalog/setMetadata",
    ] {
        let params = json!({"chat": "ahp-chat:/new", "values": {"a": "b"}});
        assert_eq!(
            peer.call(method, "claude:/s", params).await,
            Err(-32009),
            "{method}"
        );
    }
    let delete = json!({"name": "delete_session", "arguments": {"session": "claude:/s"}});
    assert_eq!(
        peer.call("chatalog/callTool", ROOT, delete).await,
        Err(-32602)
    );
    assert_eq!(sandbox.everything(), before);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_client_that_reads_nothing_or_sends_too_much_is_closed_alone() {
    let sandbox = Sandbox::with_imported("s", &["One"]);
    let server = Server::start(&sandbox, &[]);
    let mut peer = server.join("a").await;

    let (mut deaf, _) = connect_async(&server.url).await.unwrap();
    deaf.send(Message::text(initialize().to_string()))
        .await
        .unwrap();
    deaf.next().await.unwrap().unwrap();
    // Each rejection repeats its action.
    let params =
        json!({"channel": "claude:/s", "clientSeq": 1, "action": {"type": "x".repeat(4 << 20)}});
    let large = Message::text(
        json!({"jsonrpc": "2.0", "method": "dispatchAction", "params": params}).to_string(),
    );
    let mut sent = 0;
    while deaf.send(large.clone()).await.is_ok() {
        sent += 1;
        assert!(sent < 100, "it was never closed");
    }

    let (mut loud, _) = connect_async(&server.url).await.unwrap();
    drop(loud.send(Message::text("x".repeat(33 << 20))).await);
    assert!(!matches!(loud.next().await, Some(Ok(Message::Text(_)))));
    peer.send("claude:/s", rename("Still here")).await.unwrap();
}

#[test]
fn on_standard_streams_every_line_is_answered_before_the_end() {
    let sandbox = Sandbox::with_imported("s", &["One"]);
    let mut process = sandbox
        .command(&["serve", "--stdio"])
        .stdin(Stdio::piped())
        .spawn()
        .unwrap();
    let list = json!({"jsonrpc": "2.0", "id": 2, "method": "listSessions"});
    writeln!(
        process.stdin.take().unwrap(),
        "{{broken\n{list}\n{}\n{list}",
        initialize()
    )
    .unwrap();

    let output = process.wait_with_output().unwrap();
    assert!(output.status.success());
    let lines: Vec<Value> = str::from_utf8(&output.stdout)
        .unwrap()
        .lines()
        .map(|it| serde_json::from_str(it).unwrap())
        .collect();
    assert_eq!(
        [&lines[0]["error"]["code"], &lines[1]["error"]["code"]],
        [-32700, -32600]
    );
    assert_eq!(
        [&lines[2]["id"], &lines[3]["result"]["items"][0]["title"]],
        ["first", "One"]
    );
}
