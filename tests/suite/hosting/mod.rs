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

use chatalog::{Agent, ChatHandle, Chatalog, NewSession, ProviderId, ToolCallId, TurnId};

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

async fn prompts(chat: &ChatHandle) -> Vec<String> {
    chat.read()
        .await
        .unwrap()
        .all_turns()
        .map(|it| it.message.text.clone())
        .collect()
}
