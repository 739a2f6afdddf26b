//! The arguments of the commands that offer the session tools.

use chatalog::Tool;
use clap::builder::PossibleValuesParser;
use clap::{Args, ValueEnum, value_parser};
use serde_json::Value;

#[derive(Debug, Args)]
pub(crate) struct ToolArgs {
    /// The tool
    #[arg(value_parser = PossibleValuesParser::new(Tool::ALL.iter().map(|it| it.name())))]
    pub(crate) name: String,
    /// Its arguments, as a JSON object
    #[arg(id = "arguments", value_name = "JSON", value_parser = str::parse::<Value>)]
    pub(crate) arguments: Option<Value>,
    #[command(flatten)]
    pub(crate) caller: Caller,
    /// Do not ask before a tool that changes something. Without a terminal such a tool needs this
    #[arg(long, short)]
    pub(crate) yes: bool,
}

#[derive(Debug, Args)]
pub(crate) struct McpArgs {
    /// Also offer the tools that create, message and delete. Approving them is up to the client
    #[arg(long)]
    pub(crate) allow_write: bool,
    /// Do not serve, but print the command that adds this server to a client, with the data directory and the agents' home variables
    #[arg(long, value_name = "CLIENT")]
    pub(crate) setup: Option<Client>,
    #[command(flatten)]
    pub(crate) caller: Caller,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(crate) enum Client {
    Claude,
    Codex,
    Copilot,
    Gemini,
    Opencode,
    Vscode,
}

#[derive(Debug, Args)]
pub(crate) struct Caller {
    /// Call as the agent of this chat, whose session is then the current one
    #[arg(long = "as", value_name = "CHAT_LINK")]
    pub(crate) chat: Option<String>,
    /// Let a result be this large, for a caller that takes more than the default of 17900
    #[arg(long, value_name = "BYTES", value_parser = value_parser!(u32).range(17_900..))]
    pub(crate) max_result_bytes: Option<u32>,
}
