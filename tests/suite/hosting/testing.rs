//! The `testing` feature.

use std::time::Duration;

use chatalog::stream::EventKind;
use chatalog::testing::{self, MemoryStore, Operation, TestClock};
use chatalog::{
    AgentFailure, AgentTurn, ChatKind, Error, ListQuery, Message, SearchQuery, StoreErrorKind,
    Timestamp, Turn, WriteOutcome,
};

use super::{id, mine, new_chat, prompts};
use crate::library::{soon, turn};

#[tokio::test]
async fn an_agent_runs_on_the_memory_store_at_the_time_of_the_test() {
    let agent = async |turn: AgentTurn| -> Result<(), AgentFailure> {
        Ok(turn.emit(EventKind::Text("Basket".into())).await?)
    };
    let (memory, clock) = (
        MemoryStore::new(),
        TestClock::new(Timestamp::from_millis(1000)),
    );
    let store = memory
        .builder()
        .clock(&clock)
        .agent(mine(), agent)
        .open()
        .await
        .unwrap();
    let chat = new_chat(&store).await;
    clock.advance(Duration::from_secs(1));
    let turn = soon(chat.send("Go").await.unwrap().wait()).await.unwrap();
    assert_eq!(turn.started_at, Some(Timestamp::from_millis(2000)));
    let other = memory.builder().open().await.unwrap();
    assert_eq!(
        other
            .search(SearchQuery::new("basket"))
            .await
            .unwrap()
            .sessions
            .len(),
        1
    );
}

#[tokio::test]
async fn each_kind_of_fault_has_its_effect_until_it_is_healed() {
    let memory = MemoryStore::new();
    let store = memory.builder().open().await.unwrap();
    let chat = new_chat(&store).await;
    memory.fail_once(Operation::Write, StoreErrorKind::Busy);
    assert!(
        matches!(chat.append_turn(turn("a")).await, Err(Error::Store(it)) if it.kind() == StoreErrorKind::Busy)
    );
    memory.fail_once(Operation::UpdateList, StoreErrorKind::Busy);
    assert!(matches!(
        chat.append_turn(turn("b")).await,
        Ok(WriteOutcome::ListBehind(_))
    ));
    memory.fail(Operation::Read, StoreErrorKind::Damaged);
    memory.fail(Operation::List, StoreErrorKind::Unavailable);
    assert!(chat.read().await.is_err() && store.list(ListQuery::new()).await.is_err());
    memory.heal();
    assert_eq!(prompts(&chat).await, ["b"]);
}

#[test]
fn rows_chats_and_errors_can_be_made() {
    let row = testing::row("mine:/s".parse().unwrap());
    let turns = vec![turn("a"), Turn::new(id("b"), Message::user("b"))];
    let chat = testing::chat(&row.open_link, turns);
    assert_eq!(
        (chat.kind, chat.title.as_str(), chat.turns.len()),
        (ChatKind::Default, "a", 1)
    );
    assert!(chat.activity.is_running());
    let error = testing::errors::chat_busy(row.session, chat.id);
    assert_eq!(
        error.to_string(),
        "the chat `default` of mine:/s is running"
    );
}
