//! Serves the session tools over the Model Context Protocol. The tools know nothing of it.

mod input;
mod origin;
mod server;

use std::error::Error;

use chatalog_app::Tools;
use rmcp::ServiceExt;
use rmcp::service::ServerInitializeError;

/// The conversation with an MCP client broke down.
#[derive(Debug, thiserror::Error)]
#[error("the MCP connection failed: {0}")]
pub struct McpError(Box<dyn Error + Send + Sync>);

/// Serves `tools` on standard input and output until the client hangs up, and meanwhile
/// [keeps the catalog fresh](Tools::keep_fresh).
///
/// If `tools` have no caller, it is identified for each call from what the client provides. That
/// reads the variables `CLAUDE_CODE_SESSION_ID` and `COPILOT_AGENT_SESSION_ID`.
///
/// Nothing else may use those streams, or hold their locks.
pub async fn serve_mcp(tools: Tools) -> Result<(), McpError> {
    let refresh = tools.keep_fresh();
    let (input, relay) = input::mended();
    let serve = async {
        match server::Server(tools)
            .serve((input, tokio::io::stdout()))
            .await
        {
            Ok(running) => (running.waiting().await.map(drop)).map_err(|it| McpError(it.into())),
            Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
            Err(error) => Err(McpError(error.into())),
        }
    };
    tokio::select! {
        // The relay comes first, since its end also looks like a client that has hung up.
        biased;
        too_long = relay => Err(McpError(too_long.into())),
        served = Box::pin(serve) => served,
        never = refresh => match never {},
    }
}
