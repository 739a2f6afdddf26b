//! `chatalog create`.

use std::path::PathBuf;

use chatalog::{Config, NativeId, NewSession, ProviderId, keys};
use serde_json::json;

use super::send::{TurnArgs, dispatch};
use crate::args::{examples, folder};
use crate::console::Console;
use crate::context::Context;
use crate::error::Result;
use crate::view::outcome::warn_if_behind;

const EXAMPLES: &str = examples![
    "chatalog create --title Notes",
    "chatalog create --provider claude --prompt 'Fix the basket' --wait",
];

#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    /// The session's agent, such as claude. Else `default_provider` in config.toml, else local, which has no agent
    #[arg(long, value_name = "NAME", value_parser = ProviderId::from_name)]
    provider: Option<ProviderId>,
    /// Its folder [default: the current one]
    #[arg(long, value_name = "DIR")]
    workspace: Option<PathBuf>,
    /// Give it no folder
    #[arg(long, conflicts_with = "workspace")]
    no_workspace: bool,
    /// Its title [default: the start of its first message]
    #[arg(long, allow_hyphen_values = true)]
    title: Option<String>,
    /// Its id, instead of a generated one. A session that has it is returned, with any title or folder that you give. If that was deleted, the deletion is lifted
    #[arg(long)]
    id: Option<NativeId>,
    /// Send this as its first message, or with - what is on standard input
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    prompt: Option<String>,
    #[command(flatten)]
    turn: TurnArgs,
}

pub(super) async fn run(context: &Context, args: Args, console: &mut Console<'_>) -> Result<()> {
    let configured = || Config::read(&context.data_dir).map(|config| config.default_provider);
    let mut new = NewSession::new(args.provider.map_or_else(configured, Ok)?);
    new = match args.workspace {
        Some(path) => new.workspace(folder(&path)?),
        None if args.no_workspace => new.set(&keys::WORKSPACELESS, &true),
        None => new.default_workspace(folder(".".as_ref())?),
    };
    new = args.title.iter().fold(new, |new, title| new.title(title));
    new = args.id.into_iter().fold(new, NewSession::id);

    if let Some(text) = &args.prompt {
        let start = async |prompt| context.store.start_session(new, prompt).await;
        return dispatch(text, &args.turn, start, true, console).await;
    }
    let saved = context.store.create_session(new).await?;
    warn_if_behind(&saved.outcome, console);
    let uri = saved.value.uri();
    let provider = uri.provider();
    let has_no_agent = |config: Config| config.agent(provider).is_none();
    if *provider != ProviderId::local() && Config::read(&context.data_dir).is_ok_and(has_no_agent) {
        let note = format!("`{provider}` has no agent, so this session cannot be sent messages.");
        console.note(&note);
    }
    let document = json!({"session": uri, "openLink": uri.link()});
    Ok(console.result(&document, &uri.to_string())?)
}
