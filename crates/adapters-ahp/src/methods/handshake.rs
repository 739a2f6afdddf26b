//! The first request of a connection.

use std::sync::Arc;

use ahp_types::errors::ahp_error_codes::{NOT_FOUND, UNSUPPORTED_PROTOCOL_VERSION};
use ahp_types::{SUPPORTED_PROTOCOL_VERSIONS, negotiate_protocol_version};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::Handler;
use crate::channels::Subscriber;
use crate::error::RpcError;
use crate::hub::Reconnection;
use crate::wire::rpc::{Reply, reply};

/// The official types of these two requests require `channel`, which the editor can leave out.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Initialize {
    client_id: String,
    protocol_versions: Vec<String>,
    initial_subscriptions: Option<Vec<String>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Reconnect {
    client_id: String,
    last_seen_server_seq: u64,
    subscriptions: Vec<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Initialized<'a> {
    protocol_version: &'a str,
    server_seq: u64,
    server_info: Value,
    snapshots: Vec<Box<RawValue>>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "camelCase")]
enum Reconnected {
    Replay {
        actions: Vec<Box<RawValue>>,
        missing: Vec<String>,
    },
    Snapshot {
        snapshots: Vec<Box<RawValue>>,
    },
}

impl Handler {
    pub(super) async fn initialize(&mut self, params: Initialize) -> Reply {
        let offered = &params.protocol_versions;
        let exact = SUPPORTED_PROTOCOL_VERSIONS
            .iter()
            .copied()
            .find(|ours| offered.iter().any(|it| it == ours));
        let Some(version) = exact.or_else(|| negotiate_protocol_version(offered).ok()?) else {
            let error = RpcError::new(
                UNSUPPORTED_PROTOCOL_VERSION,
                "no offered version is supported",
            );
            return Err(error.with_data(json!({"supportedVersions": SUPPORTED_PROTOCOL_VERSIONS})));
        };
        let client = &params.client_id;
        let hub = &self.channels.services.hub;
        self.outbox.hold();
        let server_seq = hub.connect(client, !version.starts_with("0."), Arc::clone(&self.outbox));
        self.client = Some(client.clone());
        reply(&Initialized {
            protocol_version: version,
            server_seq,
            server_info: json!({"name": "chatalog", "version": env!("CARGO_PKG_VERSION")}),
            snapshots: self
                .snapshots(client, &params.initial_subscriptions.unwrap_or_default())
                .await,
        })
    }

    pub(super) async fn reconnect(&mut self, params: Reconnect) -> Reply {
        let (mut names, mut missing) = (Vec::new(), Vec::new());
        for name in params.subscriptions {
            let exists = self.channels.exists(&name).await;
            if exists { &mut names } else { &mut missing }.push(name);
        }
        let client = &params.client_id;
        let hub = &self.channels.services.hub;
        self.outbox.hold();
        let reconnection = hub.reconnect(
            client,
            Arc::clone(&self.outbox),
            params.last_seen_server_seq,
            &names,
        );
        // This is the only error after which the editor initializes again.
        let reconnection =
            reconnection.ok_or_else(|| RpcError::new(NOT_FOUND, "the client is unknown"))?;
        self.client = Some(client.clone());
        reply(&match reconnection {
            Reconnection::Replay(actions) => Reconnected::Replay { actions, missing },
            Reconnection::NeedsSnapshots => Reconnected::Snapshot {
                snapshots: self.snapshots(client, &names).await,
            },
        })
    }

    /// Subscribes to each channel that can be read. An unreadable channel must not fail the handshake.
    async fn snapshots(&self, client: &str, names: &[String]) -> Vec<Box<RawValue>> {
        let mut snapshots = Vec::new();
        for name in names {
            match self
                .snapshot(Subscriber {
                    client,
                    name,
                    turns: None,
                })
                .await
            {
                Ok(snapshot) => snapshots.push(snapshot),
                Err(error) => tracing::debug!(%error, "a channel is left out of a handshake"),
            }
        }
        snapshots
    }
}
