//! The commands. Each makes a call or two to the library, and hands the result to a view.

mod chat;
pub(crate) mod compare;
pub(crate) mod completions;
mod import;
#[cfg(feature = "legacy")]
mod legacy;
mod list;
mod meta;
mod record;
mod resume;
mod search;
mod send;
mod session;
mod setup;
mod show;
#[cfg(test)]
mod tests;
mod tools;
mod upkeep;

use std::path::PathBuf;

use chatalog::{Chatalog, Timestamp, keys};

use crate::args::{Args, Command, Sessions};
use crate::console::Console;
use crate::error::Result;

/// What every command works with.
pub(crate) struct Context {
    pub(crate) store: Chatalog,
    pub(crate) data_dir: PathBuf,
    pub(crate) now: Timestamp,
}

pub(crate) async fn run(context: &Context, args: Args, console: &mut Console<'_>) -> Result<()> {
    let mut flag =
        async |it: Sessions, change| session::flag(context, &it.sessions, change, console).await;
    match args.command {
        Some(Command::Import(args)) => import::run(context, args, console).await,
        Some(Command::List(args)) => list::run(context, *args, None, console).await,
        Some(Command::Search(args)) => search::run(context, *args, console).await,
        Some(Command::Export(args)) => show::export(context, args, console).await,
        Some(Command::Resume(args)) => resume::run(context, args, console).await,
        Some(Command::Show(args)) => show::run(context, args, console).await,
        Some(Command::Create(args)) => Box::pin(session::create(context, args, console)).await,
        Some(Command::Send(args)) => Box::pin(send::run(context, args, console)).await,
        Some(Command::Cancel(chat)) => send::cancel(context, chat, console).await,
        Some(Command::RunQueue(chat)) => send::run_queue(context, chat, console).await,
        Some(Command::Record(args)) => Box::pin(record::run(context, args, console)).await,
        Some(Command::Compare(args)) => compare::run(&args, console),
        Some(Command::Mcp(mcp)) => match mcp.setup {
            Some(client) => {
                setup::print(context, args.places.home.as_deref(), mcp, client, console)
            }
            None => Box::pin(tools::serve(context, mcp)).await,
        },
        Some(Command::Tool(args)) => tools::call(context, args, console).await,
        Some(Command::Rename { session, title }) => {
            session::rename(context, &session, &title, console).await
        }
        Some(Command::Archive(it)) => flag(it, (&keys::ARCHIVED, true, "Archived")).await,
        Some(Command::Unarchive(it)) => flag(it, (&keys::ARCHIVED, false, "Unarchived")).await,
        Some(Command::MarkRead(it)) => flag(it, (&keys::READ, true, "Marked as read")).await,
        Some(Command::MarkUnread(it)) => flag(it, (&keys::READ, false, "Marked as unread")).await,
        Some(Command::Delete { sessions, yes }) => {
            session::delete(context, &sessions.sessions, yes, console).await
        }
        Some(Command::Meta(command)) => meta::run(context, command, console).await,
        Some(Command::Chat(command)) => chat::run(context, command, console).await,
        #[cfg(feature = "legacy")]
        Some(Command::Legacy(command)) => legacy::run(context, command, console).await,
        Some(Command::Doctor { repair }) => upkeep::doctor(context, repair, console).await,
        Some(Command::Rebuild) => upkeep::rebuild(context, console).await,
        Some(Command::Backup { folder }) => upkeep::backup(context, &folder, console).await,
        Some(Command::Completions { shell }) => completions::run(shell, console),
        None => {
            let report = import::quietly(context, console).await?;
            list::run(context, args.list, Some(&report), console).await
        }
    }
}
