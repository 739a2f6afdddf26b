//! Events, queries and rows come back from their JSON.

use std::fmt::Debug;

use chatalog::stream::{
    AgentEvent, EventKind, Fact, Outcome, Permission, SubagentStart, ToolRequest,
};
use chatalog::{
    ChatEvent, Confirmation, ErrorInfo, ImportOptions, Key, ListQuery, Meta, NewSession,
    SearchQuery, StatusName, Timestamp, TurnQuery,
};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::json;

use super::{call, mine};
use crate::library::importing;
use crate::sandbox::Sandbox;

fn comes_back<T: Serialize + DeserializeOwned + PartialEq + Debug>(value: &T) {
    let json = serde_json::to_string(value).unwrap();
    assert_eq!(
        serde_json::from_str::<T>(&json).as_ref().ok(),
        Some(value),
        "{json}"
    );
}

#[tokio::test]
async fn rows_chats_and_events_of_real_sessions_come_back() {
    let sandbox = Sandbox::with_recordings();
    let store = importing(&sandbox).open().await.unwrap();
    store.import(ImportOptions::new()).await.unwrap();
    let mut feed = store.changes().await.unwrap();
    let new = NewSession::new(mine()).set(&Key::host("ratio"), &0.1);
    let session = store.create_session(new).await.unwrap().value;
    comes_back(&feed.next().await.unwrap());
    comes_back(&session.subscribe().await.unwrap().next().await.unwrap());
    comes_back(&store.list(ListQuery::new().limit(3)).await.unwrap());
    comes_back(&store.search(SearchQuery::new("the")).await.unwrap());
    for row in store.list(ListQuery::new().all()).await.unwrap().sessions {
        comes_back(&store.conversation(&row.open_link).await.unwrap());
        comes_back(&store.session(&row.session).chats().await.unwrap());
    }

    let mut recording = session.default_chat().record().await.unwrap();
    let mut events = session.default_chat().subscribe().await.unwrap();
    for event in [
        EventKind::Fact(Fact::Model("small".into())).into(),
        AgentEvent::new(EventKind::prompt("Go")).at(Timestamp::from_millis(1)),
        EventKind::PermissionRequested(ToolRequest::new(call("c"), "bash")).into(),
        EventKind::permission_answered(call("c"), Permission::Granted(Confirmation::Setting))
            .into(),
        EventKind::TurnMeta(Meta::new().with("a", json!({"b": [1.5]})).unwrap()).into(),
        AgentEvent::new(EventKind::SubagentStarted(SubagentStart::default())).by("x".parse().ok()),
        EventKind::SubagentEnded(Outcome::Failed(ErrorInfo::new("kind", "Why"))).into(),
        EventKind::Idle.into(),
    ] {
        comes_back(&event);
        comes_back(&recording.feed(event).await.unwrap());
    }
    loop {
        let event = events.next().await.unwrap();
        comes_back(&event);
        if matches!(event, ChatEvent::Action(it) if it.ends_turn()) {
            break;
        }
    }
}

#[test]
fn queries_come_back_and_their_members_are_optional() {
    let list = ListQuery::new()
        .status(StatusName::Archived)
        .with_value(&Key::host("n"), &1)
        .unwrap();
    let typed =
        serde_json::from_value::<ListQuery>(json!({"statuses": ["archived"], "host": {"n": 1}}));
    assert_eq!(typed.unwrap(), list);
    let list = list
        .provider(mine())
        .unread()
        .workspace("/srv".parse().unwrap())
        .created_after(Timestamp::from_millis(1));
    comes_back(&list.clone().all());
    comes_back(&SearchQuery::new("word").limit(3).filter(list));
    comes_back(&TurnQuery::last(3).before(9));
    assert_eq!(
        serde_json::from_str::<SearchQuery>(r#"{"text":"a"}"#).unwrap(),
        SearchQuery::new("a")
    );
    assert!(serde_json::from_str::<ListQuery>(r#"{"limit":0}"#).is_err());
}
