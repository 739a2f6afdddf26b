//! What the server remembers of one client, across its connections.

use std::any::Any;
use std::sync::Arc;

use super::envelope::{Audience, Envelope};
use crate::outbox::Outbox;

pub(super) struct Client {
    /// Whether the client speaks 1.0.0, rather than 0.9.0.
    pub(super) is_current: bool,
    /// The outbox of its latest connection, which is closed while the client is away.
    pub(super) outbox: Arc<Outbox>,
    pub(super) subscriptions: Vec<Subscription>,
}

pub(super) struct Subscription {
    /// What the client calls the channel.
    pub(super) name: String,
    pub(super) channel: String,
    /// The last action that the client's snapshot included.
    pub(super) from_seq: u64,
    /// A channel follows the store for as long as something holds it.
    pub(super) _open: Arc<dyn Any + Send + Sync>,
}

impl Client {
    /// The names under which the client `id` is to get an envelope.
    pub(super) fn names<'a>(
        &'a self,
        id: &str,
        envelope: &'a Envelope,
    ) -> impl Iterator<Item = &'a str> + use<'a> {
        let is_included = match &envelope.audience {
            Audience::All => true,
            Audience::Current => self.is_current,
            Audience::Client(only) => only == id,
        };
        let is_due = move |it: &&Subscription| {
            is_included && it.channel == envelope.channel && it.from_seq < envelope.server_seq
        };
        self.subscriptions
            .iter()
            .filter(is_due)
            .map(|it| it.name.as_str())
    }

    pub(super) fn is_subscribed(&self, name: &str) -> bool {
        self.subscriptions.iter().any(|it| it.name == name)
    }
}
