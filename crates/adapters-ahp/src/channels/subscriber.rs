//! Starting a subscription.

use std::sync::Arc;

use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};

use crate::error::Result;
use crate::hub::Hub;

/// A client's request to follow a channel.
#[derive(Clone, Copy)]
pub(crate) struct Subscriber<'a> {
    pub(crate) client: &'a str,
    /// What the client calls the channel.
    pub(crate) name: &'a str,
    /// How many of a chat's finished turns it wants, if not all.
    pub(crate) turns: Option<u32>,
}

impl Subscriber<'_> {
    /// Registers the subscription, and encodes its snapshot.
    pub(super) fn join<T: Send + Sync + 'static>(
        self,
        hub: &Hub,
        channel: &str,
        open: &Arc<T>,
        state: &impl Serialize,
    ) -> Result<Box<RawValue>> {
        #[derive(Serialize)]
        #[serde(rename_all = "camelCase")]
        struct Snapshot<'a, S> {
            resource: &'a str,
            state: S,
            from_seq: u64,
        }
        let from_seq = hub.subscribe(self.client, self.name, channel, open.clone())?;
        Ok(to_raw_value(&Snapshot {
            resource: self.name,
            state,
            from_seq,
        })?)
    }
}
