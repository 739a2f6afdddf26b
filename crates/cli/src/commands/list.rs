//! `chatalog list`.

use chatalog::{Cursor, ImportReport, ListQuery, ProviderId, StatusName};

use super::import;
use crate::args::{examples, parse_positive};
use crate::console::Console;
use crate::context::Context;
use crate::error::Result;
use crate::filters::Filters;
use crate::view::table;
use crate::view::text::providers;

const EXAMPLES: &str = examples![
    "chatalog list --here --since 7d",
    "chatalog list --provider codex --with-changes --all --json",
];

#[derive(Debug, Default, PartialEq, clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    /// List at most this many [default: 50]
    #[arg(long, short = 'n', value_name = "N", value_parser = parse_positive)]
    limit: Option<usize>,
    /// List all, instead of a page
    #[arg(long, conflicts_with = "limit")]
    all: bool,
    /// Continue after the page that printed this cursor
    #[arg(long)]
    cursor: Option<Cursor>,
    /// List archived sessions too
    #[arg(long)]
    include_archived: bool,
    #[command(flatten)]
    filters: Filters,
}

/// Lists sessions. `imported` is the report of the import that ran just before, if any.
pub(super) async fn run(
    context: &Context,
    args: Args,
    imported: Option<&ImportReport>,
    console: &mut Console<'_>,
) -> Result<()> {
    let mut query = args.filters.to_query(context.now)?;
    query = args.cursor.into_iter().fold(query, ListQuery::after);
    query = args.limit.into_iter().fold(query, ListQuery::limit);
    if args.all {
        query = query.all();
    }
    if args.include_archived {
        query = query.include_archived();
    }
    let page = context.store.list(query).await?;
    if console.json {
        console.document(&page)?;
    } else {
        table::write(&page.sessions, context.now, console)?;
        if let Some(cursor) = &page.next_cursor {
            console.note("There are more. Add --all, or for the next page:");
            console.note(&format!("--cursor {cursor}"));
        }
    }
    if !page.sessions.is_empty() {
        // The process is about to exit, so skip freeing what may be thousands of rows.
        std::mem::forget(page);
        return Ok(());
    }

    let hides_archived =
        !args.include_archived && !args.filters.status.contains(&StatusName::Archived);
    let any = ListQuery::new().include_archived().limit(1);
    match (context.store.list(any).await?.sessions.is_empty(), imported) {
        (true, Some(report)) => import::print_searched_folders(report, console)?,
        (true, None) => {
            let place = match context.database {
                Some(_) => "the database".to_owned(),
                None => context.data_dir.display().to_string(),
            };
            console.explain(&format!("No sessions in {place} yet."))?;
            console.explain("Run `chatalog import` to bring in your agents' history.")?;
        }
        (false, _) if console.json => {}
        (false, _) if hides_archived => {
            console.explain("No sessions match. Archived ones need --include-archived.")?;
        }
        (false, _) => console.explain("No sessions match.")?,
    }
    let built_in = ProviderId::built_in();
    let mut chosen = args.filters.provider.iter();
    if let Some(name) = chosen.find(|it| !built_in.contains(it)) {
        let names = providers(ProviderId::name);
        let note = format!("`{name}` is not one of the built-in agents: {names}.");
        console.note(&note);
    }
    Ok(())
}
