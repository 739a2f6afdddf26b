//! The `chatalog/*` methods for metadata and the session tools.

use std::collections::BTreeMap;

use chatalog_app::{Session, SessionUpdate, ToolErrorKind};
use chatalog_domain::tools::Tool;
use chatalog_domain::{HostValues, SessionLink, keys};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::channels::{Channels, SPEC_SESSION};
use crate::error::{Result, RpcError};
use crate::services::Services;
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

#[derive(Deserialize)]
pub(super) struct CallTool {
    name: String,
    #[serde(default)]
    arguments: Value,
    caller: Option<SessionLink>,
}

pub(super) async fn metadata(channels: &Channels, target: Target) -> Reply {
    let session = session(channels, &target.channel).await?;
    reply(&json!({"metadata": session.metadata().await?}))
}

pub(super) async fn set_metadata(channels: &Channels, params: SetMetadata) -> Reply {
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

pub(super) fn list_tools(services: &Services) -> Reply {
    let describe = |tool: Tool| json!({"name": tool.name(), "description": tool.description(), "inputSchema": tool.input_schema()});
    let tools = services.app.tools(None).writes(services.tool_writes());
    reply(&json!({"tools": tools.offered().map(describe).collect::<Vec<_>>()}))
}

/// As in MCP, the failure of a tool is a result, since its text is meant for a model.
pub(super) async fn call_tool(services: &Services, params: CallTool) -> Reply {
    let tools = services
        .app
        .tools(params.caller)
        .writes(services.tool_writes());
    match tools.call(&params.name, params.arguments).await {
        Ok(text) => reply(&json!({"text": text, "isError": false})),
        Err(error) if matches!(error.kind(), ToolErrorKind::UnknownTool) => {
            Err(RpcError::invalid(error))
        }
        Err(error) => reply(&json!({"text": error.to_string(), "isError": true})),
    }
}
