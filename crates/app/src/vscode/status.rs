//! The state of the mirror.

use std::path::PathBuf;

use chatalog_domain::legacy::Era;
use chatalog_domain::{Problem, SessionUri, Timestamp};
use serde::{Serialize, Serializer};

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
