//! `chatalog import`.

use std::collections::BTreeSet;
use std::io;
use std::ops::ControlFlow;
use std::path::PathBuf;
use std::time::Duration;

use chatalog::{
    Error, ImportOptions, ImportReport, ProviderId, Schedule, SessionUri, StoreErrorKind,
};

use crate::args::examples;
use crate::console::{Console, PLAIN};
use crate::context::Context;
use crate::error::Result;
use crate::view::progress::Progress;
use crate::view::text::{count, providers};
use crate::view::vscode;

/// How long a list waits for another process's import. That process may be suspended.
const LIST_WAIT: Duration = Duration::from_secs(3);

const EXAMPLES: &str = examples![
    "chatalog import --provider claude,codex",
    "chatalog import --watch",
    "chatalog import --restore dec04840",
];

#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    #[arg(help = format!("Import from this agent only: {}. Separate several with commas", providers(ProviderId::name)))]
    #[arg(long, value_name = "NAME", value_delimiter = ',', value_parser = ProviderId::from_name)]
    provider: Vec<ProviderId>,
    /// Migrate the profile of VS Code in this user data directory, instead of those that are found
    #[arg(long, value_name = "DIR")]
    vscode: Vec<PathBuf>,
    /// Go on importing whatever changes, until interrupted
    #[arg(long)]
    watch: bool,
    /// Lift the deletion or exclusion of this session, so that what its agent still has is imported
    #[arg(long, value_name = "SESSION")]
    restore: Option<String>,
}

pub(super) fn about() -> String {
    let agents = providers(ProviderId::display_name);
    format!("Find and import the sessions of {agents} and VS Code")
}

pub(super) async fn run(context: &Context, args: Args, console: &mut Console<'_>) -> Result<()> {
    let restored = match &args.restore {
        Some(reference) => Some(context.store.restore(reference).await?),
        None => None,
    };
    let options = (args.provider.into_iter()).fold(ImportOptions::new(), ImportOptions::provider);
    let options = args.vscode.into_iter().fold(options, ImportOptions::vscode);
    if args.watch {
        return watch(context, options, console).await;
    }
    let report = import(context, options, console).await?;
    describe(&report, console)?;
    match restored {
        Some(session) => report_restored(context, &session, console).await,
        None => Ok(()),
    }
}

async fn report_restored(
    context: &Context,
    session: &SessionUri,
    console: &mut Console<'_>,
) -> Result<()> {
    let link = context.store.resolve(&session.to_string()).await?;
    match context.store.session(link.session()).row().await {
        Ok(_) => console.note(&format!("{session} is listed again.")),
        Err(Error::SessionNotFound { .. }) => {
            console.note(&format!(
                "{session} is no longer kept out, but this import found nothing under that id."
            ));
            console.note(
                "If its agent has a conversation of it, that is listed under the agent's own id.",
            );
        }
        Err(error) => return Err(error.into()),
    }
    Ok(())
}

/// Reports the first import as usual, and each later one that changed something or met a new problem.
async fn watch(context: &Context, options: ImportOptions, console: &mut Console<'_>) -> Result<()> {
    // The upkeep task starts by verifying every session, so the first import can skip that.
    let _upkeep = context.store.start_upkeep(Schedule::new());
    let (options, progress) = with_progress(options.skip_verification(), console);
    let mut is_first = true;
    let mut known = BTreeSet::new();
    let mut output = Ok(());
    let on_import = |mut report: ImportReport| {
        progress.iter().for_each(Progress::clear);
        report.problems.retain(|it| known.insert(it.clone()));
        if is_first || report.added + report.updated + report.problems.len() > 0 {
            vscode::report_changes(&report, console);
            output = describe(&report, console).and_then(|()| console.out.flush());
        }
        if std::mem::take(&mut is_first) {
            console.note("Watching for changes. Press Ctrl+C to stop.");
        }
        match output {
            Ok(()) => ControlFlow::Continue(()),
            Err(_) => ControlFlow::Break(()),
        }
    };
    context.store.watch(options, on_import).await?;
    Ok(output?)
}

fn describe(report: &ImportReport, console: &mut Console<'_>) -> io::Result<()> {
    if console.json {
        console.document(report)?;
    } else {
        console.warn_each(&report.problems);
    }
    if report.added + report.updated + report.unchanged == 0 && report.problems.is_empty() {
        print_searched_folders(report, console)?;
    } else if !console.json {
        console.line(PLAIN, &summary(report))?;
    }
    Ok(())
}

/// The import that runs before a list. It prints a summary only if something changed, and at most
/// one warning for each file. Returns `None` if another process kept it from running.
pub(super) async fn run_quietly(
    context: &Context,
    console: &mut Console<'_>,
) -> Result<Option<ImportReport>> {
    let options = ImportOptions::new().skip_verification();
    let report = match import(context, options.lock_timeout(LIST_WAIT), console).await {
        Err(Error::Store(error)) if error.kind() == StoreErrorKind::Busy => {
            console.warn("another process is writing, so this list has only what is stored so far");
            return Ok(None);
        }
        imported => imported?,
    };
    for problems in report.problems.chunk_by(|a, b| a.path == b.path) {
        match problems {
            [only] => console.warn(&only.to_string()),
            [first, rest @ ..] => console.warn(&format!("{first} (and {} more)", rest.len())),
            [] => {}
        }
    }
    if report.added + report.updated > 0 {
        console.note(&summary(&report));
    }
    Ok(Some(report))
}

async fn import(
    context: &Context,
    options: ImportOptions,
    console: &mut Console<'_>,
) -> chatalog::Result<ImportReport> {
    let (options, progress) = with_progress(options, console);
    let report = context.store.import(options).await;
    progress.iter().for_each(Progress::clear);
    let report = report?;
    vscode::report_changes(&report, console);
    Ok(report)
}

fn with_progress(
    mut options: ImportOptions,
    console: &Console<'_>,
) -> (ImportOptions, Option<Progress>) {
    let progress = console.err_screen.is_terminal.then(Progress::default);
    if let Some(progress) = progress.clone() {
        options = options.on_progress(move |step| progress.show(&step));
    }
    (options, progress)
}

pub(super) fn summary(report: &ImportReport) -> String {
    let sessions = |number, verb| (number, format!("{} {verb}", count(number, "session")));
    let problems = report.problems.len();
    let counts = [
        sessions(report.added, "added"),
        sessions(report.updated, "updated"),
        sessions(report.unchanged, "unchanged"),
        (problems, count(problems, "problem")),
    ];
    let counts = counts.into_iter().filter(|(number, _)| *number > 0);
    counts.map(|(_, text)| text).collect::<Vec<_>>().join(", ") + "."
}

pub(super) fn print_searched_folders(
    report: &ImportReport,
    console: &mut Console<'_>,
) -> io::Result<()> {
    console.explain("No sessions found. Looked in:")?;
    let names = report.searched.iter().map(|it| it.provider.name().len());
    let width = names.max().unwrap_or(0);
    for folder in &report.searched {
        let name = folder.provider.name();
        let path = folder.path.display();
        let missing = if folder.exists {
            ""
        } else {
            " (does not exist)"
        };
        console.explain(&format!("  {name:<width$} {path}{missing}"))?;
    }
    console.explain("To look under another home, give --home DIR.")
}
