//! Counting what an import does.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, PoisonError};

use chatalog_domain::{NativeId, Problem, ProviderId, SessionUri};
use chatalog_ports::{Location, Reading, SourceUpdate};

use super::{ImportOptions, ImportProgress, ImportReport, ProfileReport, SearchedFolder};
use crate::Error;

/// What an import did to a session. If a session is seen twice, the greater outcome counts.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Outcome {
    Unchanged,
    Updated,
    Added,
}

/// Collects the report from concurrent jobs, and forwards their progress.
pub(crate) struct Tally<'a> {
    options: &'a ImportOptions,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    report: ImportReport,
    outcomes: HashMap<SessionUri, Outcome>,
    unknown_records: HashMap<(ProviderId, NativeId), u64>,
    left_out: HashMap<(ProviderId, NativeId), BTreeMap<&'static str, u64>>,
    postponed: HashMap<ProviderId, SourceUpdate>,
    done: usize,
    total: usize,
}

impl<'a> Tally<'a> {
    pub(crate) fn new(options: &'a ImportOptions) -> Self {
        let state = Mutex::default();
        Self { options, state }
    }

    pub(super) fn searched(&self, provider: &ProviderId, locations: Vec<Location>) {
        let folders = locations.into_iter().map(|location| SearchedFolder {
            provider: provider.clone(),
            path: location.path,
            exists: location.exists,
        });
        self.state().report.searched.extend(folders);
    }

    pub(crate) fn problems(&self, problems: impl IntoIterator<Item = Problem>) {
        self.state().report.problems.extend(problems);
    }

    pub(super) fn failure(&self, path: impl Into<PathBuf>, error: &Error) {
        self.problems([Problem::new(path, error.with_cause())]);
    }

    pub(super) fn read(&self, provider: &ProviderId, id: &NativeId, reading: &mut Reading) {
        let mut state = self.state();
        state.report.problems.append(&mut reading.problems);
        if reading.unknown_records > 0 {
            let key = (provider.clone(), id.clone());
            state.unknown_records.insert(key, reading.unknown_records);
        }
        if !reading.left_out.is_empty() {
            let mut counts = BTreeMap::new();
            for records in &reading.left_out {
                *counts.entry(records.rule).or_default() += records.count();
            }
            (state.left_out).insert((provider.clone(), id.clone()), counts);
        }
    }

    pub(crate) fn outcome(&self, session: SessionUri, outcome: Outcome) {
        let mut state = self.state();
        let counted = state.outcomes.entry(session).or_insert(outcome);
        *counted = outcome.max(*counted);
    }

    pub(super) fn unfinished(&self, provider: &ProviderId) {
        let unfinished = &mut self.state().report.unfinished;
        if !unfinished.contains(provider) {
            unfinished.push(provider.clone());
        }
    }

    pub(crate) fn profile(&self, profile: ProfileReport) {
        self.state().report.profiles.push(profile);
    }

    pub(crate) fn expect(&self, jobs: usize) {
        if jobs > 0 {
            self.progress(0, jobs);
        }
    }

    pub(crate) fn job_done(&self) {
        self.progress(1, 0);
    }

    /// Keeps an update of the import cache for the end of the pass.
    pub(super) fn postpone(&self, provider: &ProviderId, update: SourceUpdate) {
        if !update.records.is_empty() {
            let mut state = self.state();
            let all = state.postponed.entry(provider.clone()).or_default();
            all.records.extend(update.records);
            all.keys.extend(update.keys);
            all.mentions.extend(update.mentions);
        }
    }

    pub(super) fn take_postponed(&self) -> HashMap<ProviderId, SourceUpdate> {
        std::mem::take(&mut self.state().postponed)
    }

    pub(super) fn into_report(self) -> ImportReport {
        let state = std::mem::take(&mut *self.state());
        let count = |outcome| state.outcomes.values().filter(|it| **it == outcome).count();
        let mut report = ImportReport {
            added: count(Outcome::Added),
            updated: count(Outcome::Updated),
            unchanged: count(Outcome::Unchanged),
            unknown_records: state.unknown_records.values().sum(),
            ..state.report
        };
        for (rule, count) in state.left_out.into_values().flatten() {
            *report.left_out.entry(rule.to_owned()).or_default() += count;
        }
        // Jobs finish in any order, and a second pass or a fork can report the same file again.
        report.problems.sort();
        report.problems.dedup();
        (report.searched).sort_by(|a, b| (&a.provider, &a.path).cmp(&(&b.provider, &b.path)));
        report.searched.dedup();
        report
    }

    fn progress(&self, more_done: usize, more_total: usize) {
        let mut state = self.state();
        state.done += more_done;
        state.total += more_total;
        let (done, total) = (state.done, state.total);
        drop(state);
        self.options.report(ImportProgress::Reading { done, total });
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
