//! What migrating and mirroring answer.

use std::path::{Path, PathBuf};

use chatalog_domain::legacy::{Conflict, Era};
use chatalog_domain::{Problem, SessionUri, Timestamp};
use chatalog_ports::StoreError;
use serde::{Serialize, Serializer};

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

/// Whether a profile of VS Code is attached.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct LegacyStatus {
    /// The particulars, if one is.
    pub mirror: Option<Mirror>,
}

/// Writes `attached`, and beside it the fields of the mirror.
impl Serialize for LegacyStatus {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct Document<'a> {
            attached: bool,
            #[serde(flatten)]
            mirror: Option<&'a Mirror>,
        }
        let (attached, mirror) = (self.mirror.is_some(), self.mirror.as_ref());
        Document { attached, mirror }.serialize(serializer)
    }
}

/// An attached profile.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Mirror {
    /// Its user data directory.
    #[serde(serialize_with = "Problem::serialize_path")]
    pub profile: PathBuf,
    /// Its layout.
    pub era: Era,
    /// When it was attached.
    pub since: Timestamp,
    /// The copy of its databases from before it was first attached.
    #[serde(serialize_with = "Problem::serialize_path")]
    pub backup: PathBuf,
    /// The sessions on which the two sides differ, or that cannot be compared.
    pub pending: Vec<SessionUri>,
}

/// Why a profile of VS Code cannot be used as asked.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum LegacyError {
    /// The folder has no database of the Agent Host.
    #[error("{} is not a profile of VS Code: it has no User/globalStorage/agent-host.db", folder.display())]
    #[non_exhaustive]
    NotAProfile {
        /// What was asked for.
        folder: PathBuf,
    },
    /// The profile's layout is too new to be mirrored into.
    #[error("{} has a newer layout (era {era}) than can be mirrored into", profile.display())]
    #[non_exhaustive]
    UnsupportedEra {
        /// The profile.
        profile: PathBuf,
        /// Its layout.
        era: Era,
    },
    /// No profile is attached.
    #[error("no profile of VS Code is attached")]
    NotAttached,
    /// Another profile is attached.
    #[error("{} is attached already", profile.display())]
    #[non_exhaustive]
    AlreadyAttached {
        /// That profile.
        profile: PathBuf,
    },
    /// One of the profile's files failed.
    #[error(transparent)]
    Profile(#[from] StoreError),
}

impl LegacyError {
    pub(super) fn not_a_profile(folder: &Path) -> Self {
        let folder = folder.to_owned();
        Self::NotAProfile { folder }
    }
}
