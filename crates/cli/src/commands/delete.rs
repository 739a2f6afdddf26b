//! `chatalog delete`.

use chatalog::{Error, SessionUri};
use serde_json::json;

use crate::args::Sessions;
use crate::console::{Console, PLAIN};
use crate::context::Context;
use crate::error::{Failure, Result};
use crate::view::outcome::warn_if_unfinished;
use crate::view::table::label;

#[derive(Debug, clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    targets: Sessions,
    /// Do not ask. Without a terminal this is required
    #[arg(long, short)]
    yes: bool,
}

pub(super) async fn run(context: &Context, args: Args, console: &mut Console<'_>) -> Result<()> {
    let mut targets: Vec<(SessionUri, String)> = Vec::new();
    for reference in &args.targets.sessions {
        let named = async { Ok(context.session(reference).await?.row().await?) };
        let (session, name) = match named.await {
            Ok(row) => (row.session.clone(), label(&row)),
            // An excluded session has no row, but its data can still be deleted.
            Err(Failure::Library(Error::SessionExcluded { session, .. })) => {
                (session.clone(), session.to_string())
            }
            Err(failure) => return Err(failure),
        };
        if !targets.iter().any(|(other, _)| *other == session) {
            targets.push((session, name));
        }
    }
    if !args.yes {
        for (_, name) in &targets {
            console.note(name);
        }
        let question = "Delete for good, with all chats? Later imports will skip them.";
        match console.confirm(question)? {
            Some(true) => {}
            Some(false) => return Err(Failure::Declined),
            None => return Err(Failure::Unconfirmed),
        }
    }

    for (session, name) in &targets {
        warn_if_unfinished(&context.store.session(session).delete().await?, console);
        if !console.json {
            console.line(PLAIN, &format!("Deleted {name}"))?;
        }
    }
    let deleted: Vec<_> = targets.iter().map(|(session, _)| session).collect();
    Ok(console.document_if_json(&json!({"deleted": deleted}))?)
}
