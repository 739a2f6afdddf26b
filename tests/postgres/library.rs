//! The library, in several processes that share a schema.

use chatalog::stream::{Action, EventKind};
use chatalog::{
    ChatEvent, ChatHandle, Chatalog, Error, ListQuery, NewChat, NewSession, ProviderId,
    SearchQuery, SessionEvent, StoreErrorKind, Turn, TurnId,
};
use futures_util::FutureExt;
use futures_util::future::join_all;
use tempfile::TempDir;

use crate::server::{Tenant, disconnect};

async fn open(tenant: &Tenant, parameters: &str) -> (TempDir, Chatalog) {
    let folder = tempfile::tempdir().unwrap();
    let builder = Chatalog::builder(folder.path()).database(format!("{}&{parameters}", tenant.url));
    (folder, builder.open().await.unwrap())
}

async fn new_chat(store: &Chatalog) -> ChatHandle {
    store
        .create_session(NewSession::new(ProviderId::local()))
        .await
        .unwrap()
        .value
        .default_chat()
}

#[tokio::test]
async fn another_server_follows_the_list_and_a_running_turn() {
    let tenant = Tenant::new();
    let ((_a, writer), (_b, reader)) = (open(&tenant, "").await, open(&tenant, "").await);
    let mut feed = reader.changes().await.unwrap();
    let (event, chat) = tokio::join!(feed.next(), new_chat(&writer));
    assert!(matches!(event.unwrap(), SessionEvent::Added(_)));

    let mut recording = chat.record().await.unwrap();
    for event in [EventKind::prompt("Count"), EventKind::TextDelta("1".into())] {
        recording.feed(event).await.unwrap();
    }
    recording.save().await.unwrap();
    let theirs = reader.chat(&chat.link());
    assert!(matches!(theirs.record().await, Err(Error::ChatBusy { .. })));
    let mut subscription = theirs.subscribe().await.unwrap();
    assert!(
        matches!(subscription.next().await.unwrap(), ChatEvent::Snapshot(it) if it.active_turn.is_some())
    );
    recording
        .feed(EventKind::TextDelta("2".into()))
        .await
        .unwrap();
    let event = subscription.next().await.unwrap();
    assert!(
        matches!(&event, ChatEvent::Action(Action::Delta { content, .. }) if content == "2"),
        "{event:?}"
    );
}

#[tokio::test]
async fn a_recording_that_lost_its_connection_fails_and_keeps_what_it_had_saved() {
    let tenant = Tenant::new();
    let ((_a, old), (_b, new)) = (
        open(&tenant, "application_name=old").await,
        open(&tenant, "").await,
    );
    let chat = new_chat(&old).await;
    let mut recording = chat.record().await.unwrap();
    for event in [EventKind::prompt("Count"), EventKind::TextDelta("1".into())] {
        recording.feed(event).await.unwrap();
    }
    recording.save().await.unwrap();
    disconnect("old", "true");
    let next = new.chat(&chat.link()).record().await.unwrap();

    recording
        .feed(EventKind::TextDelta("2".into()))
        .await
        .unwrap();
    assert!(
        matches!(recording.finish().await, Err(Error::Store(it)) if it.kind() == StoreErrorKind::LeaseLost)
    );
    next.finish().await.unwrap();
    assert_eq!(
        chat.read()
            .await
            .unwrap()
            .turns
            .iter()
            .map(Turn::reply)
            .collect::<Vec<_>>(),
        ["1"]
    );
    chat.rename("It can write again").await.unwrap();
}

#[tokio::test]
async fn many_more_writers_than_connections_all_finish() {
    let (_folder, store) = open(&Tenant::new(), "pool_size=4").await;
    let shared = new_chat(&store).await;
    let write = async |number: usize| {
        let own = new_chat(&store).await;
        let peer = own.session().add_chat(NewChat::new()).await.unwrap().value;
        for chat in [&own, &peer, &shared] {
            chat.append_turn(Turn::exchange(
                TurnId::new(number.to_string()),
                "Hello",
                "Hi",
            ))
            .await
            .unwrap();
            chat.attach(&number.to_string(), "text/plain", vec![1])
                .await
                .unwrap();
        }
    };
    join_all((0..48).map(write)).await;
    assert_eq!(
        (
            shared.read().await.unwrap().turns.len(),
            shared.attachments().await.unwrap().len()
        ),
        (48, 48)
    );
    assert!(store.doctor().await.unwrap().is_healthy());
}

#[tokio::test]
async fn nul_and_long_names_are_stored_and_can_be_asked_for() {
    let (_folder, store) = open(&Tenant::new(), "").await;
    let mut random = fastrand::Rng::with_seed(1);
    let long: String = (0..4000).map(|_| random.alphanumeric()).collect();
    let new = NewSession::new(ProviderId::local())
        .workspace(chatalog::FolderUri::parse(&format!("/{long}")).unwrap());
    let chat = store
        .create_session(new.set_text("note", "a\0b"))
        .await
        .unwrap()
        .value
        .default_chat();
    let turn = Turn::exchange(TurnId::new("1"), "before\0after", "\0");
    chat.append_turn(turn.clone()).await.unwrap();
    for name in ["a\0b", &long] {
        chat.attach(name, "text/\0", vec![0]).await.unwrap();
        assert_eq!(chat.attachment(name).await.unwrap(), Some(vec![0]));
    }
    assert_eq!(chat.read().await.unwrap().turns[0].message, turn.message);
    assert_eq!(
        store
            .search(SearchQuery::new("after\0"))
            .await
            .unwrap()
            .sessions
            .len(),
        1
    );
    assert_eq!(
        store
            .list(ListQuery::new().project(&long))
            .await
            .unwrap()
            .sessions
            .len(),
        1
    );
    assert!(
        store
            .list(ListQuery::new().model("\0").branch("\0"))
            .await
            .unwrap()
            .sessions
            .is_empty()
    );
    assert!(matches!(
        chat.find_turn("\0").await,
        Err(Error::TurnNotFound { .. })
    ));
    store.exclude(chat.session().uri(), "a\0b").await.unwrap();
    assert_eq!(store.exclusions().await.unwrap()[0].reason, "a\0b");
}

#[tokio::test]
async fn a_call_that_is_no_longer_polled_keeps_no_connection() {
    let (_folder, store) = open(&Tenant::new(), "pool_size=1").await;
    let mut suspended = Box::pin(store.list(ListQuery::new()));
    assert!((&mut suspended).now_or_never().is_none());
    new_chat(&store).await.rename("Meanwhile").await.unwrap();
    suspended.await.unwrap();
}
