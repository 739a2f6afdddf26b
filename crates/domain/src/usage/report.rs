//! Reports of tokens and their cost.

use std::collections::{BTreeMap, HashMap};

use jiff::ToSpan;
use jiff::tz::Offset;
use serde::{Deserialize, Serialize};

use super::Prices;
use crate::{InvalidValue, ListFilter, ListQuery, Timestamp, Tokens};

/// The name under which tokens without a model are reported.
const UNKNOWN_MODEL: &str = "(unknown)";

/// What a report has a row for.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum UsageGrouping {
    /// Each day, such as `2026-03-04`.
    #[default]
    Day,
    /// Each week, by its Monday.
    Week,
    /// Each month, such as `2026-03`.
    Month,
    /// Each [name](crate::FolderUri::name) of a main folder.
    Project,
    /// Each provider's id.
    Provider,
    /// Each model.
    Model,
    /// Each session's URI.
    Session,
}

/// Which model calls to report. Archived sessions always count.
///
/// In JSON every member is optional: `by`, `since`, `until`, `utcOffset`, and the filters of a [`ListQuery`].
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[must_use]
#[non_exhaustive]
pub struct UsageQuery {
    #[doc(hidden)]
    pub by: UsageGrouping,
    #[doc(hidden)]
    #[serde(flatten)]
    pub filter: ListFilter,
    #[doc(hidden)]
    pub since: Option<Timestamp>,
    #[doc(hidden)]
    pub until: Option<Timestamp>,
    #[doc(hidden)]
    pub utc_offset: Option<i32>,
}

/// Tokens and their cost.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct UsageReport {
    /// Periods in order, and anything else with the highest cost first.
    pub rows: Vec<UsageRow>,
    /// The sum of the rows.
    pub total: UsageTotal,
    /// The models that have no price, so that no cost includes their tokens.
    pub unpriced_models: Vec<String>,
}

/// One row of a report.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct UsageRow {
    /// What the row is for.
    pub key: String,
    /// The row's tokens and cost.
    #[serde(flatten)]
    pub total: UsageTotal,
}

/// The tokens of some model calls, and their cost.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct UsageTotal {
    /// The tokens of all models.
    #[serde(flatten)]
    pub tokens: Tokens,
    /// In US dollars at list prices, or `None` if no model has a price.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cost: Option<f64>,
    /// Whether some of the tokens have no price.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub unpriced: bool,
}

impl UsageQuery {
    /// All calls, by day in the system's time zone.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets what the rows are for.
    pub fn by(mut self, grouping: UsageGrouping) -> Self {
        self.by = grouping;
        self
    }

    /// Counts the sessions that pass the filters of `list`. Its [model](ListQuery::model) and its
    /// [time of activity](ListQuery::modified_since) select calls too.
    pub fn filter(mut self, list: ListQuery) -> Self {
        self.filter = list.filter;
        self
    }

    /// Counts the calls from the quarter of an hour that `time` is in.
    pub fn since(mut self, time: Timestamp) -> Self {
        self.since = Some(time);
        self
    }

    /// Counts the calls in the quarters of an hour that begin before `time`.
    pub fn until(mut self, time: Timestamp) -> Self {
        self.until = Some(time);
        self
    }

    /// Uses a time zone that is this many seconds ahead of UTC.
    pub fn utc_offset(mut self, seconds: i32) -> Self {
        self.utc_offset = Some(seconds);
        self
    }
}

impl UsageGrouping {
    /// The key of the period that `time` is in, where the clock is `utc_offset` seconds ahead of UTC.
    #[doc(hidden)]
    pub fn period(self, time: Timestamp, utc_offset: i32) -> Result<Option<String>, InvalidValue> {
        let offset = Offset::from_seconds(utc_offset)
            .map_err(|_| InvalidValue::new("no time zone is that far from UTC"))?;
        let day = offset
            .to_datetime(
                jiff::Timestamp::from_millisecond(time.as_millis()).unwrap_or(jiff::Timestamp::MAX),
            )
            .date();
        Ok(match self {
            Self::Day => Some(day.to_string()),
            Self::Week => Some(
                day.saturating_sub(day.weekday().to_monday_zero_offset().days())
                    .to_string(),
            ),
            Self::Month => Some(format!("{:04}-{:02}", day.year(), day.month())),
            _ => None,
        })
    }

    /// Whether the rows are periods of time.
    #[doc(hidden)]
    pub fn is_period(self) -> bool {
        matches!(self, Self::Day | Self::Week | Self::Month)
    }
}

impl UsageTotal {
    fn add(&mut self, tokens: Tokens, cost: Option<f64>) {
        self.tokens += tokens;
        self.unpriced |= cost.is_none();
        self.cost = self.cost.into_iter().chain(cost).reduce(|a, b| a + b);
    }

    /// Rounds the cost to a billionth of a dollar, so that it does not depend on the order of its sum.
    fn round(&mut self) {
        self.cost = self.cost.map(|it| (it * 1e9).round() / 1e9);
    }
}

/// Sums up tokens by row and model.
#[derive(Debug, Default)]
pub struct ReportBuilder(BTreeMap<(String, String), Tokens>);

impl ReportBuilder {
    /// Adds a model's tokens to the row with this key, or without one to the model's own row.
    pub fn add(&mut self, key: Option<String>, model: String, tokens: Tokens) {
        let model = if model.is_empty() {
            UNKNOWN_MODEL.to_owned()
        } else {
            model
        };
        *self
            .0
            .entry((key.unwrap_or_else(|| model.clone()), model))
            .or_default() += tokens;
    }

    /// Prices the tokens, and sorts the rows.
    pub fn finish(self, by: UsageGrouping, prices: &Prices) -> UsageReport {
        let mut report = UsageReport::default();
        let mut known = HashMap::new();
        for ((key, model), tokens) in self.0 {
            let price = *known
                .entry(model)
                .or_insert_with_key(|model| prices.of(model));
            let cost = price.map(|it| it.cost(tokens));
            report.total.add(tokens, cost);
            if report.rows.last().is_none_or(|it| it.key != key) {
                report.rows.push(UsageRow {
                    key,
                    total: UsageTotal::default(),
                });
            }
            if let Some(row) = report.rows.last_mut() {
                row.total.add(tokens, cost);
            }
        }
        report.total.round();
        report.rows.iter_mut().for_each(|it| it.total.round());
        report.unpriced_models = known
            .into_iter()
            .filter(|(_, price)| price.is_none())
            .map(|(model, _)| model)
            .collect();
        report.unpriced_models.sort();
        if !by.is_period() {
            let cost = |row: &UsageRow| row.total.cost.unwrap_or_default();
            let input = |row: &UsageRow| row.total.tokens.input_tokens;
            report
                .rows
                .sort_by(|a, b| cost(b).total_cmp(&cost(a)).then(input(b).cmp(&input(a))));
        }
        report
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn periods_follow_the_time_zone() {
        let sunday = "2026-05-31T18:30:00Z".parse().unwrap();
        let keys = |offset| {
            [
                UsageGrouping::Day,
                UsageGrouping::Week,
                UsageGrouping::Month,
            ]
            .map(|by| by.period(sunday, offset).unwrap().unwrap())
        };
        assert_eq!(keys(0), ["2026-05-31", "2026-05-25", "2026-05"]);
        assert_eq!(keys(19_800), ["2026-06-01", "2026-06-01", "2026-06"]);
    }

    #[test]
    fn a_cost_has_no_error_from_its_sum() {
        let mut builder = ReportBuilder::default();
        for (key, input) in [("a", 100_000), ("b", 200_000)] {
            builder.add(
                Some(key.into()),
                "own".into(),
                Tokens::new([input, 0, 0, 0]),
            );
        }
        let own = serde_json::from_value(json!({"own": {"input": 1, "output": 0}})).unwrap();
        let report = builder.finish(UsageGrouping::Project, &Prices::with(&own).unwrap());
        assert_eq!(report.total.cost, Some(0.3));
    }

    #[test]
    fn a_model_without_a_price_is_named_and_never_free() {
        let mut builder = ReportBuilder::default();
        for (key, model) in [
            ("a", ""),
            ("b", "own"),
            ("b", "priced"),
            ("c", "priced"),
            ("c", "priced"),
        ] {
            builder.add(
                Some(key.into()),
                model.into(),
                Tokens::new([1_000_000, 0, 0, 0]),
            );
        }
        let own = serde_json::from_value(json!({"priced": {"input": 2, "output": 0}})).unwrap();
        let report = builder.finish(UsageGrouping::Project, &Prices::with(&own).unwrap());
        let rows: Vec<_> = report
            .rows
            .iter()
            .map(|it| (it.key.as_str(), it.total.cost, it.total.unpriced))
            .collect();
        assert_eq!(
            rows,
            [
                ("c", Some(4.0), false),
                ("b", Some(2.0), true),
                ("a", None, true)
            ]
        );
        assert_eq!(
            (report.total.cost, report.total.tokens.input_tokens),
            (Some(6.0), 5_000_000)
        );
        assert_eq!(report.unpriced_models, ["(unknown)", "own"]);
    }
}
