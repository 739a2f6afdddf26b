//! The arguments of the commands that read one session.

use chatalog::TurnQuery;
use clap::{Args, ValueEnum};

use super::SESSION;

#[derive(Debug, Args)]
pub(crate) struct ShowArgs {
    #[arg(help = SESSION)]
    pub(crate) session: String,
    /// Also print reasoning, notices and the input and output of tools in full
    #[arg(long)]
    pub(crate) full: bool,
    /// Print only the last N turns of one chat, with their subagents
    #[arg(long, value_name = "N", value_parser = super::from_one)]
    last: Option<usize>,
    /// Print only the turns before the one with this number, counted from 1
    #[arg(long, value_name = "TURN", value_parser = super::from_one)]
    before: Option<usize>,
    /// Never use a pager. Otherwise long output goes through `PAGER`, else less
    #[arg(long)]
    pub(crate) no_pager: bool,
}

#[derive(Debug, Args)]
pub(crate) struct ExportArgs {
    #[arg(help = SESSION)]
    pub(crate) session: String,
    /// The format
    #[arg(long, default_value = "md")]
    pub(crate) format: Format,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(crate) enum Format {
    /// Markdown
    #[value(alias = "markdown")]
    Md,
    /// The document of `show --json`
    Json,
}

#[derive(Debug, Args)]
pub(crate) struct ResumeArgs {
    #[arg(help = SESSION)]
    pub(crate) session: String,
    /// Print the command instead of running it, as --json does too
    #[arg(long)]
    pub(crate) print: bool,
}

impl ShowArgs {
    pub(crate) fn page(&self) -> Option<TurnQuery> {
        let bound =
            |count: Option<usize>| count.and_then(|it| it.try_into().ok()).unwrap_or(u32::MAX);
        let query = TurnQuery::last(bound(self.last)).before(bound(self.before.map(|it| it - 1)));
        self.last.or(self.before).map(|_| query)
    }
}
