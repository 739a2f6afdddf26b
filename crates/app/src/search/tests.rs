use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

use chatalog_domain::{
    ChatId, ChatList, SessionRecord, TitleSource, Turn, TurnChanges, TurnId, keys,
};
use chatalog_ports::contract::samples::set;
use chatalog_ports::testing::{self, MemoryStore, Mocks};
use chatalog_ports::{ChangePosition, RowChange, StoredChat, TurnScope};

use super::*;
use crate::App;

fn at(sequence: i64) -> ChangePosition {
    ChangePosition {
        catalog: "catalog".into(),
        sequence,
    }
}

fn record(id: &str) -> SessionRecord {
    let mut record = testing::record(&format!("claude:/{id}"), "Basket");
    record.default_chat.title_source = TitleSource::Agent;
    record
}

/// Mocks whose change log has one write to `claude:/a`, and whose index moves when it is told to.
fn behind() -> Mocks {
    let mut mocks = Mocks::default();
    mocks
        .search
        .expect_position()
        .once()
        .returning(|| Ok(Some(at(0))));
    mocks.search.expect_position().returning(|| Ok(Some(at(1))));
    mocks.changes.expect_written().returning(|from, _| {
        let change = (from.sequence == 0).then(|| RowChange::Changed(testing::entry(&record("a"))));
        Ok(Some((change.into_iter().collect(), at(1))))
    });
    (mocks.search.expect_progress()).returning(|_| Ok(vec![HashMap::new()]));
    mocks
        .membership
        .expect_chats()
        .returning(|_| Ok(ChatList::default()));
    mocks
}

#[tokio::test]
async fn a_written_session_is_indexed_with_the_position_that_covers_it() {
    let mut mocks = behind();
    let chat = StoredChat {
        record: record("a").default_chat,
        turns: testing::turns(&["one"]),
    };
    (mocks.chats.expect_changes())
        .returning(|_| Ok((record("a").default_chat, TurnChanges::default())));
    mocks
        .chats
        .expect_read()
        .once()
        .return_once(|_, _| Ok(chat));
    mocks
        .chats
        .expect_entries()
        .returning(|_, _| Ok(Vec::new()));
    (mocks.search.expect_advance().once())
        .withf(|from, to, update| {
            (from, to) == (&at(0), &at(1)) && update.pages[0].documents.len() == 2
        })
        .returning(|_, _, _| Ok(true));
    assert_eq!(
        App::new(&mocks.into_ports())
            .search
            .update_index(&NewDocuments::default())
            .await
            .unwrap(),
        []
    );
}

#[tokio::test]
async fn an_update_stops_at_the_end_of_the_log_as_first_seen_though_writers_go_on() {
    let (mut mocks, position) = (Mocks::default(), Arc::new(AtomicI64::new(0)));
    let current = Arc::clone(&position);
    (mocks.search.expect_position()).returning(move || Ok(Some(at(current.load(Relaxed)))));
    mocks.changes.expect_written().returning(|from, _| {
        let change = RowChange::Removed(record("a").envelope.session);
        Ok(Some((vec![change], at(from.sequence + 1))))
    });
    (mocks.search.expect_progress()).returning(|_| Ok(vec![HashMap::new()]));
    (mocks.search.expect_advance().once()).returning(move |_, to, _| {
        position.store(to.sequence, Relaxed);
        Ok(true)
    });
    let (app, fresh) = (App::new(&mocks.into_ports()), NewDocuments::default());
    assert_eq!(app.search.update_index(&fresh).await.unwrap(), []);
}

#[tokio::test]
async fn pages_reach_the_index_by_time_and_uri_whatever_the_order_of_the_writes() {
    let mut records = ["c", "b", "a"].map(record);
    records[2].envelope.modified_at = testing::now();
    let mut ports = MemoryStore::with(&records).ports();
    let end = ports.storage.changes.latest().await.unwrap();
    let start = ChangePosition {
        sequence: 0,
        ..end.clone()
    };
    let mut index = testing::MockSearchIndex::new();
    index
        .expect_position()
        .once()
        .return_once(|| Ok(Some(start)));
    index.expect_position().return_once(|| Ok(Some(end)));
    index
        .expect_progress()
        .returning(|all| Ok(vec![HashMap::new(); all.len()]));
    index.expect_advance().once().returning(|_, _, update| {
        let ids = update.pages.iter().map(|it| it.chat.session.id().as_str());
        assert_eq!(ids.collect::<String>(), "bca");
        Ok(true)
    });
    ports.storage.search = Arc::new(index);
    let (app, fresh) = (App::new(&ports), NewDocuments::default());
    assert_eq!(app.search.update_index(&fresh).await.unwrap(), []);
}

#[tokio::test]
async fn a_damaged_chat_is_reported_and_passed_but_a_locked_one_is_waited_for() {
    for (kind, expected) in [
        (StoreErrorKind::Damaged, Some(1)),
        (StoreErrorKind::Busy, None),
    ] {
        let mut mocks = behind();
        mocks
            .chats
            .expect_changes()
            .returning(move |_| Err(StoreError::new(kind, "it")));
        mocks
            .search
            .expect_advance()
            .times(expected.unwrap_or(0))
            .returning(|_, _, _| Ok(true));
        let problems = App::new(&mocks.into_ports())
            .search
            .update_index(&NewDocuments::default())
            .await;
        assert_eq!(problems.ok().map(|it| it.len()), expected);
    }
}

#[tokio::test]
async fn a_chat_that_is_out_of_reach_for_now_is_marked_to_be_read_again() {
    let (mut mocks, unavailable) = (behind(), StoreErrorKind::Unavailable);
    (mocks.chats.expect_changes()).returning(move |_| Err(StoreError::new(unavailable, "it")));
    (mocks.catalog.expect_raise_epoch().once()).returning(|_| Ok(None));
    (mocks.search.expect_advance().once()).returning(|_, _, _| Ok(true));
    let (app, fresh) = (App::new(&mocks.into_ports()), NewDocuments::default());
    assert_eq!(app.search.update_index(&fresh).await.unwrap().len(), 1);
}

#[tokio::test]
async fn the_filters_thin_the_ranking_until_the_limit_is_met() {
    let mut records = ["a", "b", "c", "d"].map(record);
    for (position, record) in records.iter_mut().enumerate() {
        set(record, &keys::ARCHIVED, &true);
        set(record, &keys::READ, &(position == 0 || position == 3));
    }
    let mut query = SearchQuery::new("basket").limit(2);
    query.filter = chatalog_domain::ListQuery::new().unread().filter;
    let app = App::new(&MemoryStore::with(&records).ports());
    let hits = app.search.search(query).await.unwrap().sessions;
    let mut found: Vec<_> = hits
        .iter()
        .map(|it| (it.row.session.id().as_str(), it.matches.len()))
        .collect();
    found.sort_unstable();
    assert_eq!(found, [("b", 1), ("c", 1)]);
}

#[tokio::test]
async fn an_index_that_turns_out_damaged_is_made_anew() {
    let mut mocks = Mocks::default();
    mocks.expect_nothing_pending();
    mocks.changes.expect_latest().returning(|| Ok(at(7)));
    mocks
        .search
        .expect_rank()
        .once()
        .returning(|_, _| Err(StoreError::new(StoreErrorKind::Damaged, "it")));
    mocks
        .search
        .expect_reset()
        .once()
        .withf(|it| *it == at(0))
        .returning(|_| Ok(()));
    mocks
        .search
        .expect_rank()
        .once()
        .returning(|_, _| Ok(Vec::new()));
    mocks
        .search
        .expect_documents()
        .returning(|_| Ok(Vec::new()));
    let found = App::new(&mocks.into_ports())
        .search
        .search(SearchQuery::new("basket"))
        .await;
    assert_eq!(found.unwrap(), SearchResults::default());
}

#[tokio::test]
async fn a_long_chat_is_indexed_in_pages_and_afterwards_only_where_it_has_changed() {
    let store = MemoryStore::with(&[record("a")]);
    let prompts: Vec<_> = (0..200).map(|it| format!("word{it}")).collect();
    store.put_turns(
        "a",
        testing::turns(&prompts.iter().map(String::as_str).collect::<Vec<_>>()),
    );
    let app = App::new(&store.ports());
    let session = app.handles.session(record("a").envelope.session);
    // Whether the words are found, and where the pages start that were read.
    let search = async |words: &str| {
        store.take_reads();
        let found = app.search.search(SearchQuery::new(words)).await.unwrap();
        let start = |scope| match scope {
            TurnScope::From { start, .. } => start.position,
            other => panic!("{other:?}"),
        };
        (
            found.sessions.len() == 1,
            store
                .take_reads()
                .into_iter()
                .map(start)
                .collect::<Vec<_>>(),
        )
    };
    let (is_found, pages) = search("word0 word99 word199").await;
    assert!(is_found && pages.len() > 5);

    session.rename("Till").await.unwrap();
    assert_eq!(search("till word99").await, (true, vec![]));
    let chat = session.chat(ChatId::default_chat());
    chat.append_turn(Turn::exchange(TurnId::new("new"), "Fresh", ""))
        .await
        .unwrap();
    assert_eq!(search("fresh word199").await, (true, vec![192]));
    chat.truncate(Some(&TurnId::new("word99"))).await.unwrap();
    assert_eq!(search("word100").await, (false, vec![96]));
    assert_eq!(search("word99").await, (true, vec![]));
}
