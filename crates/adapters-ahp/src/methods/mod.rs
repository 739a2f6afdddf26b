//! A client's requests and notifications.

mod following;
mod handshake;
mod metadata;
mod recordings;
mod sdk_stores;
mod sessions;
mod store;
mod tools;

use std::sync::Arc;

use ahp_types::commands::{FetchTurnsParams, SubscribeParams};
use ahp_types::errors::json_rpc_error_codes::INVALID_REQUEST;
use serde::{Deserialize, Serialize};
use serde_json::json;
use serde_json::value::RawValue;

use self::following::Followers;
use self::recordings::Recordings;
use crate::channels::{Channels, Subscriber};
use crate::error::RpcError;
use crate::hub::{Dispatch, Origin};
use crate::limits;
use crate::outbox::Outbox;
use crate::wire::rpc::{Reply, Request, Target, reply};

/// Handles the messages of one connection.
pub(crate) struct Handler {
    channels: Arc<Channels>,
    outbox: Arc<Outbox>,
    /// The client's id, from the handshake on.
    client: Option<String>,
    recordings: Recordings,
    followers: Followers,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct DispatchParams {
    channel: String,
    client_seq: i64,
    action: Box<RawValue>,
}

impl Handler {
    pub(crate) fn new(channels: Arc<Channels>, outbox: Arc<Outbox>) -> Self {
        Self {
            channels,
            recordings: Recordings::default(),
            followers: Followers::new(Arc::clone(&outbox)),
            outbox,
            client: None,
        }
    }

    pub(crate) async fn handle(&mut self, request: &Request) -> Reply {
        let method = request.method.as_str();
        let Some(client) = &self.client else {
            return match method {
                "initialize" => self.initialize(request.params()?).await,
                "reconnect" => self.reconnect(request.params()?).await,
                _ => Err(RpcError::new(INVALID_REQUEST, "send `initialize` first")),
            };
        };
        let channels = &*self.channels;
        match method {
            "initialize" | "reconnect" => {
                Err(RpcError::new(INVALID_REQUEST, "the handshake is over"))
            }
            "subscribe" => self.subscribe(client, request.params()?).await,
            "unsubscribe" => self.unsubscribe(client, request.params()?).await,
            "dispatchAction" => self.dispatch(client, request.params()?).await,
            "fetchTurns" => {
                let FetchTurnsParams {
                    channel, cursor, ..
                } = request.params()?;
                channels
                    .chat(&channel)
                    .await?
                    .fetch_turns(client, cursor.as_deref())
                    .await?;
                reply(&json!({}))
            }
            "listSessions" => sessions::list(channels, request.params()?).await,
            "createSession" => sessions::create(channels, client, request.params()?).await,
            "disposeSession" => sessions::dispose(channels, request.params()?).await,
            "createChat" => Box::pin(sessions::create_chat(channels, request.params()?)).await,
            "disposeChat" => sessions::dispose_chat(channels, request.params()?).await,
            // No client's settings may widen what an agent can do, so there are none.
            "resolveSessionConfig" => {
                reply(&json!({"schema": {"type": "object", "properties": {}}, "values": {}}))
            }
            _ => Box::pin(self.handle_own(request)).await,
        }
    }

    /// Handles the `chatalog/*` methods.
    async fn handle_own(&mut self, request: &Request) -> Reply {
        let unknown = || RpcError::no_method(&request.method);
        let method = request
            .method
            .strip_prefix("chatalog/")
            .ok_or_else(unknown)?;
        let channels = &*self.channels;
        let services = &*channels.services;
        let app = &services.app;
        match method {
            "listSessions" => reply(&app.search.list(request.params()?).await?),
            "search" => reply(&app.search.search(request.params()?).await?),
            "usage" => reply(&app.accounting.usage(request.params()?).await?),
            "read" => store::read(services, request.params()?).await,
            "createSession" => store::create(services, request.params()?).await,
            "deleteSession" => store::delete(services, request.params()?).await,
            "appendTurn" => store::append_turn(services, request.params()?).await,
            "send" => store::send(services, request.params()?).await,
            "cancel" => store::cancel(services, request.params()?).await,
            "startRecording" => self.recordings.start(services, request.params()?).await,
            "feed" => self.recordings.feed(request.params()?).await,
            "finishRecording" => self.recordings.finish(request.params()?).await,
            "followList" => self.followers.list(services, request.params()?).await,
            "followChat" => self.followers.chat(services, request.params()?).await,
            "followTurn" => self.followers.turn(services, request.params()?).await,
            "unfollow" => self.followers.stop(&request.params()?),
            "getMetadata" => metadata::get(channels, request.params()?).await,
            "setMetadata" => metadata::set(channels, request.params()?).await,
            "setHostValues" => metadata::set_host_values(channels, request.params()?).await,
            "listTools" => tools::list(services),
            "callTool" => tools::call(services, request.params()?).await,
            _ => match method.split_once('/') {
                Some(("claude", method)) => sdk_stores::claude(services, method, request).await,
                Some(("openai", method)) => sdk_stores::openai(services, method, request).await,
                _ => Err(unknown()),
            },
        }
    }

    /// Ends the client's recordings. Its subscriptions are kept for a while, in case it reconnects.
    pub(crate) async fn disconnect(mut self) {
        self.recordings.finish_all().await;
        let Self {
            channels,
            outbox,
            client,
            ..
        } = self;
        let (Some(client), channels) = (client, Arc::downgrade(&channels)) else {
            return;
        };
        tokio::spawn(async move {
            tokio::time::sleep(limits::RECONNECT_TIME).await;
            if let Some(channels) = channels.upgrade()
                && channels.services.hub.forget(&client, &outbox)
            {
                channels.remove_client(&client, None).await;
            }
        });
    }

    async fn subscribe(&self, client: &str, params: SubscribeParams) -> Reply {
        #[derive(Serialize)]
        struct Subscribed {
            snapshot: Box<RawValue>,
        }
        let turns = params
            .view
            .and_then(|it| it.turns)
            .map(|it| it.max(0).try_into().unwrap_or(u32::MAX));
        reply(&Subscribed {
            snapshot: self
                .snapshot(Subscriber {
                    client,
                    name: &params.channel,
                    turns,
                })
                .await?,
        })
    }

    async fn snapshot(&self, subscriber: Subscriber<'_>) -> Reply {
        let channel = self.channels.find(subscriber.name).await?;
        self.outbox.hold();
        channel.subscribe(subscriber).await
    }

    async fn unsubscribe(&self, client: &str, target: Target) -> Reply {
        let channel = self
            .channels
            .services
            .hub
            .unsubscribe(client, &target.channel);
        if let Some(session) = channel.and_then(|it| it.parse().ok()) {
            self.channels.remove_client(client, Some(&session)).await;
        }
        reply(&())
    }

    async fn dispatch(&self, client: &str, params: DispatchParams) -> Reply {
        let DispatchParams {
            channel: name,
            client_seq,
            action,
        } = params;
        let found = self.channels.find(&name).await;
        let origin = Origin {
            client_id: client.to_owned(),
            client_seq,
            name: name.clone(),
        };
        // A line break in JSON is only layout, and must not reach a client that reads lines.
        let action = RawValue::from_string(action.get().replace(['\n', '\r'], " "))?;
        let dispatch = Dispatch { origin, action };
        let services = &self.channels.services;
        match found {
            Ok(channel) => channel.dispatch(services, dispatch).await,
            // The protocol has no answer for an action on an unknown channel.
            Err(error) if error.is_not_found() && !services.hub.is_subscribed(client, &name) => {
                return Err(error);
            }
            Err(error) => services.hub.reject(&name, dispatch, &error.to_string()),
        }
        reply(&())
    }
}
