//! `chatalog handoff`.

use std::io::Write;

use chatalog::{ChatHandle, ProviderId};
use serde_json::json;

use super::send::{TurnArgs, dispatch};
use super::{import, resume};
use crate::args::{ChatArgs, examples};
use crate::console::Console;
use crate::context::Context;
use crate::error::{Failure, Result};
use crate::platform::{Interrupts, create_private};

const EXAMPLES: &str = examples![
    "chatalog handoff dec04840 --to codex",
    "chatalog handoff dec04840 --to claude --prompt 'Go on' --wait",
    "chatalog handoff dec04840 --print",
];

#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    #[command(flatten)]
    chat: ChatArgs,
    /// The agent that takes over, such as codex
    #[arg(long, value_name = "PROVIDER", value_parser = ProviderId::from_name, required_unless_present = "print")]
    to: Option<ProviderId>,
    /// Send this after the brief, or with - what is on standard input. Otherwise the agent's own interface opens
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    prompt: Option<String>,
    /// Only print the brief, as --json without --prompt does too
    #[arg(long, conflicts_with = "prompt")]
    print: bool,
    #[command(flatten)]
    turn: TurnArgs,
}

pub(super) async fn run(context: &Context, args: Args, console: &mut Console<'_>) -> Result<()> {
    let chat = args.chat.find(context).await?;
    // A handoff often comes right after the last turn, which no import has seen yet.
    import::run_quietly(context, console).await?;
    match (args.to, args.prompt) {
        (Some(provider), Some(text)) => {
            let start = async |prompt| chat.hand_off(provider, prompt).await;
            dispatch(&text, &args.turn, start, true, console).await
        }
        (to, _) => without_prompt(context, &chat, to.filter(|_| !args.print), console).await,
    }
}

/// Opens the interface of the agent that takes over, or without an agent prints the brief.
pub(super) async fn without_prompt(
    context: &Context,
    chat: &ChatHandle,
    to: Option<ProviderId>,
    console: &mut Console<'_>,
) -> Result<()> {
    match to {
        _ if console.json => Ok(console.document(&json!({"brief": chat.brief().await?}))?),
        None => Ok(console.verbatim(&chat.brief().await?)?),
        Some(provider) => {
            let ended = open_interface(chat, &provider).await;
            import::run_quietly(context, console).await?;
            ended
        }
    }
}

/// Runs the agent's own interface. The brief's file is removed when the agent ends.
async fn open_interface(chat: &ChatHandle, provider: &ProviderId) -> Result<()> {
    let brief = chat.brief().await?;
    // Ctrl-C is for the agent, and must not end this process before it removes the file.
    let _interrupts = Interrupts::catch().map_err(Failure::System)?;
    let folder = tempfile::TempDir::with_prefix("chatalog-").map_err(Failure::Brief)?;
    let path = folder.path().join("brief.md");
    create_private(&path)
        .and_then(|mut file| file.write_all(brief.as_bytes()))
        .map_err(Failure::Brief)?;

    let start = chat.handoff_command(provider, &path).await?;
    match resume::command(&start)?.status() {
        Ok(status) if status.success() => Ok(()),
        Ok(status) => Err(Failure::Exited(start.program, status)),
        Err(error) => Err(Failure::NoAgent(start.program, error)),
    }
}
