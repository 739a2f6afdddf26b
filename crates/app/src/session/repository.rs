//! Noting the state of a session's Git repository.

use chatalog_domain::{FolderUri, GitState, MetadataValue, keys};

use crate::{App, Session, SessionUpdate};

impl App {
    /// A state that is out of bounds counts as none, so that it cannot fail a write.
    pub(super) async fn repository(&self, folder: Option<FolderUri>) -> Option<GitState> {
        let state = self.ports.repositories.as_ref()?.state(&folder?).await?;
        GitState::decode(&state.encode().ok()?).ok()
    }
}

impl Session {
    /// Brings the state up to date after a turn. A failure is no reason to fail that turn.
    pub(crate) async fn observe_repository(&self) {
        let folders = self.get(&keys::WORKING_DIRECTORIES).await.ok().flatten();
        if let Some(git) = self
            .app
            .repository(folders.into_iter().flatten().next())
            .await
            && let Err(error) = self
                .update(SessionUpdate::new().observe(&keys::GIT, &git))
                .await
        {
            tracing::warn!(session = %self.uri, %error, "the repository's state was not stored");
        }
    }
}
