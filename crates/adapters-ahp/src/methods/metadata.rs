//! The `chatalog/*` methods that read and change a session's metadata.

use std::collections::BTreeMap;

use chatalog_app::{Session, SessionUpdate};
use chatalog_domain::{HostValues, keys};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::channels::{Channels, SPEC_SESSION};
use crate::error::Result;
use crate::wire::rpc::{Reply, Target, reply};

#[derive(Deserialize)]
pub(super) struct SetMetadata {
    channel: String,
    /// The text of each key, or `None` to unset it.
    values: BTreeMap<String, Option<String>>,
}

#[derive(Deserialize)]
pub(super) struct SetHostValues {
    channel: String,
    /// The value of each key, or `null` to unset it.
    values: Map<String, Value>,
}

pub(super) async fn get(channels: &Channels, target: Target) -> Reply {
    let session = session(channels, &target.channel).await?;
    reply(&json!({"metadata": session.metadata().await?}))
}

pub(super) async fn set(channels: &Channels, params: SetMetadata) -> Reply {
    channels.services.require_writable()?;
    let update = params
        .values
        .into_iter()
        .fold(SessionUpdate::new(), |update, (key, text)| match text {
            Some(text) => update.set_text(&key, text),
            None => update.unset(&key),
        });
    session(channels, &params.channel)
        .await?
        .update(update)
        .await?;
    reply(&())
}

pub(super) async fn set_host_values(channels: &Channels, params: SetHostValues) -> Reply {
    channels.services.require_writable()?;
    let change = |old: Option<HostValues>| {
        let old = old.iter().flat_map(HostValues::iter);
        let mut values: Map<_, _> = old
            .map(|(name, it)| (name.to_owned(), it.clone()))
            .collect();
        values.extend(params.values);
        values.retain(|_, value| !value.is_null());
        // Every JSON object is a `HostValues`. Its limits are checked when it is set.
        serde_json::from_value(values.into()).ok()
    };
    session(channels, &params.channel)
        .await?
        .modify(&keys::HOST, change)
        .await?;
    reply(&())
}

async fn session(channels: &Channels, name: &str) -> Result<Session> {
    if name.split_once(':').is_some_and(|it| it.0 == SPEC_SESSION) {
        return Ok(channels.session(name).await?.handle.clone());
    }
    channels.services.session(name).await
}
