//! `chatalog mcp`.

use std::collections::BTreeMap;
use std::env;
use std::fs::canonicalize;
use std::path::Path;

use chatalog::{Schedule, Writes};
use serde_json::json;

use super::tool::{Caller, tools};
use crate::args::examples;
use crate::console::Console;
use crate::context::Context;
use crate::error::{Failure, Result};
use crate::relaunch::{self, Server};

const EXAMPLES: &str = examples![
    "chatalog mcp --setup claude",
    "chatalog mcp --setup codex --allow-write",
];

#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    /// Also offer the tools that create, message and delete. Approving them is up to the client
    #[arg(long)]
    allow_write: bool,
    /// Do not serve, but print the command that adds this server to a client, with the data directory and the agents' home variables
    #[arg(long, value_name = "CLIENT")]
    setup: Option<Client>,
    #[command(flatten)]
    caller: Caller,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Client {
    Claude,
    Codex,
    Copilot,
    Gemini,
    Opencode,
    Vscode,
}

pub(super) async fn run(
    context: &Context,
    args: Args,
    home: Option<&Path>,
    console: &mut Console<'_>,
) -> Result<()> {
    if let Some(client) = args.setup {
        return print_setup(context, home, args, client, console);
    }
    let writes = if args.allow_write {
        Writes::Approved
    } else {
        Writes::Off
    };
    let tools = tools(context, args.caller).await?.writes(writes);
    let _upkeep = context.store.start_upkeep(Schedule::new());
    Ok(chatalog::serve_mcp(tools).await?)
}

fn print_setup(
    context: &Context,
    home: Option<&Path>,
    args: Args,
    client: Client,
    console: &mut Console<'_>,
) -> Result<()> {
    let dirs = relaunch::store_args(context, home)?;
    let mut server =
        Server::new(&dirs, args.caller.chat, args.allow_write).ok_or(Failure::NotUnicode)?;
    let limit = args.caller.max_result_bytes;
    (server.args).extend(limit.map(|bytes| format!("--max-result-bytes={bytes}")));
    let words = command(client, program()?, server);
    let line =
        shlex::try_join(words.iter().map(String::as_str)).map_err(|_| Failure::NotUnicode)?;
    let document = json!({"program": words.first(), "args": words.get(1..)});
    Ok(console.result(&document, &line)?)
}

/// How a client should start this program: by name if `PATH` leads to it, because its full path can
/// change with an upgrade, and otherwise by its full path.
fn program() -> Result<String> {
    let own = env::current_exe().map_err(Failure::System)?;
    // The canonical path is only compared, since on Windows it has the unusual prefix `\\?\`.
    let real = canonicalize(&own).map_err(Failure::System)?;
    let found = which::which("chatalog").ok();
    if found.is_some_and(|path| canonicalize(path).is_ok_and(|path| path == real)) {
        return Ok("chatalog".to_owned());
    }
    (own.into_os_string().into_string()).map_err(|_| Failure::NotUnicode)
}

/// The client's command line for adding an MCP server.
fn command(client: Client, program: String, Server { args, env }: Server) -> Vec<String> {
    let start = match client {
        Client::Claude => "claude mcp add --scope user chatalog",
        Client::Codex => "codex mcp add chatalog",
        Client::Copilot => "copilot mcp add chatalog",
        Client::Gemini => "gemini mcp add --scope user chatalog",
        Client::Opencode => "opencode mcp add chatalog",
        Client::Vscode => {
            let env = BTreeMap::from_iter(env);
            let server = json!({"name": "chatalog", "command": program, "args": args, "env": env});
            return vec!["code".into(), "--add-mcp".into(), server.to_string()];
        }
    };
    let mut words: Vec<_> = start.split(' ').map(str::to_owned).collect();
    let env =
        (env.iter()).flat_map(|(name, value)| ["--env".to_owned(), format!("{name}={value}")]);
    // Gemini CLI takes only the server's arguments after `--`.
    if client == Client::Gemini {
        words.extend([program].into_iter().chain(env).chain(["--".to_owned()]));
    } else {
        words.extend(env.chain(["--".to_owned(), program]));
    }
    words.extend(args);
    words
}
