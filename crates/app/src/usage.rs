//! Reporting tokens and cost, from the sums in the index.

use std::collections::BTreeMap;
use std::sync::Arc;

use chatalog_domain::usage::{
    Price, Prices, ReportBuilder, UsageGrouping, UsageQuery, UsageReport,
};
use chatalog_domain::{InvalidValue, ListFilter, ListQuery, Timestamp};
use chatalog_ports::{Ports, SearchIndex, UsageSelection};
use futures_util::TryFutureExt;
use serde::{Deserialize, Serialize};

use crate::search::Search;
use crate::{DataProblem, Error, Result};

/// The row of the sessions that have no folder.
const NO_PROJECT: &str = "-";

/// A report of tokens and cost.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct UsageResults {
    /// The report.
    #[serde(flatten)]
    pub report: UsageReport,
    /// The chats that had to be indexed but could not be read. They are missing from the report.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub problems: Vec<DataProblem>,
}

/// Reports usage.
pub struct Accounting {
    search: Arc<Search>,
    index: Arc<dyn SearchIndex>,
    prices: Result<BTreeMap<String, Price>, InvalidValue>,
    utc_offset: fn(Timestamp) -> i32,
}

impl Accounting {
    pub(crate) fn new(ports: &Ports, search: Arc<Search>) -> Self {
        Self {
            search,
            index: ports.storage.search.clone(),
            prices: ports.prices.clone(),
            utc_offset: ports.utc_offset,
        }
    }

    /// Sums up the selected calls. The index is updated first.
    pub async fn usage(&self, query: UsageQuery) -> Result<UsageResults> {
        let prices = Prices::with(&self.prices.clone()?)?;
        let UsageQuery {
            by,
            mut filter,
            since,
            until,
            utc_offset,
            ..
        } = query;
        let since = since.max(filter.modified_since.take()).unwrap_or_default();
        let model = filter
            .names
            .model
            .take()
            .unwrap_or_default()
            .to_ascii_lowercase();
        filter.include_archived = false;
        let is_filtered = filter != ListFilter::default();
        let mut problems = self.search.resolve_filter(&mut filter).await?;
        let mut sessions = None;
        if is_filtered {
            let mut list = ListQuery::new().all();
            list.filter = filter;
            let rows = self.search.list(list.include_archived()).await?.sessions;
            sessions = Some(rows.into_iter().map(|it| it.session).collect());
        }

        let selection = UsageSelection {
            quarters: since.quarter().as_millis()..until.map_or(i64::MAX, Timestamp::as_millis),
            sessions,
            by_session: !by.is_period() && by != UsageGrouping::Model,
        };
        let read = || self.index.usage(selection.clone()).map_err(Error::from);
        let mut sums = self.search.read_index(read, &mut problems).await?;
        sums.retain(|it| model.is_empty() || it.model.to_ascii_lowercase().contains(&model));

        let mut builder = ReportBuilder::default();
        for sum in sums {
            let key = match (by, sum.quarter) {
                (_, Some(time)) => {
                    by.period(time, utc_offset.unwrap_or_else(|| (self.utc_offset)(time)))?
                }
                (UsageGrouping::Project, _) => {
                    Some(sum.project.unwrap_or_else(|| NO_PROJECT.to_owned()))
                }
                (UsageGrouping::Provider, _) => sum.session.map(|it| it.provider().to_string()),
                _ => sum.session.map(|it| it.to_string()),
            };
            builder.add(key, sum.model, sum.tokens);
        }
        Ok(UsageResults {
            report: builder.finish(by, &prices),
            problems,
        })
    }
}
