//! The commands. Each makes a call or two to the library, and hands the result to a view.

mod import;
mod list;
mod show;
#[cfg(test)]
mod tests;

use std::path::PathBuf;

use chatalog::{Chatalog, Timestamp};

use crate::args::{Args, Command};
use crate::console::Console;
use crate::error::Result;

/// What every command works with.
pub(crate) struct Context {
    pub(crate) store: Chatalog,
    pub(crate) data_dir: PathBuf,
    pub(crate) now: Timestamp,
}

pub(crate) async fn run(context: &Context, args: Args, console: &mut Console<'_>) -> Result<()> {
    match args.command {
        Some(Command::Import(args)) => import::run(context, args, console).await,
        Some(Command::List(args)) => list::run(context, *args, None, console).await,
        Some(Command::Show(args)) => show::run(context, args, console).await,
        None => {
            let report = import::quietly(context, console).await?;
            list::run(context, args.list, Some(&report), console).await
        }
    }
}
