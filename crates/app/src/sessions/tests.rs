use chatalog_domain::{Layer, ProviderId, Registration, Revision};
use chatalog_ports::RegisterOutcome;
use chatalog_ports::contract::samples::{backing, peer};
use chatalog_ports::testing::{self, MemoryStore, Mocks};

use super::*;
use crate::{App, Error};

fn uri() -> SessionUri {
    "claude:/a".parse().unwrap()
}

fn new(registration: Registration) -> NewSession {
    NewSession::new(ProviderId::claude())
        .id(uri().id().clone())
        .registration(registration)
}

async fn register(ports: &Ports, new: NewSession) -> Result<WriteOutcome> {
    Ok(App::new(ports).handles.create_session(new).await?.outcome)
}

/// A store in which the session was deleted, excluded, both or neither.
async fn blocked(is_deleted: bool, is_excluded: bool) -> Ports {
    let store = MemoryStore::default();
    let app = App::new(&store.ports());
    if is_deleted {
        store.add(&testing::record("claude:/a", "Title"));
        app.handles.session(uri()).delete().await.unwrap();
    }
    if is_excluded {
        app.deletion.exclude(&uri(), "noise").await.unwrap();
    }
    store.ports()
}

#[tokio::test]
async fn a_new_session_starts_read_at_revision_0_with_its_conversation_as_backing() {
    let ports = MemoryStore::default().ports();
    let outcome = register(&ports, new(Registration::Explicit).title("Mine")).await;
    assert!(matches!(outcome, Ok(WriteOutcome::Listed)));
    let store = Store::new(&ports);
    let entry = store.entry(&uri()).await.unwrap();
    assert_eq!(
        (entry.revision, entry.envelope.started_at),
        (Revision(0), testing::now())
    );
    assert!(
        entry
            .cached()
            .is_some_and(|it| it.read && it.title.is_some())
    );
    assert_eq!(
        store.default_backing(&uri()).await.unwrap(),
        Some(backing("a"))
    );
}

#[tokio::test]
async fn a_bad_title_creates_nothing() {
    let outcome = register(
        &Mocks::default().into_ports(),
        new(Registration::Explicit).title(" "),
    )
    .await;
    assert!(matches!(outcome, Err(Error::Invalid(_))));
}

#[tokio::test]
async fn a_tombstone_stops_all_but_explicit_creation_and_an_exclusion_stops_discovery() {
    for registration in [Registration::Discovery, Registration::Restore] {
        let outcome = register(&blocked(true, false).await, new(registration)).await;
        assert!(matches!(outcome, Err(Error::SessionDeleted { .. })));
    }
    let outcome = register(&blocked(false, true).await, new(Registration::Discovery)).await;
    assert!(matches!(outcome, Err(Error::SessionExcluded { .. })));

    let ports = blocked(true, true).await;
    register(&ports, new(Registration::Explicit)).await.unwrap();
    assert_eq!(Store::new(&ports).standing(None).await.unwrap(), []);
}

#[tokio::test]
async fn the_loser_of_a_race_drops_its_database_and_joins_the_winner() {
    let (mut mocks, mut batch) = (Mocks::default(), testing::batch());
    mocks.expect_nothing_pending();
    batch.expect_publish().returning(|| Ok(()));
    (batch
        .expect_settle()
        .once()
        .withf(|unwanted| unwanted.len() == 1))
    .returning(|_| Ok(()));
    mocks
        .staging
        .expect_begin()
        .return_once(|| Ok(Box::new(batch)));
    mocks.catalog.expect_entry().once().returning(|_| Ok(None));
    mocks
        .catalog
        .expect_register()
        .returning(|_| Ok(vec![RegisterOutcome::Exists]));
    let winner = testing::record("claude:/a", "Theirs");
    let started_at = winner.envelope.started_at;
    mocks.expect_write(&winner, move |change| {
        let envelope = &change.record.envelope;
        envelope.started_at == started_at && !envelope.external
    });
    register(&mocks.into_ports(), new(Registration::Explicit))
        .await
        .unwrap();
}

#[tokio::test]
async fn finding_a_session_again_leaves_it_unread() {
    let mut record = testing::record("claude:/a", "Title");
    (record.metadata.set(Layer::Stored, &keys::READ, &false)).unwrap();
    let ports = MemoryStore::with(&[record]).ports();
    let outcome = register(&ports, new(Registration::Discovery)).await;
    assert!(matches!(outcome, Ok(WriteOutcome::Unchanged)));
}

#[tokio::test]
async fn unknown_deleted_and_excluded_are_three_answers() {
    let error = async |is_deleted, is_excluded| {
        let app = App::new(&blocked(is_deleted, is_excluded).await);
        app.handles.session(uri()).row().await.unwrap_err()
    };
    assert!(matches!(
        error(false, false).await,
        Error::SessionNotFound { .. }
    ));
    assert!(matches!(
        error(true, false).await,
        Error::SessionDeleted { .. }
    ));
    assert!(matches!(
        error(false, true).await,
        Error::SessionExcluded { .. }
    ));
}

#[tokio::test]
async fn chats_are_listed_and_found_from_the_catalog_alone() {
    let mut record = testing::record("claude:/a", "Title");
    record.chats.entries = vec![peer("abc"), peer("abcd"), peer("xyz")];
    let mut ports = MemoryStore::with(&[record]).ports();
    let unused = Mocks::default().into_ports().storage;
    (ports.storage.sessions, ports.storage.chats) = (unused.sessions, unused.chats);

    let session = App::new(&ports).handles.session(uri());
    let chats = session.chats().await.unwrap();
    assert_eq!(
        (chats.len(), chats[0].title.as_ref().unwrap().as_str()),
        (4, "Title")
    );
    assert_eq!(session.find_chat("abc").await.unwrap().id().as_str(), "abc");
    assert_eq!(session.find_chat("z").await.unwrap().id().as_str(), "xyz");
    let result = session.find_chat("ab").await;
    assert!(matches!(result, Err(Error::AmbiguousChat { .. })));
}
