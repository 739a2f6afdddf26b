//! What an import is asked, and what it answers.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use chatalog_domain::legacy::{Conflict, Era};
use chatalog_domain::{Problem, ProviderId, SessionUri};
use serde::Serialize;

/// What to import, and whom to tell about it.
#[derive(Clone, Default)]
#[must_use]
pub struct ImportOptions {
    pub(crate) providers: Vec<ProviderId>,
    pub(crate) skips_verification: bool,
    /// Whether to leave out the transcripts that would become new sessions.
    pub(crate) joins_only: bool,
    pub(crate) profiles: Vec<PathBuf>,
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

    /// Migrates the profile of VS Code in this user data directory, instead of those that would be
    /// found. Call it again to add another.
    pub fn vscode(mut self, folder: impl Into<PathBuf>) -> Self {
        self.profiles.push(folder.into());
        self
    }

    /// Leaves out the look for edits behind the catalog's back, as when a list is waiting.
    pub fn skip_verification(mut self) -> Self {
        self.skips_verification = true;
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
        /// How many are done.
        done: usize,
        /// How many there are.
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
    /// Sessions that were found as they are stored.
    pub unchanged: usize,
    /// What could not be read or stored, by path. A damaged line is reported when its file is read,
    /// and so not again until the file changes.
    pub problems: Vec<Problem>,
    /// Records that were passed over because their type is not known.
    pub unknown_records: u64,
    /// Records that were left out on purpose, by the name of the rule, in the files that were read.
    pub left_out: BTreeMap<String, u64>,
    /// Where the import looked.
    pub searched: Vec<SearchedFolder>,
    /// What became of each profile of VS Code.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub profiles: Vec<ProfileReport>,
}

/// A folder in which an import looked.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct SearchedFolder {
    /// The agent whose history it would hold.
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
    /// Its user data directory.
    #[serde(serialize_with = "Problem::serialize_path")]
    pub path: PathBuf,
    /// Its layout.
    pub era: Era,
    /// Whether no session is left over for another try.
    pub complete: bool,
    /// How many sessions and deletions were written into it.
    pub mirrored: usize,
    /// The sessions that were deleted in it, because they were deleted here.
    pub deleted: Vec<SessionUri>,
    /// The sessions that are now hidden here, because they were deleted there.
    pub hidden: Vec<SessionUri>,
    /// The fields that both sides had changed.
    pub conflicts: Vec<Conflict>,
    /// The folders in its `agentSessionData` that nothing refers to. They are not imported.
    pub unreferenced: Vec<String>,
}
