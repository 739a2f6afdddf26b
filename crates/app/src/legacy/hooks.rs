//! Where the other use cases keep the attached profile in step.

use chatalog_domain::SessionUri;
use chatalog_ports::{LockWait, StoreErrorKind};

use super::LegacyError;
use super::exchange::{Exchange, SyncTrigger};
use super::migration::Migration;
use crate::import::tally::Tally;
use crate::{App, Error, ImportOptions, Result};

impl App {
    /// Passes on a write to a session, or its deletion. Whatever happens, the write stands.
    /// Returns whether the session took in a change from there.
    pub(crate) async fn mirror(&self, session: &SessionUri) -> Result<bool> {
        Box::pin(self.exchange(session, SyncTrigger::Write)).await
    }

    /// Takes in what an older build changed, before a session is shown.
    pub(crate) async fn opening(&self, session: &SessionUri) {
        if let Err(error) = Box::pin(self.exchange(session, SyncTrigger::Opening)).await {
            tracing::warn!(%session, %error, "the attached profile could not be consulted");
        }
    }

    /// Retries what is stale, unless an import is running, which does that too.
    pub(crate) async fn catch_up_mirror(&self) -> Result<()> {
        let Some((store, attached)) = self.attached().await? else {
            return Ok(());
        };
        let _guard = match self.ports.import_cache.lock(LockWait::Brief).await {
            Err(error) if error.kind() == StoreErrorKind::Busy => return Ok(()),
            guard => guard?,
        };
        let options = ImportOptions::new();
        let tally = Tally::new(&options);
        let exchange = Exchange::new(self, store, attached.profile, Some(attached.since)).await?;
        let migration = Box::pin(Migration::begin(
            exchange,
            SyncTrigger::Upkeep,
            &options,
            &tally,
        ));
        Box::pin(migration.await?.finish()).await.map(drop)
    }

    /// Migrates the profiles that an import covers, as far as that goes without transcripts.
    pub(crate) async fn begin_migrations<'a>(
        &'a self,
        options: &'a ImportOptions,
        tally: &'a Tally<'a>,
    ) -> Result<Vec<Migration<'a>>> {
        let Some(store) = self.legacy.as_deref() else {
            return Ok(Vec::new());
        };
        let (attached, mut profiles) = (super::attachment(store).await?, Vec::new());
        for folder in &options.profiles {
            profiles.push(super::locate(store, folder).await?);
        }
        if profiles.is_empty() {
            profiles = store.discover().await;
            profiles.extend(attached.as_ref().map(|it| it.profile.clone()));
        }
        let mut migrations: Vec<Migration<'_>> = Vec::new();
        for profile in profiles {
            if migrations.iter().any(|it| it.profile() == profile) {
                continue;
            }
            let since = attached
                .as_ref()
                .filter(|it| it.profile == profile)
                .map(|it| it.since);
            let exchange = Exchange::new(self, store, profile.clone(), since).await?;
            match Box::pin(Migration::begin(
                exchange,
                SyncTrigger::Import,
                options,
                tally,
            ))
            .await
            {
                Err(error @ Error::Legacy(_)) => {
                    tally.problems([chatalog_domain::Problem::new(profile, error.with_cause())]);
                }
                migration => migrations.push(migration?),
            }
        }
        Ok(migrations)
    }

    async fn exchange(&self, session: &SessionUri, trigger: SyncTrigger) -> Result<bool> {
        let Some((store, attached)) = self.attached().await? else {
            return Ok(false);
        };
        let exchange = Exchange::new(self, store, attached.profile, Some(attached.since)).await?;
        match Box::pin(exchange.run(session, trigger)).await {
            Err(Error::SessionDeleted { .. }) => Ok(store
                .write_tombstone(&exchange.profile, session)
                .await
                .map(|()| false)
                .map_err(LegacyError::Profile)?),
            Err(error) if error.is_absence() => Ok(false),
            exchanged => exchanged.map(|done| done.is_updated),
        }
    }
}
