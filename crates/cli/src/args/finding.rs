//! The arguments of the commands that list and search.

use std::path::PathBuf;

use chatalog::{Cursor, ListQuery, ProviderId, SearchQuery, StatusName, Timestamp};
use clap::Args;

use super::{folder, from_one};
use crate::error::Result;
use crate::moment::Moment;

#[derive(Debug, Args)]
pub(crate) struct SearchArgs {
    /// A session must have them all. '"two words"' is a phrase, and 'word*' a prefix
    #[arg(required = true, value_name = "WORDS")]
    words: Vec<String>,
    /// Show at most this many sessions
    #[arg(long, short = 'n', value_name = "N", value_parser = from_one, default_value = "50")]
    limit: usize,
    #[command(flatten)]
    filters: Filters,
}

#[derive(Debug, Default, PartialEq, Args)]
pub(crate) struct ListArgs {
    /// List at most this many [default: 50]
    #[arg(long, short = 'n', value_name = "N", value_parser = from_one)]
    limit: Option<usize>,
    /// List all, instead of a page
    #[arg(long, conflicts_with = "limit")]
    all: bool,
    /// Continue after the page that printed this cursor
    #[arg(long)]
    cursor: Option<Cursor>,
    /// List archived sessions too
    #[arg(long)]
    include_archived: bool,
    #[command(flatten)]
    filters: Filters,
}

#[derive(Debug, Default, PartialEq, Args)]
#[command(next_help_heading = "Filters")]
#[expect(clippy::struct_excessive_bools, reason = "each is a flag")]
struct Filters {
    /// Of this agent, such as claude, codex or copilot. Separate several with commas
    #[arg(long, value_name = "NAME", value_delimiter = ',', value_parser = ProviderId::from_name)]
    provider: Vec<ProviderId>,
    /// In this folder or below it
    #[arg(long, value_name = "DIR")]
    workspace: Option<PathBuf>,
    /// In the current folder or below it
    #[arg(long, conflicts_with = "workspace")]
    here: bool,
    /// With this status: idle, inProgress, inputNeeded, error or archived. Separate several with commas
    #[arg(long, value_delimiter = ',')]
    status: Vec<StatusName>,
    /// With activity that has not been seen
    #[arg(long)]
    unread: bool,
    /// That changed files
    #[arg(long)]
    with_changes: bool,
    /// That are linked to a pull request
    #[arg(long)]
    with_pull_request: bool,
    /// Begun at or after a date (2026-03-01) or an age (30m, 12h, 7d, 2w)
    #[arg(long, value_name = "WHEN")]
    created_after: Option<Moment>,
    /// Begun at or before a date or an age
    #[arg(long, value_name = "WHEN")]
    created_before: Option<Moment>,
    /// Active since a date or an age
    #[arg(long, value_name = "WHEN")]
    since: Option<Moment>,
}

impl ListArgs {
    pub(crate) fn into_query(self, now: Timestamp) -> Result<ListQuery> {
        let mut query = self.filters.into_query(now)?;
        query.filter.include_archived |= self.include_archived;
        query.after = self.cursor;
        Ok(match self.limit {
            _ if self.all => query.all(),
            Some(limit) => query.limit(limit),
            None => query,
        })
    }
}

impl SearchArgs {
    pub(crate) fn into_query(self, now: Timestamp) -> Result<SearchQuery> {
        let query = SearchQuery::new(self.words.join(" ")).limit(self.limit);
        Ok(query.filter(self.filters.into_query(now)?))
    }
}

impl Filters {
    fn into_query(self, now: Timestamp) -> Result<ListQuery> {
        let mut query = self
            .status
            .into_iter()
            .fold(ListQuery::new(), ListQuery::status);
        let workspace = self.workspace.or(self.here.then(|| ".".into()));
        let filter = &mut query.filter;
        filter.providers = self.provider;
        filter.workspace = workspace.as_deref().map(folder).transpose()?;
        filter.unread = self.unread;
        filter.with_changes = self.with_changes;
        filter.with_pull_request = self.with_pull_request;
        filter.created_after = self.created_after.map(|it| it.resolve(now));
        filter.created_before = self.created_before.map(|it| it.resolve(now));
        filter.modified_since = self.since.map(|it| it.resolve(now));
        Ok(query)
    }
}
