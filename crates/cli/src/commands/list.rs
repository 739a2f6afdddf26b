//! `chatalog list`.

use chatalog::{ImportReport, ListQuery, ProviderId};

use super::{Context, import};
use crate::args::ListArgs;
use crate::console::Console;
use crate::error::Result;
use crate::view::table;

/// Lists sessions. `imported` is the import that ran just before, if one did.
pub(super) async fn run(
    context: &Context,
    args: ListArgs,
    imported: Option<&ImportReport>,
    console: &mut Console<'_>,
) -> Result<()> {
    let query = args.into_query(context.now)?;
    let built_in = ProviderId::built_in();
    let hides_archived = !query.filter.include_archived;
    let unknown = query
        .filter
        .providers
        .iter()
        .find(|it| !built_in.contains(it))
        .cloned();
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
        // The process is about to end, which is quicker than freeing thousands of rows.
        std::mem::forget(page);
        return Ok(());
    }

    let any = context
        .store
        .list(ListQuery::new().include_archived().limit(1));
    match (any.await?.sessions.is_empty(), imported) {
        (true, Some(report)) => import::say_where_it_looked(report, console)?,
        (true, None) => {
            console.explain(&format!(
                "No sessions in {} yet.",
                context.data_dir.display()
            ))?;
            console.explain("Run `chatalog import` to bring in your agents' history.")?;
        }
        (false, _) if console.json => {}
        (false, _) if hides_archived => {
            console.explain("No sessions match. Archived ones need --include-archived.")?;
        }
        (false, _) => console.explain("No sessions match.")?,
    }
    if let Some(name) = unknown {
        let names: Vec<_> = built_in.iter().map(ProviderId::name).collect();
        let names = names.join(", ");
        console.note(&format!(
            "`{name}` is not one of the built-in agents: {names}."
        ));
    }
    Ok(())
}
