//! `chatalog tool` and `chatalog mcp`.

use chatalog::{Config, OpenLink, Schedule, Tools, Writes};
use serde_json::json;

use super::Context;
use crate::args::{Caller, McpArgs, ToolArgs};
use crate::console::Console;
use crate::error::Result;

pub(super) async fn call(
    context: &Context,
    args: ToolArgs,
    console: &mut Console<'_>,
) -> Result<()> {
    let writes = if args.yes {
        Writes::Approved
    } else {
        Writes::Ask
    };
    let tools = tools(context, args.caller).await?.writes(writes);
    let result = (tools.call(&args.name, args.arguments.unwrap_or_default())).await?;
    if result.starts_with('{') {
        console.encoded_document(&result)?;
    } else {
        let mut document = json!({"result": result});
        if let Some(OpenLink { link, .. }) = OpenLink::in_result(&result) {
            (document["session"], document["openLink"]) = (json!(link.session()), json!(link));
        }
        console.result(&document, &result)?;
    }
    Ok(())
}

pub(super) async fn serve(context: &Context, args: McpArgs) -> Result<()> {
    let writes = if args.allow_write {
        Writes::Approved
    } else {
        Writes::Off
    };
    let tools = tools(context, args.caller).await?.writes(writes);
    let _upkeep = context.store.start_upkeep(Schedule::new());
    Ok(chatalog::serve_mcp(tools).await?)
}

async fn tools(context: &Context, caller: Caller) -> Result<Tools> {
    let tools = context.store.tools(match caller.chat {
        Some(reference) => Some(context.store.resolve(&reference).await?),
        None => None,
    });
    let tools = tools.max_result_bytes(caller.max_result_bytes.unwrap_or(0) as usize);
    // A mistake in the file need not stop the reading. It is reported when an agent is started.
    Ok(match Config::read(&context.data_dir) {
        Ok(config) => tools.default_provider(config.default_provider),
        Err(_) => tools,
    })
}
