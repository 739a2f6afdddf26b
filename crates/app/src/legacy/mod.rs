//! Migrating from VS Code's Agent Host, and keeping one of its profiles in step.
//!
//! Both come down to one exchange for each session, which takes in what changed there and then, if
//! the profile is attached, writes back what differs.

mod comparison;
mod creation;
mod exchange;
mod hooks;
mod migration;
mod plan;
mod pull;
mod report;
#[cfg(test)]
mod tests;

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use chatalog_domain::legacy::Era;
use chatalog_ports::legacy::{AttachedProfile, LegacyStore};
pub use report::{LegacyError, LegacyStatus, Mirror, ProfileReport};

use self::exchange::Exchange;
use self::plan::Plan;
use crate::{App, ImportOptions, ImportReport, Result};

/// The two-way mirror with a profile of VS Code, which lets its older builds go on being used.
///
/// The attachment belongs to the data directory, so every process that opens it takes part.
#[derive(Clone)]
pub struct Legacy(App);

impl App {
    /// Gives the use cases access to VS Code's profiles.
    #[must_use]
    pub fn with_legacy(mut self, store: Arc<dyn LegacyStore>) -> Self {
        self.legacy = Some(store);
        self
    }

    /// The mirror with a profile of VS Code.
    pub fn legacy(&self) -> Legacy {
        Legacy(self.clone())
    }

    async fn attached(&self) -> Result<Option<(&dyn LegacyStore, AttachedProfile)>> {
        let Some(store) = self.legacy.as_deref() else {
            return Ok(None);
        };
        Ok(attachment(store).await?.map(|attached| (store, attached)))
    }
}

impl Legacy {
    /// Starts to mirror into the profile in a user data directory, and [synchronises](Self::sync).
    /// That passes on earlier deletions too. The first time, the profile's databases are backed up
    /// into the data directory.
    pub async fn attach(&self, folder: impl AsRef<Path>) -> Result<ImportReport> {
        let (app, folder) = (&self.0, folder.as_ref());
        let store = app
            .legacy
            .as_deref()
            .ok_or_else(|| LegacyError::not_a_profile(folder))?;
        let profile = locate(store, folder).await?;
        let guard = app.import_lock(&ImportOptions::new()).await?;
        match attachment(store).await? {
            Some(attached) if attached.profile == profile => {}
            Some(AttachedProfile { profile, .. }) => {
                return Err(LegacyError::AlreadyAttached { profile }.into());
            }
            None => {
                require_supported(store, &profile).await?;
                let attached = store.attach(&profile, app.ports.clock.now()).await;
                attached.map_err(LegacyError::Profile)?;
            }
        }
        drop(guard);
        self.sync().await
    }

    /// Takes in what changed in the attached profile, and writes what it has not got yet. The
    /// profile's report says whether anything is left over.
    pub async fn sync(&self) -> Result<ImportReport> {
        let (store, attached) = self.0.attached().await?.ok_or(LegacyError::NotAttached)?;
        require_supported(store, &attached.profile).await?;
        let mut options = ImportOptions::new().vscode(attached.profile);
        options.joins_only = true;
        self.0.import(options.skip_verification()).await
    }

    /// Which profile is attached, and what a synchronisation would act on. Nothing is changed.
    pub async fn status(&self) -> Result<LegacyStatus> {
        let Some((store, attached)) = self.0.attached().await? else {
            return Ok(LegacyStatus::default());
        };
        let survey = store
            .survey(&attached.profile)
            .await
            .map_err(LegacyError::Profile)?;
        let exchange = Exchange::new(
            &self.0,
            store,
            attached.profile.clone(),
            Some(attached.since),
        )
        .await?;
        let pending = Plan::new(&exchange).await?.pending(&survey).await?;
        let AttachedProfile {
            profile,
            since,
            backup,
        } = attached;
        Ok(LegacyStatus {
            mirror: Some(Mirror {
                profile,
                era: survey.era,
                since,
                backup,
                pending,
            }),
        })
    }

    /// Stops mirroring. Neither side is changed. Returns the profile that was attached, if any.
    pub async fn detach(&self) -> Result<Option<PathBuf>> {
        let Some(store) = self.0.legacy.as_deref() else {
            return Ok(None);
        };
        let _guard = self.0.import_lock(&ImportOptions::new()).await?;
        // A damaged record of the attachment is one more reason to end it.
        let attached = store.attached().await.unwrap_or_default();
        store.detach().await?;
        Ok(attached.map(|it| it.profile))
    }
}

impl fmt::Debug for Legacy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Legacy").finish_non_exhaustive()
    }
}

/// A damaged record of the attachment is mended by detaching, and not by repairing the catalog.
async fn attachment(store: &dyn LegacyStore) -> Result<Option<AttachedProfile>, LegacyError> {
    Ok(store.attached().await?)
}

async fn locate(store: &dyn LegacyStore, folder: &Path) -> Result<PathBuf, LegacyError> {
    store
        .locate(folder)
        .await
        .ok_or_else(|| LegacyError::not_a_profile(folder))
}

async fn require_supported(store: &dyn LegacyStore, profile: &Path) -> Result<(), LegacyError> {
    let era: Era = store.survey(profile).await?.era;
    let profile = profile.to_owned();
    era.is_supported()
        .then_some(())
        .ok_or(LegacyError::UnsupportedEra { profile, era })
}
