use std::fs;

use chatalog_domain::{Layer, Metadata, Receipt, Revision, SessionRecord, StoredTurn, keys};
use chatalog_ports::{NewDatabase, SessionChange, Staging, StoreErrorKind, testing};
use tempfile::TempDir;

use super::*;
use crate::SqliteStaging;

struct Fixture {
    _directory: TempDir,
    files: SqliteChatFiles,
    storage: StorageId,
    record: SessionRecord,
}

impl Fixture {
    /// A published session with the turns `a`, `b` and `c`.
    async fn new() -> Self {
        let directory = tempfile::tempdir().unwrap();
        let layout = Layout::new(directory.path()).unwrap();
        let batch = SqliteStaging::new(layout.clone()).begin().await.unwrap();
        let (mut record, storage) = (testing::record("claude:/s", "Title"), batch.allocate());
        record.default_chat.entry.storage = storage.clone();
        let session = NewDatabase::Session(Box::new(SessionChange {
            receipt: testing::receipt(&record),
            record: record.clone(),
            turns: testing::turns(&["a", "b", "c"]),
        }));
        batch.create(vec![session]).await.unwrap();
        batch.publish().await.unwrap();
        Self {
            _directory: directory,
            files: SqliteChatFiles::new(layout),
            storage,
            record,
        }
    }

    async fn lock(&self) -> LockedSession {
        self.files
            .lock(&self.storage, Patience::Full)
            .await
            .unwrap()
    }

    async fn turns(&self, scope: TurnScope) -> Result<Vec<StoredTurn>, StoreError> {
        Ok(self.files.read(&self.storage, scope).await?.turns)
    }

    fn change(&self, revision: i64) -> SessionChange {
        let update = testing::update(&self.record, revision);
        SessionChange {
            record: self.record.clone(),
            receipt: Receipt::pending(update.generation, update.revision, &update.payload),
            turns: Vec::new(),
        }
    }
}

#[tokio::test]
async fn a_new_database_is_small_and_reading_it_leaves_no_trace() {
    let fixture = Fixture::new().await;
    let path = fixture.files.layout.database(&fixture.storage).unwrap();
    let before = fs::read(&path).unwrap();
    let turns = fixture.turns(TurnScope::Current).await.unwrap();

    assert_eq!(turns, testing::turns(&["a", "b", "c"]));
    assert!(before.len() <= 8 << 10, "{}", before.len());
    assert_eq!(fs::read(&path).unwrap(), before);
    assert_eq!(fs::read_dir(path.parent().unwrap()).unwrap().count(), 1);
}

#[tokio::test]
async fn a_commit_replaces_metadata_and_moves_turns() {
    let fixture = Fixture::new().await;
    let mut history = testing::history(&["x", "a", "c"]);
    history.rewound = testing::history(&["b"]).turns;
    let stored = testing::turns(&["a", "b", "c"]);
    let merged = history.merge(&stored);
    let mut change = fixture.change(1);
    change.turns = StoredTurn::changed(merged.clone(), &stored);
    change.record.metadata = Metadata::default();
    (change
        .record
        .metadata
        .set(Layer::Stored, &keys::ARCHIVED, &true))
    .unwrap();

    let mut locked = fixture.lock().await;
    assert_eq!(locked.record, fixture.record);
    locked.writer.commit(change.clone()).await.unwrap();

    assert_eq!(fixture.lock().await.record, change.record);
    assert_eq!(
        fixture.turns(TurnScope::Current).await.unwrap(),
        merged[..3]
    );
    assert_eq!(
        fixture.turns(TurnScope::WithSuperseded).await.unwrap(),
        merged
    );
}

#[tokio::test]
async fn the_lock_stops_writers_but_not_readers_and_ends_when_dropped() {
    let fixture = Fixture::new().await;
    let held = fixture.lock().await;
    let second = fixture.files.lock(&fixture.storage, Patience::Brief).await;
    assert_eq!(second.err().unwrap().kind(), StoreErrorKind::Busy);
    assert_eq!(fixture.turns(TurnScope::Current).await.unwrap().len(), 3);
    drop(held);
    assert_eq!(fixture.lock().await.record, fixture.record);
}

#[tokio::test]
async fn a_late_acknowledgement_leaves_a_newer_receipt_pending() {
    let fixture = Fixture::new().await;
    let mut first = fixture.lock().await.writer;
    first.commit(fixture.change(1)).await.unwrap();
    let mut second = fixture.lock().await.writer;
    second.commit(fixture.change(2)).await.unwrap();

    first.acknowledge().await.unwrap();
    assert_eq!(fixture.lock().await.receipt, fixture.change(2).receipt);
    second.acknowledge().await.unwrap();
    let receipt = fixture.lock().await.receipt;
    assert_eq!((receipt.revision, receipt.pending), (Revision(2), None));
}

#[tokio::test]
async fn a_flipped_bit_in_a_turn_is_damage_and_not_other_text() {
    let fixture = Fixture::new().await;
    let path = fixture.files.layout.database(&fixture.storage).unwrap();
    let connection = rusqlite::Connection::open(path).unwrap();
    let select = "SELECT body FROM turns WHERE id = 'b'";
    let mut body: Vec<u8> = connection.query_row(select, [], |row| row.get(0)).unwrap();
    let middle = body.len() / 2;
    body[middle] ^= 1;
    (connection.execute("UPDATE turns SET body = ? WHERE id = 'b'", [body])).unwrap();

    let error = fixture.turns(TurnScope::Current).await.unwrap_err();
    assert_eq!(error.kind(), StoreErrorKind::Damaged);
}
