//! The library as the only store of a host with its own agent loop.

mod agents;
mod blocking;
mod content;
mod editing;
mod json;
mod keys;
mod queueing;
mod subscribing;
mod testing;

use std::time::Duration;

use chatalog::{Agent, ChatHandle, Chatalog, NewSession, ProviderId, ToolCallId, Turn, TurnId};

use crate::sandbox::Sandbox;

fn mine() -> ProviderId {
    "mine".parse().unwrap()
}

fn call(id: &str) -> ToolCallId {
    ToolCallId::new(id)
}

fn id(turn: &str) -> TurnId {
    TurnId::new(turn)
}

fn turn(name: &str) -> Turn {
    Turn::exchange(id(name), name, "Done.")
}

async fn new_chat(store: &Chatalog) -> ChatHandle {
    store
        .create_session(NewSession::new(mine()))
        .await
        .unwrap()
        .value
        .default_chat()
}

async fn plain() -> (Sandbox, Chatalog, ChatHandle) {
    let sandbox = Sandbox::new();
    let store = Chatalog::open(sandbox.data()).await.unwrap();
    let chat = new_chat(&store).await;
    (sandbox, store, chat)
}

async fn hosting(agent: impl Agent) -> (Sandbox, Chatalog, ChatHandle) {
    let sandbox = Sandbox::new();
    let store = Chatalog::builder(sandbox.data())
        .agent(mine(), agent)
        .open()
        .await
        .unwrap();
    let chat = new_chat(&store).await;
    (sandbox, store, chat)
}

/// Opens `chat` through a second store, as another process would.
async fn elsewhere(sandbox: &Sandbox, chat: &ChatHandle) -> ChatHandle {
    Chatalog::open(sandbox.data())
        .await
        .unwrap()
        .chat(&chat.link())
}

/// Only a failing test waits this long.
async fn soon<T>(future: impl Future<Output = T>) -> T {
    tokio::time::timeout(Duration::from_mins(1), future)
        .await
        .unwrap()
}

async fn prompts(chat: &ChatHandle) -> Vec<String> {
    chat.read()
        .await
        .unwrap()
        .all_turns()
        .map(|it| it.message.text.clone())
        .collect()
}
