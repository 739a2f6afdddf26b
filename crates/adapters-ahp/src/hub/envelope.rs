//! A numbered action, and the buffer that keeps the latest for clients that reconnect.

use std::collections::VecDeque;

use serde::Serialize;
use serde_json::value::RawValue;

use crate::limits;

/// Who dispatched an action.
#[derive(Debug, Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Origin {
    pub(crate) client_id: String,
    pub(crate) client_seq: i64,
    /// The name under which the client addressed the channel.
    #[serde(skip)]
    pub(crate) name: String,
}

/// Which of a channel's subscribers get an action.
#[derive(Debug)]
pub(crate) enum Audience {
    All,
    /// The clients that speak 1.0.0, for an action that 0.9.0 lacks.
    Current,
    Client(String),
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Envelope {
    #[serde(skip)]
    pub(super) channel: String,
    #[serde(skip)]
    pub(super) audience: Audience,
    pub(super) action: Box<RawValue>,
    pub(super) server_seq: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) origin: Option<Origin>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) rejection_reason: Option<String>,
}

impl Envelope {
    /// The envelope for a client that knows the channel by this name.
    pub(super) fn named<'a>(&'a self, channel: &'a str) -> impl Serialize {
        #[derive(Serialize)]
        struct Named<'a> {
            channel: &'a str,
            #[serde(flatten)]
            envelope: &'a Envelope,
        }
        Named {
            channel,
            envelope: self,
        }
    }
}

#[derive(Default)]
pub(super) struct ReplayBuffer {
    envelopes: VecDeque<Envelope>,
    bytes: usize,
    /// The number of the last envelope that no longer fits.
    dropped: u64,
}

impl ReplayBuffer {
    pub(super) fn push(&mut self, envelope: Envelope) {
        self.bytes += envelope.action.get().len();
        self.envelopes.push_back(envelope);
        while (self.envelopes.len() > limits::REPLAY_ACTIONS || self.bytes > limits::REPLAY_BYTES)
            && let Some(oldest) = self.envelopes.pop_front()
        {
            self.bytes -= oldest.action.get().len();
            self.dropped = oldest.server_seq;
        }
    }

    /// The envelopes after `seen`, if all of them are still here.
    pub(super) fn after(&self, seen: u64) -> Option<impl Iterator<Item = &Envelope>> {
        let later = self.envelopes.iter().filter(move |it| it.server_seq > seen);
        (seen >= self.dropped).then_some(later)
    }
}
