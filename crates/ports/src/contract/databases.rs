//! The session and chat databases.

use chatalog_domain::search::SearchQuery;
use chatalog_domain::{
    ChatId, Item, ItemKey, ItemKind, Layer, Metadata, Receipt, Revision, SessionRecord, StorageId,
    StoredTurn, Tokens, Totals, TurnId, Usage, keys,
};

use super::samples::create_session;
use crate::{
    ChatEdit, LockWait, NewDatabase, SessionChange, Storage, StoreErrorKind, StoredChat, TurnScope,
    testing,
};

fn change(record: &SessionRecord, revision: i64) -> SessionChange {
    let update = testing::update(record, revision);
    SessionChange {
        record: record.clone(),
        receipt: Receipt::pending(update.generation, update.revision, &update.payload),
        edit: ChatEdit::default(),
    }
}

async fn turns(stores: &Storage, storage: &StorageId, scope: TurnScope) -> Vec<StoredTurn> {
    stores.chats.read(storage, scope).await.unwrap().turns
}

pub async fn a_commit_replaces_metadata_and_moves_turns(stores: &Storage) {
    let (storage, record) = create_session(stores).await;
    let mut history = testing::history(&["x", "a", "c"]);
    history.rewound = testing::history(&["b"]).turns;
    let earlier = testing::turns(&["a", "b", "c"]);
    let merged = history.merge(&earlier);
    let mut change = change(&record, 1);
    change.edit.turns = StoredTurn::changed(merged.clone(), &earlier);
    change.record.metadata = Metadata::default();
    (change
        .record
        .metadata
        .set(Layer::Stored, &keys::ARCHIVED, &true))
    .unwrap();

    let mut locked = stores
        .sessions
        .lock(&storage, LockWait::Full)
        .await
        .unwrap();
    assert_eq!(locked.record, record);
    locked.writer.commit(change.clone()).await.unwrap();

    assert_eq!(
        stores.sessions.read(&storage).await.unwrap(),
        (change.record, change.receipt)
    );
    assert_eq!(
        turns(stores, &storage, TurnScope::Current).await,
        merged[..3]
    );
    assert_eq!(
        turns(stores, &storage, TurnScope::WithSuperseded).await,
        merged
    );
    let position = async |id| {
        stores
            .chats
            .position(&storage, &TurnId::new(id))
            .await
            .unwrap()
    };
    assert_eq!((position("a").await, position("b").await), (Some(1), None));
}

pub async fn the_lock_stops_writers_but_not_readers_and_ends_when_dropped(stores: &Storage) {
    let (storage, record) = create_session(stores).await;
    let held = stores
        .sessions
        .lock(&storage, LockWait::Full)
        .await
        .unwrap();
    let second = stores.sessions.lock(&storage, LockWait::Brief).await;
    assert_eq!(second.err().unwrap().kind(), StoreErrorKind::Busy);
    assert_eq!(turns(stores, &storage, TurnScope::Current).await.len(), 3);
    drop(held);
    assert_eq!(
        stores
            .sessions
            .lock(&storage, LockWait::Full)
            .await
            .unwrap()
            .record,
        record
    );
}

pub async fn a_late_acknowledgement_leaves_a_newer_receipt_pending(stores: &Storage) {
    let (storage, record) = create_session(stores).await;
    let mut writers = Vec::new();
    for revision in [1, 2] {
        let mut writer = stores
            .sessions
            .lock(&storage, LockWait::Full)
            .await
            .unwrap()
            .writer;
        writer.commit(change(&record, revision)).await.unwrap();
        writers.push(writer);
    }
    for (mut writer, pending) in writers.into_iter().zip([true, false]) {
        writer.acknowledge().await.unwrap();
        let (_, receipt) = stores.sessions.read(&storage).await.unwrap();
        assert_eq!(
            (receipt.revision, receipt.pending.is_some()),
            (Revision(2), pending)
        );
    }
}

pub async fn turns_are_paged_from_the_end_and_truncated(stores: &Storage) {
    let (storage, _) = create_session(stores).await;
    let all = testing::turns(&["a", "b", "c"]);
    let last = |limit, before| turns(stores, &storage, TurnScope::Last { limit, before });
    assert_eq!(last(2, u32::MAX).await, all[1..]);
    assert_eq!(last(9, 2).await, all[..2]);
    assert_eq!(turns(stores, &storage, TurnScope::None).await, []);

    let edit = ChatEdit {
        truncate: Some(1),
        ..ChatEdit::default()
    };
    stores.chats.write(&storage, None, edit).await.unwrap();
    assert_eq!(
        turns(stores, &storage, TurnScope::WithSuperseded).await,
        all[..1]
    );
}

pub async fn an_erased_turn_frees_its_position(stores: &Storage) {
    let (storage, _) = create_session(stores).await;
    let (all, left) = (
        testing::turns(&["a", "b", "c"]),
        testing::turns(&["a", "c"]),
    );
    let edit = ChatEdit {
        erase: vec![all[1].turn.id.clone()],
        ..ChatEdit::turns(left[1..].to_vec())
    };
    stores.chats.write(&storage, None, edit).await.unwrap();
    assert_eq!(
        turns(stores, &storage, TurnScope::WithSuperseded).await,
        left
    );
}

pub async fn items_keep_their_order_and_their_contents(stores: &Storage) {
    let (storage, _) = create_session(stores).await;
    let item = |kind, name: &str, json: &str| Item {
        key: ItemKey {
            kind,
            name: name.into(),
        },
        json: json.into(),
        contents: [Some(Vec::new()), Some(vec![0, 255])],
    };
    let [b, a, gone] = ["b", "a", "gone"].map(|name| item(ItemKind::FileEdit, name, name));
    let (newer, other) = (
        item(ItemKind::FileEdit, "b", "B"),
        item(ItemKind::Draft, "b", "draft"),
    );
    let puts = [b, a, gone.clone(), other, newer.clone()].map(ChatEdit::put);
    for edit in puts.into_iter().chain([ChatEdit::remove(gone.key.clone())]) {
        stores.chats.write(&storage, None, edit).await.unwrap();
    }
    assert_eq!(
        stores
            .chats
            .items(&storage, ItemKind::FileEdit)
            .await
            .unwrap(),
        ["B", "a"]
    );
    assert_eq!(stores.chats.item(&storage, &gone.key).await.unwrap(), None);
    assert_eq!(
        stores.chats.item(&storage, &newer.key).await.unwrap(),
        Some(newer)
    );

    let log = ["b", "a"].map(|name| item(ItemKind::Log, name, name));
    for edit in log.clone().map(ChatEdit::put) {
        stores.chats.write(&storage, None, edit).await.unwrap();
    }
    assert_eq!(
        stores
            .chats
            .whole_items(&storage, ItemKind::Log)
            .await
            .unwrap(),
        log
    );
}

pub async fn a_fingerprint_changes_with_a_write_and_not_with_a_read(stores: &Storage) {
    let (storage, _) = create_session(stores).await;
    let fingerprint = async || {
        stores
            .sessions
            .fingerprints(vec![vec![storage.clone()]])
            .await
            .unwrap()
    };
    let created = fingerprint().await;
    let edit = ChatEdit::turns(testing::turns(&["a", "b", "c", &"long".repeat(999)]));
    stores.chats.write(&storage, None, edit).await.unwrap();
    let written = fingerprint().await;
    turns(stores, &storage, TurnScope::Current).await;
    assert!(created != written && written == fingerprint().await);
}

pub async fn a_removed_database_is_missing_and_no_write_recreates_it(stores: &Storage) {
    let (storage, record) = create_session(stores).await;
    let files = stores.maintenance.as_ref().map(|it| &it.databases);
    if let Some(files) = files {
        let inspection = files.inspect(&storage, true).await;
        assert!(inspection.fault.is_none() && inspection.session.unwrap().0 == record);
        assert_eq!(files.all().await.unwrap(), std::slice::from_ref(&storage));
    }

    for _repeated in 0..2 {
        stores.chats.remove(vec![storage.clone()]).await.unwrap();
    }
    let write = stores.chats.write(&storage, None, ChatEdit::default());
    assert_eq!(write.await.unwrap_err().kind(), StoreErrorKind::Missing);
    if let Some(files) = files {
        assert_eq!(files.all().await.unwrap(), []);
        assert_eq!(files.set_aside(&storage).await.unwrap(), None);
    }
}

pub async fn a_batch_is_abandoned_only_once_its_holder_is_gone(stores: &Storage) {
    let has_files = async |count| match &stores.maintenance {
        Some(maintenance) => maintenance.databases.all().await.unwrap().len() == count,
        None => true,
    };
    for (publish, unwanted, left) in [(false, 0, 0), (true, 2, 0), (true, 1, 1)] {
        let batch = stores.staging.begin().await.unwrap();
        let created = [batch.allocate(), batch.allocate()];
        let chat = |storage: &StorageId| {
            let mut record = testing::record("a:/b", "c").default_chat;
            record.entry.storage = storage.clone();
            NewDatabase::Chat(Box::new(StoredChat {
                record,
                turns: Vec::new(),
            }))
        };
        batch
            .create(created.iter().map(chat).collect())
            .await
            .unwrap();
        if publish {
            batch.publish().await.unwrap();
        }
        assert!(stores.staging.abandoned().await.unwrap().is_empty());
        assert!(has_files(0).await);
        drop(batch);

        let batch = stores.staging.abandoned().await.unwrap().remove(0);
        assert_eq!(
            batch.published().await.unwrap().len(),
            if publish { 2 } else { 0 }
        );
        batch.settle(created[..unwanted].to_vec()).await.unwrap();
        drop(batch);
        assert!(has_files(left).await);
        let last = stores.chats.read(&created[1], TurnScope::None).await;
        assert_eq!(last.is_ok(), left > 0);
        assert!(stores.staging.abandoned().await.unwrap().is_empty());
    }
}

pub async fn totals_and_scans_follow_every_edit(stores: &Storage) {
    let (storage, _) = create_session(stores).await;
    let mut turns = testing::turns(&["a", "b"]);
    for stored in &mut turns {
        stored.turn.usage = Some(Usage::of_call(Tokens::new([1, 2, 0, 0]), Some("m".into())));
    }
    turns[1].turn.push_reasoning("Needle");
    turns[1].position = None;
    for edit in [
        ChatEdit::turns(turns),
        ChatEdit {
            truncate: Some(0),
            ..ChatEdit::default()
        },
    ] {
        let (_, before) = stores.chats.changes(&storage).await.unwrap();
        let rewinds = edit.truncate.is_none();
        stores.chats.write(&storage, None, edit).await.unwrap();
        let mut expected = Totals::default();
        expected.add(
            &stores
                .chats
                .read(&storage, TurnScope::WithSuperseded)
                .await
                .unwrap()
                .turns,
        );
        assert_eq!(stores.chats.totals(&storage).await.unwrap(), Some(expected));
        let (_, after) = stores.chats.changes(&storage).await.unwrap();
        assert_eq!(after.has_rewound_since(before.revision()), rewinds);
    }
    let scan = SearchQuery::new("needle")
        .everything()
        .scan()
        .unwrap()
        .unwrap();
    let scan = stores
        .chats
        .scan(&storage, ChatId::default_chat(), scan)
        .await
        .unwrap();
    assert!(scan.finish(&"claude:/s".parse().unwrap()).unwrap()[0].rewound);
}
