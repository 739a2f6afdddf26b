//! Following the details of a chat, a page of it, and a whole session.

use std::collections::HashMap;

use chatalog::stream::{EventKind, ToolRequest};
use chatalog::{
    AgentFailure, AgentTurn, Chat, ChatEvent, ChatId, Message, NewChat, Subscription,
    SubscriptionEvent, TurnQuery,
};

use super::{call, hosting, id, plain};
use crate::library::{elsewhere, soon, turn};

async fn next_detail(events: &mut Subscription) -> ChatEvent {
    loop {
        match soon(events.next()).await.unwrap() {
            ChatEvent::Snapshot(_) | ChatEvent::Action(_) => {}
            detail => return detail,
        }
    }
}

#[tokio::test]
async fn a_subscriber_hears_of_the_draft_the_title_and_the_queue_while_a_turn_streams() {
    let (sandbox, _store, chat) = hosting(async |turn: AgentTurn| -> Result<(), AgentFailure> {
        loop {
            turn.emit(EventKind::TextDelta("more ".into())).await?;
            tokio::time::sleep(std::time::Duration::from_millis(5)).await;
        }
    })
    .await;
    let draft = Message::user("Half a thought");
    chat.set_draft(Some(&draft)).await.unwrap();
    chat.send("First").await.unwrap();
    let (mut events, other) = (
        chat.subscribe().await.unwrap(),
        elsewhere(&sandbox, &chat).await,
    );
    assert_eq!(
        next_detail(&mut events).await,
        ChatEvent::Draft(Some(draft))
    );

    other.set_draft(None).await.unwrap();
    assert_eq!(next_detail(&mut events).await, ChatEvent::Draft(None));
    other.rename("Renamed").await.unwrap();
    assert_eq!(
        next_detail(&mut events).await,
        ChatEvent::Title("Renamed".into())
    );
    let second = chat.send("Second").await.unwrap();
    let queue = next_detail(&mut events).await;
    assert!(
        matches!(&queue, ChatEvent::Queue(it) if it.iter().map(|it| &it.id).eq([&second.turn])),
        "{queue:?}"
    );
}

#[tokio::test]
async fn a_paged_snapshot_has_the_last_turns_and_says_where_the_others_end() {
    let (_sandbox, _store, chat) = plain().await;
    for name in ["a", "b", "c"] {
        chat.append_turn(turn(name)).await.unwrap();
    }
    let mut recording = chat.record().await.unwrap();
    recording
        .feed(EventKind::user_message(Some(id("d")), Message::user("d")))
        .await
        .unwrap();
    for _ in ["unsaved", "saved"] {
        let Ok(ChatEvent::Snapshot(page)) = chat.subscribe_to_last(2).await.unwrap().next().await
        else {
            panic!("no snapshot");
        };
        let earlier = chat
            .turns(TurnQuery::last(9).before(page.omitted_turns))
            .await
            .unwrap()
            .turns;
        let ids: Vec<_> = earlier
            .iter()
            .chain(page.all_turns())
            .map(|it| it.id.as_str())
            .collect();
        assert_eq!((page.omitted_turns, ids), (2, vec!["a", "b", "c", "d"]));
        recording.save().await.unwrap();
    }
}

#[tokio::test]
async fn a_sessions_subscriber_in_any_process_follows_its_row_its_chats_and_its_end() {
    let (sandbox, _store, chat) = hosting(async |turn: AgentTurn| -> Result<(), AgentFailure> {
        let child =
            async |turn: AgentTurn| Ok(turn.emit(EventKind::TextDelta("Child".into())).await?);
        turn.emit(EventKind::ToolReady(ToolRequest::new(call("task"), "task")))
            .await?;
        turn.start_subagent(&call("task"), "Child", "Work", child)
            .await?
            .wait()
            .await?;
        Ok(turn.emit(EventKind::TextDelta("Parent".into())).await?)
    })
    .await;
    let session = chat.session();
    let other = elsewhere(&sandbox, &chat).await;
    let mut subscriptions = [
        session.subscribe().await.unwrap(),
        other.session().subscribe().await.unwrap(),
    ];
    let peer = session.add_chat(NewChat::new()).await.unwrap().value;
    soon(peer.send("Go").await.unwrap().wait()).await.unwrap();
    session.rename("Renamed").await.unwrap();
    let all = session.conversation().await.unwrap();
    let expected: HashMap<_, _> = all.chats.iter().map(|it| (&it.id, &it.turns)).collect();
    assert_eq!(expected.len(), 3);

    for events in &mut subscriptions {
        let (mut row, mut listed, mut chats) = (None, 0, HashMap::<ChatId, Chat>::new());
        while row.as_ref() != Some(&all.session)
            || listed != 3
            || chats
                .iter()
                .map(|(id, it)| (id, &it.turns))
                .collect::<HashMap<_, _>>()
                != expected
        {
            match soon(events.next()).await.unwrap() {
                SubscriptionEvent::Row(new) => row = Some(*new),
                SubscriptionEvent::Chats(new) => listed = new.len(),
                SubscriptionEvent::Chat {
                    chat,
                    event: ChatEvent::Snapshot(new),
                    ..
                } => drop(chats.insert(chat, *new)),
                SubscriptionEvent::Chat { chat, event, .. } => {
                    event.apply_to(chats.get_mut(&chat).unwrap()).unwrap();
                }
                other => panic!("{other:?}"),
            }
        }
    }
    session.delete().await.unwrap();
    for events in &mut subscriptions {
        while !matches!(soon(events.next()).await, Ok(SubscriptionEvent::Removed)) {}
        assert_eq!(events.next().await.unwrap(), SubscriptionEvent::Removed);
    }
}
