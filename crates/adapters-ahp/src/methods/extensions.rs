//! The `chatalog/*` methods for metadata and the session tools.

use std::collections::BTreeMap;

use chatalog_app::{SessionUpdate, ToolErrorKind};
use chatalog_domain::SessionLink;
use chatalog_domain::tools::Tool;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::channels::Channels;
use crate::error::RpcError;
use crate::services::Services;
use crate::wire::rpc::{Reply, Target, reply};

#[derive(Deserialize)]
pub(super) struct SetMetadata {
    channel: String,
    /// The text of each key, or `None` to unset it.
    values: BTreeMap<String, Option<String>>,
}

#[derive(Deserialize)]
pub(super) struct CallTool {
    name: String,
    #[serde(default)]
    arguments: Value,
    caller: Option<SessionLink>,
}

pub(super) async fn metadata(channels: &Channels, target: Target) -> Reply {
    let session = channels.session(&target.channel).await?;
    reply(&json!({"metadata": session.handle.metadata().await?}))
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
    channels
        .session(&params.channel)
        .await?
        .handle
        .update(update)
        .await?;
    reply(&())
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
