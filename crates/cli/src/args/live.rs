//! The arguments of the commands that run, record and compare turns.

use std::path::PathBuf;

use chatalog::ProviderId;
use clap::{Args, ValueEnum};

use super::OneChat;

#[derive(Debug, Args)]
pub(crate) struct SendArgs {
    #[command(flatten)]
    pub(crate) chat: OneChat,
    /// The message
    #[arg(id = "prompt", value_name = "TEXT", allow_hyphen_values = true)]
    pub(crate) text: String,
    #[command(flatten)]
    pub(crate) turn: TurnArgs,
}

#[derive(Debug, Args)]
pub(crate) struct TurnArgs {
    /// Print the reply as it comes, and let Ctrl-C cancel the turn. Otherwise it runs in the background
    #[arg(long, requires = "prompt")]
    pub(crate) wait: bool,
    /// How to answer the agent's requests for permission [default: ask]
    #[arg(long, value_name = "HOW", requires = "prompt")]
    pub(crate) approve: Option<Approving>,
    /// Send a message that starts with `/` as text. Otherwise the agent runs it as its own command
    #[arg(long, requires = "prompt")]
    pub(crate) as_text: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(crate) enum Approving {
    /// Ask with --wait on a terminal, and deny otherwise
    Ask,
    /// Grant all
    All,
    /// Deny all
    None,
}

#[derive(Debug, Args)]
pub(crate) struct RecordArgs {
    /// Whose output it is: copilot (--output-format json) or claude (--output-format stream-json)
    #[arg(long, value_name = "NAME", value_parser = recordable)]
    pub(crate) from: ProviderId,
    /// Also write the actions to this file, as JSON lines for `chatalog compare`
    #[arg(long, value_name = "FILE")]
    pub(crate) actions: Option<PathBuf>,
}

#[derive(Debug, Args)]
pub(crate) struct CompareArgs {
    /// A file that `chatalog record --actions` wrote
    #[arg(value_name = "A")]
    pub(crate) first: PathBuf,
    /// The file to compare it with
    #[arg(value_name = "B")]
    pub(crate) second: PathBuf,
    /// Also require the chats to interleave in the same way
    #[arg(long)]
    pub(crate) strict: bool,
}

fn recordable(name: &str) -> Result<ProviderId, &'static str> {
    let provider = ProviderId::from_name(name).ok();
    let provider = provider.filter(|it| chatalog::stream::Decoder::for_provider(it).is_some());
    provider.ok_or("expected copilot or claude")
}
