use chatalog_domain::{
    DeletedResources, Exclusion, Layer, LedgerEntry, ProviderId, Registration, Revision,
};
use chatalog_ports::RegisterOutcome;
use chatalog_ports::contract::samples::{backing, peer};
use chatalog_ports::testing::{self, MockSessionWriter, Mocks};

use super::*;

fn uri() -> SessionUri {
    "claude:/a".parse().unwrap()
}

fn new(registration: Registration) -> NewSession {
    NewSession::new(ProviderId::claude())
        .id(uri().id().clone())
        .registration(registration)
}

fn deleted() -> LedgerEntry {
    LedgerEntry::DeleteSession {
        session: uri(),
        generation: None,
        remains: DeletedResources::default(),
    }
}

fn excluded() -> LedgerEntry {
    LedgerEntry::Exclude(Exclusion::new(uri(), "noise".into(), testing::now()))
}

fn standing(entries: Vec<LedgerEntry>) -> Mocks {
    let mut mocks = Mocks::default();
    mocks
        .tombstones
        .expect_standing()
        .return_once(|_| Ok(entries));
    mocks.expect_nothing_pending();
    mocks
}

async fn register(mocks: Mocks, new: NewSession) -> Result<WriteOutcome> {
    Ok(App::new(mocks.into_ports()).register(new).await?.outcome)
}

#[tokio::test]
async fn a_new_session_starts_read_at_revision_0_with_its_conversation_as_backing() {
    let mut mocks = standing(vec![]);
    mocks.expect_batches();
    mocks.catalog.expect_entry().returning(|_| Ok(None));
    (mocks.catalog.expect_register().once())
        .withf(|entries| {
            let (first, payload) = (&entries[0].first, entries[0].first.payload.data());
            (first.revision, first.envelope.started_at) == (Revision(0), testing::now())
                && payload.read
                && payload.title.is_some()
                && entries[0].backing == Some(backing("a"))
        })
        .returning(|_| Ok(vec![RegisterOutcome::Registered]));
    let outcome = register(mocks, new(Registration::Explicit).title("Mine")).await;
    assert!(matches!(outcome, Ok(WriteOutcome::Listed)));
}

#[tokio::test]
async fn a_bad_title_creates_nothing() {
    let outcome = register(Mocks::default(), new(Registration::Explicit).title(" ")).await;
    assert!(matches!(outcome, Err(Error::Invalid(_))));
}

#[tokio::test]
async fn a_tombstone_stops_all_but_explicit_creation_and_an_exclusion_stops_discovery() {
    for registration in [Registration::Discovery, Registration::Restore] {
        let outcome = register(standing(vec![deleted()]), new(registration)).await;
        assert!(matches!(outcome, Err(Error::SessionDeleted { .. })));
    }
    let outcome = register(standing(vec![excluded()]), new(Registration::Discovery)).await;
    assert!(matches!(outcome, Err(Error::SessionExcluded { .. })));

    let mut mocks = standing(vec![deleted(), excluded()]);
    (mocks.import_cache.expect_lock().once()).returning(|_| Ok(Box::new(())));
    let lifted = [
        LedgerEntry::Restore {
            session: uri(),
            at: testing::now(),
        },
        LedgerEntry::Include {
            session: uri(),
            at: testing::now(),
        },
    ];
    (mocks
        .ledger
        .expect_append()
        .once()
        .withf(move |it| *it == lifted))
    .returning(|_| Ok(()));
    mocks.expect_batches();
    mocks.catalog.expect_entry().returning(|_| Ok(None));
    mocks
        .catalog
        .expect_register()
        .returning(|_| Ok(vec![RegisterOutcome::Registered]));
    register(mocks, new(Registration::Explicit)).await.unwrap();
}

#[tokio::test]
async fn the_loser_of_a_race_drops_its_database_and_joins_the_winner() {
    let (mut mocks, mut batch) = (standing(vec![]), testing::batch());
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
    register(mocks, new(Registration::Explicit)).await.unwrap();
}

#[tokio::test]
async fn finding_a_session_again_leaves_it_unread() {
    let (mut mocks, mut record) = (standing(vec![]), testing::record("claude:/a", "Title"));
    record
        .metadata
        .set(Layer::Stored, &keys::READ, &false)
        .unwrap();
    mocks.expect_lock(&record, MockSessionWriter::new());
    let outcome = register(mocks, new(Registration::Discovery)).await;
    assert!(matches!(outcome, Ok(WriteOutcome::Unchanged)));
}

#[tokio::test]
async fn unknown_deleted_and_excluded_are_three_answers() {
    let row = async |entries| {
        let mut mocks = standing(entries);
        mocks.catalog.expect_entry().returning(|_| Ok(None));
        App::new(mocks.into_ports()).session(uri()).row().await
    };
    assert!(matches!(
        row(vec![]).await,
        Err(Error::SessionNotFound { .. })
    ));
    assert!(matches!(
        row(vec![deleted()]).await,
        Err(Error::SessionDeleted { .. })
    ));
    assert!(matches!(
        row(vec![excluded()]).await,
        Err(Error::SessionExcluded { .. })
    ));
}

#[tokio::test]
async fn chats_are_listed_and_found_from_the_catalog_alone() {
    let (mut mocks, mut record) = (Mocks::default(), testing::record("claude:/a", "Title"));
    record.chats.entries = vec![peer("abc"), peer("abcd"), peer("xyz")];
    let entry = testing::entry(&record);
    mocks
        .catalog
        .expect_entry()
        .returning(move |_| Ok(Some(entry.clone())));
    mocks
        .membership
        .expect_chats()
        .returning(move |_| Ok(record.chats.clone()));
    mocks
        .membership
        .expect_default_backing()
        .returning(|_| Ok(None));

    let session = App::new(mocks.into_ports()).session(uri());
    let chats = session.chats().await.unwrap();
    assert_eq!(
        (chats.len(), chats[0].title.as_ref().unwrap().as_str()),
        (4, "Title")
    );
    assert_eq!(session.find_chat("abc").await.unwrap().id().as_str(), "abc");
    assert_eq!(session.find_chat("z").await.unwrap().id().as_str(), "xyz");
    assert!(matches!(
        session.find_chat("ab").await,
        Err(Error::AmbiguousChat { .. })
    ));
}
