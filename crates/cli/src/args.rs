//! Arguments and values that several commands take.

use std::path::{self, Path};

use chatalog::{ChatHandle, FolderUri};
use clap::Args;

use crate::context::Context;
use crate::error::{Failure, Result};

/// The examples that end a command's help. A test checks that each is valid usage.
macro_rules! examples {
    ($($line:literal),+ $(,)?) => { concat!("Examples:", $("\n  ", $line),+) };
}
pub(crate) use examples;

/// The help for an argument that names a session.
pub(crate) const SESSION: &str = "A session's URI, a link, or the start or end of its id";

#[derive(Debug, Args)]
pub(crate) struct Sessions {
    /// Each a session's URI, a link, or the start or end of its id
    #[arg(required = true, value_name = "SESSION")]
    pub(crate) sessions: Vec<String>,
}

#[derive(Debug, Args)]
pub(crate) struct ChatArgs {
    /// A chat's link, or a session as its URI or the start or end of its id
    session: String,
    /// The start or end of a chat's id, as `chatalog chat list` shows it [default: the link's chat, else the default one]
    #[arg(long, value_name = "ID")]
    chat: Option<String>,
}

impl ChatArgs {
    pub(crate) async fn find(&self, context: &Context) -> Result<ChatHandle> {
        let linked = context.chat(&self.session).await?;
        match &self.chat {
            Some(fragment) => Ok(linked.session().find_chat(fragment).await?),
            None => Ok(linked),
        }
    }
}

pub(crate) fn parse_positive(text: &str) -> std::result::Result<usize, &'static str> {
    let number = text.parse().ok().filter(|number| *number > 0);
    number.ok_or("expected a whole number, 1 or more")
}

/// Resolves symbolic links, because agents record a folder's real path. A folder that no longer
/// exists is used as given.
pub(crate) fn folder(given: &Path) -> Result<FolderUri> {
    let parse = |path: &Path| FolderUri::try_from(path);
    let folder = match given.canonicalize() {
        Ok(real) => parse(&real),
        Err(_) => parse(given).or_else(|cause| parse(&path::absolute(given).map_err(|_| cause)?)),
    };
    folder.map_err(Failure::Workspace)
}
