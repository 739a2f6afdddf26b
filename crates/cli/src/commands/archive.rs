//! `chatalog archive` and `unarchive`.

use chatalog::keys::ARCHIVED;
use chatalog::{Session, SessionRow};

use super::mark;
use crate::args::examples;
use crate::console::Console;
use crate::context::Context;
use crate::error::Result;
use crate::filters::Filters;

const EXAMPLES: &str = examples![
    "chatalog archive dec04840",
    "chatalog archive --project shop --created-before 2026-01-01 --dry-run",
];

#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    /// Each a session's URI, a link, or the start or end of its id. Or give filters instead
    #[arg(
        value_name = "SESSION",
        required_unless_present = "Filters",
        conflicts_with = "Filters"
    )]
    sessions: Vec<String>,
    /// Only say which sessions would change
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    filters: Filters,
}

pub(super) async fn run(
    context: &Context,
    args: Args,
    archived: bool,
    console: &mut Console<'_>,
) -> Result<()> {
    let mut rows = select(context, &args, archived).await?;
    if !args.dry_run {
        let sessions: Vec<Session> = rows
            .iter()
            .map(|it| context.store.session(&it.session))
            .collect();
        rows = mark::set_all(&sessions, &ARCHIVED, archived, console).await?;
    }
    if rows.is_empty() {
        console.note("No sessions match.");
    }
    let verb = match (args.dry_run, archived) {
        (true, true) => "Would archive",
        (true, false) => "Would unarchive",
        (false, true) => "Archived",
        (false, false) => "Unarchived",
    };
    mark::report(&rows, verb, console)
}

/// The named sessions, or else those that pass the filters and would change.
async fn select(context: &Context, args: &Args, archived: bool) -> Result<Vec<SessionRow>> {
    let mut rows = Vec::new();
    if args.sessions.is_empty() {
        let query = args.filters.to_query(context.now)?.include_archived().all();
        rows = context.store.list(query).await?.sessions;
        rows.retain(|it| it.status.archived != archived);
    }
    for session in mark::find_all(context, &args.sessions).await? {
        rows.push(session.row().await?);
    }
    Ok(rows)
}
