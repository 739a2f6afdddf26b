//! `chatalog backup`.

use std::path::PathBuf;

use crate::args::examples;
use crate::console::Console;
use crate::context::Context;
use crate::error::{Failure, Result};
use crate::view::text::count;

const EXAMPLES: &str = examples![
    "chatalog backup ~/chatalog-copy",
    "chatalog list --data-dir ~/chatalog-copy",
];

#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    /// A folder that is empty, does not exist, or has an earlier backup to update
    #[arg(value_name = "DIR")]
    folder: PathBuf,
}

pub(super) async fn run(context: &Context, args: Args, console: &mut Console<'_>) -> Result<()> {
    let copied = context.store.backup(&args.folder).await;
    let report = copied.map_err(Failure::Backup)?;
    console.warn_each(&report.problems);
    let sessions = count(report.sessions - report.unchanged, "session");
    let mut line = format!("Copied {sessions} to {}.", args.folder.display());
    if report.unchanged > 0 {
        line = format!(
            "{line} {} had not changed.",
            count(report.unchanged, "other session")
        );
    }
    console.result(&report, &line)?;
    Failure::unless_healthy(report.problems.len(), false)
}
