//! The command line's grammar. Its comments are the help, and `docs/reference.md` is made from them.

mod changes;
mod examples;
mod finding;
mod import;
mod live;
mod reading;
mod tools;
mod values;

use std::path::PathBuf;

use clap::error::ErrorKind;
use clap::{CommandFactory, Parser, Subcommand};
use clap_complete::Shell;

pub(crate) use changes::{ChatCommand, CreateArgs, MetaCommand, OneChat, Sessions};
pub(crate) use finding::{ListArgs, SearchArgs};
pub(crate) use import::ImportArgs;
#[cfg(feature = "legacy")]
pub(crate) use import::LegacyCommand;
pub(crate) use live::{Approving, CompareArgs, RecordArgs, SendArgs, TurnArgs};
pub(crate) use reading::{ExportArgs, Format, ResumeArgs, ShowArgs};
pub(crate) use tools::{Caller, Client, McpArgs, ToolArgs};
pub(crate) use values::folder;
use values::{SESSION, from_one};

/// Lists, searches and continues the sessions of all your coding agents. Without a command, it
/// imports what is new and then lists
#[derive(Debug, Parser)]
#[command(
    name = "chatalog",
    bin_name = "chatalog",
    version,
    max_term_width = 100,
    after_help = examples::TOP
)]
pub(crate) struct Args {
    #[command(subcommand)]
    pub(crate) command: Option<Command>,
    #[command(flatten)]
    pub(crate) list: ListArgs,
    #[command(flatten)]
    pub(crate) places: Places,
    /// Print one JSON document. Progress, warnings and errors go to standard error
    #[arg(long, global = true, help_heading = "Global options")]
    pub(crate) json: bool,
}

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Global options")]
pub(crate) struct Places {
    /// Where Chatalog keeps its data. Else `CHATALOG_DATA_DIR`, else the platform's data directory
    #[arg(long, global = true, value_name = "DIR")]
    pub(crate) data_dir: Option<PathBuf>,
    /// Look for the agents' files under this home only, and ignore variables such as `CODEX_HOME`
    #[arg(long, global = true, value_name = "DIR")]
    pub(crate) home: Option<PathBuf>,
}

#[derive(Debug, Subcommand)]
#[command(defer = true)]
pub(crate) enum Command {
    /// Find and import the sessions of Claude Code, Codex, Copilot, Gemini, OpenCode and VS Code
    #[command(after_help = examples::IMPORT)]
    Import(ImportArgs),
    /// List sessions, last modified first, without importing
    #[command(after_help = examples::LIST)]
    List(Box<ListArgs>),
    /// Find sessions by the words of their titles, prompts, replies, commands and paths
    #[command(after_help = examples::SEARCH)]
    Search(Box<SearchArgs>),
    /// Print a conversation
    #[command(after_help = examples::SHOW)]
    Show(ShowArgs),
    /// Print a whole conversation as Markdown or JSON, with the output of tools
    #[command(after_help = examples::EXPORT)]
    Export(ExportArgs),
    /// Reopen a session in its own agent, in its folder
    Resume(ResumeArgs),
    /// Create a session, and with --prompt start its agent
    #[command(after_help = examples::CREATE)]
    Create(CreateArgs),
    /// Send a message to a chat's agent. If the chat is busy, the message waits its turn
    #[command(after_help = examples::SEND)]
    Send(SendArgs),
    /// Stop a chat's running turn. The messages behind it still run
    Cancel(OneChat),
    /// Run the messages that wait in a chat's queue, as after a crash
    RunQueue(OneChat),
    /// Store an agent's live JSON output from standard input as a session
    #[command(after_help = examples::RECORD)]
    Record(RecordArgs),
    /// Compare two action files. Exit with 1 if they differ, and with 2 if one cannot be read
    #[command(after_help = examples::COMPARE)]
    Compare(CompareArgs),
    /// Serve the session tools to an agent, over MCP on standard input and output
    #[command(after_help = examples::MCP)]
    Mcp(McpArgs),
    /// Call one session tool and print its result
    #[command(after_help = examples::TOOL)]
    Tool(ToolArgs),
    /// Give a session a title, which no import replaces
    Rename {
        /// A session's URI, a link, or the start or end of its id. A chat's link renames that chat
        session: String,
        /// The new title, of at most 1,024 characters
        #[arg(allow_hyphen_values = true)]
        title: String,
    },
    /// Hide sessions from the usual list
    Archive(Sessions),
    /// List archived sessions again
    Unarchive(Sessions),
    /// Mark sessions as read
    MarkRead(Sessions),
    /// Mark sessions as unread
    MarkUnread(Sessions),
    /// Delete sessions for good. The agents' own files stay as they are
    Delete {
        #[command(flatten)]
        sessions: Sessions,
        /// Do not ask. Without a terminal this is required
        #[arg(long, short)]
        yes: bool,
    },
    /// Read and write a session's metadata
    #[command(subcommand, after_help = examples::META)]
    Meta(MetaCommand),
    /// List and change a session's chats: its default one, peers beside it, and subagents
    #[command(subcommand, after_help = examples::CHAT)]
    Chat(ChatCommand),
    /// Keep a profile of VS Code in step, so that its older builds go on working
    #[cfg(feature = "legacy")]
    #[command(subcommand)]
    Legacy(LegacyCommand),
    /// Check the data directory, and exit with 1 if anything is wrong
    Doctor {
        /// Put right what can be. Damaged files are set aside, never deleted
        #[arg(long)]
        repair: bool,
    },
    /// Recreate the catalog and the search index from the sessions' own files
    Rebuild,
    /// Take a consistent copy of the data directory, even while it is in use
    #[command(after_help = examples::BACKUP)]
    Backup {
        /// A folder that is empty or does not exist
        #[arg(value_name = "DIR")]
        folder: PathBuf,
    },
    /// Print the script that completes commands and options in a shell
    #[command(after_help = examples::COMPLETIONS)]
    Completions {
        /// The shell
        shell: Shell,
    },
}

impl Args {
    /// Parses the process's arguments, and exits on wrong usage or after printing help.
    pub(crate) fn from_command_line() -> Self {
        let args = Self::parse();
        if args.command.is_some() && args.list != ListArgs::default() {
            let message = "a command's own options go after its name";
            Self::command()
                .error(ErrorKind::ArgumentConflict, message)
                .exit();
        }
        args
    }

    /// Whether the command has to run although the catalog is lost.
    pub(crate) fn is_repair(&self) -> bool {
        matches!(
            self.command,
            Some(Command::Doctor { .. } | Command::Rebuild)
        )
    }

    /// Whether the command would make a mistyped data directory pass for a sound, empty one.
    pub(crate) fn needs_data(&self) -> bool {
        self.is_repair() || matches!(self.command, Some(Command::Backup { .. }))
    }
}
