//! `chatalog legacy`.

use chatalog::ImportReport;
use chatalog::legacy::{Conflict, ConflictField, LegacyStatus};
use serde_json::json;

use super::{Context, import};
use crate::args::LegacyCommand;
use crate::console::{Console, PLAIN};
use crate::error::{Failure, Result};
use crate::view::text::{ago, count};

pub(super) async fn run(
    context: &Context,
    command: LegacyCommand,
    console: &mut Console<'_>,
) -> Result<()> {
    let legacy = context.store.legacy();
    match command {
        LegacyCommand::Attach { folder } => {
            let report = legacy.attach(folder).await?;
            if let Some(mirror) = legacy.status().await?.mirror {
                console.note(&format!("Attached {}", mirror.profile.display()));
                console.note(&format!(
                    "Its databases from before it was first attached are in {}",
                    mirror.backup.display()
                ));
            }
            synchronised(&report, console)
        }
        LegacyCommand::Sync => synchronised(&legacy.sync().await?, console),
        LegacyCommand::Status => status(context, &legacy.status().await?, console),
        LegacyCommand::Detach => {
            let profile = legacy.detach().await?.map(|it| it.display().to_string());
            let (document, line) = match profile {
                Some(it) => (json!({"detached": it}), format!("Detached {it}")),
                None => (json!({}), NOT_ATTACHED.to_owned()),
            };
            Ok(console.result(&document, &line)?)
        }
    }
}

const NOT_ATTACHED: &str = "No profile of VS Code is attached.";

/// Says what an import overrode, deleted or hid, which no later one will repeat.
pub(super) fn mention(report: &ImportReport, console: &mut Console<'_>) {
    for profile in &report.profiles {
        for conflict in &profile.conflicts {
            console.warn(&describe(conflict));
        }
        for session in &profile.deleted {
            console.note(&format!(
                "{session} was deleted here, and is now deleted in VS Code."
            ));
        }
        for session in &profile.hidden {
            console.note(&format!(
                "{session} was deleted in VS Code, and is now hidden here."
            ));
        }
        if !profile.unreferenced.is_empty() && report.added > 0 {
            let (folders, path) = (
                count(profile.unreferenced.len(), "folder"),
                profile.path.display(),
            );
            console.note(&format!(
                "Left out of {path}: {folders} that no session refers to."
            ));
        }
    }
}

fn describe(conflict: &Conflict) -> String {
    let Conflict {
        session,
        chat,
        kept,
        overridden,
        ..
    } = conflict;
    let field = match conflict.field {
        ConflictField::Title => "title",
        ConflictField::PeerOrder => "order of the chats",
        ConflictField::Draft => "draft",
        _ => "state",
    };
    let link = chat
        .iter()
        .cloned()
        .fold(session.link(), chatalog::SessionLink::with_chat);
    format!(
        "both sides changed the {field} of {link}: \"{kept}\" overrides VS Code's \"{overridden}\""
    )
}

fn synchronised(report: &ImportReport, console: &mut Console<'_>) -> Result<()> {
    mention(report, console);
    if !console.json {
        report
            .problems
            .iter()
            .for_each(|it| console.warn(&it.to_string()));
    }
    let mirrored = report.profiles.iter().map(|it| it.mirrored).sum();
    let hidden = report.profiles.iter().map(|it| it.hidden.len()).sum();
    let taken = if report.added + report.updated > 0 {
        import::summary(report)
    } else if hidden > 0 {
        format!("{} hidden.", count(hidden, "session"))
    } else {
        "Nothing new there.".to_owned()
    };
    console.result(
        report,
        &format!("{taken} Wrote {} to VS Code.", count(mirrored, "session")),
    )?;
    let is_complete = report.profiles.first().is_some_and(|it| it.complete);
    is_complete.then_some(()).ok_or(Failure::Unsynchronised)
}

fn status(context: &Context, status: &LegacyStatus, console: &mut Console<'_>) -> Result<()> {
    let Some(mirror) = status.mirror.as_ref().filter(|_| !console.json) else {
        return Ok(console.result(status, NOT_ATTACHED)?);
    };
    let (profile, since) = (mirror.profile.display(), ago(mirror.since, context.now));
    console.line(
        PLAIN,
        &format!("Profile  {profile} (era {}, attached {since})", mirror.era),
    )?;
    console.line(PLAIN, &format!("Backup   {}", mirror.backup.display()))?;
    console.line(
        PLAIN,
        &format!("Pending  {}", count(mirror.pending.len(), "session")),
    )?;
    for session in &mirror.pending {
        console.line(PLAIN, &format!("  {session}"))?;
    }
    Ok(())
}
