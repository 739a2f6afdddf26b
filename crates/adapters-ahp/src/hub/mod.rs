//! The clients and their subscriptions. Every action gets its number here, and is queued for all its
//! recipients in the same step.

mod client;
mod envelope;
#[cfg(test)]
mod tests;

use std::any::Any;
use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use ahp_types::ROOT_RESOURCE_URI;
use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};

use self::client::{Client, Subscription};
pub(crate) use self::envelope::{Audience, Origin};
use self::envelope::{Envelope, ReplayBuffer};
use crate::error::{Result, RpcError, require};
use crate::limits;
use crate::outbox::{Frame, Outbox};
use crate::wire::rpc::notification;

pub(crate) struct Hub(Mutex<State>);

struct State {
    seq: u64,
    clients: HashMap<String, Client>,
    replay: ReplayBuffer,
    /// The last changes to the list, each with the number of the action before it.
    announcements: VecDeque<(u64, Frame)>,
}

/// An action from a client, which must be echoed or rejected.
#[derive(Debug, Clone)]
pub(crate) struct Dispatch {
    pub(crate) origin: Origin,
    pub(crate) action: Box<RawValue>,
}

/// What a known client gets when it reconnects.
pub(crate) enum Reconnection {
    Replay(Vec<Box<RawValue>>),
    NeedsSnapshots,
}

impl Hub {
    /// A hub whose first action has a number above `seq`.
    pub(crate) fn new(seq: u64) -> Self {
        Self(Mutex::new(State {
            seq,
            clients: HashMap::new(),
            replay: ReplayBuffer::default(),
            announcements: VecDeque::new(),
        }))
    }

    /// Adds a client in place of any with its id, and returns the number of the last action.
    pub(crate) fn connect(&self, id: &str, is_current: bool, outbox: Arc<Outbox>) -> u64 {
        let client = Client {
            is_current,
            outbox,
            subscriptions: Vec::new(),
        };
        let mut state = self.state();
        if let Some(replaced) = state.clients.insert(id.to_owned(), client) {
            replaced.outbox.closed.cancel();
        }
        state.seq
    }

    /// Moves a client to a new connection, with only the subscriptions in `names`. `None` if it is unknown.
    pub(crate) fn reconnect(
        &self,
        id: &str,
        outbox: Arc<Outbox>,
        last_seen: u64,
        names: &[String],
    ) -> Option<Reconnection> {
        let State {
            seq,
            clients,
            replay,
            announcements,
        } = &mut *self.state();
        let client = clients.get_mut(id)?;
        std::mem::replace(&mut client.outbox, outbox)
            .closed
            .cancel();

        client.subscriptions.retain(|it| names.contains(&it.name));

        // The editor does not list again. Repeating a change to the list does no harm.
        if let Some(root) = client
            .subscriptions
            .iter()
            .find(|it| it.name == ROOT_RESOURCE_URI)
        {
            let missed = announcements
                .iter()
                .filter(|(after, _)| *after >= last_seen.max(root.from_seq));
            missed.for_each(|(_, frame)| client.outbox.notify(frame.clone()));
        }

        let is_resumable = last_seen <= *seq && names.iter().all(|it| client.is_subscribed(it));
        let missed = replay
            .after(last_seen)
            .filter(|_| is_resumable)
            .and_then(|envelopes| {
                let encoded = envelopes.flat_map(|it| {
                    client
                        .names(id, it)
                        .map(|name| to_raw_value(&it.named(name)).ok())
                });
                encoded.collect()
            });
        if missed.is_none() {
            // The old subscriptions keep their channels open, but must be silent until their snapshots.
            client
                .subscriptions
                .iter_mut()
                .for_each(|it| it.from_seq = u64::MAX);
        }
        Some(missed.map_or(Reconnection::NeedsSnapshots, Reconnection::Replay))
    }

    /// Removes a client whose latest connection has this outbox. Returns whether it did.
    pub(crate) fn forget(&self, id: &str, outbox: &Arc<Outbox>) -> bool {
        let clients = &mut self.state().clients;
        clients
            .get(id)
            .is_some_and(|it| Arc::ptr_eq(&it.outbox, outbox))
            && clients.remove(id).is_some()
    }

    /// Removes all clients. Their channels refer back to the hub, and would otherwise never close.
    pub(crate) fn clear(&self) {
        self.state().clients.clear();
    }

    /// Sends a client the channel's later actions, and returns the number of the last action. Call it while
    /// the channel cannot change.
    pub(crate) fn subscribe(
        &self,
        id: &str,
        name: &str,
        channel: &str,
        open: Arc<dyn Any + Send + Sync>,
    ) -> Result<u64> {
        let State { seq, clients, .. } = &mut *self.state();
        let client = clients
            .get_mut(id)
            .ok_or_else(|| RpcError::invalid("the client has left"))?;
        client.subscriptions.retain(|it| it.name != name);
        require(
            client.subscriptions.len() < limits::SUBSCRIPTIONS,
            "a client has at most 1,000 subscriptions",
        )?;
        let (name, channel) = (name.to_owned(), channel.to_owned());
        client.subscriptions.push(Subscription {
            name,
            channel,
            from_seq: *seq,
            _open: open,
        });
        Ok(*seq)
    }

    /// Whether a client follows a channel, which is given by its own name or by the client's.
    pub(crate) fn is_subscribed(&self, id: &str, channel: &str) -> bool {
        let clients = &self.state().clients;
        let mut subscriptions = clients.get(id).into_iter().flat_map(|it| &it.subscriptions);
        subscriptions.any(|it| it.channel == channel || it.name == channel)
    }

    /// Ends a subscription, and returns its channel.
    pub(crate) fn unsubscribe(&self, id: &str, name: &str) -> Option<String> {
        let mut state = self.state();
        let subscriptions = &mut state.clients.get_mut(id)?.subscriptions;
        let position = subscriptions.iter().position(|it| it.name == name)?;
        Some(subscriptions.remove(position).channel)
    }

    /// Sends one of the server's own actions.
    pub(crate) fn publish(&self, channel: &str, action: &impl Serialize) {
        self.send(channel, action, Audience::All, None);
    }

    /// Confirms a client's action as it was dispatched.
    pub(crate) fn echo(&self, channel: &str, dispatch: &Dispatch, audience: Audience) {
        self.send(
            channel,
            &dispatch.action,
            audience,
            Some(dispatch.origin.clone()),
        );
    }

    /// Tells the sender alone that its action was not applied.
    pub(crate) fn reject(&self, channel: &str, dispatch: Dispatch, reason: &str) {
        let Dispatch { origin, action } = dispatch;
        self.deliver(Envelope {
            channel: channel.to_owned(),
            audience: Audience::Client(origin.client_id.clone()),
            action,
            server_seq: 0,
            origin: Some(origin),
            rejection_reason: Some(reason.to_owned()),
        });
    }

    pub(crate) fn send(
        &self,
        channel: &str,
        action: &impl Serialize,
        audience: Audience,
        origin: Option<Origin>,
    ) {
        match to_raw_value(action) {
            Ok(action) => self.deliver(Envelope {
                channel: channel.to_owned(),
                audience,
                action,
                server_seq: 0,
                origin,
                rejection_reason: None,
            }),
            Err(error) => tracing::warn!(%error, "an action could not be encoded"),
        }
    }

    /// Tells the root's subscribers of a change to the list.
    pub(crate) fn announce(&self, method: &str, params: &impl Serialize) {
        let frame = notification(method, params);
        let State {
            seq,
            clients,
            announcements,
            ..
        } = &mut *self.state();
        for client in clients
            .values()
            .filter(|it| it.is_subscribed(ROOT_RESOURCE_URI))
        {
            client.outbox.notify(frame.clone());
        }
        announcements.push_back((*seq, frame));
        if announcements.len() > limits::REPLAY_ACTIONS {
            announcements.pop_front();
        }
    }

    fn deliver(&self, mut envelope: Envelope) {
        let State {
            seq,
            clients,
            replay,
            ..
        } = &mut *self.state();
        *seq += 1;
        envelope.server_seq = *seq;
        let mut frames = HashMap::new();
        for (id, client) in &*clients {
            let mut names = client.names(id, &envelope).peekable();
            // A sender hears the answer even without a subscription.
            let own = envelope
                .origin
                .as_ref()
                .filter(|it| it.client_id == *id && names.peek().is_none());
            for name in names.chain(own.map(|it| it.name.as_str())) {
                let frame = frames
                    .entry(name)
                    .or_insert_with(|| notification("action", &envelope.named(name)));
                client.outbox.notify(frame.clone());
            }
        }
        replay.push(envelope);
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
