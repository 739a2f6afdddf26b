//! `chatalog rebuild`.

use crate::console::Console;
use crate::context::Context;
use crate::error::Result;
use crate::view::text::count;

pub(super) async fn run(context: &Context, console: &mut Console<'_>) -> Result<()> {
    let report = context.store.rebuild().await?;
    console.warn_each(&report.problems);
    if let Some(place) = &report.old_catalog {
        console.note(&format!("What was left of the old catalog is now {place}"));
    }
    if !report.problems.is_empty() {
        console.note("Run `chatalog doctor --repair` to set damaged files aside.");
    }
    let recovered = count(report.recovered, "session");
    let repaired = count(report.repaired, "row");
    let line = format!("Rebuilt the catalog: {recovered} recovered, {repaired} repaired.");
    Ok(console.result(&report, &line)?)
}
