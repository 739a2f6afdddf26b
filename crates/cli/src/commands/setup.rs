//! `chatalog mcp --setup`.

use std::collections::BTreeMap;
use std::env;
use std::fs::canonicalize;
use std::path::Path;

use serde_json::json;

use super::Context;
use crate::args::{Client, McpArgs};
use crate::console::Console;
use crate::error::{Failure, Result};
use crate::relaunch::{self, Server};

pub(super) fn print(
    context: &Context,
    home: Option<&Path>,
    args: McpArgs,
    client: Client,
    console: &mut Console<'_>,
) -> Result<()> {
    let places = relaunch::places(&context.data_dir, home);
    let mut server =
        Server::new(&places, args.caller.chat, args.allow_write).ok_or(Failure::NotUnicode)?;
    let limit = args.caller.max_result_bytes;
    (server.args).extend(limit.map(|bytes| format!("--max-result-bytes={bytes}")));
    let words = command(client, program()?, server);
    let line =
        shlex::try_join(words.iter().map(String::as_str)).map_err(|_| Failure::NotUnicode)?;
    let document = json!({"program": words.first(), "args": words.get(1..)});
    Ok(console.result(&document, &line)?)
}

/// This program's name if the `PATH` leads to it, because its path can change with an upgrade.
fn program() -> Result<String> {
    let own = env::current_exe()
        .and_then(canonicalize)
        .map_err(Failure::System)?;
    let found = which::which("chatalog").ok();
    if found.is_some_and(|path| canonicalize(path).is_ok_and(|path| path == own)) {
        return Ok("chatalog".to_owned());
    }
    (own.into_os_string().into_string()).map_err(|_| Failure::NotUnicode)
}

/// The words of the client's own command for adding a server.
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
            return vec![
                "code".to_owned(),
                "--add-mcp".to_owned(),
                server.to_string(),
            ];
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
