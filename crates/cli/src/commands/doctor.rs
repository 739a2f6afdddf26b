//! `chatalog doctor`.

use std::io;

use chatalog::{Config, DoctorReport, FindingKind};

use crate::console::{BOLD, Console, PLAIN};
use crate::context::Context;
use crate::error::{Failure, Result};
use crate::view::text::count;

#[derive(Debug, clap::Args)]
pub(super) struct Args {
    /// Put right what can be. Damaged files are set aside, never deleted
    #[arg(long)]
    repair: bool,
}

pub(super) async fn run(context: &Context, args: Args, console: &mut Console<'_>) -> Result<()> {
    let store = &context.store;
    let report = if args.repair {
        store.repair().await?
    } else {
        store.doctor().await?
    };
    if let Err(error) = Config::check(&context.data_dir) {
        console.warn(&error.to_string());
    }
    if console.json {
        console.document(&report)?;
    } else {
        describe(&report, console)?;
    }
    let left = report.findings.iter().filter(|it| !it.repaired).count();
    Failure::unless_healthy(left, args.repair)
}

fn describe(report: &DoctorReport, console: &mut Console<'_>) -> io::Result<()> {
    for findings in report.findings.chunk_by(|a, b| a.kind == b.kind) {
        let heading = heading(findings[0].kind);
        console.line(BOLD, &format!("{heading} ({})", findings.len()))?;
        for finding in findings {
            let state = if finding.repaired { "[repaired] " } else { "" };
            let session = finding.session.as_ref().map(|it| format!("{it}: "));
            let session = session.unwrap_or_default();
            console.line(PLAIN, &format!("  {state}{session}{}", finding.message))?;
        }
    }
    let verdict = match report.findings.len() {
        0 => " Nothing is wrong.",
        _ if report.is_healthy() => " Everything was repaired.",
        _ => "",
    };
    let sessions = count(report.sessions, "session");
    console.line(PLAIN, &format!("Checked {sessions}.{verdict}"))
}

fn heading(kind: FindingKind) -> &'static str {
    match kind {
        FindingKind::CatalogLost => "Lost catalog",
        FindingKind::LedgerIncomplete => "Incomplete deletion ledger",
        FindingKind::DatabaseMissing => "Missing databases",
        FindingKind::DatabaseDamaged => "Damaged databases",
        FindingKind::DatabaseUnavailable => "Databases that could not be checked",
        FindingKind::Orphan => "Databases that the catalog lacks",
        FindingKind::PayloadInvalid => "Invalid rows",
        FindingKind::HashMismatch => "Rows with a wrong hash",
        FindingKind::PayloadDiffers => "Rows that differ from their sessions",
        FindingKind::IndexDiffers => "Rows that filters miss",
        FindingKind::CopyDiffers => "Outdated copies",
        FindingKind::InvalidValue => "Invalid values",
        _ => "Other",
    }
}
