//! Reading and writing a long chat a part at a time.

use chatalog_domain::{StorageId, StoredTurn, TurnEntry, TurnId, TurnOffset};

use super::samples::create_session;
use crate::{
    ChatEdit, LockWait, NewDatabase, SessionChange, Storage, StoredChat, TurnScope, testing,
};

async fn read(stores: &Storage, storage: &StorageId, scope: TurnScope) -> Vec<StoredTurn> {
    stores.chats.read(storage, scope).await.unwrap().turns
}

fn whole_turns(start: TurnOffset, bytes: usize) -> TurnScope {
    TurnScope::From {
        start,
        bytes,
        may_split: false,
    }
}

fn ids(names: &[&str]) -> Vec<TurnId> {
    names.iter().map(|it| TurnId::new(*it)).collect()
}

pub async fn turns_are_read_by_id_and_from_a_position_up_to_a_size(stores: &Storage) {
    let (storage, _) = create_session(stores).await;
    let all = read(stores, &storage, TurnScope::Current).await;
    let entries: Vec<_> = all.iter().map(TurnEntry::of).collect();
    for (from, expected) in [
        (None, &entries[..]),
        (Some(ids(&["b", "x"])), &entries[1..]),
        (Some(ids(&["b", "a"])), &entries[..]),
        (Some(ids(&["x", "a"])), &entries[..1]),
    ] {
        assert_eq!(
            stores.chats.entries(&storage, from).await.unwrap(),
            expected
        );
    }
    let found = stores.chats.turns(&storage, ids(&["c", "x", "a"])).await;
    assert_eq!(found.unwrap(), [all[2].clone(), all[0].clone()]);

    let (start, one) = (TurnOffset::of_turn(1), all[1].turn.size());
    for (bytes, expected) in [(one, &all[1..2]), (one + 1, &all[1..])] {
        assert_eq!(
            read(stores, &storage, whole_turns(start, bytes)).await,
            expected
        );
    }
}

pub async fn a_shift_makes_room_and_every_edit_is_noted_where_it_starts(stores: &Storage) {
    let (storage, _) = create_session(stores).await;
    let grown = testing::turns(&["a", "x", "b", "c"]);
    let insert = ChatEdit {
        shift: Some((1, 1)),
        ..ChatEdit::turns(grown[1..2].to_vec())
    };
    let erase = ChatEdit {
        erase: ids(&["b"]),
        shift: Some((3, -1)),
        ..ChatEdit::default()
    };
    let truncate = ChatEdit {
        truncate: Some(2),
        ..ChatEdit::default()
    };
    for (revision, (edit, first, expected)) in (0..).zip([
        (insert, Some(1), &["a", "x", "b", "c"][..]),
        (erase, Some(2), &["a", "x", "c"]),
        (truncate, Some(2), &["a", "x"]),
        (ChatEdit::default(), None, &["a", "x"]),
    ]) {
        stores.chats.write(&storage, None, edit).await.unwrap();
        assert_eq!(
            read(stores, &storage, TurnScope::Current).await,
            testing::turns(expected)
        );
        let (_, changes) = stores.chats.changes(&storage).await.unwrap();
        assert_eq!(changes.since(revision), first.map(TurnOffset::of_turn));
    }
}

pub async fn a_long_turn_is_read_and_replaced_from_any_part(stores: &Storage) {
    let (storage, _) = create_session(stores).await;
    let mut whole = testing::turns(&["a", "b", "c"]).remove(2);
    for (kept_parts, added) in [(0, 40), (40, 40), (13, 1), (14, 0), (0, 2)] {
        whole.turn.response_parts.truncate(kept_parts as usize);
        (0..added).for_each(|it| whole.turn.push_markdown(format!("{kept_parts} {it:30000}")));
        let mut end = whole.clone();
        end.turn.response_parts.drain(..kept_parts as usize);
        let revision = stores.chats.changes(&storage).await.unwrap().1.revision();
        let edit = ChatEdit {
            kept_parts,
            ..ChatEdit::turns(vec![end.clone()])
        };
        stores.chats.write(&storage, None, edit).await.unwrap();

        let start = TurnOffset {
            position: 2,
            part: kept_parts,
        };
        assert!(read(stores, &storage, whole_turns(start, 1)).await == [end]);
        assert!(read(stores, &storage, TurnScope::Current).await[2] == whole);
        let (_, changes) = stores.chats.changes(&storage).await.unwrap();
        assert_eq!(changes.since(revision), Some(start));
    }
}

pub async fn pages_that_may_split_a_long_turn_are_small_and_have_all_its_parts(stores: &Storage) {
    let (storage, _) = create_session(stores).await;
    let mut all = testing::turns(&["a", "b", "c"]);
    (0..100).for_each(|it| all[1].turn.push_markdown(format!("{it:30000}")));
    stores
        .chats
        .write(&storage, None, ChatEdit::turns(all.clone()))
        .await
        .unwrap();

    let (mut next, mut parts, bytes) = (Some(TurnOffset::default()), Vec::new(), 500_000);
    while let Some(start) = next {
        let scope = TurnScope::From {
            start,
            bytes,
            may_split: true,
        };
        let page = stores.chats.read(&storage, scope).await.unwrap();
        next = page.next_page(scope);
        assert!(page.turns.iter().all(|it| it.turn.size() < 2 * bytes));
        parts.extend(page.turns.into_iter().flat_map(|it| it.turn.response_parts));
    }
    assert!(
        parts
            .into_iter()
            .eq(all.into_iter().flat_map(|it| it.turn.response_parts))
    );
}

pub async fn prepared_turns_appear_with_the_commit_or_the_new_database(stores: &Storage) {
    let (storage, record) = create_session(stores).await;
    let all = testing::turns(&["a", "b", "c", "d", "e"]);
    let mut locked = stores
        .sessions
        .lock(&storage, LockWait::Full)
        .await
        .unwrap();
    locked
        .writer
        .prepare(ChatEdit::turns(all[3..4].to_vec()))
        .await
        .unwrap();
    assert_eq!(read(stores, &storage, TurnScope::Current).await, all[..3]);
    let (receipt, edit) = (locked.receipt, ChatEdit::turns(all[4..].to_vec()));
    let mut chat = record.default_chat.clone();
    locked
        .writer
        .commit(SessionChange {
            record,
            receipt,
            edit,
        })
        .await
        .unwrap();
    assert_eq!(read(stores, &storage, TurnScope::Current).await, all);

    let batch = stores.staging.begin().await.unwrap();
    let storage = batch.allocate();
    chat.entry.storage.clone_from(&storage);
    for turns in all[..4].chunks(2) {
        batch
            .prepare(&storage, turns.to_vec(), Vec::new())
            .await
            .unwrap();
    }
    let last = Box::new(StoredChat {
        record: chat,
        turns: all[4..].to_vec(),
    });
    batch.create(vec![NewDatabase::Chat(last)]).await.unwrap();
    batch.publish().await.unwrap();
    assert_eq!(read(stores, &storage, TurnScope::Current).await, all);
}
