//! `chatalog usage`.

use std::collections::HashMap;

use chatalog::{ListQuery, ProviderId, UsageGrouping, UsageQuery};

use crate::args::examples;
use crate::console::Console;
use crate::context::Context;
use crate::error::Result;
use crate::filters::Filters;
use crate::time_arg::TimeArg;
use crate::view::table::label;
use crate::view::usage;

const EXAMPLES: &str = examples![
    "chatalog usage --since 30d",
    "chatalog usage --by model --project shop --until 2026-03-31",
];

#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    /// What to have a row for
    #[arg(long, value_enum, default_value_t = By::Day)]
    by: By,
    /// Count the calls up to the end of a date, or up to a time or an age. --since and --model select calls too
    #[arg(long, value_name = "WHEN", value_parser = TimeArg::parse_end)]
    until: Option<TimeArg>,
    #[command(flatten)]
    filters: Filters,
}

#[derive(Debug, Clone, Copy, clap::ValueEnum)]
enum By {
    Day,
    Week,
    Month,
    Project,
    Provider,
    Model,
    Session,
}

pub(super) async fn run(context: &Context, args: Args, console: &mut Console<'_>) -> Result<()> {
    let (grouping, heading) = match args.by {
        By::Day => (UsageGrouping::Day, "DAY"),
        By::Week => (UsageGrouping::Week, "WEEK OF"),
        By::Month => (UsageGrouping::Month, "MONTH"),
        By::Project => (UsageGrouping::Project, "FOLDER"),
        By::Provider => (UsageGrouping::Provider, "AGENT"),
        By::Model => (UsageGrouping::Model, "MODEL"),
        By::Session => (UsageGrouping::Session, "SESSION"),
    };
    let query = UsageQuery::new()
        .by(grouping)
        .filter(args.filters.to_query(context.now)?);
    let until = args.until.map(|it| it.resolve(context.now));
    let mut results = context
        .store
        .usage(until.into_iter().fold(query, UsageQuery::until))
        .await?;
    console.warn_each(&results.problems);
    if console.json {
        return Ok(console.document(&results)?);
    }
    if results.report.rows.is_empty() {
        let is_narrowed = until.is_some() || args.filters != Filters::default();
        let advice = if is_narrowed {
            "No model calls match."
        } else {
            "No model calls are stored. Run `chatalog import` to bring in what is new."
        };
        return Ok(console.explain(advice)?);
    }
    if grouping == UsageGrouping::Session {
        let rows = context
            .store
            .list(ListQuery::new().include_archived().all())
            .await?
            .sessions;
        let mut labels: HashMap<_, _> = rows
            .iter()
            .map(|it| (it.session.to_string(), label(it)))
            .collect();
        for row in &mut results.report.rows {
            row.key = labels.remove(&row.key).unwrap_or_else(|| row.key.clone());
        }
    }
    if grouping == UsageGrouping::Provider {
        for row in &mut results.report.rows {
            if let Ok(provider) = row.key.parse::<ProviderId>() {
                provider.name().clone_into(&mut row.key);
            }
        }
    }
    Ok(usage::write(&results.report, heading, console)?)
}
