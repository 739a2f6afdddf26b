//! The command's errors, with the advice and the exit status for each.

use std::fmt::Display;
use std::io;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use chatalog::legacy::LegacyError;
use chatalog::{
    AgentErrorKind, AhpError, ConfigError, Error, InvalidValue, McpError, ProviderId, Refusal,
    StoreErrorKind, ToolError, ToolErrorKind,
};

use crate::console::Console;
use crate::schedule::ScheduleError;
use crate::view::text::count;

pub(crate) type Result<T> = std::result::Result<T, Failure>;

#[derive(Debug, thiserror::Error)]
pub(crate) enum Failure {
    #[error("{}", .0.with_cause())]
    Library(#[from] Error),
    #[error("{}", .0.with_cause())]
    Backup(Error),
    #[error("{}", .0.with_cause())]
    Merge(Error),
    #[error(transparent)]
    Config(#[from] ConfigError),
    #[error(transparent)]
    Tool(#[from] ToolError),
    #[error(transparent)]
    Mcp(#[from] McpError),
    #[error(transparent)]
    Ahp(#[from] AhpError),
    #[error("this command changes a whole session, and that names one chat")]
    ChatLink,
    #[error("there is no terminal to ask on")]
    Unconfirmed,
    #[error("the picker needs a terminal")]
    NoTerminal,
    #[error(transparent)]
    Picker(#[from] chatalog_tui::Error),
    #[error("no session was chosen")]
    NotChosen,
    #[error("nothing was deleted")]
    Declined,
    #[error("nothing was sent")]
    NotSent,
    #[error("the session has no value for `{0}`")]
    NoValue(String),
    #[error("{} found", count(*left, "problem"))]
    Unhealthy { left: usize, tried_repair: bool },
    #[error("some sessions are not in step yet")]
    Unsynchronised,
    #[error("{0}")]
    NotResumable(String),
    #[error("the agent no longer has the transcript")]
    NeedsRevival { chat: String, is_moved: bool },
    #[error("the agent's transcript is out of date")]
    Outdated,
    #[error("{} is not a folder", .0.display())]
    NoWorkspace(PathBuf),
    #[error("the agent no longer has the transcript, and it cannot be written back")]
    TranscriptLost(String),
    #[error("the session's folder {0} does not exist")]
    FolderMissing(String),
    #[error("cannot start `{0}`: {1}")]
    NoAgent(String, io::Error),
    #[error("`{0}` ended with {1}")]
    Exited(String, std::process::ExitStatus),
    #[error("cannot read the message from standard input: {0}")]
    Input(io::Error),
    #[error("cannot write the brief to a temporary file: {0}")]
    Brief(io::Error),
    #[error(transparent)]
    Schedule(#[from] ScheduleError),
    #[error("the workspace cannot be used: {0}")]
    Workspace(InvalidValue),
    #[error("a path is not Unicode, so a client's settings cannot hold it")]
    NotUnicode,
    #[error("this system has no default data directory")]
    NoDataDir,
    #[error("cannot use {} for the database's URL: {}", .0.display(), .1)]
    DatabaseFile(PathBuf, io::Error),
    #[error("a database's URL was given where a path belongs")]
    UrlAsPath,
    #[error("there is no data directory at {}", .0.display())]
    NoData(PathBuf),
    #[error("the turn failed: {0}")]
    Turn(String),
    #[error("the turn was cancelled")]
    Cancelled,
    #[error("interrupted")]
    Interrupted,
    #[error("the input holds no conversation")]
    NothingToRecord,
    #[error("the logs differ")]
    Different,
    #[error("{0}")]
    ActionFile(String),
    #[error("cannot write {}: {}", .0.display(), .1)]
    ActionsNotWritten(PathBuf, io::Error),
    #[error("cannot use {} for the token: {}", .0.display(), .1)]
    TokenFile(PathBuf, io::Error),
    #[error("the system refused a thread or a signal handler: {0}")]
    System(io::Error),
    #[error("cannot write the output: {0}")]
    Output(#[from] io::Error),
}

impl Failure {
    /// Fails if any problems are `left`.
    pub(crate) fn unless_healthy(left: usize, tried_repair: bool) -> Result<()> {
        match left {
            0 => Ok(()),
            _ => Err(Self::Unhealthy { left, tried_repair }),
        }
    }

    pub(crate) fn action_file(path: &Path, cause: impl Display) -> Self {
        Self::ActionFile(format!("{}: {cause}", path.display()))
    }

    pub(crate) fn report(&self, console: &mut Console<'_>) -> ExitCode {
        // A closed pipe is not a failure, as in `chatalog list | head`.
        if matches!(self, Self::Output(error) if error.kind() == io::ErrorKind::BrokenPipe) {
            return ExitCode::SUCCESS;
        }
        let message = self.to_string();
        // An agent's error can have further lines, such as its stderr. Print those as notes.
        let (first, rest) = match self {
            Self::Turn(_) | Self::Library(Error::Agent(_)) => {
                message.split_once('\n').unwrap_or((&message, ""))
            }
            _ => (&*message, ""),
        };
        console.error(first);
        rest.lines().for_each(|line| console.note(line));
        self.next_step().lines().for_each(|line| console.note(line));
        let is_misuse = match self {
            Self::Workspace(_)
            | Self::NoWorkspace(_)
            | Self::ActionFile(_)
            | Self::ChatLink
            | Self::Unconfirmed
            | Self::NoTerminal => true,
            Self::Library(error) => matches!(error, Error::NoReader { .. }),
            Self::Tool(error) => matches!(error.kind(), ToolErrorKind::InvalidArgument(_)),
            _ => false,
        };
        ExitCode::from(if is_misuse { 2 } else { 1 })
    }

    pub(crate) fn next_step(&self) -> String {
        let advice = match self {
            Self::Library(error) => return library_advice(error),
            Self::Backup(Error::Store(error)) | Self::Merge(Error::Store(error))
                if error.kind() == StoreErrorKind::Unreachable =>
            {
                store_advice(error.kind())
            }
            Self::Ahp(AhpError::Listen { .. }) => "Choose another address with --listen.",
            Self::Ahp(AhpError::EmptyToken) => "Remove the token file, and a new one is made.",
            Self::Unsynchronised => {
                "Clear up the problems that were reported, and run `chatalog legacy sync`."
            }
            Self::NeedsRevival { chat, is_moved } => {
                let moved = if *is_moved {
                    " Its folder is not here, so add --workspace DIR."
                } else {
                    ""
                };
                return format!("`chatalog revive {chat}` writes it back.{moved}");
            }
            Self::Outdated => "Nothing was changed.",
            Self::NoWorkspace(_) => "Give --workspace a folder that exists.",
            Self::TranscriptLost(chat) => {
                return format!("`chatalog handoff {chat} --to AGENT` continues the work.");
            }
            Self::Merge(_) => {
                "Give another data directory or a finished backup. A merge can be repeated."
            }
            Self::Ahp(_) => "Try again.",
            Self::Tool(error) => return tool_advice(error.kind()),
            Self::Mcp(_) => {
                "This command is for an MCP client to start. To call a tool yourself, use `chatalog tool`."
            }
            Self::Turn(_) => "What was said so far is kept. Send another message to go on.",
            Self::Interrupted => "Run `chatalog run-queue` again for the messages that still wait.",
            Self::NothingToRecord => {
                "Pipe in `copilot --output-format json` or `claude -p --output-format stream-json --verbose`."
            }
            Self::ActionFile(_) => {
                "Check the file's path. `chatalog record --actions FILE` writes such files."
            }
            Self::ActionsNotWritten(..) => {
                "Check that its disk has room. The session itself is stored."
            }
            Self::System(_) => "Check the limits on processes and open files.",
            Self::Backup(_) => {
                "Give an empty or new folder on a disk with room, or a backup of this data directory that nothing has changed."
            }
            Self::Config(_) => "Correct the file, or give --provider.",
            Self::ChatLink => {
                "Give the session's own URI. For one chat there are `chatalog chat rename` and `chatalog chat remove`."
            }
            Self::Unconfirmed => "Add --yes to delete without asking.",
            Self::NoTerminal => {
                "Find the session with `chatalog list` or `chatalog search`, and give its id to `chatalog resume`."
            }
            Self::NotSent => "Add --as-text to send it as an ordinary message.",
            Self::Declined
            | Self::Cancelled
            | Self::Different
            | Self::Exited(..)
            | Self::Picker(_)
            | Self::NotChosen => "",
            Self::Brief(_) => "Check the temporary folder, or add --prompt.",
            Self::Input(_) => "Give it as UTF-8 text.",
            Self::Schedule(_) => {
                "Correct that, or have a scheduler of your choice run `chatalog import`."
            }
            Self::NoValue(_) => "Run `chatalog meta get` without a key to see those that have one.",
            Self::Unhealthy { tried_repair, .. } if !tried_repair => {
                "Run `chatalog doctor --repair` to put right what can be."
            }
            Self::Unhealthy { .. } => "The messages above say what stands in the way.",
            Self::NotResumable(_) => "`chatalog handoff` can continue it in another agent.",
            Self::FolderMissing(_) => {
                "Create it, or set another with `chatalog meta set SESSION workingDirectories DIR`. Or add --print, and run the agent somewhere else."
            }
            Self::NoAgent(..) => "Install the agent, and check that it is on the PATH.",
            Self::Workspace(_) => "Give --workspace an absolute path.",
            Self::NotUnicode => "Check the data directory and variables such as CODEX_HOME.",
            Self::NoDataDir => "Give --data-dir, or set CHATALOG_DATA_DIR.",
            Self::UrlAsPath => "Give the URL to --database, without an @.",
            Self::DatabaseFile(..) | Self::TokenFile(..) => "Check the path and its permissions.",
            Self::NoData(_) => "Check --data-dir, or run `chatalog import` to make one.",
            Self::Output(_) => "Check where the output is going.",
        };
        advice.to_owned()
    }
}

fn library_advice(error: &Error) -> String {
    let advice = match error {
        Error::AmbiguousSession { matches, .. } => {
            let matches: Vec<_> = matches.iter().map(|uri| format!("  {uri}")).collect();
            let matches = matches.join("\n");
            return format!("Give more of the id, or one of these:\n{matches}");
        }
        Error::NoReader { available, .. } => {
            let names: Vec<_> = available.iter().map(ToString::to_string).collect();
            return format!("Choose from: {}.", names.join(", "));
        }
        Error::SessionNotFound { .. } | Error::InvalidId(_) => {
            "Run `chatalog` to import what is new and see the ids."
        }
        Error::SessionDeleted { session, .. } => {
            return format!(
                "`chatalog import --restore {session}` imports what its agent still has of it."
            );
        }
        Error::SessionExcluded { session, .. } => {
            return format!("`chatalog import --restore {session}` lifts the exclusion.");
        }
        Error::Legacy(error) => legacy_advice(error),
        Error::NotDeleted { .. } => "Give the URI or id that the session had.",
        Error::ChatNotFound { .. } | Error::AmbiguousChat { .. } => {
            "Run `chatalog chat list` on the session to see its chats."
        }
        Error::TurnNotFound { .. } => {
            "Run `chatalog show` on the chat to see its turns. A subagent or a peer is SESSION/CHAT."
        }
        Error::Invalid(_) | Error::BackingTaken { .. } => {
            "Nothing was changed. Correct that, and try again."
        }
        Error::Store(error) => store_advice(error.kind()),
        Error::Agent(error) => return agent_advice(error.kind()),
        Error::ChatBusy { .. } => "Stop the program that runs or records it, or wait for that.",
        Error::NotRevived { .. } => "No file was overwritten. Correct that, and revive it again.",
        _ => "Try again.",
    };
    advice.to_owned()
}

fn legacy_advice(error: &LegacyError) -> &'static str {
    match error {
        LegacyError::NotAProfile { .. } => {
            "Give VS Code's user data directory, such as ~/.config/Code."
        }
        LegacyError::UnsupportedEra { .. } => {
            "Nothing was written to it. `chatalog import` can still read it."
        }
        LegacyError::Disabled => "Build Chatalog with its `legacy` feature.",
        LegacyError::NotAttached => "Run `chatalog legacy attach DIR` first.",
        LegacyError::AlreadyAttached { .. } => "Run `chatalog legacy detach` first.",
        _ => "Check that profile and try again, or run `chatalog legacy detach`.",
    }
}

fn tool_advice(kind: &ToolErrorKind) -> String {
    let advice = match kind {
        ToolErrorKind::InvalidArgument(_) => "Correct that argument, and try again.",
        ToolErrorKind::NotApproved => "Add --yes to run it without asking.",
        ToolErrorKind::Refused(Refusal::Running) => "`chatalog delete` deletes it all the same.",
        ToolErrorKind::Refused(Refusal::NoCaller) => "Name that chat with --as.",
        ToolErrorKind::Failed(error) => match &**error {
            Error::Agent(error) => return agent_advice(error.kind()),
            Error::Store(error) => store_advice(error.kind()),
            _ => "`chatalog tool list_sessions` gives the sessions and their chats.",
        },
        _ => "Nothing was changed.",
    };
    advice.to_owned()
}

fn agent_advice(kind: AgentErrorKind) -> String {
    let built_in = ProviderId::built_in();
    let runnable = built_in.iter().filter(|it| it.has_default_agent());
    let advice = match kind {
        AgentErrorKind::NotConfigured => &format!(
            "Agents are set in config.toml in the data directory. Known without that are {}, for `create --provider`.",
            runnable
                .map(ProviderId::name)
                .collect::<Vec<_>>()
                .join(", ")
        ),
        AgentErrorKind::NotInstalled | AgentErrorKind::NeedsRevival => "Nothing was sent.",
        AgentErrorKind::NoFolder => {
            "Create the folder, or set another with `chatalog meta set SESSION workingDirectories`."
        }
        AgentErrorKind::NoHistory => {
            "Continue it with `chatalog handoff`, or start an empty chat with `chatalog chat add`."
        }
        AgentErrorKind::RunningElsewhere => "Wait for that turn to end, or stop it there.",
        _ => "Check that the agent starts on its own, and try again.",
    };
    advice.to_owned()
}

fn store_advice(kind: StoreErrorKind) -> &'static str {
    match kind {
        StoreErrorKind::Busy => "Try again when that process has finished.",
        StoreErrorKind::Missing | StoreErrorKind::Damaged => {
            "Run `chatalog doctor --repair` to recover what can be, or `chatalog rebuild` for the catalog alone."
        }
        StoreErrorKind::Incomplete => {
            "Run `chatalog rebuild`, or wait for the one that is running."
        }
        StoreErrorKind::UnfinishedBackup => {
            "Unless it is still being written, remove it and take another."
        }
        StoreErrorKind::OutOfMemory => "Raise the limit on its memory, and try again.",
        StoreErrorKind::Unreachable => {
            "Check the server, and --database or CHATALOG_DATABASE_URL. If a write was under way, look whether it was stored before you repeat it."
        }
        StoreErrorKind::LeaseLost => {
            "What was saved of the turn is kept. Send another message to go on."
        }
        StoreErrorKind::Unsupported => "This needs a shared database, which --database gives.",
        StoreErrorKind::Foreign => {
            "It was left as it is. Choose another --data-dir, or another schema for --database."
        }
        StoreErrorKind::TooNew => "The file was left as it is. Upgrade Chatalog.",
        _ => "Check the permissions and the free space there, or choose another --data-dir.",
    }
}
