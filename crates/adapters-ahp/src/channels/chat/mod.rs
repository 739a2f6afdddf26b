//! A chat's channel. It holds only the last turns, and reads earlier ones when a client asks for them.

mod changing;
mod following;
mod queue;

use std::collections::HashMap;
use std::sync::Arc;

use ahp_types::errors::ahp_error_codes::NOT_FOUND;
use ahp_types::state::ChatSummary;
use chatalog_app::{ChatHandle, TurnQuery};
use chatalog_domain::{Chat, Message, QueuedMessage, ToolCallId, Turn, TurnId};
use serde::Serialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use tokio::sync::{Mutex, MutexGuard};
use tokio_util::task::AbortOnDropHandle;

use super::session::{SessionChannel, empty_chat};
use super::subscriber::Subscriber;
use crate::error::{Result, RpcError};
use crate::hub::{Audience, Dispatch};
use crate::services::Services;
use crate::wire::state as wire;

/// How many turns the channel holds, and how many a page has.
const PAGE: u32 = 20;

pub(crate) struct ChatChannel {
    services: Arc<Services>,
    pub(crate) session: Arc<SessionChannel>,
    pub(crate) handle: ChatHandle,
    name: String,
    state: Mutex<State>,
}

/// What the subscribers have been told.
struct State {
    chat: Chat,
    /// The bits for read and archived.
    flags: u32,
    /// The draft as it is stored, and as it was dispatched.
    draft: Option<(Message, Value)>,
    /// The queued message that a client sent as a steering message.
    steering: Option<TurnId>,
    /// For each client that lacks earlier turns, the position of the first that it has.
    first_turns: HashMap<String, u32>,
    pending: Vec<Pending>,
    /// `None` until the chat is stored and has been read.
    follower: Option<AbortOnDropHandle<()>>,
}

/// An accepted action. It is echoed when the store reports it, so clients end with what was stored.
struct Pending {
    awaited: Awaited,
    dispatch: Dispatch,
    /// Keeps the channel open, since the sender need not be subscribed.
    _open: Arc<ChatChannel>,
}

#[derive(PartialEq)]
enum Awaited {
    Start(TurnId),
    Cancellation(TurnId),
    Confirmation(TurnId, ToolCallId),
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Snapshot<'a> {
    #[serde(flatten)]
    summary: ChatSummary,
    turns: Vec<Turn>,
    #[serde(skip_serializing_if = "Option::is_none")]
    turns_next_cursor: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    active_turn: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    steering_message: Option<&'a QueuedMessage>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    queued_messages: Vec<&'a QueuedMessage>,
    #[serde(skip_serializing_if = "Option::is_none")]
    draft: Option<&'a Value>,
}

impl ChatChannel {
    /// Creates the channel without reading its chat.
    pub(super) fn new(
        services: &Arc<Services>,
        session: Arc<SessionChannel>,
        handle: ChatHandle,
    ) -> Arc<Self> {
        let state = State {
            chat: empty_chat(&handle),
            flags: 0,
            draft: None,
            steering: None,
            first_turns: HashMap::new(),
            pending: Vec::new(),
            follower: None,
        };
        Arc::new(Self {
            services: Arc::clone(services),
            session,
            name: handle.uri().to_string(),
            handle,
            state: Mutex::new(state),
        })
    }

    /// Reads the chat, if that has not happened yet.
    pub(super) async fn load(self: &Arc<Self>) -> Result {
        self.loaded().await.map(drop)
    }

    pub(super) async fn subscribe(
        self: &Arc<Self>,
        subscriber: Subscriber<'_>,
    ) -> Result<Box<RawValue>> {
        let mut state = self.loaded().await?;
        self.read_details(&mut state).await?;
        let end = state.end();
        let first = subscriber
            .turns
            .map_or(0, |count| end.saturating_sub(count));
        let turns = self.turns(&state, first, end).await?;
        state.set_first_turn(subscriber.client, first);

        let State {
            chat,
            flags,
            draft,
            steering,
            ..
        } = &*state;
        let (mut steering, queued_messages): (Vec<_>, _) = chat
            .queued_messages
            .iter()
            .partition(|it| Some(&it.id) == steering.as_ref());
        let title = self.session.overview.borrow().title.clone();
        let snapshot = Snapshot {
            summary: wire::chat_summary(chat, *flags, &title, self.services.is_read_only),
            turns,
            turns_next_cursor: cursor(first),
            active_turn: chat
                .active_turn
                .as_ref()
                .map(|it| wire::active_turn(it, chat)),
            steering_message: steering.pop(),
            queued_messages,
            draft: draft.as_ref().map(|(_, dispatched)| dispatched),
        };
        subscriber.join(&self.services.hub, &self.name, self, &snapshot)
    }

    /// Sends one client the page before a cursor, or else before the first turn that it has.
    pub(crate) async fn fetch_turns(
        self: &Arc<Self>,
        client: &str,
        before: Option<&str>,
    ) -> Result {
        let mut state = self.loaded().await?;
        let end = match before {
            None => state.first_turns.get(client).copied().unwrap_or(0),
            Some(before) => {
                let position = before.parse().ok().filter(|it| *it <= state.end());
                position.ok_or_else(|| RpcError::invalid("the cursor is unknown"))?
            }
        };
        let first = end.saturating_sub(PAGE);
        let mut action =
            json!({"type": "chat/turnsLoaded", "turns": self.turns(&state, first, end).await?});
        if let Some(cursor) = cursor(first) {
            action["turnsNextCursor"] = cursor.into();
        }
        state.set_first_turn(client, first);
        self.services.hub.send(
            &self.name,
            &action,
            Audience::Client(client.to_owned()),
            None,
        );
        Ok(())
    }

    async fn loaded(self: &Arc<Self>) -> Result<MutexGuard<'_, State>> {
        let mut state = self.state.lock().await;
        if state.follower.is_none() {
            self.session.load().await?;
            state.flags = self.flags().unwrap_or(0);
            if self.session.is_saved() {
                let (chat, follower) = self.follow().await?;
                (state.chat, state.follower) = (chat, Some(follower));
            } else if !self.handle.id().is_default() {
                return Err(RpcError::new(NOT_FOUND, "the session has no such chat"));
            }
        }
        Ok(state)
    }

    /// The finished turns from the position `first` up to, but not including, `end`.
    async fn turns(&self, state: &State, first: u32, end: u32) -> Result<Vec<Turn>> {
        let omitted = state.chat.omitted_turns;
        let mut turns = self.stored_turns(first, end.min(omitted)).await?;
        let held = (omitted..)
            .zip(&state.chat.turns)
            .filter(|(position, _)| (first..end).contains(position));
        turns.extend(held.map(|(_, turn)| turn.clone()));
        Ok(turns)
    }

    async fn stored_turns(&self, first: u32, end: u32) -> Result<Vec<Turn>> {
        if first >= end {
            return Ok(Vec::new());
        }
        let mut turns = self
            .handle
            .turns(TurnQuery::last(end - first).before(end))
            .await?
            .turns;
        turns.iter_mut().for_each(Turn::close);
        Ok(turns)
    }

    fn flags(&self) -> Option<u32> {
        self.session
            .overview
            .borrow()
            .flags
            .get(self.handle.id())
            .copied()
    }

    fn publish(&self, action: &impl Serialize) {
        self.services.hub.publish(&self.name, action);
    }
}

impl State {
    /// How many finished turns the chat has.
    fn end(&self) -> u32 {
        let held = self.chat.turns.len().try_into().unwrap_or(u32::MAX);
        self.chat.omitted_turns.saturating_add(held)
    }

    fn set_first_turn(&mut self, client: &str, position: u32) {
        match position {
            0 => self.first_turns.remove(client),
            _ => self.first_turns.insert(client.to_owned(), position),
        };
    }

    fn awaits(&self, awaited: &Awaited) -> bool {
        self.pending.iter().any(|it| it.awaited == *awaited)
    }

    /// The turn that runs, or that a client has started and the store has not reported yet.
    fn running_turns(&self) -> impl Iterator<Item = &TurnId> {
        let starting = self.pending.iter().filter_map(|it| match &it.awaited {
            Awaited::Start(turn) => Some(turn),
            _ => None,
        });
        self.chat
            .active_turn
            .iter()
            .map(|it| &it.id)
            .chain(starting)
    }
}

fn cursor(first: u32) -> Option<String> {
    (first > 0).then(|| first.to_string())
}
