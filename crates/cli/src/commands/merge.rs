//! `chatalog merge`.

use std::path::PathBuf;

use chatalog::{MergeOptions, Title};

use crate::args::examples;
use crate::console::Console;
use crate::context::Context;
use crate::error::{Failure, Result};
use crate::view::text::count;

const EXAMPLES: &str = examples![
    "chatalog merge /mnt/laptop/chatalog-copy",
    "chatalog revive dec04840 --workspace ~/shop   # then, to resume one here",
];

#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    /// The other data directory or backup. It is only read
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// The machine of those of its sessions that name none
    #[arg(long, value_name = "NAME")]
    machine: Option<Title>,
}

pub(super) async fn run(context: &Context, args: Args, console: &mut Console<'_>) -> Result<()> {
    let options = args
        .machine
        .into_iter()
        .fold(MergeOptions::new(), MergeOptions::machine);
    let report = context
        .store
        .merge(&args.folder, options)
        .await
        .map_err(Failure::Merge)?;
    console.warn_each(&report.problems);
    let mut parts = vec![format!("{} added", count(report.added, "session"))];
    let others = [
        (report.updated, "updated"),
        (report.unchanged, "unchanged"),
        (report.skipped, "left out as deleted or excluded"),
    ];
    parts.extend(
        others
            .iter()
            .filter(|it| it.0 > 0)
            .map(|(number, what)| format!("{number} {what}")),
    );
    parts.extend((!report.problems.is_empty()).then(|| count(report.problems.len(), "problem")));
    Ok(console.result(&report, &(parts.join(", ") + "."))?)
}
