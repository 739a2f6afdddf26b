//! The official client, with the states that the official reducers keep for it.

use std::collections::HashMap;
use std::time::Duration;

use ahp::reducers::{apply_action_to_chat, apply_action_to_session};
use ahp::{Client, ClientConfig, ClientError, ClientEventStream, SubscriptionEvent};
use ahp_types::state::{ChatState, SessionState, Turn};
use ahp_types::{ActionEnvelope, StateAction};
use ahp_ws::WebSocketTransport;
use serde_json::{Value, json};

use super::ROOT;
use crate::sandbox::{Sandbox, eventually, items};

pub(super) struct Peer {
    pub(super) id: String,
    pub(super) client: Client,
    events: ClientEventStream,
    pub(super) chats: HashMap<String, ChatState>,
    pub(super) sessions: HashMap<String, SessionState>,
    from_seq: HashMap<String, u64>,
    pub(super) envelopes: Vec<ActionEnvelope>,
    /// The root's notifications, as `added URI`, `removed URI` or `changed URI TITLE`.
    pub(super) announced: Vec<String>,
}

impl Peer {
    pub(super) async fn connect(url: &str, id: &str) -> Self {
        let config = ClientConfig {
            subscription_buffer: 10_000,
            ..ClientConfig::default()
        };
        let client = Client::connect(WebSocketTransport::connect(url).await.unwrap(), config)
            .await
            .unwrap();
        Self {
            id: id.to_owned(),
            events: client.events(),
            client,
            chats: HashMap::new(),
            sessions: HashMap::new(),
            from_seq: HashMap::new(),
            envelopes: Vec::new(),
            announced: Vec::new(),
        }
    }

    /// Returns the root's state.
    pub(super) async fn initialize(&mut self, version: &str) -> Value {
        let result = self
            .client
            .initialize(
                self.id.clone(),
                vec![version.to_owned()],
                vec![ROOT.to_owned()],
            )
            .await
            .unwrap();
        assert_eq!(result.protocol_version, version);
        json!(result.snapshots[0].state)
    }

    /// The result of a request, or the code of its error.
    pub(super) async fn call(
        &self,
        method: &str,
        channel: &str,
        mut params: Value,
    ) -> Result<Value, i32> {
        params["channel"] = json!(channel);
        self.client
            .request(method, params)
            .await
            .map_err(|error| match error {
                ClientError::Rpc(error) => error.code,
                other => panic!("{other}"),
            })
    }

    pub(super) async fn subscribe(&mut self, channel: &str, params: Value) {
        let mut snapshot =
            self.call("subscribe", channel, params).await.unwrap()["snapshot"].take();
        let (name, state) = (channel.to_owned(), snapshot["state"].take());
        self.from_seq
            .insert(name.clone(), snapshot["fromSeq"].as_u64().unwrap());
        if channel.starts_with("ahp-chat:") {
            self.chats
                .insert(name, serde_json::from_value(state).unwrap());
        } else {
            self.sessions
                .insert(name, serde_json::from_value(state).unwrap());
        }
    }

    /// Subscribes to a session and its default chat, and returns the chat's URI.
    pub(super) async fn open(&mut self, session: &str) -> String {
        self.subscribe(session, json!({})).await;
        let chat = self.sessions[session].default_chat.clone().unwrap();
        self.subscribe(&chat, json!({})).await;
        chat
    }

    /// Dispatches an action without waiting, and returns its number.
    pub(super) async fn dispatch(&self, channel: &str, action: Value) -> i64 {
        self.client
            .dispatch(channel.to_owned(), serde_json::from_value(action).unwrap())
            .await
            .unwrap()
            .client_seq
    }

    /// Waits for the echo of an action. An error is the reason for its rejection.
    pub(super) async fn answer(&mut self, number: i64) -> Result<(), String> {
        let find = |peer: &Self| {
            let is_answer = |it: &&ActionEnvelope| {
                it.origin
                    .as_ref()
                    .is_some_and(|it| it.client_id == peer.id && it.client_seq == number)
            };
            peer.envelopes
                .iter()
                .find(is_answer)
                .map(|it| it.rejection_reason.clone())
        };
        self.until(|peer| find(peer).is_some()).await;
        find(self).flatten().map_or(Ok(()), Err)
    }

    pub(super) async fn send(&mut self, channel: &str, action: Value) -> Result<(), String> {
        let number = self.dispatch(channel, action).await;
        self.answer(number).await
    }

    pub(super) async fn until(&mut self, holds: impl Fn(&Self) -> bool) {
        while !holds(self) {
            let Ok(event) = tokio::time::timeout(Duration::from_secs(40), self.events.recv()).await
            else {
                panic!(
                    "it never happened: {:#}\n{:#}",
                    json!(self.envelopes),
                    json!(self.chats)
                );
            };
            match event.unwrap().event {
                SubscriptionEvent::Action(envelope) => self.apply(envelope),
                SubscriptionEvent::SessionAdded(it) => self
                    .announced
                    .push(format!("added {}", it.summary.resource)),
                SubscriptionEvent::SessionRemoved(it) => {
                    self.announced.push(format!("removed {}", it.session));
                }
                SubscriptionEvent::SessionSummaryChanged(it) => {
                    self.announced.push(format!(
                        "changed {} {}",
                        it.session,
                        it.changes.title.unwrap()
                    ));
                }
                other => panic!("{other:?}"),
            }
        }
    }

    pub(super) async fn hears(&mut self, announcement: &str) {
        self.until(|it| it.announced.iter().any(|it| it == announcement))
            .await;
    }

    pub(super) fn apply(&mut self, envelope: ActionEnvelope) {
        assert!(
            !matches!(envelope.action, StateAction::Unknown(_)),
            "{envelope:?}"
        );
        let is_new = self
            .from_seq
            .get(&envelope.channel)
            .is_some_and(|it| *it < envelope.server_seq);
        if is_new && envelope.rejection_reason.is_none() {
            if let Some(chat) = self.chats.get_mut(&envelope.channel) {
                apply_action_to_chat(chat, &envelope.action);
            } else if let Some(session) = self.sessions.get_mut(&envelope.channel) {
                apply_action_to_session(session, &envelope.action);
            }
        }
        self.envelopes.push(envelope);
    }

    pub(super) fn prompts(&self, chat: &str) -> Vec<&str> {
        self.chats[chat]
            .turns
            .iter()
            .map(|it| it.message.text.as_str())
            .collect()
    }

    pub(super) async fn await_prompts(&mut self, chat: &str, prompts: &[&str]) {
        self.until(|it| it.prompts(chat) == prompts).await;
    }

    /// Checks that the reducer has ended with the turns that the store has.
    pub(super) fn assert_as_stored(&self, sandbox: &Sandbox, chat: &str) {
        let mut shown = Value::Null;
        eventually(|| {
            shown = sandbox.json(&["show", chat])["chats"][0].take();
            shown["activeTurn"].is_null()
        });
        let stored: Vec<Turn> = items(&shown["turns"])
            .iter()
            .map(|it| serde_json::from_value(it.clone()).unwrap())
            .collect();
        assert_eq!(json!(self.chats[chat].turns), json!(stored));
    }
}
