//! How the other services reach VS Code: as the store's observer, and as the import's hook.

use async_trait::async_trait;
use chatalog_domain::{Problem, SessionUri};
use chatalog_ports::{LockWait, StoreErrorKind};
use futures_util::future::BoxFuture;

use super::VsCode;
use super::migration::Migration;
use super::sync::{ProfileSync, SyncTrigger};
use crate::import::{ImportHook, ImportOptions, Tally};
use crate::store::Observer;
use crate::{Error, LegacyError, Result};

#[async_trait]
impl Observer for VsCode {
    async fn after_write(&self, session: &SessionUri) -> Result<bool> {
        self.sync_session(session, SyncTrigger::Write).await
    }

    async fn before_read(&self, session: &SessionUri) -> Result<()> {
        self.sync_session(session, SyncTrigger::Read).await?;
        Ok(())
    }

    /// Does nothing while an import is running, because the import synchronises the profile too.
    async fn catch_up(&self) -> Result<()> {
        let Some(attached) = self.attached().await? else {
            return Ok(());
        };
        let _guard = match self.import_cache.lock(LockWait::Brief).await {
            Err(error) if error.kind() == StoreErrorKind::Busy => return Ok(()),
            guard => guard?,
        };
        let options = ImportOptions::new();
        let tally = Tally::new(&options);
        let sync = ProfileSync::attached(self, attached).await?;
        let migration = Migration::begin(sync, SyncTrigger::Maintenance, &options, &tally).await?;
        migration.finish().await.map(drop)
    }
}

#[async_trait]
impl ImportHook for VsCode {
    /// Profiles are read first, so that the transcripts behind their chats never become sessions.
    async fn around(
        &self,
        options: &ImportOptions,
        tally: &Tally<'_>,
        transcripts: BoxFuture<'_, Result<()>>,
    ) -> Result<()> {
        let attached = self.attached().await?;
        let mut profiles = Vec::new();
        for folder in &options.profiles {
            profiles.push(self.locate(folder).await?);
        }
        if profiles.is_empty() {
            profiles = self.profiles.discover().await;
            profiles.extend(attached.as_ref().map(|it| it.profile.clone()));
        }
        let mut migrations: Vec<Migration<'_>> = Vec::new();
        for profile in profiles {
            if migrations.iter().any(|it| it.profile() == profile) {
                continue;
            }
            let attached = attached.as_ref().filter(|it| it.profile == profile);
            let since = attached.map(|it| it.since);
            let sync = ProfileSync::new(self, profile.clone(), since).await?;
            match Migration::begin(sync, SyncTrigger::Import, options, tally).await {
                Err(error @ Error::Legacy(_)) => {
                    tally.problems([Problem::new(profile, error.with_cause())]);
                }
                migration => migrations.push(migration?),
            }
        }
        transcripts.await?;
        for migration in migrations {
            tally.profile(migration.finish().await?);
        }
        Ok(())
    }
}

impl VsCode {
    /// Synchronises one session with the attached profile. Returns whether the session changed in
    /// Chatalog.
    async fn sync_session(&self, session: &SessionUri, trigger: SyncTrigger) -> Result<bool> {
        let Some(attached) = self.attached().await? else {
            return Ok(false);
        };
        let sync = ProfileSync::attached(self, attached).await?;
        match Box::pin(sync.run(session, trigger)).await {
            Err(Error::SessionDeleted { .. }) => {
                let written = self.profiles.write_tombstone(&sync.profile, session);
                written.await.map_err(LegacyError::Profile)?;
                Ok(false)
            }
            Err(error) if error.is_missing_session() => Ok(false),
            synced => synced.map(|done| done.is_updated),
        }
    }
}
