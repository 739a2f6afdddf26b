//! Recording live output, following it, and comparing action logs.

mod command;
mod recording;
mod subscribing;

use chatalog::stream::{Action, EventKind};
use chatalog::{
    Chat, ChatEvent, ChatHandle, Chatalog, NewSession, ProviderId, ResponsePart, Subscription, Turn,
};

use crate::library::soon;
use crate::sandbox::Sandbox;

async fn new_chat() -> (Sandbox, Chatalog, ChatHandle) {
    let sandbox = Sandbox::new();
    let store = Chatalog::open(sandbox.data()).await.unwrap();
    let session = store
        .create_session(NewSession::new(ProviderId::local()))
        .await;
    (sandbox, store, session.unwrap().value.default_chat())
}

fn delta(text: &str) -> EventKind {
    EventKind::TextDelta(text.to_owned())
}

fn text(turn: Option<&Turn>) -> &str {
    match turn.and_then(|turn| turn.response_parts.first()) {
        Some(ResponsePart::Markdown { content, .. }) => content,
        _ => "",
    }
}

/// A subscriber's copy of a chat.
struct Follower {
    subscription: Subscription,
    chat: Option<Chat>,
    snapshots: usize,
    actions: Vec<Action>,
}

impl Follower {
    async fn of(chat: &ChatHandle) -> Self {
        let subscription = chat.subscribe().await.unwrap();
        Self {
            subscription,
            chat: None,
            snapshots: 0,
            actions: Vec::new(),
        }
    }

    async fn until(&mut self, holds: impl Fn(&Chat) -> bool) -> &Chat {
        while !self.chat.as_ref().is_some_and(&holds) {
            match soon(self.subscription.next()).await.unwrap() {
                ChatEvent::Snapshot(chat) => {
                    (self.chat, self.snapshots) = (Some(*chat), self.snapshots + 1);
                }
                ChatEvent::Action(action) => {
                    self.chat.as_mut().unwrap().apply(&action).unwrap();
                    self.actions.push(action);
                }
                _ => {}
            }
        }
        self.chat.as_ref().unwrap()
    }
}
