//! `chatalog export`.

use chatalog::ExportFormat;

use super::show::warn_of_unreadable;
use crate::args::{SESSION, examples};
use crate::console::Console;
use crate::context::Context;
use crate::error::Result;

const EXAMPLES: &str = examples!["chatalog export dec04840 > session.md"];

#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    #[arg(help = SESSION)]
    session: String,
    /// The format
    #[arg(long, default_value = "md")]
    format: Format,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Format {
    /// Markdown
    #[value(alias = "markdown")]
    Md,
    /// The document of `show --json`
    Json,
}

pub(super) async fn run(context: &Context, args: Args, console: &mut Console<'_>) -> Result<()> {
    let is_json = console.json || args.format == Format::Json;
    let format = if is_json {
        ExportFormat::Json
    } else {
        ExportFormat::Markdown
    };
    let link = context.store.resolve(&args.session).await?;
    let mut export = context.store.export(&link, format).await?;
    warn_of_unreadable(export.unreadable_chats(), console);
    while let Some(piece) = export.next_piece().await? {
        if is_json {
            console.encoded_piece(&piece)?;
        } else {
            console.verbatim(&piece)?;
        }
    }
    if is_json {
        console.encoded_piece("\n")?;
    }
    Ok(())
}
