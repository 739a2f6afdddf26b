//! The context and the result of synchronising sessions with one profile.

use std::collections::HashMap;
use std::path::PathBuf;

use chatalog_domain::legacy::Conflict;
use chatalog_domain::{ExclusionSource, LedgerEntry, Problem, ProviderId, SessionUri, Timestamp};
use chatalog_ports::legacy::AttachedProfile;
use chatalog_ports::{CatalogEntry, LedgerPosition};

use super::VsCode;
use crate::Result;

/// The context for synchronising sessions with one profile.
pub(super) struct ProfileSync<'a> {
    pub(super) vscode: &'a VsCode,
    pub(super) profile: PathBuf,
    /// When the profile was attached. A profile that is not attached is only read.
    pub(super) since: Option<Timestamp>,
    restorations: HashMap<SessionUri, Timestamp>,
}

/// Why a synchronisation runs.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum SyncTrigger {
    Read,
    Write,
    Maintenance,
    /// An import, whose report carries the conflicts.
    Import,
    /// An import that has read the transcripts, so that local turns can be placed among their
    /// turns.
    AfterTranscripts,
}

/// What synchronising one session did.
#[derive(Default)]
pub(super) struct SyncResult {
    /// Whether the session changed in Chatalog.
    pub(super) is_updated: bool,
    pub(super) is_mirrored: bool,
    /// The work that remains for a later synchronisation.
    pub(super) leftover: Option<Leftover>,
    /// The row that both sides now agree on, unless the session was hidden.
    pub(super) entry: Option<CatalogEntry>,
    pub(super) conflicts: Vec<Conflict>,
    pub(super) problems: Vec<Problem>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Leftover {
    LocalTurns,
    UnreadFiles,
    Conflicts,
}

impl<'a> ProfileSync<'a> {
    pub(super) async fn new(
        vscode: &'a VsCode,
        profile: PathBuf,
        since: Option<Timestamp>,
    ) -> Result<Self> {
        let mut restorations = HashMap::new();
        let ledger = vscode.ledger.read(LedgerPosition::default()).await?;
        for entry in ledger.entries {
            if let LedgerEntry::Restore { session, at } | LedgerEntry::Include { session, at } =
                entry
            {
                let last = restorations.entry(session).or_insert(at);
                *last = at.max(*last);
            }
        }
        Ok(Self {
            vscode,
            profile,
            since,
            restorations,
        })
    }

    pub(super) async fn attached(vscode: &'a VsCode, attached: AttachedProfile) -> Result<Self> {
        Self::new(vscode, attached.profile, Some(attached.since)).await
    }

    pub(super) fn name(&self) -> String {
        self.profile.to_string_lossy().into_owned()
    }

    /// When a session was last restored or included in Chatalog. That overrides an earlier
    /// tombstone in the profile.
    pub(super) fn restored_at(&self, session: &SessionUri) -> Option<Timestamp> {
        self.restorations.get(session).copied()
    }

    pub(super) async fn include(&mut self, session: &SessionUri) -> Result<()> {
        self.vscode.deletion.include_without_lock(session).await?;
        (self.restorations).insert(session.clone(), self.vscode.clock.now());
        Ok(())
    }

    /// The source of exclusions for this profile's tombstones.
    pub(super) fn deleted_in_profile(&self) -> ExclusionSource {
        let profile = self.name();
        ExclusionSource::DeletedInProfile { profile }
    }

    pub(super) fn exclusion(&self, session: &SessionUri, source: ExclusionSource) -> LedgerEntry {
        LedgerEntry::Exclude(source.exclude(session.clone(), self.vscode.clock.now()))
    }
}

/// Whether VS Code can run the provider's sessions.
pub(super) fn is_vscode_provider(provider: &ProviderId) -> bool {
    known_providers().contains(provider)
}

pub(super) fn known_providers() -> [ProviderId; 3] {
    [
        ProviderId::claude(),
        ProviderId::codex(),
        ProviderId::copilot(),
    ]
}
