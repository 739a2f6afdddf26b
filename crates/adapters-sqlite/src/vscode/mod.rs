//! Reads the profiles of VS Code's Agent Host and mirrors changes into them, as a `LegacyStore`.
//!
//! VS Code's formats are internal and keep changing, so this crate checks which tables and columns
//! are present, and never relies on a version number.

mod attachment;
mod facts;
mod folders;
mod items;
mod mirror;
mod names;
mod peers;
mod registry;
mod session;
mod snapshot;
mod survey;
mod tables;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use async_trait::async_trait;
use chatalog_domain::legacy::ForeignSession;
use chatalog_domain::{SessionUri, Timestamp};
use chatalog_ports::StoreError;
use chatalog_ports::legacy::{AttachedProfile, LegacyStore, MirrorWrite, Survey};
pub use folders::VsCodeFolders;

use self::names::Profile;
use self::snapshot::Snapshots;
use crate::failure::{Result, blocking};
use crate::layout::Layout;

/// Access to VS Code's profiles on behalf of one data directory.
pub struct VsCodeProfiles {
    layout: Layout,
    folders: VsCodeFolders,
    /// Locked during every operation on a profile, since closing a file drops the POSIX locks that
    /// any thread holds on it.
    snapshots: Arc<Mutex<Snapshots>>,
}

impl crate::SqliteStores {
    /// The profiles in `folders`, and any that is named later.
    pub fn vscode(&self, folders: VsCodeFolders) -> VsCodeProfiles {
        VsCodeProfiles {
            layout: self.layout.clone(),
            folders,
            snapshots: Arc::default(),
        }
    }
}

impl VsCodeProfiles {
    async fn with<T: Send + 'static>(
        &self,
        profile: &Path,
        work: impl FnOnce(Profile<'_>, &mut Snapshots) -> Result<T> + Send + 'static,
    ) -> Result<T, StoreError> {
        let snapshots = Arc::clone(&self.snapshots);
        blocking(profile.to_owned(), move |root| {
            let mut snapshots = snapshots.lock().unwrap_or_else(PoisonError::into_inner);
            work(Profile(root), &mut snapshots)
        })
        .await
    }
}

#[async_trait]
impl LegacyStore for VsCodeProfiles {
    async fn discover(&self) -> Vec<PathBuf> {
        let folders = self.folders.clone();
        let found = tokio::task::spawn_blocking(move || folders.profiles());
        found.await.unwrap_or_default()
    }

    async fn locate(&self, folder: &Path) -> Option<PathBuf> {
        let found = blocking(folder.to_owned(), |folder| Ok(Profile(folder).locate()));
        found.await.ok().flatten()
    }

    async fn survey(&self, profile: &Path) -> Result<Survey, StoreError> {
        self.with(profile, survey::survey).await
    }

    async fn read(
        &self,
        profile: &Path,
        session: &SessionUri,
        seen: BTreeMap<String, String>,
    ) -> Result<ForeignSession, StoreError> {
        let session = session.clone();
        self.with(profile, move |profile, snapshots| {
            session::read(profile, snapshots, &session, &seen)
        })
        .await
    }

    async fn backing_in(
        &self,
        profile: &Path,
        folder: &str,
    ) -> Result<Option<SessionUri>, StoreError> {
        let folder = folder.to_owned();
        self.with(profile, move |profile, _| {
            survey::backing_in(profile, &folder)
        })
        .await
    }

    async fn mirror(&self, profile: &Path, write: MirrorWrite) -> Result<bool, StoreError> {
        self.with(profile, move |profile, _| mirror::write(profile, &write))
            .await
    }

    async fn write_tombstone(
        &self,
        profile: &Path,
        session: &SessionUri,
    ) -> Result<(), StoreError> {
        let session = session.clone();
        self.with(profile, move |profile, _| {
            mirror::write_tombstone(profile, &session)
        })
        .await
    }

    async fn attached(&self) -> Result<Option<AttachedProfile>, StoreError> {
        blocking(self.layout.legacy(), attachment::read).await
    }

    async fn attach(&self, profile: &Path, now: Timestamp) -> Result<(), StoreError> {
        let home = self.layout.legacy();
        self.with(profile, move |profile, _| {
            attachment::begin(&home, profile, now)
        })
        .await
    }

    async fn detach(&self) -> Result<(), StoreError> {
        blocking(self.layout.legacy(), attachment::end).await
    }
}
