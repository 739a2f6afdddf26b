//! Profiles of VS Code's Agent Host, the predecessor layout.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use async_trait::async_trait;
use chatalog_domain::legacy::{Era, ForeignSession, Marker, SharedState};
use chatalog_domain::{Problem, SessionRecord, SessionUri, Timestamp};

use crate::{Fingerprint, StoreError};

/// Reads profiles, and mirrors into the one that is attached. A profile is named by its folder.
///
/// Only [`mirror`](Self::mirror) and [`write_tombstone`](Self::write_tombstone) change a profile,
/// and they refuse one whose era is not supported.
#[cfg_attr(feature = "testing", mockall::automock)]
#[async_trait]
pub trait LegacyStore: Send + Sync {
    /// The profiles in their usual places.
    async fn discover(&self) -> Vec<PathBuf>;

    /// The canonical path of the profile in `folder`, if there is one.
    async fn locate(&self, folder: &Path) -> Option<PathBuf>;

    /// What a profile holds, without opening any session's database.
    async fn survey(&self, profile: &Path) -> Result<Survey, StoreError>;

    /// Reads one session. Items whose hash is in `seen` are left out.
    async fn read(
        &self,
        profile: &Path,
        session: &SessionUri,
        seen: BTreeMap<String, String>,
    ) -> Result<ForeignSession, StoreError>;

    /// The conversation that a folder stands for, if it says that it is a backing.
    async fn backing_in(
        &self,
        profile: &Path,
        folder: &str,
    ) -> Result<Option<SessionUri>, StoreError>;

    /// Writes a session's shared fields together with the marker, then registers and announces it.
    /// `false` if the profile is not as expected, and nothing was written.
    async fn mirror(&self, profile: &Path, write: MirrorWrite) -> Result<bool, StoreError>;

    /// Gives a session a tombstone, if the profile knows it. Its files stay.
    async fn write_tombstone(&self, profile: &Path, session: &SessionUri)
    -> Result<(), StoreError>;

    /// The profile that is mirrored into.
    async fn attached(&self) -> Result<Option<AttachedProfile>, StoreError>;

    /// Attaches a profile. The first time, its databases are backed up beforehand.
    async fn attach(&self, profile: &Path, now: Timestamp) -> Result<(), StoreError>;

    /// Ends the attachment, if there is one.
    async fn detach(&self) -> Result<(), StoreError>;
}

/// What a profile holds.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Survey {
    /// Its layout.
    pub era: Era,
    /// The URIs in its registries, and those with a tombstone.
    pub sessions: BTreeMap<SessionUri, SurveyedSession>,
    /// The conversations that it excludes as backings or subagents.
    pub backings: Vec<SessionUri>,
    /// The folders that belong to none of these sessions and backings.
    pub strays: Vec<String>,
    /// Changes whenever any of this does.
    pub fingerprint: Fingerprint,
    /// The rows that could not be understood.
    pub problems: Vec<Problem>,
}

/// A session that has been found but not read.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct SurveyedSession {
    /// Changes whenever reading it again could give another result.
    pub fingerprint: Fingerprint,
    /// Whether it has a tombstone.
    pub is_deleted: bool,
}

/// One write of the mirror.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct MirrorWrite {
    /// The state that the profile was read in.
    pub expected: SharedState,
    /// Whether the session had a tombstone when it was read. The write lifts the tombstone.
    pub revives: bool,
    /// The new state.
    pub marker: Marker,
    /// The session, for whatever the profile does not know yet.
    pub record: SessionRecord,
}

/// The profile that is mirrored into.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct AttachedProfile {
    /// Its folder.
    pub profile: PathBuf,
    /// When it was attached.
    pub since: Timestamp,
    /// The copy of its databases from before the first attachment.
    pub backup: PathBuf,
}
