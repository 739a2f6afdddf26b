//! Reconciles Copilot's three sources of token counts, and counts changed lines.
//!
//! The newest versions record the usage of each request. Older versions record only each message's
//! output tokens, and totals at shutdown. Those totals cover one run in early versions, and are
//! cumulative in later ones.

use chatalog_domain::Usage;
use serde::{Deserialize, Serialize};

use super::data::usage;
use crate::build::{ChangeCounter, LineCounts};
use crate::json::{Json, Object};

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Totals {
    run: Run,
    runs: u32,
    /// What the previous shutdown reported.
    previous: Usage,
    previous_requests: u64,
}

/// What has been counted since the last shutdown.
#[derive(Clone, Default, Serialize, Deserialize)]
struct Run {
    has_records: bool,
    messages: u64,
    output_tokens: u64,
}

impl Totals {
    pub(super) fn request(&mut self, counts: &Object<'_>) -> Usage {
        let mut usage = usage(counts);
        // A run's first usage record can follow a message whose output was already counted.
        if !std::mem::replace(&mut self.run.has_records, true) {
            usage.output_tokens = usage.output_tokens.saturating_sub(self.run.output_tokens);
        }
        usage
    }

    pub(super) fn message(&mut self, message: &Object<'_>) -> Option<Usage> {
        self.run.messages += 1;
        let usage = usage(message);
        self.run.output_tokens = self.run.output_tokens.saturating_add(usage.output_tokens);
        (!self.run.has_records).then_some(usage)
    }

    /// Returns the run's tokens that no other event has reported. They are added to the run's last
    /// turn.
    pub(super) fn shutdown(
        &mut self,
        data: &Object<'_>,
        changes: &mut ChangeCounter,
    ) -> Option<Usage> {
        let mut total = Usage::default();
        let mut requests = 0_u64;
        for (model, metrics) in data.object("modelMetrics").members() {
            let metrics = metrics.object();
            requests = requests.saturating_add(metrics.object("requests").count("count"));
            total += usage(&metrics.object("usage"));
            total.model = Some(model.into_owned());
        }
        let run = std::mem::take(&mut self.run);
        // Each request produces about one message, so the request count shows whether the totals
        // include earlier runs.
        let with_earlier = run.messages.saturating_add(self.previous_requests);
        let is_cumulative = data.has("accountingSnapshot")
            || total.input_tokens >= self.previous.input_tokens
                && requests.abs_diff(with_earlier) < requests.abs_diff(run.messages);
        self.code_changes(&data.object("codeChanges"), is_cumulative, changes);

        self.previous_requests = requests;
        let previous = std::mem::replace(&mut self.previous, total.clone());
        let counted = if is_cumulative {
            previous
        } else {
            Usage::default()
        };
        let deduct = |count: &mut u64, counted| *count = count.saturating_sub(counted);
        deduct(&mut total.input_tokens, counted.input_tokens);
        deduct(&mut total.cache_read_tokens, counted.cache_read_tokens);
        deduct(&mut total.cache_write_tokens, counted.cache_write_tokens);
        deduct(&mut total.output_tokens, counted.output_tokens);
        deduct(&mut total.output_tokens, run.output_tokens);
        (!run.has_records).then_some(total)
    }

    fn code_changes(
        &mut self,
        counts: &Object<'_>,
        is_cumulative: bool,
        changes: &mut ChangeCounter,
    ) {
        let files = counts.get("filesModified").items();
        let files: Vec<_> = files.filter_map(Json::str).collect();
        if is_cumulative && !files.is_empty() {
            changes.clear();
        }
        self.runs += 1;
        // Only total line counts are known, so they are all attributed to the first file.
        let mut lines = LineCounts {
            added: counts.count("linesAdded"),
            removed: counts.count("linesRemoved"),
        };
        for file in files {
            changes.record(&self.runs.to_string(), &file, std::mem::take(&mut lines));
        }
    }
}
