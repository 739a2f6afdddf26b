//! Attaching, synchronising and detaching a profile.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use chatalog_domain::legacy::Era;
use chatalog_domain::{Problem, SessionUri, Timestamp};
use chatalog_ports::legacy::AttachedProfile;
use serde::{Serialize, Serializer};

use super::VsCode;
use super::plan::Plan;
use super::sync::ProfileSync;
use crate::import::{ImportOptions, ImportReport, Importer};
use crate::{LegacyError, Result};

/// The two-way mirror with a profile of VS Code, which keeps older builds of VS Code usable.
///
/// The attachment belongs to the data directory, so every process that opens it takes part.
#[derive(Clone)]
pub struct Legacy {
    /// `None` without the `legacy` feature.
    vscode: Option<Arc<VsCode>>,
    importer: Arc<Importer>,
}

impl Legacy {
    pub(crate) fn new(vscode: Option<Arc<VsCode>>, importer: Arc<Importer>) -> Self {
        Self { vscode, importer }
    }

    async fn attached(&self) -> Result<Option<(&VsCode, AttachedProfile)>> {
        let Some(vscode) = self.vscode.as_deref() else {
            return Ok(None);
        };
        Ok(vscode.attached().await?.map(|attached| (vscode, attached)))
    }

    /// Starts to mirror into the profile in a user data directory, and [synchronises](Self::sync).
    /// Earlier deletions are mirrored too. The first time, the profile's databases are backed up
    /// into the data directory.
    pub async fn attach(&self, folder: impl AsRef<Path>) -> Result<ImportReport> {
        let vscode = self.vscode.as_ref().ok_or(LegacyError::Disabled)?;
        let profile = vscode.locate(folder.as_ref()).await?;
        let guard = self.importer.import_lock(&ImportOptions::new()).await?;
        match vscode.attached().await? {
            Some(attached) if attached.profile == profile => {}
            Some(AttachedProfile { profile, .. }) => {
                return Err(LegacyError::AlreadyAttached { profile }.into());
            }
            None => {
                vscode.require_supported(&profile).await?;
                let attached = vscode.profiles.attach(&profile, vscode.clock.now()).await;
                attached.map_err(LegacyError::Profile)?;
            }
        }
        drop(guard);
        self.sync().await
    }

    /// Pulls the changes from the attached profile, and writes the changes that the profile lacks.
    /// The profile's report says whether any work remains.
    pub async fn sync(&self) -> Result<ImportReport> {
        let (vscode, attached) = self.attached().await?.ok_or(LegacyError::NotAttached)?;
        vscode.require_supported(&attached.profile).await?;
        let mut options = ImportOptions::new().vscode(attached.profile);
        options.known_only = true;
        self.importer.import(options.skip_verification()).await
    }

    /// Reports which profile is attached, and which sessions a synchronisation would change. It
    /// changes nothing itself.
    pub async fn status(&self) -> Result<LegacyStatus> {
        let Some((vscode, attached)) = self.attached().await? else {
            return Ok(LegacyStatus::default());
        };
        let survey = vscode.survey(&attached.profile).await?;
        let sync = ProfileSync::attached(vscode, attached.clone()).await?;
        let pending = Plan::new(&sync).await?.pending(&survey).await?;
        let mirror = Some(Mirror {
            profile: attached.profile,
            era: survey.era,
            since: attached.since,
            backup: attached.backup,
            pending,
        });
        Ok(LegacyStatus { mirror })
    }

    /// Stops mirroring. Neither side is changed. Returns the profile that was attached, if any.
    pub async fn detach(&self) -> Result<Option<PathBuf>> {
        let Some(vscode) = &self.vscode else {
            return Ok(None);
        };
        let _guard = self.importer.import_lock(&ImportOptions::new()).await?;
        // Detaching must work even if the record of the attachment is damaged.
        let attached = vscode.profiles.attached().await.unwrap_or_default();
        vscode.profiles.detach().await?;
        Ok(attached.map(|it| it.profile))
    }
}

impl fmt::Debug for Legacy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Legacy").finish_non_exhaustive()
    }
}

/// Whether a profile of VS Code is attached.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct LegacyStatus {
    /// The attached profile, if there is one.
    pub mirror: Option<Mirror>,
}

/// Serializes as `attached` plus the fields of the mirror, in one object.
impl Serialize for LegacyStatus {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct Document<'a> {
            attached: bool,
            #[serde(flatten)]
            mirror: Option<&'a Mirror>,
        }
        let attached = self.mirror.is_some();
        let mirror = self.mirror.as_ref();
        Document { attached, mirror }.serialize(serializer)
    }
}

/// An attached profile.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Mirror {
    /// The profile's user data directory.
    #[serde(serialize_with = "Problem::serialize_path")]
    pub profile: PathBuf,
    /// The version of the profile's layout.
    pub era: Era,
    /// When the profile was attached.
    pub since: Timestamp,
    /// The backup of the profile's databases from before it was first attached.
    #[serde(serialize_with = "Problem::serialize_path")]
    pub backup: PathBuf,
    /// The sessions on which the two sides differ, or that cannot be compared.
    pub pending: Vec<SessionUri>,
}
