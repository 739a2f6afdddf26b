//! `chatalog autoimport`.

use std::path::Path;

use serde_json::json;

use crate::console::{BOLD, Console, PLAIN};
use crate::context::Context;
use crate::error::Result;
use crate::relaunch::store_args;
use crate::schedule::{Job, Scheduler};

#[derive(Debug, Clone, Copy, clap::Subcommand)]
pub(super) enum Args {
    /// Install a systemd timer or a launchd agent, and print its files. Elsewhere, print a line for the scheduler
    Enable,
    /// Stop it, and remove its files
    Disable,
    /// Say whether it runs, and where its files are
    Status,
}

pub(super) fn run(
    context: &Context,
    args: Args,
    home: Option<&Path>,
    console: &mut Console<'_>,
) -> Result<()> {
    let job = || -> Result<_> { Ok(Job::import(store_args(context, home)?)?) };
    let Some(scheduler) = Scheduler::find() else {
        console.note("This user has neither systemd nor launchd, so Chatalog schedules nothing. This line does it:");
        let line = job()?.line();
        return Ok(console.result(&json!({"enabled": false, "files": [], "line": line}), &line)?);
    };
    let (verb, files) = match args {
        Args::Enable => {
            let written = scheduler.write(&job()?)?;
            for (path, content) in if console.json { Vec::new() } else { written } {
                console.line(BOLD, &format!("Wrote {}:", path.display()))?;
                console.verbatim(&format!("{content}\n"))?;
            }
            scheduler.start()?;
            (None, scheduler.files())
        }
        Args::Disable => (Some("Removed"), scheduler.remove()?),
        Args::Status => (Some("Found"), scheduler.files()),
    };
    let files = files
        .iter()
        .map(|it| it.display().to_string())
        .collect::<Vec<_>>();
    if let Some(verb) = verb.filter(|_| !console.json) {
        files
            .iter()
            .try_for_each(|file| console.line(PLAIN, &format!("{verb} {file}")))?;
    }
    let name = scheduler.name();
    let is_enabled = scheduler.is_enabled();
    let line = if is_enabled {
        format!("{name} runs an import every hour.")
    } else {
        "No import is scheduled.".to_owned()
    };
    Ok(console.result(
        &json!({"enabled": is_enabled, "scheduler": name, "files": files}),
        &line,
    )?)
}
