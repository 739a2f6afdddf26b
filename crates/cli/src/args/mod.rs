//! The command line's grammar.

mod changes;
mod live;
mod reading;
mod tools;

use std::path::{self, Path, PathBuf};

use chatalog::{Cursor, FolderUri, ListQuery, ProviderId, StatusName, Timestamp};
use clap::error::ErrorKind;
use clap::{CommandFactory, Parser, Subcommand};

pub(crate) use changes::{ChatCommand, CreateArgs, MetaCommand, OneChat, Sessions};
pub(crate) use live::{Approving, CompareArgs, RecordArgs, SendArgs, TurnArgs};
pub(crate) use tools::{Caller, McpArgs, ToolArgs};

pub(crate) use self::reading::{ExportArgs, Format, ResumeArgs, ShowArgs};
use crate::error::{Failure, Result};
use crate::moment::Moment;

/// Lists and reads the history of all your coding agents.
///
/// Without a command, it imports what is new and then lists.
#[derive(Debug, Parser)]
#[command(
    name = "chatalog",
    bin_name = "chatalog",
    version,
    max_term_width = 100
)]
pub(crate) struct Args {
    #[command(subcommand)]
    pub(crate) command: Option<Command>,
    #[command(flatten)]
    pub(crate) list: ListArgs,
    #[command(flatten)]
    pub(crate) places: Places,
    /// Print one JSON document
    #[arg(long, global = true, help_heading = "Global options")]
    pub(crate) json: bool,
}

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Global options")]
pub(crate) struct Places {
    /// Where Chatalog keeps its data. Else CHATALOG_DATA_DIR, else the platform's data directory
    #[arg(long, global = true, value_name = "DIR")]
    #[expect(clippy::doc_markdown, reason = "this is help text")]
    pub(crate) data_dir: Option<PathBuf>,
    /// Look for the agents' files under this home only
    #[arg(long, global = true, value_name = "DIR")]
    pub(crate) home: Option<PathBuf>,
}

#[derive(Debug, Subcommand)]
pub(crate) enum Command {
    /// Find and import the sessions of Claude Code, Codex, Copilot, Gemini, opencode and VS Code
    Import(ImportArgs),
    /// List sessions, last modified first, without importing
    List(Box<ListArgs>),
    /// Find sessions by the words of their titles, prompts, replies, commands and paths
    Search(Box<SearchArgs>),
    /// Print a conversation
    Show(ShowArgs),
    /// Write a whole conversation out, as Markdown or JSON
    Export(ExportArgs),
    /// Reopen a session in its own agent, in its folder
    Resume(ResumeArgs),
    /// Create a session, and with --prompt start its agent
    Create(CreateArgs),
    /// Send a message to a chat's agent. If the chat is busy, the message waits its turn
    Send(SendArgs),
    /// Stop a chat's running turn. The messages behind it still run
    Cancel(OneChat),
    /// Run the messages that wait in a chat's queue, as after a crash
    RunQueue(OneChat),
    /// Store an agent's live JSON output from standard input as a session
    Record(RecordArgs),
    /// Compare two action files, and exit with 1 if they differ
    Compare(CompareArgs),
    /// Serve the session tools to an agent, over MCP on standard input and output
    Mcp(McpArgs),
    /// Call one session tool and print its result
    Tool(ToolArgs),
    /// Give a session a title, which no import replaces
    Rename {
        /// A URI, a link, or the start or end of an id. A chat's link renames that chat
        session: String,
        /// The title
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
        /// Do not ask
        #[arg(long, short)]
        yes: bool,
    },
    /// Read and write a session's metadata
    #[command(subcommand)]
    Meta(MetaCommand),
    /// List and change a session's chats
    #[command(subcommand)]
    Chat(ChatCommand),
    /// Keep a profile of VS Code in step, so that its older builds go on working
    #[cfg(feature = "legacy")]
    #[command(subcommand)]
    Legacy(crate::commands::legacy::LegacyCommand),
    /// Check the data directory, and exit with 1 if anything is wrong
    Doctor {
        /// Put right what can be. Damaged files are set aside, never deleted
        #[arg(long)]
        repair: bool,
    },
    /// Recreate the catalog from the sessions' own files
    Rebuild,
    /// Take a consistent copy of the data directory
    Backup {
        /// A folder that is empty or does not exist
        #[arg(value_name = "DIR")]
        folder: PathBuf,
    },
}

#[derive(Debug, clap::Args)]
pub(crate) struct ImportArgs {
    /// Import from this agent only: claude, codex, copilot, gemini or opencode
    #[arg(long, value_name = "NAME", value_delimiter = ',', value_parser = ProviderId::from_name)]
    pub(crate) provider: Vec<ProviderId>,
    /// Migrate the profile of VS Code in this user data directory, instead of those that are found
    #[cfg(feature = "legacy")]
    #[arg(long, value_name = "DIR")]
    pub(crate) vscode: Vec<PathBuf>,
    /// Go on importing whatever changes, until interrupted
    #[arg(long)]
    pub(crate) watch: bool,
    /// First lift the tombstone or exclusion of a session, so that it is imported again
    #[arg(long, value_name = "SESSION")]
    pub(crate) restore: Option<String>,
}

#[derive(Debug, clap::Args)]
pub(crate) struct SearchArgs {
    /// A session must have them all. '"two words"' is a phrase, and 'word*' a prefix
    #[arg(required = true, value_name = "WORDS")]
    words: Vec<String>,
    /// Show at most this many sessions
    #[arg(long, short = 'n', value_name = "N", value_parser = from_one, default_value = "50")]
    limit: usize,
    #[command(flatten)]
    filters: Filters,
}

#[derive(Debug, Default, PartialEq, clap::Args)]
pub(crate) struct ListArgs {
    /// List at most this many [default: 50]
    #[arg(long, short = 'n', value_name = "N", value_parser = from_one)]
    limit: Option<usize>,
    /// List all
    #[arg(long, conflicts_with = "limit")]
    all: bool,
    /// Continue after an earlier page
    #[arg(long)]
    cursor: Option<Cursor>,
    /// List archived sessions too
    #[arg(long)]
    include_archived: bool,
    #[command(flatten)]
    filters: Filters,
}

#[derive(Debug, Default, PartialEq, clap::Args)]
#[command(next_help_heading = "Filters")]
#[expect(clippy::struct_excessive_bools, reason = "each is a flag")]
struct Filters {
    /// Of this agent, such as claude, codex or copilot
    #[arg(long, value_name = "NAME", value_delimiter = ',', value_parser = ProviderId::from_name)]
    provider: Vec<ProviderId>,
    /// In this folder or below it
    #[arg(long, value_name = "DIR")]
    workspace: Option<PathBuf>,
    /// In the current folder or below it
    #[arg(long, conflicts_with = "workspace")]
    here: bool,
    /// With this status: idle, inProgress, inputNeeded, error or archived
    #[arg(long, value_delimiter = ',')]
    status: Vec<StatusName>,
    /// With activity that has not been seen
    #[arg(long)]
    unread: bool,
    /// That changed files
    #[arg(long)]
    with_changes: bool,
    /// That are linked to a pull request
    #[arg(long)]
    with_pull_request: bool,
    /// Begun at or after a date (2026-03-01) or an age (30m, 12h, 7d, 2w)
    #[arg(long, value_name = "WHEN")]
    created_after: Option<Moment>,
    /// Begun at or before a date or an age
    #[arg(long, value_name = "WHEN")]
    created_before: Option<Moment>,
    /// Active since a date or an age
    #[arg(long, value_name = "WHEN")]
    since: Option<Moment>,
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

impl ListArgs {
    pub(crate) fn into_query(self, now: Timestamp) -> Result<ListQuery> {
        let mut query = self.filters.into_query(now)?;
        query.filter.include_archived |= self.include_archived;
        query.after = self.cursor;
        Ok(match self.limit {
            _ if self.all => query.all(),
            Some(limit) => query.limit(limit),
            None => query,
        })
    }
}

impl SearchArgs {
    pub(crate) fn into_query(self, now: Timestamp) -> Result<chatalog::SearchQuery> {
        let query = chatalog::SearchQuery::new(self.words.join(" ")).limit(self.limit);
        Ok(query.filter(self.filters.into_query(now)?.filter))
    }
}

impl Filters {
    fn into_query(self, now: Timestamp) -> Result<ListQuery> {
        let mut query = self
            .status
            .into_iter()
            .fold(ListQuery::new(), ListQuery::status);
        let workspace = self.workspace.or(self.here.then(|| ".".into()));
        let filter = &mut query.filter;
        filter.providers = self.provider;
        filter.workspace = workspace.as_deref().map(folder).transpose()?;
        filter.unread = self.unread;
        filter.with_changes = self.with_changes;
        filter.with_pull_request = self.with_pull_request;
        filter.created_after = self.created_after.map(|it| it.resolve(now));
        filter.created_before = self.created_before.map(|it| it.resolve(now));
        filter.modified_since = self.since.map(|it| it.resolve(now));
        Ok(query)
    }
}

fn from_one(text: &str) -> std::result::Result<usize, &'static str> {
    let number = text.parse().ok().filter(|number| *number > 0);
    number.ok_or("expected a whole number, 1 or more")
}

/// Agents record a folder's real path. One that no longer exists is taken as it is written.
pub(crate) fn folder(given: &Path) -> Result<FolderUri> {
    let parse = |path: &Path| FolderUri::parse(&path.to_string_lossy());
    let folder = match given.canonicalize() {
        Ok(real) => parse(&real),
        Err(_) => parse(given).or_else(|cause| parse(&path::absolute(given).map_err(|_| cause)?)),
    };
    folder.map_err(Failure::Workspace)
}
