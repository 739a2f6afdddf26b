//! `chatalog legacy`.

use std::path::PathBuf;

use chatalog::ImportReport;
use chatalog::legacy::LegacyStatus;
use serde_json::json;

use super::import;
use crate::console::{Console, PLAIN};
use crate::context::Context;
use crate::error::{Failure, Result};
use crate::view::text::{ago, count};
use crate::view::vscode::report_changes;

const NOT_ATTACHED: &str = "No profile of VS Code is attached.";

#[derive(Debug, clap::Subcommand)]
#[command(defer = true)]
pub(super) enum Args {
    /// Back a profile up, import it, and mirror changes into it from now on
    Attach {
        /// VS Code's user data directory, such as ~/.config/Code
        #[arg(value_name = "DIR")]
        folder: PathBuf,
    },
    /// Take in what changed there and write what it lacks; exit with 1 if anything is left over
    Sync,
    /// Say which profile is attached, and which sessions differ
    Status,
    /// Stop mirroring. Neither side is changed
    Detach,
}

pub(super) async fn run(context: &Context, args: Args, console: &mut Console<'_>) -> Result<()> {
    let legacy = context.store.legacy();
    match args {
        Args::Attach { folder } => {
            let report = legacy.attach(folder).await?;
            if let Some(mirror) = legacy.status().await?.mirror {
                console.note(&format!("Attached {}", mirror.profile.display()));
                console.note(&format!(
                    "Its databases from before it was first attached are in {}",
                    mirror.backup.display()
                ));
            }
            report_sync(&report, console)
        }
        Args::Sync => report_sync(&legacy.sync().await?, console),
        Args::Status => status(context, &legacy.status().await?, console),
        Args::Detach => {
            let profile = legacy.detach().await?.map(|it| it.display().to_string());
            let (document, line) = match profile {
                Some(it) => (json!({"detached": it}), format!("Detached {it}")),
                None => (json!({}), NOT_ATTACHED.to_owned()),
            };
            Ok(console.result(&document, &line)?)
        }
    }
}

fn report_sync(report: &ImportReport, console: &mut Console<'_>) -> Result<()> {
    report_changes(report, console);
    if !console.json {
        console.warn_each(&report.problems);
    }
    let mirrored = report.profiles.iter().map(|it| it.mirrored).sum();
    let hidden = report.profiles.iter().map(|it| it.hidden.len()).sum();
    let imported = if report.added + report.updated > 0 {
        import::summary(report)
    } else if hidden > 0 {
        format!("{} hidden.", count(hidden, "session"))
    } else {
        "Nothing new there.".to_owned()
    };
    let written = count(mirrored, "session");
    console.result(report, &format!("{imported} Wrote {written} to VS Code."))?;
    let is_complete = report.profiles.first().is_some_and(|it| it.complete);
    is_complete.then_some(()).ok_or(Failure::Unsynchronised)
}

fn status(context: &Context, status: &LegacyStatus, console: &mut Console<'_>) -> Result<()> {
    let Some(mirror) = status.mirror.as_ref().filter(|_| !console.json) else {
        return Ok(console.result(status, NOT_ATTACHED)?);
    };
    let profile = mirror.profile.display();
    let since = ago(mirror.since, context.now);
    let line = format!("Profile  {profile} (era {}, attached {since})", mirror.era);
    console.line(PLAIN, &line)?;
    console.line(PLAIN, &format!("Backup   {}", mirror.backup.display()))?;
    let pending = count(mirror.pending.len(), "session");
    console.line(PLAIN, &format!("Pending  {pending}"))?;
    for session in &mirror.pending {
        console.line(PLAIN, &format!("  {session}"))?;
    }
    Ok(())
}
