//! `chatalog export`.

use super::show::read;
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
    let conversation = read(context, &args.session, None, console).await?;
    if console.json || args.format == Format::Json {
        console.document(&conversation)?;
    } else {
        console.verbatim(&conversation.markdown().to_string())?;
    }
    Ok(())
}
