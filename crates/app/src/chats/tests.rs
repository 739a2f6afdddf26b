use chatalog_domain::{
    Changes, ChatList, ChatOrigin, FileEdit, Message, Revision, SessionRecord, StorageId,
    ToolCallId, Turn, TurnId, TurnState,
};
use chatalog_ports::contract::samples::{backing, folder, peer};
use chatalog_ports::testing::{self, MemoryStore, MockSessionWriter, Mocks, failure};
use chatalog_ports::{MembershipOutcome, PayloadOutcome, StoredChat};

use super::*;
use crate::{App, ChatHandle, Error};

/// A session with the peers `x` and `y`.
fn record() -> SessionRecord {
    let mut record = testing::record("claude:/a", "Title");
    let entries = vec![peer("x"), peer("y")];
    record.note_membership(ChatList {
        revision: Revision(1),
        entries,
    });
    record
}

/// Every chat has the turn `one`, and no items.
fn mocks() -> Mocks {
    let mut mocks = Mocks::default();
    mocks.chats.expect_read().returning(|_, _| {
        let record = record().default_chat;
        Ok(StoredChat {
            record,
            turns: testing::turns(&["one"]),
        })
    });
    (mocks.chats.expect_position()).returning(|_, turn| Ok((turn.as_str() == "one").then_some(0)));
    mocks.chats.expect_items().returning(|_, _| Ok(Vec::new()));
    mocks
}

fn chat(mocks: Mocks, id: &str) -> ChatHandle {
    let session = App::new(&mocks.into_ports())
        .handles
        .session(record().envelope.session);
    session.chat(id.parse().unwrap())
}

/// A store with that session, where every chat has the turn `one`.
fn memory() -> MemoryStore {
    let store = MemoryStore::with(&[record()]);
    for storage in ["a", "x", "y"] {
        store.put_turns(storage, testing::turns(&["one"]));
    }
    store
}

fn stored(store: &MemoryStore, id: &str) -> ChatHandle {
    let session = App::new(&store.ports())
        .handles
        .session(record().envelope.session);
    session.chat(id.parse().unwrap())
}

fn ids(entries: &[chatalog_domain::ChatEntry]) -> Vec<&str> {
    entries.iter().map(|entry| entry.id.as_str()).collect()
}

#[tokio::test]
async fn a_turn_in_a_peer_writes_that_peer_alone_and_makes_the_session_recent() {
    let (store, turn) = (memory(), Turn::exchange(TurnId::new("two"), "Hi", "Hello"));
    let outcome = stored(&store, "y").append_turn(turn).await;
    assert!(matches!(outcome, Ok(WriteOutcome::Listed)));
    assert_eq!(
        ["a", "x", "y"].map(|it| store.chat(it).turns.len()),
        [1, 1, 2]
    );
    assert_eq!(store.sessions()[0].envelope.modified_at, testing::now());
}

#[tokio::test]
async fn requests_that_cannot_be_met_leave_the_row_clean() {
    let locked = |id| {
        let mut mocks = mocks();
        mocks.expect_lock(&record(), MockSessionWriter::new());
        chat(mocks, id)
    };
    let repeated = locked("x")
        .append_turn(Turn::exchange(TurnId::new("one"), "", ""))
        .await;
    assert!(matches!(repeated, Err(Error::DuplicateTurn { .. })));
    let unknown = locked("x")
        .fork(Some(&TurnId::new("none")), NewChat::new())
        .await;
    assert!(matches!(unknown, Err(Error::TurnNotFound { .. })));
    let result = locked("gone").rename("New").await;
    assert!(matches!(result, Err(Error::ChatNotFound { .. })));
    let result = locked("default").move_to(0).await;
    assert!(matches!(result, Err(Error::Invalid(_))));
    let outside = locked("x").set_folders(vec![folder("/elsewhere")]).await;
    assert!(matches!(outside, Err(Error::Invalid(_))));

    let unfinished = Turn::new(TurnId::new("two"), Message::user("Hi"));
    assert!(
        chat(Mocks::default(), "x")
            .append_turn(unfinished)
            .await
            .is_err()
    );
    assert!(chat(Mocks::default(), "default").remove().await.is_err());
}

#[tokio::test]
async fn a_fork_records_its_origin_and_does_not_move_the_sessions_time() {
    let store = memory();
    stored(&store, "x")
        .fork(None, NewChat::new())
        .await
        .unwrap();
    let session = &store.sessions()[0];
    let fork = &session.chats.entries[2];
    assert_eq!(fork.inherited_turn, Some(TurnId::new("one")));
    assert!(matches!(fork.origin, Some(ChatOrigin::Fork { .. })));
    assert_eq!(
        (&session.envelope, session.peers.len()),
        (&record().envelope, 3)
    );
}

#[tokio::test]
async fn a_new_chat_keeps_its_database_if_its_session_is_excluded_meanwhile() {
    let (mut mocks, mut batch, mut writer) = (mocks(), testing::batch(), MockSessionWriter::new());
    batch.expect_publish().returning(|| Ok(()));
    (batch.expect_published()).returning(|| Ok(vec![StorageId::new("0")]));
    (batch.expect_settle().once().withf(Vec::is_empty)).returning(|_| Ok(()));
    (mocks.staging.expect_begin()).return_once(|| Ok(Box::new(batch)));
    (mocks.membership.expect_replace())
        .returning(|_, _, _| Ok(MembershipOutcome::Applied(Revision(2))));
    mocks.catalog.expect_unnamed().returning(|_| Ok(Vec::new()));
    writer.expect_commit().returning(|_| Ok(()));
    mocks.expect_lock(&record(), writer);
    mocks.expect_raise(&record());
    (mocks.catalog.expect_store_payload()).returning(|_, _| Ok(PayloadOutcome::MissingSession));
    mocks.expect_nothing_pending();

    mocks
        .chats
        .expect_whole_items()
        .returning(|_, _| Ok(Vec::new()));
    let forked = chat(mocks, "x").fork(None, NewChat::new()).await;
    assert!(forked.unwrap_err().is_missing_session());
}

#[tokio::test]
async fn after_a_conflict_the_change_is_applied_to_the_newer_list() {
    let mut mocks = mocks();
    let newer = ChatList {
        revision: Revision(2),
        entries: vec![peer("x"), peer("y"), peer("z")],
    };
    (mocks.membership.expect_chats().once()).returning(|_| Ok(record().chats));
    (mocks.membership.expect_chats().once()).return_once(|_| Ok(newer));
    mocks
        .membership
        .expect_replace()
        .returning(|_, expected, _| {
            Ok(if expected == Revision(2) {
                MembershipOutcome::Applied(Revision(3))
            } else {
                MembershipOutcome::Conflict
            })
        });
    mocks.expect_write(&record(), |change| {
        ids(&change.record.chats.entries) == ["y", "x", "z"]
    });
    chat(mocks, "y").move_to(0).await.unwrap();
}

#[tokio::test]
async fn a_new_backing_keeps_the_rest_of_the_entry_and_stands_if_the_copy_fails() {
    let (mut mocks, mut record, mut writer) = (mocks(), record(), MockSessionWriter::new());
    record.chats.entries[0].inherited_turn = Some(TurnId::new("one"));
    let mut expected = record.chats.entries.clone();
    expected[0].backing = Some(backing("late"));
    (mocks.membership.expect_replace().once())
        .withf(move |_, _, entries| *entries == expected)
        .returning(|_, _, _| Ok(MembershipOutcome::Applied(Revision(2))));
    mocks.chats.expect_write().returning(|_, _, _| Ok(()));
    writer.expect_commit().returning(|_| Err(failure()));
    mocks.expect_lock(&record, writer);
    mocks.expect_raise(&record);

    let outcome = chat(mocks, "x").set_backing(backing("late")).await;
    assert!(matches!(outcome, Ok(WriteOutcome::ListBehind(_))));
}

#[tokio::test]
async fn a_draft_never_reaches_the_catalog_and_of_an_edit_only_the_totals_do() {
    let (mut mocks, entry) = (mocks(), testing::entry(&record()));
    mocks
        .catalog
        .expect_entry()
        .return_once(|_| Ok(Some(entry)));
    (mocks
        .chats
        .expect_write()
        .once()
        .withf(|_, record, _| record.is_none()))
    .returning(|_, _, _| Ok(()));
    chat(mocks, "default")
        .set_draft(Some(&Message::user("Later")))
        .await
        .unwrap();

    let mut mocks = self::mocks();
    mocks.expect_write(&record(), |change| {
        change.record.project().0.changes == Some(Changes::new(1, 1, 0))
            && !change.receipt.pending.as_ref().unwrap().contains("secret")
    });
    let edit = FileEdit::new(TurnId::new("one"), ToolCallId::new("c"), "secret").after("secret\n");
    chat(mocks, "default").record_edit(edit).await.unwrap();
}

/// Reads a session whose peer `x` has lost its database.
async fn conversation(query: &str) -> Result<Conversation> {
    let ports = memory().ports();
    (ports.storage.chats.remove(vec![StorageId::new("x")]).await).unwrap();
    let link = format!("agent-host-session://claude/a{query}")
        .parse()
        .unwrap();
    App::new(&ports).handles.conversation(&link).await
}

fn chat_ids(conversation: &Conversation) -> Vec<&str> {
    conversation.chats.iter().map(|it| it.id.as_str()).collect()
}

#[tokio::test]
async fn a_damaged_chat_is_reported_and_costs_only_itself() {
    let read = conversation("").await.unwrap();
    assert_eq!(chat_ids(&read), ["default", "y"]);
    assert_eq!(read.unreadable_chats[0].id.as_str(), "x");
}

#[tokio::test]
async fn a_page_equals_that_page_of_the_whole_conversation() {
    let mut recent = testing::record("claude:/a", "Title");
    recent.default_chat.modified_at = testing::now();
    let store = MemoryStore::with(&[recent]);
    let mut turns = testing::turns(&["one", "two", "three", "four"]);
    turns[3].turn.state = chatalog_domain::TurnState::InProgress;
    store.put_turns("a", turns);
    let (handles, link) = (
        App::new(&store.ports()).handles,
        record().envelope.session.link(),
    );
    let whole = handles.conversation(&link).await.unwrap();
    for limit in [0, 1, 2, 9, u32::MAX] {
        for before in [0, 1, 3, 4, 9, u32::MAX] {
            let page = TurnQuery::last(limit).before(before);
            let read = handles
                .conversation_with(&link, ReadOptions::new().page(page.clone()))
                .await;
            assert_eq!(read.unwrap(), whole.clone().page(page), "{limit} {before}");
        }
    }
}

#[tokio::test]
async fn the_last_page_reads_only_its_own_turns() {
    let (store, mut chats) = (memory(), chatalog_ports::testing::MockChatStore::new());
    let (stored, before) = (store.chat("a"), u32::MAX);
    (chats.expect_read().once())
        .withf(move |_, scope| *scope == chatalog_ports::TurnScope::Last { limit: 1, before })
        .return_once(|_, _| Ok(stored));
    chats.expect_items().returning(|_, _| Ok(Vec::new()));
    let mut ports = store.ports();
    ports.storage.chats = std::sync::Arc::new(chats);
    let (handles, link) = (App::new(&ports).handles, record().envelope.session.link());
    let read = handles
        .conversation_with(&link, ReadOptions::new().page(TurnQuery::last(1)))
        .await;
    assert_eq!(chat_ids(&read.unwrap()), ["default"]);
}

#[tokio::test]
async fn a_chat_link_reads_that_chat_alone() {
    let read = conversation("?chat=y").await.unwrap();
    assert_eq!(
        (chat_ids(&read), read.unreadable_chats.len()),
        (vec!["y"], 0)
    );
    let result = conversation("?chat=x").await;
    assert!(matches!(result, Err(Error::Store(_))));
    let unknown = conversation("?chat=other").await;
    assert!(matches!(unknown, Err(Error::ChatNotFound { .. })));
}

#[tokio::test]
async fn an_export_in_pieces_is_the_same_as_the_whole_conversation() {
    let store = memory();
    let prompts: Vec<_> = (0..50).map(|it| format!("Prompt {it}")).collect();
    let mut turns = testing::turns(&prompts.iter().map(String::as_str).collect::<Vec<_>>());
    for stored in &mut turns {
        stored.turn.usage.get_or_insert_default().input_tokens = 3;
    }
    turns[49].turn.state = TurnState::InProgress;
    for at in [0, 20, 49] {
        let turn = &mut turns[at].turn;
        (0..200).for_each(|part| turn.push_markdown(format!("Part {part} {}", "word ".repeat(50))));
        turn.meta.insert("turns", Vec::<u8>::new()).unwrap();
        turn.meta.insert("responseParts", Vec::<u8>::new()).unwrap();
    }
    let replace = |turns| ChatEdit {
        truncate: Some(0),
        ..ChatEdit::turns(turns)
    };
    store.edit("a", replace(turns.clone()));
    store.edit("x", replace(turns));
    store.edit("y", replace(Vec::new()));
    store.put_chat(ChatRecord {
        modified_at: testing::now(),
        ..store.chat("x").record
    });

    let (handles, link) = (
        App::new(&store.ports()).handles,
        record().envelope.session.link(),
    );
    let whole = handles.conversation(&link).await.unwrap();
    assert!(whole.chats[0].active_turn.is_none() && whole.chats[1].active_turn.is_some());
    for (format, expected) in [
        (ExportFormat::Markdown, whole.markdown().to_string()),
        (ExportFormat::Json, serde_json::to_string(&whole).unwrap()),
    ] {
        let (mut export, mut pieces) = (
            handles.export(&link, format.into()).await.unwrap(),
            Vec::new(),
        );
        while let Some(piece) = export.next_piece().await.unwrap() {
            pieces.push(piece);
        }
        assert_eq!(pieces.concat(), expected);
        assert!(
            pieces
                .iter()
                .all(|it| it.len() < 2 * crate::store::PAGE_BYTES)
        );
    }
}
