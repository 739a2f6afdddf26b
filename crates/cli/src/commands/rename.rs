//! `chatalog rename`.

use crate::console::Console;
use crate::context::Context;
use crate::error::Result;
use crate::view::outcome::warn_if_behind;

#[derive(Debug, clap::Args)]
pub(super) struct Args {
    /// A session's URI, a link, or the start or end of its id. A chat's link renames that chat
    session: String,
    /// The new title, of at most 1,024 characters
    #[arg(allow_hyphen_values = true)]
    title: String,
}

pub(super) async fn run(context: &Context, args: Args, console: &mut Console<'_>) -> Result<()> {
    let link = context.store.resolve(&args.session).await?;
    let session = context.store.session(link.session());
    let outcome = match link.chat() {
        Some(_) => context.store.chat(&link).rename(&args.title).await?,
        None => session.rename(&args.title).await?,
    };
    warn_if_behind(&outcome, console);
    let message = format!("Renamed to: {}", args.title);
    Ok(console.result(&session.row().await?, &message)?)
}
