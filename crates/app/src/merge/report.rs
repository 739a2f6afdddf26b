//! The options and the report of a merge.

use chatalog_domain::Title;
use serde::Serialize;

use crate::DataProblem;

/// How to merge another data directory.
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct MergeOptions {
    pub(super) machine: Option<Title>,
}

/// What a merge did.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct MergeReport {
    /// Sessions that are new here.
    pub added: usize,
    /// Sessions that gained something.
    pub updated: usize,
    /// Sessions that had everything already.
    pub unchanged: usize,
    /// Sessions that were left out, because they are deleted here, or excluded on either side.
    pub skipped: usize,
    /// What could not be read or stored. The next merge tries it again.
    pub problems: Vec<DataProblem>,
}

impl MergeOptions {
    /// Leaves each session with the machine that it names.
    pub fn new() -> Self {
        Self::default()
    }

    /// The machine of the sessions that name none, as those stored by version 0.1.0.
    pub fn machine(mut self, name: Title) -> Self {
        self.machine = Some(name);
        self
    }
}
