//! The `chatalog/*` methods with which a client streams its own agent's output into a chat.

use std::collections::HashMap;

use chatalog_app::Recording;
use chatalog_domain::stream::AgentEvent;
use serde::Deserialize;

use crate::error::{RpcError, require};
use crate::limits;
use crate::services::Services;
use crate::wire::rpc::{Reply, reply};

/// The open recordings of one connection, by the ids that the client chose.
#[derive(Default)]
pub(super) struct Recordings(HashMap<u64, Recording>);

#[derive(Deserialize)]
pub(super) struct Start {
    id: u64,
    channel: String,
}

#[derive(Deserialize)]
pub(super) struct Feed {
    id: u64,
    events: Vec<AgentEvent>,
}

#[derive(Deserialize)]
pub(super) struct Finish {
    id: u64,
}

impl Recordings {
    pub(super) async fn start(&mut self, services: &Services, params: Start) -> Reply {
        services.require_writable()?;
        require(!self.0.contains_key(&params.id), "the id is in use")?;
        require(
            self.0.len() < limits::SUBSCRIPTIONS,
            "a client has at most 1,000 recordings",
        )?;
        let recording = services.chat(&params.channel).await?.record().await?;
        self.0.insert(params.id, recording);
        reply(&())
    }

    /// Answers once the events are durable.
    pub(super) async fn feed(&mut self, params: Feed) -> Reply {
        let recording = self.0.get_mut(&params.id).ok_or_else(unknown)?;
        for event in params.events {
            // An event is applied even if a save fails, so only the last save counts.
            if let Err(error) = recording.feed(event).await {
                tracing::debug!(%error, "a recording is behind");
            }
        }
        recording.save().await?;
        reply(&())
    }

    pub(super) async fn finish(&mut self, params: Finish) -> Reply {
        self.0
            .remove(&params.id)
            .ok_or_else(unknown)?
            .finish()
            .await?;
        reply(&())
    }

    /// Frees the chats of a client that has left.
    pub(super) async fn finish_all(&mut self) {
        for recording in std::mem::take(&mut self.0).into_values() {
            if let Err(error) = recording.finish().await {
                tracing::warn!(%error, "a client's recording was not finished");
            }
        }
    }
}

fn unknown() -> RpcError {
    RpcError::invalid("no open recording has this id")
}
