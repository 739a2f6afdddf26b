//! Reads the profiles of VS Code's Agent Host and mirrors changes into them, as a `LegacyStore`.
//!
//! VS Code's formats are internal and keep changing, so this crate checks which tables and columns
//! are present, and never relies on a version number.

mod attachment;
mod folders;
mod items;
mod metadata;
mod mirror;
mod names;
mod peers;
mod registry;
mod session;
mod survey;
mod tables;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::path::{self, Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use async_trait::async_trait;
use chatalog_domain::legacy::ForeignSession;
use chatalog_domain::{SessionUri, Timestamp};
use chatalog_ports::StoreError;
use chatalog_ports::legacy::{AttachedProfile, LegacyStore, MirrorWrite, Survey};
use chatalog_sqlite_support::foreign::Reader;
use chatalog_sqlite_support::{Failure, Result, blocking};
pub use folders::VsCodeFolders;

use self::names::Profile;

/// Access to VS Code's profiles on behalf of one data directory.
pub struct VsCodeProfiles {
    /// Records which profile is attached, and holds the backups of profiles.
    state_dir: PathBuf,
    folders: VsCodeFolders,
    /// Locked during every operation on a profile, since closing a file drops the POSIX locks that
    /// any thread holds on it.
    reader: Arc<Mutex<Reader>>,
}

impl VsCodeProfiles {
    /// Gives access to the profiles in `folders`, and to any whose path is passed in later. Keeps
    /// its own state in `<data_dir>/legacy`.
    pub fn new(data_dir: &Path, folders: VsCodeFolders) -> Result<Self, StoreError> {
        // The host may change its working directory later.
        let root = path::absolute(data_dir).map_err(|error| Failure::from(error).at(data_dir))?;
        Ok(Self {
            state_dir: root.join("legacy"),
            folders,
            reader: Arc::default(),
        })
    }

    async fn with<T: Send + 'static>(
        &self,
        profile: &Path,
        work: impl FnOnce(Profile<'_>, &mut Reader) -> Result<T> + Send + 'static,
    ) -> Result<T, StoreError> {
        let reader = Arc::clone(&self.reader);
        blocking(profile.to_owned(), move |root| {
            let mut reader = reader.lock().unwrap_or_else(PoisonError::into_inner);
            work(Profile(root), &mut reader)
        })
        .await
    }
}

#[async_trait]
impl LegacyStore for VsCodeProfiles {
    async fn discover(&self) -> Vec<PathBuf> {
        let folders = self.folders.clone();
        let found = blocking(PathBuf::new(), move |_| Ok(folders.profiles()));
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
        self.with(profile, move |profile, reader| {
            session::read(profile, reader, &session, &seen)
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
        blocking(self.state_dir.clone(), attachment::read).await
    }

    async fn attach(&self, profile: &Path, now: Timestamp) -> Result<(), StoreError> {
        let state_dir = self.state_dir.clone();
        self.with(profile, move |profile, _| {
            attachment::begin(&state_dir, profile, now)
        })
        .await
    }

    async fn detach(&self) -> Result<(), StoreError> {
        blocking(self.state_dir.clone(), attachment::end).await
    }
}
