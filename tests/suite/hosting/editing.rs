//! Edits and truncations through a running recording.

use chatalog::stream::{AgentEvent, EventKind, Outcome, SubagentStart, ToolRequest};
use chatalog::{ChatEvent, ChatId, Error, Message, NativeId, Recording, TurnState};

use super::{call, id, plain, prompts};
use crate::library::soon;

fn agent(name: &str) -> NativeId {
    name.parse().unwrap()
}

/// Starts a turn whose call `task` starts a subagent of the same name as the turn.
async fn delegate(recording: &mut Recording, name: &str) {
    let mut start = SubagentStart::default();
    (start.call, start.prompt) = (Some(call("task")), Some("Work".into()));
    for event in [
        EventKind::user_message(Some(id(name)), Message::user(name)).into(),
        EventKind::ToolReady(ToolRequest::new(call("task"), "task")).into(),
        AgentEvent::new(EventKind::SubagentStarted(start)).by(agent(name)),
        AgentEvent::new(EventKind::ToolReady(ToolRequest::new(
            call("write"),
            "write",
        )))
        .by(agent(name)),
    ] {
        recording.feed(event).await.unwrap();
    }
}

#[tokio::test]
async fn a_running_turn_is_edited_and_resent_under_its_own_id() {
    let (_sandbox, store, chat) = plain().await;
    let session = chat.session();
    let mut recording = chat.record().await.unwrap();
    delegate(&mut recording, "a").await;
    recording
        .record_edit(&call("write"), "a.js", None, Some(b"1\n"))
        .await
        .unwrap();
    recording
        .feed(AgentEvent::new(EventKind::SubagentEnded(Outcome::Complete)).by(agent("a")))
        .await
        .unwrap();
    recording.feed(EventKind::Idle).await.unwrap();
    delegate(&mut recording, "b").await;
    recording
        .record_edit(&call("task"), "b.js", None, Some(b"1\n"))
        .await
        .unwrap();
    assert!(
        recording
            .record_edit(&call("unknown"), "c.js", None, None)
            .await
            .is_err()
    );
    assert_eq!(chat.file_edits().await.unwrap()[0].turn, id("b"));
    assert_eq!(session.row().await.unwrap().changes.unwrap().files, 2);

    let mut events = chat.subscribe().await.unwrap();
    let missing = recording.truncate(Some(&id("none"))).await;
    assert!(matches!(missing, Err(Error::TurnNotFound { .. })));
    assert!(chat.read().await.unwrap().active_turn.is_some());
    recording
        .truncate_with_subagents(Some(&id("a")))
        .await
        .unwrap();
    for event in [
        EventKind::TextDelta("Late".into()),
        EventKind::user_message(Some(id("b")), Message::user("edited")),
        EventKind::Idle,
    ] {
        recording.feed(event).await.unwrap();
    }
    recording.finish().await.unwrap();

    let stored = chat.read().await.unwrap();
    assert_eq!(prompts(&chat).await, ["a", "edited"]);
    assert_eq!(
        (&stored.turns[1].id, stored.turns[1].state),
        (&id("b"), TurnState::Complete)
    );
    assert_eq!(session.row().await.unwrap().changes.unwrap().files, 1);
    let chats = async || {
        session
            .chats()
            .await
            .unwrap()
            .into_iter()
            .map(|it| it.id)
            .collect::<Vec<_>>()
    };
    assert_eq!(
        chats().await,
        [
            ChatId::default_chat(),
            ChatId::subagent(&agent("a")).unwrap()
        ]
    );
    let Ok(ChatEvent::Snapshot(mut copy)) = events.next().await else {
        panic!("no snapshot");
    };
    while copy.turns != stored.turns {
        soon(events.next())
            .await
            .unwrap()
            .apply_to(&mut copy)
            .unwrap();
    }

    chat.truncate_with_subagents(None).await.unwrap();
    assert_eq!(chats().await, [ChatId::default_chat()]);
    assert!(store.doctor().await.unwrap().is_healthy());
}
