//! The top level of the command line, and the list of commands. Each command's module has its
//! arguments, examples and handler. Doc comments on arguments are the help, and
//! `docs/reference.md` is generated from them.

mod archive;
mod autoimport;
mod backup;
mod browse;
mod cancel;
mod chat;
mod compare;
mod completions;
mod create;
mod delete;
mod doctor;
mod export;
mod handoff;
mod help;
mod import;
mod legacy;
mod list;
mod mark;
mod mcp;
mod merge;
mod meta;
mod rebuild;
mod record;
mod rename;
mod resume;
mod revive;
mod run_queue;
mod search;
mod send;
mod serve;
mod show;
mod tag;
#[cfg(test)]
mod tests;
mod tool;
mod usage;

use std::env;
use std::ffi::OsString;
use std::path::PathBuf;

use chatalog::keys::{PINNED, READ};
use clap::error::ErrorKind;
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use crate::args::{ChatArgs, Sessions, examples};
use crate::console::Console;
use crate::context::Context;
use crate::database;
use crate::error::Result;

const EXAMPLES: &str = examples![
    "chatalog                   # import what is new, and list",
    "chatalog --here            # the same, for this folder",
    "chatalog search discount   # find a session",
    "chatalog show dec04840     # read one, by the id that lists show",
    "chatalog resume dec04840   # reopen it in its own agent",
];

/// Lists, searches and continues the sessions of all your coding agents. Without a command, it
/// imports what is new and then lists
#[derive(Debug, Parser)]
#[command(
    name = "chatalog",
    bin_name = "chatalog",
    version,
    max_term_width = help::MAX_WIDTH,
    after_help = EXAMPLES
)]
pub(crate) struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    list: list::Args,
    #[command(flatten)]
    pub(crate) dirs: Directories,
    /// Print one JSON document. Progress, warnings and errors go to standard error
    #[arg(long, global = true, help_heading = "Global options")]
    pub(crate) json: bool,
}

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Global options")]
pub(crate) struct Directories {
    /// Where Chatalog keeps its data. Else `CHATALOG_DATA_DIR`, else the platform's data directory
    #[arg(long, global = true, value_name = "DIR")]
    pub(crate) data_dir: Option<PathBuf>,
    /// Keep the sessions in PostgreSQL: `postgres://USER@HOST/DATABASE`, or `@FILE` to read that from a file. Else `CHATALOG_DATABASE_URL`
    #[arg(long, global = true, value_name = "URL")]
    pub(crate) database: Option<String>,
    /// Look for the agents' files under this home only, and ignore variables such as `CODEX_HOME`
    #[arg(long, global = true, value_name = "DIR")]
    pub(crate) home: Option<PathBuf>,
}

// The help lists the commands in this order, under the headings in `help.rs`.
#[derive(Debug, Subcommand)]
#[command(defer = true)]
enum Command {
    /// List sessions, last modified first, without importing
    List(Box<list::Args>),
    /// Find sessions by the words of their titles, prompts, replies, commands and paths
    Search(Box<search::Args>),
    /// Pick a session interactively: search as you type, read, and resume
    Browse(Box<browse::Args>),
    /// Print a conversation
    Show(show::Args),
    /// Print a whole conversation as Markdown, JSON or a web page, with the output of tools
    Export(export::Args),
    /// Report tokens and their cost
    Usage(Box<usage::Args>),
    #[command(about = import::about())]
    Import(import::Args),
    /// Reopen a session in its own agent, in its folder
    Resume(resume::Args),
    /// Continue a session in another agent, which gets a brief of it
    Handoff(handoff::Args),
    /// Write a transcript that its agent has deleted back, so that the session can be resumed
    Revive(revive::Args),
    /// Send a message to a chat's agent. If the chat is busy, the message waits its turn
    Send(send::Args),
    /// Create a session, and with --prompt start its agent
    Create(create::Args),
    /// Stop a chat's running turn. The messages behind it still run
    Cancel(ChatArgs),
    /// Run the messages that wait in a chat's queue, as after a crash
    RunQueue(run_queue::Args),
    /// Give a session a title, which no import replaces
    Rename(rename::Args),
    /// Mark sessions to keep at hand, which --pinned lists
    Pin(Sessions),
    /// Take the pins off sessions
    Unpin(Sessions),
    /// Add or remove a session's tags, which --tag lists by
    #[command(subcommand)]
    Tag(tag::Args),
    /// Hide sessions from the usual list
    Archive(Box<archive::Args>),
    /// List archived sessions again
    Unarchive(Box<archive::Args>),
    /// Mark sessions as read
    MarkRead(Sessions),
    /// Mark sessions as unread
    MarkUnread(Sessions),
    /// Delete sessions for good. The agents' own files stay as they are
    Delete(delete::Args),
    /// List and change a session's chats: its default one, peers beside it, and subagents
    #[command(subcommand)]
    Chat(chat::Args),
    /// Read and write a session's metadata
    #[command(subcommand)]
    Meta(meta::Args),
    /// Import every hour, through the system's scheduler, before the agents delete anything
    #[command(subcommand)]
    Autoimport(autoimport::Args),
    /// Take a consistent copy of the data directory, even while it is in use
    Backup(backup::Args),
    /// Add the sessions of another data directory or a backup
    Merge(merge::Args),
    /// Check the data directory, and exit with 1 if anything is wrong
    Doctor(doctor::Args),
    /// Recreate the catalog and the search index from the sessions' own files
    Rebuild,
    /// Serve the session tools to an agent, over MCP on standard input and output
    Mcp(mcp::Args),
    /// Serve every session to VS Code and other clients, over the Agent Host Protocol
    Serve(serve::Args),
    /// Call one session tool and print its result
    Tool(tool::Args),
    /// Store an agent's live JSON output from standard input as a session
    Record(record::Args),
    /// Compare two action files. Exit with 1 if they differ, and with 2 if one cannot be read
    Compare(compare::Args),
    /// Keep a profile of VS Code in step, so that its older builds go on working
    #[command(subcommand)]
    Legacy(legacy::Args),
    /// Print the script that completes commands and options in a shell
    Completions(completions::Args),
}

pub(crate) async fn run(context: &Context, args: Cli, console: &mut Console<'_>) -> Result<()> {
    let Some(command) = args.command else {
        let report = import::run_quietly(context, console).await?;
        return list::run(context, args.list, report.as_ref(), console).await;
    };
    let home = args.dirs.home.as_deref();
    let mut mark = async |args, change| mark::run(context, args, change, console).await;
    match command {
        Command::List(args) => list::run(context, *args, None, console).await,
        Command::Search(args) => search::run(context, *args, console).await,
        Command::Browse(args) => Box::pin(browse::run(context, *args, console)).await,
        Command::Show(args) => show::run(context, args, console).await,
        Command::Export(args) => export::run(context, args, console).await,
        Command::Usage(args) => usage::run(context, *args, console).await,
        Command::Import(args) => import::run(context, args, console).await,
        Command::Resume(args) => match &args.session {
            Some(session) => resume::run(&context.chat(session).await?, args.print, console).await,
            None => Box::pin(browse::run(context, args.into(), console)).await,
        },
        Command::Handoff(args) => Box::pin(handoff::run(context, args, console)).await,
        Command::Revive(args) => revive::run(context, args, console).await,
        Command::Send(args) => Box::pin(send::run(context, args, console)).await,
        Command::Create(args) => Box::pin(create::run(context, args, console)).await,
        Command::Cancel(args) => cancel::run(context, args, console).await,
        Command::RunQueue(args) => run_queue::run(context, args, console).await,
        Command::Rename(args) => rename::run(context, args, console).await,
        Command::Pin(args) => mark(args, (&PINNED, true, "Pinned")).await,
        Command::Unpin(args) => mark(args, (&PINNED, false, "Unpinned")).await,
        Command::Tag(args) => tag::run(context, args, console).await,
        Command::Archive(args) => archive::run(context, *args, true, console).await,
        Command::Unarchive(args) => archive::run(context, *args, false, console).await,
        Command::MarkRead(args) => mark(args, (&READ, true, "Marked as read")).await,
        Command::MarkUnread(args) => mark(args, (&READ, false, "Marked as unread")).await,
        Command::Delete(args) => delete::run(context, args, console).await,
        Command::Chat(args) => chat::run(context, args, console).await,
        Command::Meta(args) => meta::run(context, args, console).await,
        Command::Autoimport(args) => autoimport::run(context, args, home, console),
        Command::Backup(args) => backup::run(context, args, console).await,
        Command::Merge(args) => merge::run(context, args, console).await,
        Command::Doctor(args) => doctor::run(context, args, console).await,
        Command::Rebuild => rebuild::run(context, console).await,
        Command::Mcp(args) => Box::pin(mcp::run(context, args, home, console)).await,
        Command::Serve(args) => Box::pin(serve::run(context, args, console)).await,
        Command::Tool(args) => tool::run(context, args, console).await,
        Command::Record(args) => Box::pin(record::run(context, args, console)).await,
        Command::Compare(args) => compare::run(&args, console),
        Command::Legacy(args) => legacy::run(context, args, console).await,
        Command::Completions(args) => completions::run(&args, Cli::command(), console),
    }
}

impl Cli {
    /// Parses the process's arguments, and exits on wrong usage or after printing help.
    pub(crate) fn from_command_line() -> Self {
        let words: Vec<_> = env::args_os().collect();
        Self::from_words(&words).unwrap_or_else(|error| error.exit())
    }

    /// As in `clap`, a request for help is an error whose message is the help.
    fn from_words(words: &[OsString]) -> std::result::Result<Self, clap::Error> {
        let mut matches = match Self::command().try_get_matches_from(words) {
            // Parsing again keeps the cost of the grouped help out of every other run.
            Err(error) if error.kind() == ErrorKind::DisplayHelp => {
                help::with_groups(Self::command()).try_get_matches_from(words)?
            }
            parsed => parsed.map_err(database::hide_urls)?,
        };
        if database::has_url_as_path(&matches) {
            let message = "a database's URL was given where a path belongs; give it to --database";
            return Err(Self::command().error(ErrorKind::ValueValidation, message));
        }
        let args = Self::from_arg_matches_mut(&mut matches)?;
        if args.command.is_some() && args.list != list::Args::default() {
            let message = "a command's own options go after its name";
            return Err(Self::command().error(ErrorKind::ArgumentConflict, message));
        }
        Ok(args)
    }

    /// Runs the command if it needs no data directory.
    pub(crate) fn run_without_store(&self, console: &mut Console<'_>) -> Option<Result<()>> {
        match self.command.as_ref()? {
            Command::Compare(args) => Some(compare::run(args, console)),
            Command::Completions(args) => Some(completions::run(args, Self::command(), console)),
            _ => None,
        }
    }

    /// Whether the command imports in the background while it answers requests.
    pub(crate) fn is_server(&self) -> bool {
        match &self.command {
            Some(Command::Mcp(_) | Command::Serve(_) | Command::Browse(_)) => true,
            Some(Command::Resume(args)) => args.session.is_none(),
            Some(Command::RunQueue(args)) => args.watch,
            _ => false,
        }
    }

    pub(crate) fn serves_stdio(&self) -> bool {
        matches!(&self.command, Some(Command::Serve(args)) if args.stdio)
    }

    /// Whether the command must run even if the catalog is missing or damaged.
    pub(crate) fn is_repair(&self) -> bool {
        matches!(self.command, Some(Command::Doctor(_) | Command::Rebuild))
    }

    /// Whether the data directory must already exist. Otherwise the command would create a mistyped
    /// directory, and report it as healthy and empty.
    pub(crate) fn needs_data(&self) -> bool {
        self.is_repair() || matches!(self.command, Some(Command::Backup(_)))
    }
}
