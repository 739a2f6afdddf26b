//! Following a chat while it is recorded.

use chatalog::stream::EventKind;
use chatalog::{Activity, ListQuery};

use super::{Follower, delta, new_chat, text};
use crate::library::elsewhere;

#[tokio::test]
async fn a_silent_stream_is_saved_and_its_deltas_leave_the_catalog_alone() {
    let (sandbox, store, chat) = new_chat().await;
    let mut recording = chat.record().await.unwrap();
    recording.feed(EventKind::prompt("Count")).await.unwrap();
    recording.save().await.unwrap();
    let catalog = rusqlite::Connection::open(sandbox.catalog()).unwrap();
    let version = || {
        catalog
            .query_one("PRAGMA data_version", [], |row| row.get::<_, i64>(0))
            .unwrap()
    };
    let (before, mut outside) = (
        version(),
        Follower::of(&elsewhere(&sandbox, &chat).await).await,
    );

    for (piece, so_far) in [
        ("one", "one"),
        (" two", "one two"),
        (" three", "one two three"),
    ] {
        recording.feed(delta(piece)).await.unwrap();
        outside
            .until(|chat| text(chat.active_turn.as_ref()) == so_far)
            .await;
    }
    assert_eq!(
        (outside.snapshots, outside.actions.len(), version()),
        (1, 3, before)
    );
    let rows = store.list(ListQuery::new()).await.unwrap().sessions;
    assert_eq!(rows[0].status.activity, Activity::InProgress);

    recording.feed(EventKind::Idle).await.unwrap();
    let ended = outside.until(|chat| chat.active_turn.is_none()).await;
    assert_eq!(text(ended.turns.last()), "one two three");
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn whenever_a_subscriber_joins_it_ends_up_with_the_stored_chat() {
    let (sandbox, _store, chat) = new_chat().await;
    let (outside, mut early) = (elsewhere(&sandbox, &chat).await, Follower::of(&chat).await);
    let (mut recording, mut followers, mut fed) = (chat.record().await.unwrap(), Vec::new(), 0);
    for turn in 0..10 {
        let deltas = (0..20).map(|n| delta(&format!("{turn}.{n} ")));
        for event in [EventKind::prompt("Count")]
            .into_iter()
            .chain(deltas)
            .chain([EventKind::Idle])
        {
            fed += recording.feed(event).await.unwrap().len();
            if fed % 7 == 0 {
                let chat = if fed % 2 == 0 {
                    chat.clone()
                } else {
                    outside.clone()
                };
                followers.push(tokio::spawn(async move {
                    Follower::of(&chat)
                        .await
                        .until(|it| it.turns.len() == 10)
                        .await
                        .turns
                        .clone()
                }));
            }
            if fed % 5 == 0 {
                recording.save().await.unwrap();
            }
        }
    }
    recording.finish().await.unwrap();

    let stored = chat.read().await.unwrap();
    for follower in followers {
        assert_eq!(follower.await.unwrap(), stored.turns);
    }
    assert_eq!(
        early.until(|it| it.turns.len() == 10).await.turns,
        stored.turns
    );
    assert_eq!((early.snapshots, early.actions.len()), (1, fed));
}

#[tokio::test]
async fn a_subscriber_that_falls_behind_holds_nothing_up_and_gets_a_snapshot() {
    let (_sandbox, _store, chat) = new_chat().await;
    let (mut slow, mut recording) = (Follower::of(&chat).await, chat.record().await.unwrap());
    recording.feed(EventKind::prompt("Count")).await.unwrap();
    for _ in 0..50_000 {
        recording.feed(delta("x")).await.unwrap();
    }
    slow.until(|chat| text(chat.active_turn.as_ref()).len() == 50_000)
        .await;
    assert_eq!((slow.snapshots, slow.actions.len()), (2, 0));

    recording.feed(delta("y")).await.unwrap();
    slow.until(|chat| text(chat.active_turn.as_ref()).ends_with("xy"))
        .await;
    assert_eq!(slow.snapshots, 2);
}
