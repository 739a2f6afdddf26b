//! `chatalog chat`.

use chatalog::{ChatHandle, ChatKind, NewChat, Saved, Session};
use serde_json::json;

use crate::args::{ChatArgs, SESSION, examples, parse_positive};
use crate::console::{Console, DIM, PLAIN};
use crate::context::Context;
use crate::error::{Failure, Result};
use crate::view::outcome::{warn_if_behind, warn_if_unfinished};
use crate::view::text::truncate;

const EXAMPLES: &str = examples![
    "chatalog chat fork dec04840 --at 1 --title 'Another way'",
    "chatalog chat list dec04840",
    "chatalog chat move dec04840 --chat b5b096a0 1   # an id from that list",
];

#[derive(Debug, clap::Subcommand)]
#[command(defer = true, after_help = EXAMPLES)]
pub(super) enum Args {
    /// Add an empty peer chat, and print its link
    Add {
        #[arg(help = SESSION)]
        session: String,
        /// Its title
        #[arg(long, allow_hyphen_values = true)]
        title: Option<String>,
    },
    /// List a session's chats
    List {
        #[arg(help = SESSION)]
        session: String,
    },
    /// Move a peer chat among the peers
    Move {
        #[command(flatten)]
        chat: ChatArgs,
        /// Its new place, from 1
        #[arg(value_parser = parse_positive)]
        position: usize,
    },
    /// Add a peer chat that starts with another chat's turns, and print its link
    Fork {
        #[command(flatten)]
        chat: ChatArgs,
        /// The last turn to copy: its id, or its number from 1 [default: the last]
        #[arg(long, value_name = "TURN")]
        at: Option<String>,
        /// The fork's title
        #[arg(long, allow_hyphen_values = true)]
        title: Option<String>,
    },
    /// Give a chat a title
    Rename {
        #[command(flatten)]
        chat: ChatArgs,
        /// The new title, of at most 1,024 characters
        #[arg(allow_hyphen_values = true)]
        title: String,
    },
    /// Delete a peer or subagent chat for good
    Remove {
        #[command(flatten)]
        chat: ChatArgs,
        /// Do not ask on a terminal
        #[arg(long, short)]
        yes: bool,
    },
}

pub(super) async fn run(context: &Context, args: Args, console: &mut Console<'_>) -> Result<()> {
    let titled = |title: Option<String>| title.into_iter().fold(NewChat::new(), NewChat::title);
    // `add` and `fork` print the new chat's link. The others print the updated list of chats.
    let chat = match args {
        Args::Add { session, title } => {
            let chat = context.chat(&session).await?;
            return print_new_chat(&chat.session().add_chat(titled(title)).await?, console);
        }
        Args::Fork { chat, at, title } => {
            let chat = chat.find(context).await?;
            let at = match at {
                Some(turn) => Some(chat.find_turn(&turn).await?),
                None => None,
            };
            return print_new_chat(&chat.fork(at.as_ref(), titled(title)).await?, console);
        }
        Args::List { session } => context.chat(&session).await?,
        Args::Move { chat, position } => {
            let chat = chat.find(context).await?;
            warn_if_behind(&chat.move_to(position - 1).await?, console);
            chat
        }
        Args::Rename { chat, title } => {
            let chat = chat.find(context).await?;
            warn_if_behind(&chat.rename(&title).await?, console);
            chat
        }
        Args::Remove { chat, yes } => {
            let chat = chat.find(context).await?;
            let question = format!("Delete the chat {} for good?", chat.id().short());
            if !yes && !chat.id().is_default() && console.confirm(&question)? == Some(false) {
                return Err(Failure::Declined);
            }
            warn_if_unfinished(&chat.remove().await?, console);
            chat
        }
    };
    list(chat.session(), console).await
}

fn print_new_chat(saved: &Saved<ChatHandle>, console: &mut Console<'_>) -> Result<()> {
    warn_if_behind(&saved.outcome, console);
    let chat = &saved.value;
    let document =
        json!({"session": chat.session().uri(), "chat": chat.id(), "openLink": chat.link()});
    Ok(console.result(&document, &chat.link().to_string())?)
}

async fn list(session: &Session, console: &mut Console<'_>) -> Result<()> {
    let chats = session.chats_with_titles().await?;
    if console.json {
        return Ok(console.document(&json!({"session": session.uri(), "chats": chats}))?);
    }
    let columns = console.screen.width.unwrap_or(usize::MAX);
    console.line(DIM, &truncate("ID        KIND      TITLE", columns))?;
    for (position, chat) in chats.iter().enumerate() {
        let kind = match chat.kind {
            ChatKind::Default => "default".to_owned(),
            ChatKind::Peer => format!("peer {position}"),
            _ => "subagent".to_owned(),
        };
        let title = chat.title.as_ref().map_or("", |title| title.as_str());
        let line = format!("{:8}  {kind:8}  {title}", chat.id.short());
        console.line(PLAIN, &truncate(line.trim_end(), columns))?;
    }
    Ok(())
}
