//! `chatalog doctor`, `rebuild` and `backup`.

use std::io;
use std::path::Path;

use chatalog::{Config, DoctorReport, FindingKind};

use super::Context;
use crate::console::{Console, PLAIN, STRONG};
use crate::error::{Failure, Result};
use crate::view::text::count;

pub(super) async fn doctor(
    context: &Context,
    repair: bool,
    console: &mut Console<'_>,
) -> Result<()> {
    let store = &context.store;
    let report = if repair {
        store.repair().await?
    } else {
        store.doctor().await?
    };
    if let Err(mistake) = Config::read(&context.data_dir) {
        console.warn(&mistake.to_string());
    }
    if console.json {
        console.document(&report)?;
    } else {
        describe(&report, console)?;
    }
    match report
        .findings
        .iter()
        .filter(|finding| !finding.repaired)
        .count()
    {
        0 => Ok(()),
        left => Err(Failure::Unhealthy {
            left,
            tried_repair: repair,
        }),
    }
}

fn describe(report: &DoctorReport, console: &mut Console<'_>) -> io::Result<()> {
    for findings in report.findings.chunk_by(|a, b| a.kind == b.kind) {
        console.line(
            STRONG,
            &format!("{} ({})", heading(findings[0].kind), findings.len()),
        )?;
        for finding in findings {
            let session = finding
                .session
                .as_ref()
                .map(|session| format!("{session}: "));
            let state = if finding.repaired { "[repaired] " } else { "" };
            console.line(
                PLAIN,
                &format!(
                    "  {state}{}{}",
                    session.unwrap_or_default(),
                    finding.message
                ),
            )?;
        }
    }
    let verdict = match report.findings.len() {
        0 => " Nothing is wrong.",
        _ if report.is_healthy() => " Everything was repaired.",
        _ => "",
    };
    console.line(
        PLAIN,
        &format!("Checked {}.{verdict}", count(report.sessions, "session")),
    )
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

pub(super) async fn rebuild(context: &Context, console: &mut Console<'_>) -> Result<()> {
    let report = context.store.rebuild().await?;
    report
        .problems
        .iter()
        .for_each(|problem| console.warn(&problem.to_string()));
    if let Some(place) = &report.old_catalog {
        console.note(&format!("What was left of the old catalog is now {place}"));
    }
    if !report.problems.is_empty() {
        console.note("Run `chatalog doctor --repair` to set damaged files aside.");
    }
    let (recovered, repaired) = (
        count(report.recovered, "session"),
        count(report.repaired, "row"),
    );
    Ok(console.result(
        &report,
        &format!("Rebuilt the catalog: {recovered} recovered, {repaired} repaired."),
    )?)
}

pub(super) async fn backup(
    context: &Context,
    folder: &Path,
    console: &mut Console<'_>,
) -> Result<()> {
    let report = context
        .store
        .backup(folder)
        .await
        .map_err(Failure::Backup)?;
    report
        .problems
        .iter()
        .for_each(|problem| console.warn(&problem.to_string()));
    let sessions = count(report.sessions, "session");
    console.result(
        &report,
        &format!("Copied {sessions} to {}.", folder.display()),
    )?;
    match report.problems.len() {
        0 => Ok(()),
        left => Err(Failure::Unhealthy {
            left,
            tried_repair: false,
        }),
    }
}
