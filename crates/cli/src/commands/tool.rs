//! `chatalog tool`.

use chatalog::{Config, OpenLink, Tool, Tools, Writes};
use clap::builder::PossibleValuesParser;
use clap::value_parser;
use serde_json::{Value, json};

use crate::args::examples;
use crate::console::Console;
use crate::context::Context;
use crate::error::Result;

const EXAMPLES: &str = examples![
    r#"chatalog tool list_sessions '{"unread": true}'"#,
    r#"chatalog tool get_session_context '{"session": "claude:/1234"}'"#,
];

#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    /// The tool
    #[arg(value_parser = PossibleValuesParser::new(Tool::ALL.iter().map(|it| it.name())))]
    name: String,
    /// Its arguments, as a JSON object
    #[arg(id = "arguments", value_name = "JSON", value_parser = str::parse::<Value>)]
    arguments: Option<Value>,
    #[command(flatten)]
    caller: Caller,
    /// Do not ask before a tool that changes something. Without a terminal such a tool needs this
    #[arg(long, short)]
    yes: bool,
}

#[derive(Debug, clap::Args)]
pub(super) struct Caller {
    /// Call as the agent of this chat, whose session is then the current one
    #[arg(long = "as", value_name = "CHAT_LINK")]
    pub(super) chat: Option<String>,
    /// Let a result be this large, for a caller that takes more than the default of 17900
    #[arg(long, value_name = "BYTES", value_parser = value_parser!(u32).range(17_900..))]
    pub(super) max_result_bytes: Option<u32>,
}

pub(super) async fn run(context: &Context, args: Args, console: &mut Console<'_>) -> Result<()> {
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
            document["session"] = json!(link.session());
            document["openLink"] = json!(link);
        }
        console.result(&document, &result)?;
    }
    Ok(())
}

pub(super) async fn tools(context: &Context, caller: Caller) -> Result<Tools> {
    let tools = context.store.tools(match caller.chat {
        Some(reference) => Some(context.store.resolve(&reference).await?),
        None => None,
    });
    let tools = tools.max_result_bytes(caller.max_result_bytes.unwrap_or(0) as usize);
    // An invalid `config.toml` must not block the read-only tools. Starting an agent reports it.
    Ok(match Config::read(&context.data_dir) {
        Ok(config) => tools.default_provider(config.default_provider),
        Err(_) => tools,
    })
}
