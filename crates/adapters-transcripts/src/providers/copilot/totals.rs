//! Reconciles Copilot's three sources of token counts, and counts changed lines.
//!
//! The newest versions record the usage of each request. Older versions record only each message's
//! output tokens, and totals at shutdown. Those totals cover one run in early versions, and are
//! cumulative in later ones.

use std::collections::BTreeMap;

use chatalog_domain::{Tokens, Usage};
use serde::{Deserialize, Serialize};

use super::data::usage;
use crate::build::{ChangeCounter, LineCounts};
use crate::json::{Json, Object};

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Totals {
    run: Run,
    runs: u32,
    /// What the previous shutdown reported for each model.
    previous: BTreeMap<String, Tokens>,
    previous_requests: u64,
}

/// What has been counted since the last shutdown.
#[derive(Clone, Default, Serialize, Deserialize)]
struct Run {
    has_records: bool,
    messages: u64,
    /// By model, or `""` where a message names none.
    output_tokens: BTreeMap<String, u64>,
}

impl Totals {
    pub(super) fn request(&mut self, counts: &Object<'_>) -> Usage {
        let mut usage = usage(counts);
        // A run's first usage record can follow a message whose output was already counted.
        if !std::mem::replace(&mut self.run.has_records, true) {
            let counted = self.run.output_tokens.values().copied();
            usage.output_tokens = counted.fold(usage.output_tokens, u64::saturating_sub);
        }
        usage
    }

    pub(super) fn message(&mut self, message: &Object<'_>) -> Option<Usage> {
        self.run.messages += 1;
        let usage = usage(message);
        let counted = self
            .run
            .output_tokens
            .entry(usage.model.clone().unwrap_or_default())
            .or_default();
        *counted = counted.saturating_add(usage.output_tokens);
        (!self.run.has_records).then_some(usage)
    }

    /// Returns the run's tokens that no other event has reported. They are added to the run's last
    /// turn.
    pub(super) fn shutdown(
        &mut self,
        data: &Object<'_>,
        changes: &mut ChangeCounter,
    ) -> Option<Usage> {
        let mut reported = BTreeMap::new();
        let mut requests = 0_u64;
        for (model, metrics) in data.object("modelMetrics").members() {
            let metrics = metrics.object();
            requests = requests.saturating_add(metrics.object("requests").count("count"));
            reported.insert(model.into_owned(), usage(&metrics.object("usage")).tokens());
        }
        let mut run = std::mem::take(&mut self.run);
        let input = |all: &BTreeMap<_, Tokens>| {
            all.values()
                .map(|it| u128::from(it.input_tokens))
                .sum::<u128>()
        };
        // Each request produces about one message, so the request count shows whether the totals
        // include earlier runs.
        let with_earlier = run.messages.saturating_add(self.previous_requests);
        let is_cumulative = data.has("accountingSnapshot")
            || input(&reported) >= input(&self.previous)
                && requests.abs_diff(with_earlier) < requests.abs_diff(run.messages);
        self.code_changes(&data.object("codeChanges"), is_cumulative, changes);

        self.previous_requests = requests;
        let previous = std::mem::replace(&mut self.previous, reported.clone());
        let is_unreported = |model: &String, _: &mut u64| !reported.contains_key(model);
        let mut unattributed = run
            .output_tokens
            .extract_if(.., is_unreported)
            .map(|(_, it)| it)
            .fold(0, u64::saturating_add);
        let mut total = Usage::default();
        for (model, tokens) in reported {
            let earlier = previous.get(&model).filter(|_| is_cumulative);
            let mut tokens = tokens.saturating_sub(earlier.copied().unwrap_or_default());
            let output = tokens
                .output_tokens
                .saturating_sub(run.output_tokens.remove(&model).unwrap_or(0));
            tokens.output_tokens = output.saturating_sub(unattributed);
            unattributed = unattributed.saturating_sub(output);
            total += Usage::of_call(tokens, Some(model));
        }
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
