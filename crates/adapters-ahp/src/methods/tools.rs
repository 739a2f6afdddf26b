//! The `chatalog/*` methods that list and call the session tools.

use chatalog_app::ToolErrorKind;
use chatalog_domain::SessionLink;
use chatalog_domain::tools::Tool;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::error::RpcError;
use crate::services::Services;
use crate::wire::rpc::{Reply, reply};

#[derive(Deserialize)]
pub(super) struct CallTool {
    name: String,
    #[serde(default)]
    arguments: Value,
    caller: Option<SessionLink>,
}

pub(super) fn list(services: &Services) -> Reply {
    let describe = |tool: Tool| json!({"name": tool.name(), "description": tool.description(), "inputSchema": tool.input_schema()});
    let tools = services.app.tools(None).writes(services.tool_writes());
    reply(&json!({"tools": tools.offered().map(describe).collect::<Vec<_>>()}))
}

/// As in MCP, the failure of a tool is a result, since its text is meant for a model.
pub(super) async fn call(services: &Services, params: CallTool) -> Reply {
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
