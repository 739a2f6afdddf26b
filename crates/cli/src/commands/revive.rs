//! `chatalog revive`, and the offer to revive that `resume` and `send` make.

use std::path::{Path, PathBuf};

use chatalog::{ChatHandle, FolderUri, ReviveOptions, Revived, TranscriptState};

use crate::args::{ChatArgs, examples, folder};
use crate::console::{Console, PLAIN};
use crate::context::Context;
use crate::error::{Failure, Result};

const EXAMPLES: &str = examples![
    "chatalog revive dec04840",
    "chatalog revive dec04840 --workspace ~/shop   # merged from another machine",
];

#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    #[command(flatten)]
    chat: ChatArgs,
    /// The session's folder from now on, if its own is not on this machine
    #[arg(long, value_name = "DIR")]
    workspace: Option<PathBuf>,
    /// Write the version of the transcript that is this many before the latest
    #[arg(long, value_name = "COUNT", default_value_t = 0)]
    earlier: usize,
}

pub(super) async fn run(context: &Context, args: Args, console: &mut Console<'_>) -> Result<()> {
    let chat = args.chat.find(context).await?;
    let mut options = ReviveOptions::new().earlier(args.earlier);
    if let Some(path) = &args.workspace {
        if !path.is_dir() {
            return Err(Failure::NoWorkspace(path.clone()));
        }
        options = options.workspace(folder(path)?);
        // The agent may have the transcript in another folder, with turns that no import has seen.
        if chat.transcript_state().await? == TranscriptState::Available {
            super::import::run_quietly(context, console).await?;
        }
    }
    let revived = chat.revive(options).await?;
    console.warn_each(&revived.problems);
    if let Some(folder) = missing_folder(&chat).await? {
        console.warn(&format!("the session's folder {folder} does not exist. Create it, or revive again with --workspace."));
    }
    if console.json {
        return Ok(console.document(&revived)?);
    }
    for line in lines(&revived) {
        console.line(PLAIN, &line)?;
    }
    if let Some(path) = &args.workspace {
        console.line(
            PLAIN,
            &format!("The session's folder is now {}.", path.display()),
        )?;
    }
    Ok(())
}

async fn missing_folder(chat: &ChatHandle) -> Result<Option<String>> {
    let folder = chat.folders().await?.first().map(FolderUri::display_path);
    Ok(folder.filter(|it| !Path::new(it).is_dir()))
}

fn lines(revived: &Revived) -> Vec<String> {
    if revived.files.is_empty() {
        return vec!["The agent has a transcript, so nothing was written.".to_owned()];
    }
    revived
        .files
        .iter()
        .map(|it| format!("Wrote {}", it.display()))
        .collect()
}

/// Offers to revive a chat in this `state`. Fails if the agent is left without a transcript, or if the
/// person declines to go on with an outdated one.
pub(super) async fn offer(
    chat: &ChatHandle,
    state: TranscriptState,
    console: &mut Console<'_>,
) -> Result<()> {
    let question = "The agent no longer has this transcript. Write it back from Chatalog's copy?";
    match state {
        TranscriptState::Available => Ok(()),
        TranscriptState::Outdated => {
            let name = name(chat);
            console.warn(&format!("the agent's transcript lacks the latest turns. `chatalog revive {name}` says how to update it."));
            match console.confirm("Continue without them?")? {
                Some(false) => Err(Failure::Outdated),
                _ => Ok(()),
            }
        }
        TranscriptState::Revivable => {
            let is_moved = missing_folder(chat).await?.is_some();
            if is_moved || console.confirm(question)? != Some(true) {
                return Err(Failure::NeedsRevival {
                    chat: name(chat),
                    is_moved,
                });
            }
            let revived = chat.revive(ReviveOptions::new()).await?;
            console.warn_each(&revived.problems);
            for line in lines(&revived) {
                console.note(&line);
            }
            Ok(())
        }
        _ => Err(Failure::TranscriptLost(name(chat))),
    }
}

/// How a command names the chat.
fn name(chat: &ChatHandle) -> String {
    let link = chat.link();
    link.chat()
        .map_or_else(|| link.session().to_string(), |_| link.to_string())
}
