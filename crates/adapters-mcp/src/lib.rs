//! Serves the session tools over the Model Context Protocol. The tools do not depend on MCP.

mod input;
mod origin;
mod server;

use std::error::Error;

use chatalog_app::Tools;
use futures_util::future::BoxFuture;
use rmcp::ServiceExt;
use rmcp::service::ServerInitializeError;

/// The connection to an MCP client failed.
#[derive(Debug, thiserror::Error)]
#[error("the MCP connection failed: {0}")]
pub struct McpError(Box<dyn Error + Send + Sync>);

/// Serves `tools` on stdin and stdout until the client disconnects, and meanwhile
/// [keeps the catalog fresh](Tools::keep_fresh).
///
/// If `tools` has no calling chat, the caller is identified for each call, from the request and
/// the environment variables `CLAUDE_CODE_SESSION_ID` and `COPILOT_AGENT_SESSION_ID`.
///
/// Nothing else may use stdin or stdout, or hold their locks.
pub async fn serve_mcp(tools: Tools) -> Result<(), McpError> {
    boxed_server(tools).await
}

/// Boxing compiles the protocol's generic code in this crate, and not in the caller's.
fn boxed_server(tools: Tools) -> BoxFuture<'static, Result<(), McpError>> {
    Box::pin(serve(tools))
}

async fn serve(tools: Tools) -> Result<(), McpError> {
    let refresh = tools.keep_fresh();
    let (input, relay) = input::repaired_stdin();
    let serve = async {
        let transport = (input, tokio::io::stdout());
        match server::Server(tools).serve(transport).await {
            Ok(running) => (running.waiting().await.map(drop)).map_err(|it| McpError(it.into())),
            Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
            Err(error) => Err(McpError(error.into())),
        }
    };
    tokio::select! {
        // Poll the relay first: to the server, a failed relay looks like a normal disconnect.
        biased;
        too_long = relay => Err(McpError(too_long.into())),
        served = Box::pin(serve) => served,
        never = refresh => match never {},
    }
}
