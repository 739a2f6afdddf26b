//! `chatalog tag`.

use chatalog::Tag;
use chatalog::keys::TAGS;
use serde_json::json;

use crate::args::{SESSION, examples};
use crate::console::Console;
use crate::context::Context;
use crate::error::Result;
use crate::view::outcome::warn_if_behind;
use crate::view::table::label;

const EXAMPLES: &str = examples![
    "chatalog tag add dec04840 bug review",
    "chatalog list --tag bug",
];

#[derive(Debug, clap::Subcommand)]
#[command(defer = true, after_help = EXAMPLES)]
pub(super) enum Args {
    /// Give a session tags
    Add(Tags),
    /// Take tags off a session
    Remove(Tags),
}

#[derive(Debug, clap::Args)]
pub(super) struct Tags {
    #[arg(help = SESSION)]
    session: String,
    /// Each up to 64 characters, without spaces or commas
    #[arg(required = true, value_name = "TAG")]
    tags: Vec<Tag>,
}

pub(super) async fn run(context: &Context, args: Args, console: &mut Console<'_>) -> Result<()> {
    let (Args::Add(given) | Args::Remove(given)) = &args;
    let session = context.session(&given.session).await?;
    let saved = session.modify(&TAGS, |tags| {
        let mut tags = tags.unwrap_or_default();
        match args {
            Args::Add(_) => tags.extend(given.tags.iter().cloned()),
            Args::Remove(_) => tags.retain(|it| !given.tags.contains(it)),
        }
        (!tags.is_empty()).then_some(tags)
    });
    warn_if_behind(&saved.await?.outcome, console);
    let row = session.row().await?;
    let tags: Vec<_> = row.tags.iter().map(|it| format!("#{it}")).collect();
    let tags = if tags.is_empty() {
        "(no tags)".to_owned()
    } else {
        tags.join(" ")
    };
    Ok(console.result(
        &json!({"sessions": [&row]}),
        &format!("{}  {tags}", label(&row)),
    )?)
}
