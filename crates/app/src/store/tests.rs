use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use chatalog_domain::{
    ChatRecord, Generation, Layer, PayloadHash, Receipt, Revision, SessionRecord, Title, keys,
};
use chatalog_ports::contract::samples::peer;
use chatalog_ports::testing::{self, MemoryStore, MockSessionWriter, Mocks, failure};
use chatalog_ports::{
    Epoch, LockWait, LockedSession, PayloadOutcome, PayloadUpdate, SessionChange, StoreError,
    StoredChat,
};
use mockall::Sequence;

use super::observer::MockObserver;
use super::*;
use crate::{App, Error, Session, SessionUpdate, WriteOutcome};

fn record() -> SessionRecord {
    testing::record("claude:/a", "Basket")
}

fn session(mocks: Mocks) -> Session {
    App::new(&mocks.into_ports())
        .handles
        .session(record().envelope.session)
}

fn listed_title(update: &PayloadUpdate) -> Option<&str> {
    update.payload.data().title.as_ref().map(Title::as_str)
}

/// A write whose local commit succeeds, and whose receipt must stay pending.
fn committed(answer: fn() -> Result<PayloadOutcome, StoreError>) -> Mocks {
    let (mut mocks, mut writer) = (Mocks::default(), MockSessionWriter::new());
    writer.expect_commit().once().returning(|_| Ok(()));
    writer.expect_acknowledge().never();
    mocks.expect_lock(&record(), writer);
    mocks.expect_raise(&record());
    mocks.expect_nothing_pending();
    mocks
        .catalog
        .expect_store_payload()
        .returning(move |_, _| answer());
    mocks
}

#[tokio::test]
async fn the_four_steps_run_in_order_under_the_lock() {
    let (mut mocks, mut writer, mut order) =
        (Mocks::default(), MockSessionWriter::new(), Sequence::new());
    let (entry, mut ahead) = (testing::entry(&record()), testing::entry(&record()));
    ahead.revision = Revision(4);
    mocks
        .catalog
        .expect_entry()
        .return_once(|_| Ok(Some(entry)));
    mocks.expect_no_further_chats();

    let lock = mocks.sessions.expect_lock().once().in_sequence(&mut order);
    (mocks
        .catalog
        .expect_raise_epoch()
        .once()
        .in_sequence(&mut order))
    .return_once(|_| Ok(Some((Epoch(7), ahead))));
    (writer.expect_commit().once().in_sequence(&mut order))
        .withf(|SessionChange { receipt, .. }| {
            let pending = receipt.pending.as_deref().map(PayloadHash::of);
            (receipt.revision, receipt.epoch) == (Revision(5), Some(7))
                && pending.as_ref() == Some(&receipt.hash)
        })
        .returning(|_| Ok(()));
    (mocks
        .catalog
        .expect_store_payload()
        .once()
        .in_sequence(&mut order))
    .withf(|update, epoch| {
        (listed_title(update), update.revision, *epoch) == (Some("New"), Revision(5), Epoch(7))
    })
    .returning(|_, _| Ok(PayloadOutcome::Applied));
    (writer.expect_acknowledge().once().in_sequence(&mut order)).returning(|| Ok(()));
    lock.return_once(|_, _| Ok(testing::locked(record(), writer)));

    let result = session(mocks).rename("New").await;
    assert!(matches!(result, Ok(WriteOutcome::Listed)));
}

#[tokio::test]
async fn an_invalid_value_fails_before_any_port_is_called() {
    let renamed = session(Mocks::default()).rename(&"x".repeat(1025)).await;
    assert!(matches!(renamed, Err(Error::Invalid(_))));
}

#[tokio::test]
async fn nothing_is_written_if_the_epoch_cannot_be_raised() {
    let mut mocks = Mocks::default();
    mocks.expect_lock(&record(), MockSessionWriter::new());
    mocks
        .catalog
        .expect_raise_epoch()
        .returning(|_| Err(failure()));
    let result = session(mocks).rename("New").await;
    assert!(matches!(result, Err(Error::Store(_))));
}

#[tokio::test]
async fn a_failed_commit_reaches_the_caller_and_never_the_catalog() {
    let (mut mocks, mut writer) = (Mocks::default(), MockSessionWriter::new());
    writer.expect_commit().returning(|_| Err(failure()));
    mocks.expect_lock(&record(), writer);
    mocks.expect_raise(&record());
    let result = session(mocks).rename("New").await;
    assert!(matches!(result, Err(Error::Store(_))));
}

#[tokio::test]
async fn each_answer_of_the_catalog_has_its_outcome() {
    let rename = async |answer| session(committed(answer)).rename("New").await;
    let result = rename(|| Err(failure())).await;
    assert!(matches!(result, Ok(WriteOutcome::ListBehind(_))));
    let result = rename(|| Ok(PayloadOutcome::Conflict)).await;
    assert!(matches!(result, Ok(WriteOutcome::ListBehind(_))));
    let result = rename(|| Ok(PayloadOutcome::Stale)).await;
    assert!(matches!(result, Ok(WriteOutcome::Listed)));
    let result = rename(|| Ok(PayloadOutcome::MissingSession)).await;
    assert!(result.unwrap_err().is_missing_session());
}

#[tokio::test]
async fn repeating_a_request_writes_nothing() {
    let (mut mocks, mut record) = (Mocks::default(), record());
    record
        .metadata
        .set(Layer::Stored, &keys::ARCHIVED, &true)
        .unwrap();
    mocks.expect_lock(&record, MockSessionWriter::new());
    let repeated = session(mocks).set(&keys::ARCHIVED, &true).await;
    assert!(matches!(repeated, Ok(WriteOutcome::Unchanged)));
}

#[tokio::test]
async fn a_change_that_is_not_listed_still_raises_the_revision() {
    let (mut mocks, before) = (Mocks::default(), testing::receipt(&record()));
    mocks.expect_write(&record(), move |it| {
        it.receipt.hash == before.hash && it.receipt.revision == Revision(1)
    });
    let update = SessionUpdate::new().set_text("myHost.colour", "teal");
    let result = session(mocks).update(update).await;
    assert!(matches!(result, Ok(WriteOutcome::Listed)));
}

#[tokio::test]
async fn a_writer_that_waited_through_a_deletion_does_not_touch_the_successor() {
    let (mut mocks, mut successor) = (Mocks::default(), testing::entry(&record()));
    successor.storage = peer("other").storage;
    mocks.expect_lock(&record(), MockSessionWriter::new());
    mocks.expect_nothing_pending();
    (mocks.catalog.expect_raise_epoch()).return_once(|_| Ok(Some((Epoch(1), successor))));
    let error = session(mocks).rename("New").await.unwrap_err();
    assert!(error.is_missing_session());
}

#[tokio::test]
async fn a_receipt_of_another_generation_or_version_is_replaced_and_its_rename_kept() {
    let (mut mocks, mut writer, mut renamed) =
        (Mocks::default(), MockSessionWriter::new(), record());
    renamed
        .metadata
        .set_text(Layer::Stored, "title", "Kept".into())
        .unwrap();
    (writer
        .expect_commit()
        .withf(|it| it.receipt.generation == testing::generation()))
    .returning(|_| Ok(()));
    writer.expect_acknowledge().returning(|| Ok(()));
    let mut locked = testing::locked(renamed, writer);
    locked.receipt.generation = Generation::new("older");
    locked.receipt.pending = Some(r#"{"payloadVersion":9}"#.into());
    mocks.sessions.expect_lock().return_once(|_, _| Ok(locked));
    mocks
        .catalog
        .expect_entry()
        .returning(|_| Ok(Some(testing::entry(&record()))));
    mocks.expect_no_further_chats();
    mocks.expect_raise(&record());
    mocks
        .catalog
        .expect_store_payload()
        .returning(|_, _| Ok(PayloadOutcome::Applied));

    let (store, uri) = (Store::new(&mocks.into_ports()), record().envelope.session);
    let locked = store.lock(&uri, LockWait::Full).await.unwrap();
    let repaired = locked.repair().await.unwrap();
    assert_eq!(listed_title(&repaired), Some("Kept"));
}

/// Reads the row of a session with a peer, whose last write stopped after its commit. Returns the
/// title: "Pending" from the receipt, or "Basket" from a new projection.
async fn title_after_a_crash(row_epoch: i64, spoil: fn(&mut Receipt)) -> String {
    let (mut mocks, mut stored) = (Mocks::default(), record());
    stored.note_membership(ChatList {
        entries: vec![peer("x")],
        ..ChatList::default()
    });
    let pending = testing::update(&testing::record("claude:/a", "Pending"), 1);
    let mut receipt = Receipt::pending(pending.generation, pending.revision, &pending.payload);
    receipt.epoch = Some(7);
    spoil(&mut receipt);

    let entry = CatalogEntry {
        dirty: true,
        ..testing::entry(&stored)
    };
    let row = Arc::new(Mutex::new(entry.clone()));
    let (read, written) = (Arc::clone(&row), row);
    (mocks.catalog.expect_entry()).returning(move |_| Ok(Some(read.lock().unwrap().clone())));
    mocks
        .catalog
        .expect_store_payload()
        .returning(move |_, epoch| {
            written.lock().unwrap().dirty = epoch.0 < row_epoch;
            Ok(PayloadOutcome::Applied)
        });
    let chats = stored.chats.clone();
    mocks
        .membership
        .expect_chats()
        .returning(move |_| Ok(chats.clone()));

    let mut writer = MockSessionWriter::new();
    let is_projected = Arc::new(AtomicBool::new(false));
    let (raised, was_raised) = (Arc::clone(&is_projected), Arc::clone(&is_projected));
    mocks.catalog.expect_raise_epoch().return_once(move |_| {
        raised.store(true, Relaxed);
        Ok(Some((Epoch(row_epoch + 1), entry)))
    });
    mocks
        .chats
        .expect_read()
        .withf(move |_, _| was_raised.load(Relaxed))
        .returning(|_, _| Err(failure()));
    mocks.expect_nothing_pending();

    writer.expect_commit().returning(|_| Ok(()));
    writer.expect_acknowledge().returning(|| Ok(()));
    let locked = LockedSession {
        receipt,
        ..testing::locked(stored, writer)
    };
    mocks.sessions.expect_lock().return_once(|_, _| Ok(locked));

    let row = session(mocks).row().await.unwrap();
    let title = row.title.unwrap().to_string();
    assert_eq!(is_projected.load(Relaxed), title != "Pending");
    title
}

#[tokio::test]
async fn a_pending_receipt_is_replayed_only_if_it_is_intact_and_the_row_is_at_its_epoch() {
    assert_eq!(title_after_a_crash(7, |_| {}).await, "Pending");
    assert_eq!(title_after_a_crash(8, |_| {}).await, "Basket");
    let spoilers: [fn(&mut Receipt); 4] = [
        |it| it.hash = PayloadHash::of("other"),
        |it| it.epoch = None,
        |it| it.generation = Generation::new("older"),
        |it| it.revision = Revision(0),
    ];
    for spoil in spoilers {
        assert_eq!(title_after_a_crash(7, spoil).await, "Basket");
    }
}

#[tokio::test]
async fn a_writer_that_finds_the_row_dirty_rereads_the_peers_and_keeps_an_unreadable_one() {
    let (mut mocks, mut record) = (Mocks::default(), record());
    let chat = |id: &str, title: &str| ChatRecord {
        entry: peer(id),
        title: Title::shortened(title),
        ..self::record().default_chat
    };
    record.chats.entries = vec![peer("x"), peer("y")];
    record.note_chat(&chat("x", "Old"), testing::now());
    record.note_chat(&chat("y", "Cached"), testing::now());
    mocks.expect_nothing_pending();
    let dirty = CatalogEntry {
        dirty: true,
        ..testing::entry(&record)
    };

    let mut writer = MockSessionWriter::new();
    let titles = |it: &SessionChange| {
        let titles = it.record.peers.iter().map(|it| it.title.clone());
        titles.eq(["Newer", "Cached"].map(Title::shortened))
    };
    writer
        .expect_commit()
        .once()
        .withf(titles)
        .returning(|_| Ok(()));
    writer.expect_acknowledge().returning(|| Ok(()));
    mocks.expect_lock(&record, writer);
    mocks
        .catalog
        .expect_raise_epoch()
        .return_once(|_| Ok(Some((Epoch(2), dirty))));
    mocks
        .catalog
        .expect_store_payload()
        .returning(|_, _| Ok(PayloadOutcome::Applied));
    mocks
        .chats
        .expect_read()
        .returning(move |storage, _| match storage.as_str() {
            "x" => Ok(StoredChat {
                record: chat("x", "Newer"),
                turns: Vec::new(),
            }),
            _ => Err(failure()),
        });
    let result = session(mocks).rename("New").await;
    assert!(matches!(result, Ok(WriteOutcome::Listed)));
}

#[tokio::test]
async fn one_sessions_writers_take_turns_in_order_and_hold_up_no_other() {
    let records = ["x:/a", "x:/b"].map(|uri| testing::record(uri, "Title"));
    let store = Store::new(&MemoryStore::with(&records).ports());
    let ([a, b], order) = (
        records.map(|it| it.envelope.session),
        Mutex::new(Vec::new()),
    );
    let held = store.lock(&a, LockWait::Full).await.unwrap();
    let writer = async |session, name| {
        let _locked = store.lock(session, LockWait::Full).await.unwrap();
        order.lock().unwrap().push(name);
    };
    let release = async move { drop(held) };
    futures_util::future::join5(
        writer(&a, 1),
        writer(&a, 2),
        writer(&a, 3),
        writer(&b, 0),
        release,
    )
    .await;
    assert_eq!(*order.lock().unwrap(), [0, 1, 2, 3]);
}

#[tokio::test]
async fn the_observer_hears_of_each_write_and_its_own_change_does_not_win() {
    let (memory, mut observer) = (MemoryStore::with(&[record()]), MockObserver::new());
    let mut answers = [Err(failure().into()), Ok(true)].into_iter();
    (observer.expect_after_write().times(2)).returning(move |_| answers.next().unwrap());
    let store = Store::new(&memory.ports()).observed_by(Some(Arc::new(observer)));
    let uri = record().envelope.session;
    let lock = async || store.lock(&uri, LockWait::Full).await.unwrap();

    let outcome = lock().await.mark_dirty().await.unwrap().commit().await;
    assert!(matches!(outcome, Ok(WriteOutcome::MirrorBehind(_))));
    lock().await.unobserved().save().await.unwrap();
    let writes = Mutex::new(0);
    let count = |locked| {
        *writes.lock().unwrap() += 1;
        Locked::save(locked)
    };
    store.overwrite(&uri, count).await.unwrap();
    assert_eq!(*writes.lock().unwrap(), 2);
}
