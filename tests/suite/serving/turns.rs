//! Running turns for clients.

use serde_json::{Value, json};

use super::{Peer, ROOT, Server, message, rename, start};
use crate::agents::Stage;

const SESSION: &str = "claude:/new";
const INPUT_NEEDED: u32 = ahp_types::state::SessionStatus::InputNeeded.0;

/// A server, and a client that has created a session and opened its chat.
async fn set_up() -> (Stage, Server, Peer, String) {
    let stage = Stage::new();
    let server = Server::start(&stage, &[]);
    let mut peer = server.join("a").await;
    let params =
        json!({"provider": "claude", "workingDirectories": [format!("file://{}", stage.shop())]});
    assert_eq!(
        peer.call("createSession", SESSION, params).await,
        Ok(Value::Null)
    );
    let chat = peer.open(SESSION).await;
    (stage, server, peer, chat)
}

fn confirm(turn: &str, approved: bool) -> Value {
    json!({"type": "chat/toolCallConfirmed", "turnId": turn, "toolCallId": "edit-1", "approved": approved})
}

fn cancel(turn: &str) -> Value {
    json!({"type": "chat/turnCancelled", "turnId": turn, "duration": 0})
}

fn pending(kind: &str, id: &str, text: &str) -> Value {
    json!({"type": "chat/pendingMessageSet", "kind": kind, "id": id, "message": message(text)})
}

async fn await_question(peer: &mut Peer, chat: &str) {
    peer.until(|it| it.chats[chat].status & INPUT_NEEDED == INPUT_NEEDED)
        .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_session_is_stored_with_its_first_turn_and_every_reducer_ends_as_the_store() {
    let (stage, server, mut peer, chat) = set_up().await;
    let mut other = server.join("b").await;
    other.open(SESSION).await;
    peer.send(&chat, rename("Chosen early")).await.unwrap();
    peer.send(
        &chat,
        json!({"type": "chat/draftChanged", "draft": message("Hal")}),
    )
    .await
    .unwrap();
    assert!(stage.rows().is_empty() && stage.databases().is_empty());

    for (turn, prompt) in [("t1", "Hello"), ("t2", "FAIL"), ("t3", "Again")] {
        peer.send(&chat, start(turn, prompt)).await.unwrap();
        peer.until(|it| it.chats[&chat].active_turn.is_none()).await;
    }
    for client in [&mut peer, &mut other] {
        client
            .await_prompts(&chat, &["Hello", "FAIL", "Again"])
            .await;
        client.hears("added claude:/new").await;
        client.assert_as_stored(&stage, &chat);
        assert_eq!(client.chats[&chat].draft.as_ref().unwrap().text, "Hal");
    }
    assert_eq!(stage.rows()[0]["title"], "Chosen early");
    assert!(
        peer.send(&chat, start("t1", "Hello"))
            .await
            .unwrap_err()
            .contains("already has")
    );
    assert_eq!(stage.prompts().len(), 3);
}

#[tokio::test(flavor = "multi_thread")]
async fn any_client_can_answer_a_call_but_only_once() {
    let (stage, server, mut peer, chat) = set_up().await;
    let mut other = server.join("b").await;
    other.subscribe(SESSION, json!({})).await;
    let file = stage.home().join("shop/cart.js");
    for (turn, approved) in [("t1", false), ("t2", true)] {
        peer.send(&chat, start(turn, &format!("EDIT {}", file.display())))
            .await
            .unwrap();
        other
            .until(|it| json!(it.sessions[SESSION].input_needed)[0]["turnId"] == turn)
            .await;
        await_question(&mut peer, &chat).await;
        assert!(peer.send(&chat, start("busy", "Hello")).await.is_err());

        let mut contradictory = confirm(turn, true);
        contradictory["selectedOptionId"] = json!("deny");
        assert!(peer.send(&chat, contradictory).await.is_err());
        other.send(&chat, confirm(turn, approved)).await.unwrap();
        assert!(peer.send(&chat, confirm(turn, !approved)).await.is_err());
        peer.until(|it| it.chats[&chat].active_turn.is_none()).await;
    }
    other
        .until(|it| it.sessions[SESSION].input_needed.is_none())
        .await;
    peer.assert_as_stored(&stage, &chat);
    let turns = json!(peer.chats[&chat].turns);
    let status = |turn: usize| {
        turns[turn]["responseParts"]
            .as_array()
            .unwrap()
            .iter()
            .find_map(|it| it["toolCall"]["status"].as_str())
    };
    assert_eq!(
        [status(0), status(1)],
        [Some("cancelled"), Some("completed")]
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn the_approval_that_the_editor_sends_after_a_cancellation_is_rejected() {
    let (stage, _server, mut peer, chat) = set_up().await;
    peer.send(&chat, start("t1", "EDIT cart.js")).await.unwrap();
    await_question(&mut peer, &chat).await;
    let cancelled = peer.dispatch(&chat, cancel("t1")).await;
    let approved = peer.dispatch(&chat, confirm("t1", true)).await;
    peer.send(&chat, pending("queued", "q", "Instead"))
        .await
        .unwrap();

    assert_eq!(peer.answer(cancelled).await, Ok(()));
    assert!(peer.answer(approved).await.is_err());
    peer.await_prompts(&chat, &["EDIT cart.js", "Instead"])
        .await;
    peer.assert_as_stored(&stage, &chat);
    assert!(stage.turns(SESSION)[0].contains("cancelled"));
    assert!(
        !json!(peer.chats[&chat].turns)
            .to_string()
            .contains("user-action")
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn waiting_messages_can_be_changed_moved_and_removed() {
    let (stage, server, mut peer, chat) = set_up().await;
    peer.send(&chat, start("t1", "HOLD gate")).await.unwrap();
    for action in [
        pending("queued", "a", "A"),
        pending("queued", "b", "B"),
        pending("queued", "c", "C"),
        pending("steering", "s1", "Replaced"),
        pending("steering", "s2", "First"),
        pending("queued", "a", "A again"),
        json!({"type": "chat/pendingMessageRemoved", "kind": "queued", "id": "b"}),
        json!({"type": "chat/queuedMessagesReordered", "order": ["c", "a"]}),
    ] {
        peer.send(&chat, action).await.unwrap();
    }
    let mut late = server.join("late").await;
    late.open(SESSION).await;
    let waiting = |peer: &Peer| {
        json!([
            peer.chats[&chat].steering_message,
            peer.chats[&chat].queued_messages
        ])
    };
    assert_eq!(waiting(&peer), waiting(&late));

    stage.write("gate", "");
    for client in [&mut peer, &mut late] {
        client
            .await_prompts(&chat, &["HOLD gate", "First", "C", "A again"])
            .await;
        assert_eq!(waiting(client), json!([null, null]));
        client.assert_as_stored(&stage, &chat);
    }
    stage.await_rest();
}

#[tokio::test(flavor = "multi_thread")]
async fn editing_a_message_ends_the_running_turn_and_replaces_it() {
    let (stage, _server, mut peer, chat) = set_up().await;
    peer.send(&chat, start("t1", "Keep")).await.unwrap();
    peer.await_prompts(&chat, &["Keep"]).await;
    peer.send(&chat, start("t2", "HOLD never")).await.unwrap();
    assert!(
        peer.send(
            &chat,
            json!({"type": "chat/truncated", "turnId": "nowhere"})
        )
        .await
        .is_err()
    );
    assert!(peer.chats[&chat].active_turn.is_some());

    peer.dispatch(&chat, json!({"type": "chat/truncated", "turnId": "t1"}))
        .await;
    peer.send(&chat, start("t3", "Edited")).await.unwrap();
    peer.await_prompts(&chat, &["Keep", "Edited"]).await;
    peer.assert_as_stored(&stage, &chat);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_truncation_waits_for_an_empty_queue_and_its_turn_does_not_return_as_running() {
    let (stage, _server, mut peer, chat) = set_up().await;
    peer.send(&chat, start("t1", "HOLD never")).await.unwrap();
    peer.until(|it| {
        json!(it.chats[&chat].active_turn)
            .to_string()
            .contains("So far")
    })
    .await;
    peer.send(&chat, pending("queued", "q", "Later"))
        .await
        .unwrap();
    assert!(
        peer.send(&chat, json!({"type": "chat/truncated"}))
            .await
            .is_err()
    );

    peer.send(
        &chat,
        json!({"type": "chat/pendingMessageRemoved", "kind": "queued", "id": "q"}),
    )
    .await
    .unwrap();
    peer.send(&chat, json!({"type": "chat/truncated"}))
        .await
        .unwrap();
    stage.import();
    assert!(stage.json(&["show", SESSION])["chats"][0]["activeTurn"].is_null());
}

#[tokio::test(flavor = "multi_thread")]
async fn deleting_a_running_session_ends_its_turn_and_rejects_later_actions() {
    let (stage, _server, mut peer, chat) = set_up().await;
    peer.send(&chat, start("t1", "HOLD never")).await.unwrap();
    peer.call("disposeSession", SESSION, json!({}))
        .await
        .unwrap();
    peer.until(|it| it.chats[&chat].active_turn.is_none()).await;
    assert!(peer.send(&chat, start("t2", "Hello")).await.is_err());
    stage.await_rest();
}

#[tokio::test(flavor = "multi_thread")]
async fn a_peer_chat_runs_its_first_message_and_can_be_deleted() {
    let (stage, _server, mut peer, chat) = set_up().await;
    peer.send(&chat, start("t1", "Hello")).await.unwrap();
    peer.await_prompts(&chat, &["Hello"]).await;
    let params = json!({"chat": "ahp-chat:/side", "initialMessage": message("Aside")});
    peer.call("createChat", SESSION, params).await.unwrap();
    peer.subscribe("ahp-chat:/side", json!({})).await;
    peer.await_prompts("ahp-chat:/side", &["Aside"]).await;
    peer.until(|it| it.sessions[SESSION].chats.len() == 2).await;

    let side = peer.sessions[SESSION].chats[1].resource.clone();
    peer.send(&side, rename("Named")).await.unwrap();
    peer.send(
        &side,
        json!({"type": "chat/isArchivedChanged", "isArchived": true}),
    )
    .await
    .unwrap();
    let summary = &peer.sessions[SESSION].chats[1];
    assert_eq!((summary.title.as_str(), summary.status & 64), ("Named", 64));
    assert_eq!(stage.rows()[0]["title"], "Hello");

    peer.call("disposeChat", &side, json!({})).await.unwrap();
    peer.until(|it| it.sessions[SESSION].chats.len() == 1).await;
    assert_eq!(peer.call("subscribe", &side, json!({})).await, Err(-32008));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_turn_that_cannot_start_fails_visibly_and_stores_nothing() {
    let (stage, _server, mut peer, _) = set_up().await;
    peer.call("createSession", "gemini:/new", json!({}))
        .await
        .unwrap();
    let chat = peer.open("gemini:/new").await;
    peer.send(&chat, start("t1", "Hello")).await.unwrap();
    peer.await_prompts(&chat, &["Hello"]).await;
    assert_eq!(
        json!(peer.chats[&chat].turns)[0]["responseParts"][0]["error"]["errorType"],
        "agentNotInstalled"
    );
    peer.await_prompts(&chat, &[]).await;
    assert_eq!(
        peer.call("listSessions", ROOT, json!({})).await,
        Ok(json!({"items": []}))
    );
    assert!(stage.databases().is_empty());
}

#[tokio::test(flavor = "multi_thread")]
async fn a_server_that_stops_cancels_its_turns() {
    let (stage, mut server, mut peer, chat) = set_up().await;
    peer.send(&chat, start("t1", "EDIT cart.js")).await.unwrap();
    peer.send(&chat, pending("queued", "q", "Unattended"))
        .await
        .unwrap();
    await_question(&mut peer, &chat).await;
    server.stop();
    stage.await_rest();
    assert!(
        stage
            .turns(SESSION)
            .iter()
            .map(|it| it.contains("| cancelled |"))
            .eq([true, true])
    );
    assert_eq!(stage.prompts(), ["EDIT cart.js"]);
}
