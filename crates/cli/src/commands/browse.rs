//! `chatalog browse`.

use std::sync::Arc;
use std::{env, io, mem};

use chatalog::ImportReport;
use chatalog_tui::{Choice, Options};
use signal_hook::consts::TERM_SIGNALS;

use super::{handoff, import, resume};
use crate::args::examples;
use crate::console::Console;
use crate::context::Context;
use crate::error::{Failure, Result};
use crate::filters::Filters;
use crate::platform::Interrupts;
use crate::view::vscode;

const EXAMPLES: &str = examples![
    "chatalog browse",
    "chatalog browse basket total --here",
    "chatalog browse --provider codex --print",
];

#[derive(Debug, Default, clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    /// The search to start with
    words: Vec<String>,
    /// Print the command that resumes the session, or a handoff's brief, as --json does too
    #[arg(long)]
    print: bool,
    #[command(flatten)]
    filters: Filters,
}

impl From<resume::Args> for Args {
    fn from(resume::Args { print, .. }: resume::Args) -> Self {
        Self {
            print,
            ..Self::default()
        }
    }
}

pub(super) async fn run(context: &Context, args: Args, console: &mut Console<'_>) -> Result<()> {
    let print = args.print || console.json;
    // The picker draws on stderr, so only an agent needs stdout to be a terminal.
    let has_terminal = console.keyboard.is_some()
        && console.err_screen.is_terminal
        && (print || console.screen.is_terminal)
        && env::var_os("TERM").is_none_or(|term| term != "dumb");
    if !has_terminal {
        return Err(Failure::NoTerminal);
    }
    match pick(context, args, console).await? {
        Some(Choice::Resume(link)) => {
            stop_catching_signals().map_err(Failure::System)?;
            resume::run(&context.store.chat(&link), print, console).await
        }
        Some(Choice::HandOff(link, provider)) => {
            let to = Some(provider).filter(|_| !print);
            // The picker's import may have been cut short of the session's last turn.
            import::run_quietly(context, console).await?;
            handoff::without_prompt(context, &context.store.chat(&link), to, console).await
        }
        None if print => Err(Failure::NotChosen),
        None => Ok(()),
    }
}

/// Runs the picker, and then prints what its imports had to report.
async fn pick(
    context: &Context,
    mut args: Args,
    console: &mut Console<'_>,
) -> Result<Option<Choice>> {
    let options = Options {
        words: args.words.join(" "),
        providers: mem::take(&mut args.filters.provider),
        filter: args.filters.to_query(context.now)?,
        has_colour: console.err_screen.has_colour,
    };
    let mut reports = Vec::new();
    let keep = |mut report: ImportReport| {
        let is_known =
            |it: &_| (reports.iter()).any(|old: &ImportReport| old.problems.contains(it));
        report.problems.retain(|it| !is_known(it));
        if !report.problems.is_empty() || !report.profiles.is_empty() {
            reports.push(report);
        }
    };
    let mut interrupts = Interrupts::catch().map_err(Failure::System)?;
    let choice = chatalog_tui::pick(&context.store, options, keep, interrupts.next()).await;
    for report in &reports {
        console.warn_each(&report.problems);
        vscode::report_changes(report, console);
    }
    Ok(choice?)
}

/// Lets Ctrl-C end the question about reviving. Tokio never removes its own signal handlers.
fn stop_catching_signals() -> io::Result<()> {
    TERM_SIGNALS.iter().try_for_each(|signal| {
        signal_hook::flag::register_conditional_default(*signal, Arc::new(true.into())).map(drop)
    })
}
