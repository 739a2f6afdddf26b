//! The state of the mirror.

use std::path::PathBuf;

use chatalog_domain::legacy::Era;
use chatalog_domain::{Problem, SessionUri, Timestamp};
use serde::{Serialize, Serializer};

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
