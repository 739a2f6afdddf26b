//! The options and the report of an import.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use chatalog_domain::legacy::{Conflict, Era};
use chatalog_domain::{Problem, ProviderId, SessionUri};
use serde::Serialize;

/// What to import, and where to report progress.
#[derive(Clone, Default)]
#[must_use]
pub struct ImportOptions {
    pub(crate) providers: Vec<ProviderId>,
    pub(crate) skips_verification: bool,
    /// Whether to leave out the transcripts that would become new sessions.
    pub(crate) known_only: bool,
    pub(crate) profiles: Vec<PathBuf>,
    pub(super) lock_timeout: Option<Duration>,
    observer: Option<Arc<dyn Fn(ImportProgress) + Send + Sync>>,
}

impl ImportOptions {
    /// Imports from every agent, silently.
    pub fn new() -> Self {
        Self::default()
    }

    /// Imports from this agent only. Call it again to add another.
    pub fn provider(mut self, provider: ProviderId) -> Self {
        self.providers.push(provider);
        self
    }

    /// Migrates the profile of VS Code in this user data directory, instead of the profiles that
    /// are found automatically. Call it again to add another.
    pub fn vscode(mut self, folder: impl Into<PathBuf>) -> Self {
        self.profiles.push(folder.into());
        self
    }

    /// Skips the check for databases that were edited outside Chatalog. Use it when speed matters,
    /// such as before showing a list.
    pub fn skip_verification(mut self) -> Self {
        self.skips_verification = true;
        self
    }

    /// Fails with [`Busy`](chatalog_ports::StoreErrorKind::Busy) if another import has not finished
    /// after `timeout`. By default, an import waits for as long as that takes.
    pub fn lock_timeout(mut self, timeout: Duration) -> Self {
        self.lock_timeout = Some(timeout);
        self
    }

    /// Reports progress to `observer`, which must not block.
    pub fn on_progress(
        mut self,
        observer: impl Fn(ImportProgress) + Send + Sync + 'static,
    ) -> Self {
        self.observer = Some(Arc::new(observer));
        self
    }

    pub(super) fn report(&self, progress: ImportProgress) {
        if let Some(observer) = &self.observer {
            observer(progress);
        }
    }
}

impl fmt::Debug for ImportOptions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ImportOptions")
            .field("providers", &self.providers)
            .finish_non_exhaustive()
    }
}

/// How far an import has got.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum ImportProgress {
    /// Another process is importing, and this one waits for it.
    Waiting,
    /// New and changed conversations are being read.
    #[non_exhaustive]
    Reading {
        /// How many conversations have been read.
        done: usize,
        /// How many conversations have to be read in total.
        total: usize,
    },
}

/// What an import did.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ImportReport {
    /// Sessions that are new to the catalog.
    pub added: usize,
    /// Sessions that changed.
    pub updated: usize,
    /// Sessions that were already up to date.
    pub unchanged: usize,
    /// What could not be read or stored, by path. A damaged line is reported when its file is read,
    /// and so not again until the file changes.
    pub problems: Vec<Problem>,
    /// Records that were skipped because their type is unknown.
    pub unknown_records: u64,
    /// How many records each named rule left out on purpose, in the files that were read.
    pub left_out: BTreeMap<String, u64>,
    /// Where the import looked.
    pub searched: Vec<SearchedFolder>,
    /// The result for each profile of VS Code.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub profiles: Vec<ProfileReport>,
    /// The providers with a conversation that a later import has to read again.
    #[serde(skip)]
    pub(super) unfinished: Vec<ProviderId>,
}

/// A folder in which an import looked.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct SearchedFolder {
    /// The agent that keeps its history in this folder.
    pub provider: ProviderId,
    /// The folder.
    #[serde(serialize_with = "Problem::serialize_path")]
    pub path: PathBuf,
    /// Whether it exists.
    pub exists: bool,
}

/// What an import did with one profile of VS Code.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct ProfileReport {
    /// The profile's user data directory.
    #[serde(serialize_with = "Problem::serialize_path")]
    pub path: PathBuf,
    /// The version of the profile's layout.
    pub era: Era,
    /// Whether all sessions were handled, with none left for a retry.
    pub complete: bool,
    /// How many sessions and deletions were written into the profile.
    pub mirrored: usize,
    /// The sessions that were deleted in the profile, because they were deleted in Chatalog.
    pub deleted: Vec<SessionUri>,
    /// The sessions that are now hidden in Chatalog, because they were deleted in the profile.
    pub hidden: Vec<SessionUri>,
    /// The fields that both sides had changed.
    pub conflicts: Vec<Conflict>,
    /// The folders in the profile's `agentSessionData` that nothing refers to. They are not
    /// imported.
    pub unreferenced: Vec<String>,
}
