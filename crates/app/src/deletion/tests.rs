use chatalog_ports::contract::samples::{backing, peer};
use chatalog_ports::testing::{self, MockSessionWriter, Mocks, failure};
use chatalog_ports::{LedgerPosition, LedgerTail, StoreError, StoreErrorKind};
use mockall::Sequence;

use super::*;
use crate::App;

/// A session with one peer, and a ledger that has one entry more each time it is read.
fn mocks() -> Mocks {
    let (mut mocks, mut record) = (Mocks::default(), testing::record("claude:/a", "Title"));
    record.chats.entries.push(peer("x"));
    let (entry, chats) = (testing::entry(&record), record.chats.clone());
    (mocks.catalog.expect_entry()).returning(move |_| Ok(Some(entry.clone())));
    (mocks.membership.expect_chats()).returning(move |_| Ok(chats.clone()));
    mocks.expect_raise(&record);
    let locked = testing::locked(record, MockSessionWriter::new());
    mocks.sessions.expect_lock().return_once(|_, _| Ok(locked));
    (mocks.membership.expect_default_backing()).returning(|_| Ok(Some(backing("a"))));
    (mocks.tombstones.expect_position()).returning(|| Ok(LedgerPosition(0)));
    let mut ends = 0..;
    mocks.ledger.expect_read().returning(move |_| {
        let end = LedgerPosition(ends.next().unwrap());
        Ok(LedgerTail {
            end,
            ..LedgerTail::default()
        })
    });
    (mocks.tombstones.expect_pending_removals()).returning(|| Ok(vec![peer("x").storage]));
    mocks
}

async fn delete(mocks: Mocks) -> Result<DeleteOutcome> {
    App::new(&mocks.into_ports())
        .deletion
        .delete_session(&"claude:/a".parse().unwrap())
        .await
}

#[tokio::test]
async fn the_ledger_comes_first_then_the_tombstone_then_the_files() {
    let (mut mocks, mut order) = (mocks(), Sequence::new());
    (mocks.ledger.expect_append().once().in_sequence(&mut order)).withf(|entries| {
                matches!(&entries[..], [LedgerEntry::DeleteSession { remains, .. }]
                    if remains.databases.len() == 2 && remains.backings == [backing("x"), backing("a")])
            }).returning(|_| Ok(()));
    (mocks
        .tombstones
        .expect_apply()
        .once()
        .in_sequence(&mut order))
    .returning(|_, _| Ok(true));
    (mocks.chats.expect_remove().once().in_sequence(&mut order)).returning(|_| Ok(()));
    (mocks.search.expect_purge().once().in_sequence(&mut order)).returning(|_| Ok(()));
    (mocks
        .tombstones
        .expect_removed()
        .once()
        .in_sequence(&mut order))
    .returning(|_| Ok(()));
    assert!(matches!(delete(mocks).await, Ok(DeleteOutcome::Removed)));
}

#[tokio::test]
async fn if_the_tombstone_cannot_be_written_the_data_stays_and_the_deletion_stands() {
    let mut mocks = mocks();
    mocks.tombstones.checkpoint();
    (mocks.tombstones.expect_position()).returning(|| Ok(LedgerPosition(0)));
    (mocks.tombstones.expect_pending_removals()).returning(|| Ok(Vec::new()));
    mocks.ledger.expect_append().returning(|_| Ok(()));
    mocks
        .tombstones
        .expect_apply()
        .returning(|_, _| Err(failure()));
    (mocks.chats.expect_remove()).never();
    let outcome = delete(mocks).await;
    assert!(matches!(outcome, Ok(DeleteOutcome::Unfinished(_))));
}

#[tokio::test]
async fn a_damaged_session_can_be_deleted_and_a_failed_removal_stays_pending() {
    let mut mocks = mocks();
    mocks.sessions.checkpoint();
    let damaged = || StoreError::new(StoreErrorKind::Damaged, "a");
    mocks
        .sessions
        .expect_lock()
        .returning(move |_, _| Err(damaged()));
    mocks.ledger.expect_append().returning(|_| Ok(()));
    mocks.tombstones.expect_apply().returning(|_, _| Ok(true));
    mocks.chats.expect_remove().returning(|_| Err(failure()));
    mocks.tombstones.expect_removed().never();
    let result = delete(mocks).await;
    assert!(matches!(result, Ok(DeleteOutcome::Unfinished(_))));
}

#[tokio::test]
async fn including_waits_for_a_running_import() {
    let (mut mocks, mut order) = (Mocks::default(), Sequence::new());
    mocks.expect_nothing_pending();
    (mocks
        .import_cache
        .expect_lock()
        .once()
        .in_sequence(&mut order))
    .withf(|lock_wait| *lock_wait == LockWait::Full)
    .returning(|_| Ok(Box::new(())));
    (mocks.ledger.expect_append().once().in_sequence(&mut order)).returning(|_| Ok(()));
    let session = "claude:/a".parse().unwrap();
    App::new(&mocks.into_ports())
        .deletion
        .include(&session)
        .await
        .unwrap();
}
