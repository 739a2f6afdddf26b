//! Bringing one session and a profile into step.

use std::collections::HashMap;
use std::path::PathBuf;

use chatalog_domain::legacy::Conflict;
use chatalog_domain::{
    Backing, ChatId, ExclusionSource, LedgerEntry, Problem, ProviderId, SessionUri, Timestamp,
};
use chatalog_ports::legacy::LegacyStore;
use chatalog_ports::{CatalogEntry, LedgerPosition, LockWait};

use super::comparison::{Comparison, Step};
use crate::{App, Error, Result};

/// Each step takes the session's lock anew. This allows for all of them, and for some races.
const MOST_STEPS: usize = 16;

/// What exchanges with one profile have in common.
pub(super) struct Exchange<'a> {
    pub(super) app: &'a App,
    pub(super) store: &'a dyn LegacyStore,
    pub(super) profile: PathBuf,
    /// When the profile was attached. Without this, it is only read.
    pub(super) since: Option<Timestamp>,
    restorations: HashMap<SessionUri, Timestamp>,
}

/// Why an exchange runs.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum SyncTrigger {
    Opening,
    Write,
    Upkeep,
    /// An import, whose report carries the conflicts.
    Import,
    /// An import that has joined the transcripts, so that local turns can find their places.
    Joined,
}

/// What an exchange did.
#[derive(Default)]
pub(super) struct Exchanged {
    /// Whether the session changed here.
    pub(super) is_updated: bool,
    pub(super) is_mirrored: bool,
    /// What it left for later.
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

impl<'a> Exchange<'a> {
    pub(super) async fn new(
        app: &'a App,
        store: &'a dyn LegacyStore,
        profile: PathBuf,
        since: Option<Timestamp>,
    ) -> Result<Self> {
        let mut restorations = HashMap::new();
        for entry in app
            .ports
            .ledger
            .read(LedgerPosition::default())
            .await?
            .entries
        {
            if let LedgerEntry::Restore { session, at } | LedgerEntry::Include { session, at } =
                entry
            {
                let last = restorations.entry(session).or_insert(at);
                *last = at.max(*last);
            }
        }
        Ok(Self {
            app,
            store,
            profile,
            since,
            restorations,
        })
    }

    pub(super) fn name(&self) -> String {
        self.profile.to_string_lossy().into_owned()
    }

    /// When a session was last restored or included here. That outweighs an earlier tombstone there.
    pub(super) fn restored_at(&self, session: &SessionUri) -> Option<Timestamp> {
        self.restorations.get(session).copied()
    }

    pub(super) async fn include(&mut self, session: &SessionUri) -> Result<()> {
        self.app.include_at_once(session).await?;
        (self.restorations).insert(session.clone(), self.app.ports.clock.now());
        Ok(())
    }

    /// The source of exclusions for this profile's tombstones.
    pub(super) fn deleted_there(&self) -> ExclusionSource {
        let profile = self.name();
        ExclusionSource::DeletedInProfile { profile }
    }

    pub(super) fn exclusion(&self, session: &SessionUri, source: ExclusionSource) -> LedgerEntry {
        LedgerEntry::Exclude(source.exclude(session.clone(), self.app.ports.clock.now()))
    }

    pub(super) async fn run(
        &self,
        session: &SessionUri,
        trigger: SyncTrigger,
    ) -> Result<Exchanged> {
        let lock_wait = if trigger == SyncTrigger::Opening {
            LockWait::Brief
        } else {
            LockWait::Full
        };
        let (mut done, mut claimed) = (Exchanged::default(), Vec::new());
        for _ in 0..MOST_STEPS {
            let comparison = Comparison::new(self, session, lock_wait).await?;
            match comparison.next_step(trigger, &claimed) {
                Step::Hide => {
                    self.app
                        .log(vec![self.exclusion(session, self.deleted_there())])
                        .await?;
                    return Ok(done);
                }
                Step::Claim(backings) => {
                    drop(comparison);
                    for (chat, backing) in backings {
                        self.claim(session, chat.clone(), backing, &mut done)
                            .await?;
                        claimed.push(chat);
                    }
                }
                Step::Intend => comparison.intend().await?,
                Step::Pull => done.is_updated |= Box::pin(comparison.pull(trigger)).await?,
                Step::Push => done.is_mirrored |= comparison.push().await?,
                Step::Finish => return comparison.finish(trigger, done).await,
            }
        }
        Err(Error::Conflict {
            session: session.clone(),
        })
    }

    async fn claim(
        &self,
        session: &SessionUri,
        chat: ChatId,
        backing: Backing,
        done: &mut Exchanged,
    ) -> Result<()> {
        match self
            .app
            .session(session.clone())
            .chat(chat)
            .claim(backing)
            .await
        {
            Ok(_) => {
                self.app.ports.import_cache.forget(session).await?;
                done.is_updated = true;
            }
            Err(Error::BackingTaken { .. }) => {
                let cause = format!(
                    "a chat of {session} has no turns: its conversation was deleted, or is another chat's"
                );
                done.problems.push(Problem::new(&self.profile, cause));
            }
            Err(error) => return Err(error),
        }
        Ok(())
    }
}

/// Whether VS Code can run the provider's sessions.
pub(super) fn is_known_there(provider: &ProviderId) -> bool {
    known_providers().contains(provider)
}

pub(super) fn known_providers() -> [ProviderId; 3] {
    [
        ProviderId::claude(),
        ProviderId::codex(),
        ProviderId::copilot(),
    ]
}
