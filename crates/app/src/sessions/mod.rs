//! Sessions and their metadata.

mod new_session;
mod registration;
#[cfg(test)]
mod tests;
mod update;

use std::sync::Arc;

use chatalog_domain::{FolderUri, GitState, Metadata, MetadataValue, SessionUri, Title, keys};
use chatalog_ports::{Clock, Ids, LockWait, Ports, Repositories, SessionStore};

pub use self::new_session::NewSession;
pub use self::update::SessionUpdate;
use crate::deletion::Deletion;
use crate::store::{Locked, Store};
use crate::{Result, Saved, WriteOutcome};

/// Creates sessions, and reads and changes their metadata.
pub(crate) struct Sessions {
    store: Arc<Store>,
    deletion: Arc<Deletion>,
    session_store: Arc<dyn SessionStore>,
    repositories: Option<Arc<dyn Repositories>>,
    clock: Arc<dyn Clock>,
    ids: Arc<dyn Ids>,
    machine: Option<Title>,
}

impl Sessions {
    pub(crate) fn new(ports: &Ports, store: Arc<Store>, deletion: Arc<Deletion>) -> Self {
        Self {
            store,
            deletion,
            session_store: ports.storage.sessions.clone(),
            repositories: ports.repositories.clone(),
            clock: ports.clock.clone(),
            ids: ports.ids.clone(),
            machine: ports.machine.clone(),
        }
    }

    pub(crate) async fn metadata(&self, session: &SessionUri) -> Result<Metadata> {
        let entry = self.store.entry(session).await?;
        Ok(self.session_store.read(&entry.storage).await?.0.metadata)
    }

    pub(crate) async fn update(
        &self,
        session: &SessionUri,
        update: &SessionUpdate,
    ) -> Result<WriteOutcome> {
        update.check()?;
        let write = |locked| save_update(locked, update);
        self.store.overwrite(session, write).await
    }

    /// Applies the update that `change` derives from the current values, under the session's lock.
    pub(crate) async fn modify<T>(
        &self,
        session: &SessionUri,
        change: impl FnOnce(&Metadata) -> Result<(SessionUpdate, T)>,
    ) -> Result<Saved<T>> {
        self.store.before_read(session).await;
        let locked = self.store.lock(session, LockWait::Full).await?;
        let (update, value) = change(&locked.record.metadata)?;
        Ok(Box::pin(save_update(locked, &update)).await?.with(value))
    }

    /// Stores the current state of the session's Git repository. A failure is only logged, because
    /// it must not fail the turn that has just ended.
    pub(crate) async fn observe_repository(&self, session: &SessionUri) {
        let metadata = self.metadata(session).await.unwrap_or_default();
        let folders = metadata.get(&keys::WORKING_DIRECTORIES);
        let folder = folders.into_iter().flatten().next();
        let Some(git) = self.repository(folder).await else {
            return;
        };
        let update = SessionUpdate::new().observe(&keys::GIT, &git);
        if let Err(error) = self.update(session, &update).await {
            tracing::warn!(%session, %error, "the repository's state was not stored");
        }
    }

    /// Reads the state of a folder's repository. A state that exceeds a limit is ignored, so that
    /// it cannot fail a write.
    async fn repository(&self, folder: Option<FolderUri>) -> Option<GitState> {
        let state = self.repositories.as_ref()?.state(&folder?).await?;
        GitState::decode(&state.encode().ok()?).ok()
    }
}

async fn save_update(mut locked: Locked<'_>, update: &SessionUpdate) -> Result<WriteOutcome> {
    update.apply(&mut locked.record.metadata)?;
    locked.save().await
}
