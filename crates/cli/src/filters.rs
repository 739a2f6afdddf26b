//! The filters that the commands which select sessions share.

use std::path::PathBuf;

use chatalog::{ListQuery, ProviderId, StatusName, Tag, Timestamp};
use clap::Args;
use clap::builder::NonEmptyStringValueParser;

use crate::args::folder;
use crate::error::Result;
use crate::time_arg::TimeArg;
use crate::view::text::providers;

#[derive(Debug, Default, PartialEq, Args)]
#[command(next_help_heading = "Filters")]
#[expect(clippy::struct_excessive_bools, reason = "each is a flag")]
pub(crate) struct Filters {
    #[arg(help = format!("Of this agent, such as {}. Separate several with commas", providers(ProviderId::name)))]
    #[arg(long, value_name = "NAME", value_delimiter = ',', value_parser = ProviderId::from_name)]
    pub(crate) provider: Vec<ProviderId>,
    /// In this folder or below it
    #[arg(long, value_name = "DIR")]
    workspace: Option<PathBuf>,
    /// In the current folder or below it
    #[arg(long, conflicts_with = "workspace")]
    here: bool,
    /// Whose folder or project has this name, as the list shows it
    #[arg(long, value_name = "NAME")]
    project: Option<String>,
    /// Last on this Git branch
    #[arg(long, value_name = "NAME")]
    branch: Option<String>,
    /// In which a model answered whose name contains this
    #[arg(long, value_name = "NAME", value_parser = NonEmptyStringValueParser::new())]
    model: Option<String>,
    /// That edited this file. The end of its path is enough
    #[arg(long, value_name = "PATH")]
    file: Option<String>,
    /// That made this Git commit
    #[arg(long, value_name = "HASH")]
    commit: Option<String>,
    /// First stored on this machine
    #[arg(long, value_name = "NAME")]
    machine: Option<String>,
    /// With this tag. Separate several with commas, to require them all
    #[arg(long, value_delimiter = ',')]
    tag: Vec<Tag>,
    /// That are pinned
    #[arg(long)]
    pinned: bool,
    /// With this status: idle, inProgress, inputNeeded, error or archived. Separate several with commas
    #[arg(long, value_delimiter = ',')]
    pub(crate) status: Vec<StatusName>,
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
    created_after: Option<TimeArg>,
    /// Begun at or before a date or an age
    #[arg(long, value_name = "WHEN")]
    created_before: Option<TimeArg>,
    /// Active since a date or an age
    #[arg(long, value_name = "WHEN")]
    since: Option<TimeArg>,
}

impl Filters {
    pub(crate) fn to_query(&self, now: Timestamp) -> Result<ListQuery> {
        let mut query = ListQuery::new();
        if self.unread {
            query = query.unread();
        }
        if self.with_changes {
            query = query.with_changes();
        }
        if self.with_pull_request {
            query = query.with_pull_request();
        }
        if self.pinned {
            query = query.pinned();
        }
        query = self.tag.iter().cloned().fold(query, ListQuery::tag);
        query = self.project.iter().fold(query, ListQuery::project);
        query = self.branch.iter().fold(query, ListQuery::branch);
        query = self.model.iter().fold(query, ListQuery::model);
        query = self.file.iter().fold(query, ListQuery::file);
        query = self.commit.iter().fold(query, ListQuery::commit);
        query = self.machine.iter().fold(query, ListQuery::machine);
        let here = self.here.then_some(".".as_ref());
        if let Some(path) = self.workspace.as_deref().or(here) {
            query = query.workspace(folder(path)?);
        }
        let time = |arg: Option<TimeArg>| arg.map(|it| it.resolve(now)).into_iter();
        query = time(self.created_after).fold(query, ListQuery::created_after);
        query = time(self.created_before).fold(query, ListQuery::created_before);
        query = time(self.since).fold(query, ListQuery::modified_since);
        query = self.status.iter().copied().fold(query, ListQuery::status);
        Ok((self.provider.iter().cloned()).fold(query, ListQuery::provider))
    }
}
