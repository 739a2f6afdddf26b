use chatalog_domain::search::Document;
use chatalog_domain::{ChatList, SessionRecord};
use chatalog_ports::testing::{self, Mocks};
use chatalog_ports::{ChangePosition, DocumentId, Ranked, RowChange, StoreError, StoredChat};

use super::*;

fn at(sequence: i64) -> ChangePosition {
    ChangePosition {
        catalog: "catalog".into(),
        sequence,
    }
}

fn record(id: &str) -> SessionRecord {
    testing::record(&format!("claude:/{id}"), "Basket")
}

fn ranked(ids: &[&str]) -> Vec<Ranked> {
    let ranked = |id: &&str| Ranked {
        session: record(id).envelope.session,
        documents: vec![DocumentId(1)],
    };
    ids.iter().map(ranked).collect()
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
    mocks
        .chats
        .expect_read()
        .once()
        .return_once(|_, _| Ok(chat));
    (mocks.search.expect_advance().once())
        .withf(|from, to, sessions| {
            (from, to) == (&at(0), &at(1)) && sessions[0].documents.len() == 2
        })
        .returning(|_, _, _| Ok(true));
    assert_eq!(
        App::new(mocks.into_ports())
            .update_index(&Fresh::default())
            .await
            .unwrap(),
        []
    );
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
            .expect_read()
            .returning(move |_, _| Err(StoreError::new(kind, "it")));
        mocks
            .search
            .expect_advance()
            .times(expected.unwrap_or(0))
            .returning(|_, _, _| Ok(true));
        let problems = App::new(mocks.into_ports())
            .update_index(&Fresh::default())
            .await;
        assert_eq!(problems.ok().map(|it| it.len()), expected);
    }
}

#[tokio::test]
async fn a_chat_that_is_out_of_reach_for_now_is_marked_to_be_read_again() {
    let (mut mocks, unavailable) = (behind(), StoreErrorKind::Unavailable);
    (mocks.chats.expect_read()).returning(move |_, _| Err(StoreError::new(unavailable, "it")));
    (mocks.catalog.expect_raise_epoch().once()).returning(|_| Ok(None));
    (mocks.search.expect_advance().once()).returning(|_, _, _| Ok(true));
    let (app, fresh) = (App::new(mocks.into_ports()), Fresh::default());
    assert_eq!(app.update_index(&fresh).await.unwrap().len(), 1);
}

#[tokio::test]
async fn the_filters_thin_the_ranking_until_the_limit_is_met() {
    let mut mocks = Mocks::default();
    mocks.expect_nothing_pending();
    mocks
        .search
        .expect_rank()
        .returning(|_| Ok(ranked(&["a", "b", "c", "d"])));
    (mocks.catalog.expect_among())
        .withf(|_, filter| filter.include_archived)
        .returning(|sessions, _| {
            let passing = sessions.iter().rev().filter(|it| it.id().as_str() != "a");
            Ok(passing
                .map(|it| testing::entry(&record(it.id().as_str())))
                .collect())
        });
    let documents = Document::of_chat(&record("a").default_chat, &[], None);
    mocks
        .search
        .expect_documents()
        .returning(move |groups| Ok(vec![documents.clone(); groups.len()]));

    let found = App::new(mocks.into_ports())
        .search(SearchQuery::new("basket").limit(2))
        .await
        .unwrap();
    let found: Vec<_> = found
        .sessions
        .iter()
        .map(|it| (it.row.session.id().as_str(), it.matches.len()))
        .collect();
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
        .returning(|_| Err(StoreError::new(StoreErrorKind::Damaged, "it")));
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
        .returning(|_| Ok(Vec::new()));
    mocks
        .search
        .expect_documents()
        .returning(|_| Ok(Vec::new()));
    let found = App::new(mocks.into_ports())
        .search(SearchQuery::new("basket"))
        .await;
    assert_eq!(found.unwrap(), SearchResults::default());
}
