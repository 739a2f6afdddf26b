//! The arguments of the commands that change something.

use std::path::PathBuf;

use chatalog::{NativeId, ProviderId};
use clap::{Args, Subcommand};

use super::SESSION;

#[derive(Debug, Args)]
pub(crate) struct CreateArgs {
    /// The session's agent, such as claude. Else `default_provider` in config.toml, else local, which has no agent
    #[arg(long, value_name = "NAME", value_parser = ProviderId::from_name)]
    pub(crate) provider: Option<ProviderId>,
    /// Its folder [default: the current one]
    #[arg(long, value_name = "DIR")]
    pub(crate) workspace: Option<PathBuf>,
    /// Give it no folder
    #[arg(long, conflicts_with = "workspace")]
    pub(crate) no_workspace: bool,
    /// Its title [default: the start of its first message]
    #[arg(long, allow_hyphen_values = true)]
    pub(crate) title: Option<String>,
    /// Its id, instead of a generated one. A session that has it is returned, with any title or folder that you give. If that was deleted, the deletion is lifted
    #[arg(long)]
    pub(crate) id: Option<NativeId>,
    /// Send this as its first message
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    pub(crate) prompt: Option<String>,
    #[command(flatten)]
    pub(crate) turn: super::TurnArgs,
}

#[derive(Debug, Args)]
pub(crate) struct Sessions {
    /// Each a session's URI, a link, or the start or end of its id
    #[arg(required = true, value_name = "SESSION")]
    pub(crate) sessions: Vec<String>,
}

#[derive(Debug, Subcommand)]
#[command(defer = true)]
pub(crate) enum MetaCommand {
    /// List the registered keys, each with an example of its value
    Keys,
    /// Print one value of a session, or all
    Get {
        #[arg(help = SESSION)]
        session: String,
        /// The key [default: all that have a value]
        key: Option<String>,
    },
    /// Set a value. It wins over an imported one
    Set {
        #[arg(help = SESSION)]
        session: String,
        /// A registered key, or one of your own
        key: String,
        /// Text or JSON, as `chatalog meta keys` shows
        #[arg(allow_hyphen_values = true)]
        value: String,
    },
    /// Remove a value that was set, so that an imported one shows again
    Unset {
        #[arg(help = SESSION)]
        session: String,
        /// A registered key, or one of your own
        key: String,
    },
}

#[derive(Debug, Subcommand)]
#[command(defer = true)]
pub(crate) enum ChatCommand {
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
        chat: OneChat,
        /// Its new place, from 1
        #[arg(value_parser = super::from_one)]
        position: usize,
    },
    /// Add a peer chat that starts with another chat's turns, and print its link
    Fork {
        #[command(flatten)]
        chat: OneChat,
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
        chat: OneChat,
        /// The new title, of at most 1,024 characters
        #[arg(allow_hyphen_values = true)]
        title: String,
    },
    /// Delete a peer or subagent chat for good
    Remove {
        #[command(flatten)]
        chat: OneChat,
        /// Do not ask on a terminal
        #[arg(long, short)]
        yes: bool,
    },
}

#[derive(Debug, Args)]
pub(crate) struct OneChat {
    /// A chat's link, or a session as its URI or the start or end of its id
    pub(crate) session: String,
    /// The start or end of a chat's id, as `chatalog chat list` shows it [default: the link's chat, else the default one]
    #[arg(long, value_name = "ID")]
    pub(crate) chat: Option<String>,
}
