//! What clients hear of imports, other processes and the time that they were away.

use ahp_types::commands::ReconnectResult;
use serde_json::json;

use super::{Peer, ROOT, Server, rename};
use crate::agents::Stage;
use crate::sandbox::{Sandbox, items};

const SESSION: &str = "claude:/s";

#[tokio::test(flavor = "multi_thread")]
async fn imports_and_commands_reach_clients() {
    let sandbox = Sandbox::with_imported("s", &["One"]);
    let server = Server::start(&sandbox, &[]);
    let mut peer = server.join("a").await;
    let chat = peer.open(SESSION).await;

    sandbox.write_session("other", &["Elsewhere"]);
    peer.hears("added claude:/other").await;
    sandbox.write_session("s", &["One", "Two", "Three"]);
    peer.await_prompts(&chat, &["One", "Two", "Three"]).await;
    peer.assert_as_stored(&sandbox, &chat);

    sandbox.all_ok(&[
        "rename claude:/s Renamed",
        "archive claude:/s",
        "chat fork claude:/s",
        "delete --yes claude:/other",
    ]);
    peer.hears("changed claude:/s Renamed").await;
    peer.hears("removed claude:/other").await;
    peer.until(|it| {
        let session = &it.sessions[SESSION];
        session.title == "Renamed" && session.status & 64 != 0 && session.chats.len() == 2
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_turn_of_another_process_is_followed_and_can_be_cancelled() {
    let stage = Stage::new();
    let session = stage.create(&[]);
    let server = Server::start(&stage, &[]);
    let mut peer = server.join("a").await;
    let chat = peer.open(&session).await;

    stage.ok(&["send", &session, "HOLD never"]);
    stage.ok(&["send", &session, "Next"]);
    peer.until(|it| {
        json!(it.chats[&chat].active_turn)
            .to_string()
            .contains("So far")
            && it.chats[&chat].queued_messages.is_some()
    })
    .await;
    let turn = peer.chats[&chat].active_turn.as_ref().unwrap().id.clone();
    peer.send(
        &chat,
        json!({"type": "chat/turnCancelled", "turnId": turn, "duration": 0}),
    )
    .await
    .unwrap();
    peer.await_prompts(&chat, &["HOLD never", "Next"]).await;
    stage.await_rest();
    peer.assert_as_stored(&stage, &chat);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_long_chat_is_paged_and_a_truncation_reaches_clients_that_lack_its_turn() {
    let prompts: Vec<_> = (0..45).map(|it| format!("Prompt {it}")).collect();
    let prompts: Vec<_> = prompts.iter().map(String::as_str).collect();
    let sandbox = Sandbox::with_imported("s", &prompts);
    let server = Server::start(&sandbox, &[]);
    let (mut whole, mut paged) = (server.join("whole").await, server.join("paged").await);
    let chat = whole.open(SESSION).await;
    paged.subscribe(&chat, json!({"view": {"turns": 2}})).await;
    assert_eq!(
        (whole.prompts(&chat), paged.prompts(&chat)),
        (prompts.clone(), prompts[43..].to_vec())
    );

    paged.call("fetchTurns", &chat, json!({})).await.unwrap();
    paged.await_prompts(&chat, &prompts[23..]).await;
    let keep = whole.chats[&chat].turns[9].id.clone();
    whole
        .send(&chat, json!({"type": "chat/truncated", "turnId": keep}))
        .await
        .unwrap();
    paged.await_prompts(&chat, &prompts[..10]).await;
    assert_eq!(paged.chats[&chat].turns_next_cursor, None);
    paged.assert_as_stored(&sandbox, &chat);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_client_that_reconnects_gets_what_it_missed() {
    let sandbox = Sandbox::with_imported("s", &["One"]);
    let server = Server::start(&sandbox, &[]);
    let (mut away, mut other) = (server.join("away").await, server.join("other").await);
    let chat = away.open(SESSION).await;
    away.send(SESSION, rename("Before")).await.unwrap();
    let seen = away.envelopes.last().unwrap().server_seq.cast_signed();
    away.client.shutdown().await;
    other.send(SESSION, rename("Missed")).await.unwrap();
    other.hears("changed claude:/s Missed").await;

    let mut back = Peer::connect(&server.url, "away").await;
    let channels = [ROOT, SESSION, &chat, "claude:/gone"]
        .map(str::to_owned)
        .to_vec();
    let result = back
        .client
        .reconnect(back.id.clone(), seen, channels.clone())
        .await
        .unwrap();
    let ReconnectResult::Replay(replay) = result else {
        panic!("{result:?}")
    };
    assert_eq!(replay.missing, ["claude:/gone"]);
    replay.actions.into_iter().for_each(|it| away.apply(it));
    assert_eq!(away.sessions[SESSION].title, "Missed");
    back.hears("changed claude:/s Missed").await;

    let ahead = Peer::connect(&server.url, "away").await;
    let result = json!(
        ahead
            .client
            .reconnect(ahead.id.clone(), i64::MAX, channels)
            .await
            .unwrap()
    );
    assert_eq!(
        (
            items(&result["snapshots"]).len(),
            &result["snapshots"][1]["state"]["title"]
        ),
        (3, &json!("Missed"))
    );
    let unknown = json!({"clientId": "unknown", "lastSeenServerSeq": 0, "subscriptions": []});
    assert_eq!(
        Peer::connect(&server.url, "unknown")
            .await
            .call("reconnect", ROOT, unknown)
            .await,
        Err(-32008)
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_client_of_the_older_version_gets_no_action_of_the_newer() {
    let sandbox = Sandbox::with_imported("s", &["One"]);
    let server = Server::start(&sandbox, &[]);
    let (mut new, mut old) = (
        server.join("new").await,
        Peer::connect(&server.url, "old").await,
    );
    old.initialize("0.9.0").await;
    let chat = old.open(SESSION).await;
    new.send(
        &chat,
        json!({"type": "chat/isArchivedChanged", "isArchived": true}),
    )
    .await
    .unwrap();
    old.send(SESSION, rename("Later")).await.unwrap();

    assert_eq!(old.sessions[SESSION].chats[0].status & 64, 64);
    assert!(
        !json!(old.envelopes)
            .to_string()
            .contains("chat/isArchivedChanged")
    );
}
