//! Recording live output through the library.

use chatalog::stream::{AgentEvent, EventKind, Fact, SubagentStart, ToolRequest, Update};
use chatalog::{
    Error, ErrorInfo, FileEdit, Message, NativeId, NewChat, ProviderId, ToolCallId, Turn, TurnId,
    TurnState,
};
use serde_json::{Value, json};

use super::{Follower, delta, new_chat, text};
use crate::library::elsewhere;

#[tokio::test]
async fn a_recorded_chat_has_one_writer_and_a_dropped_recording_ends_its_turns() {
    let (_sandbox, _store, chat) = new_chat().await;
    let (mut recording, helper) = (
        chat.record().await.unwrap(),
        "helper".parse::<NativeId>().unwrap(),
    );
    recording.feed(EventKind::prompt("Count")).await.unwrap();
    for event in [
        EventKind::SubagentStarted(SubagentStart::default()),
        delta("mine"),
    ] {
        recording
            .feed(AgentEvent::new(event).by(helper.clone()))
            .await
            .unwrap();
    }
    let subagent = chat
        .session()
        .chat(chatalog::ChatId::subagent(&helper).unwrap());
    let mut follower = Follower::of(&subagent).await;
    recording.save().await.unwrap();
    assert_eq!(
        text(subagent.read().await.unwrap().active_turn.as_ref()),
        "mine"
    );

    let refusals = [
        chat.record().await.err(),
        chat.truncate(None).await.err(),
        chat.cancel().await.err(),
        subagent
            .append_turn(Turn::exchange(TurnId::new("x"), "x", "x"))
            .await
            .err(),
    ];
    assert!(
        refusals
            .iter()
            .all(|it| matches!(it, Some(Error::ChatBusy { .. }))),
        "{refusals:?}"
    );

    drop(recording);
    let ended = &follower
        .until(|chat| chat.active_turn.is_none())
        .await
        .turns[0];
    assert_eq!((ended.state, text(Some(ended))), (TurnState::Error, "mine"));
    assert_eq!(subagent.wait_for(&ended.id).await.unwrap(), *ended);
}

#[tokio::test]
async fn a_recording_that_repeats_a_finished_turns_id_adds_a_turn() {
    let (sandbox, _store, chat) = new_chat().await;
    let (outside, mut follower) = (elsewhere(&sandbox, &chat).await, Follower::of(&chat).await);
    let exchanges = [("Fix", "One"), ("Test", "Two"), ("Fix", "Three")];
    // The last repeats a whole turn, as a stream does that is played back.
    for (prompt, reply) in exchanges.into_iter().chain([exchanges[0]]) {
        let mut recording = chat.record().await.unwrap();
        let start = EventKind::user_message(Some(TurnId::new("t1")), Message::user(prompt));
        for event in [start, delta(reply)] {
            recording.feed(event).await.unwrap();
        }
        recording.save().await.unwrap();
        assert_eq!(
            text(outside.read().await.unwrap().active_turn.as_ref()),
            reply
        );
        follower
            .until(|it| text(it.active_turn.as_ref()) == reply)
            .await;
        recording.feed(EventKind::Idle).await.unwrap();
        recording.finish().await.unwrap();
    }
    let turns = chat.read().await.unwrap().turns;
    let stored = turns.iter().map(|it| (&*it.message.text, text(Some(it))));
    assert!(stored.eq(exchanges), "{turns:#?}");
    follower.until(|it| it.turns == turns).await;
}

#[tokio::test]
async fn a_subagents_chat_exists_once_it_is_announced_and_counts_for_its_session() {
    let (sandbox, store, chat) = new_chat().await;
    let mut recording = chat.record().await.unwrap();
    let by_helper = |kind| AgentEvent::new(kind).by("helper".parse::<NativeId>().unwrap());
    recording.feed(EventKind::prompt("Fix")).await.unwrap();
    let start = by_helper(EventKind::SubagentStarted(SubagentStart::default()));
    let [Update::Spawned(spawned)] = &recording.feed(start).await.unwrap()[..] else {
        panic!("no subagent was announced");
    };
    let call = ToolCallId::new("edit");
    let edit = FileEdit::new(TurnId::new("t"), call.clone(), "/cart.js").after("a\nb\n");
    let subagent = chat.session().chat(spawned.chat.clone());
    subagent.record_edit(edit).await.unwrap();
    recording.feed(EventKind::Idle).await.unwrap();

    for (event, status) in [
        (delta("Looking"), "inProgress"),
        (
            EventKind::PermissionRequested(ToolRequest::new(call, "edit")),
            "inputNeeded",
        ),
        (EventKind::Failed(ErrorInfo::new("api", "Down")), "idle"),
    ] {
        recording.feed(by_helper(event)).await.unwrap();
        recording.save().await.unwrap();
        let row = &sandbox.json(&["list", "--status", status])["sessions"][0];
        assert_eq!(row["status"], status);
        assert_eq!(
            row["changes"],
            json!({"files": 1, "additions": 2, "deletions": 0})
        );
        assert_eq!(row["chats"], Value::Null);
    }
    recording.finish().await.unwrap();
    assert!(store.doctor().await.unwrap().is_healthy());
    subagent.remove().await.unwrap();
    assert_eq!(sandbox.rows()[0]["changes"], Value::Null);
}

#[tokio::test]
async fn a_peer_takes_its_agents_title_unless_a_person_named_it_and_its_turn_has_the_model() {
    let (_sandbox, _store, chat) = new_chat().await;
    for (new, expected) in [
        (NewChat::new(), "Theirs"),
        (NewChat::new().title("Mine"), "Mine"),
    ] {
        let peer = chat.session().add_chat(new).await.unwrap().value;
        let mut recording = peer.record().await.unwrap();
        for event in [
            EventKind::Fact(Fact::Model("small".into())),
            EventKind::prompt("Count"),
            EventKind::Fact(Fact::Title("Theirs".parse().unwrap())),
            EventKind::Idle,
        ] {
            recording.feed(event).await.unwrap();
        }
        recording.finish().await.unwrap();
        let mut read = peer.read().await.unwrap();
        let model = read.turns.remove(0).usage.and_then(|it| it.model);
        assert_eq!((&*read.title, model.as_deref()), (expected, Some("small")));
    }
    assert_eq!(chat.session().row().await.unwrap().title, None);
}

#[test]
fn closing_the_store_keeps_the_turns_of_dropped_and_open_recordings() {
    for is_dropped in [true, false] {
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build();
        let sandbox = runtime.unwrap().block_on(async {
            let (sandbox, store, chat) = new_chat().await;
            let mut recording = chat.record().await.unwrap();
            for event in [EventKind::prompt("Count"), delta("one")] {
                recording.feed(event).await.unwrap();
            }
            let _open = (!is_dropped).then_some(recording);
            store.close().await.unwrap();
            sandbox
        });
        let parts = &sandbox.everything()[0]["chats"][0]["turns"][0]["responseParts"];
        let error = if is_dropped {
            "streamEnded"
        } else {
            "processDied"
        };
        assert_eq!(
            [&parts[0]["content"], &parts[1]["error"]["errorType"]],
            ["one", error]
        );
    }
}

#[tokio::test]
async fn recording_a_deleted_conversation_does_not_bring_its_transcript_back() {
    let (sandbox, store, _) = new_chat().await;
    sandbox.write_session("gone", &["Secret"]);
    sandbox.import();
    sandbox.ok(&["delete", "gone", "--yes"]);

    let named = EventKind::Fact(Fact::Backing("gone".parse().unwrap()));
    let events = [named, EventKind::prompt("New"), EventKind::Idle].map(AgentEvent::from);
    let mut recording = store
        .record_session(ProviderId::claude(), &events)
        .await
        .unwrap();
    for event in events {
        recording.feed(event).await.unwrap();
    }
    let chat = recording.finish().await.unwrap().chat;
    assert_eq!(sandbox.import(), [0; 3]);
    assert_eq!(chat.read().await.unwrap().turns.len(), 1);
    sandbox.assert_says(&["show", "claude:/gone"], "was deleted");
}
