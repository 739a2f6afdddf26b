//! Comparing a session with its copy in a profile, under the session's lock, and choosing the next
//! step to synchronise them.

use chatalog_domain::legacy::{
    ForeignSession, LocalTurn, Marker, ProfileLink, SharedChat, SharedState, Standing,
};
use chatalog_domain::{
    Backing, ChatId, ChatRecord, ItemKind, ItemValue, Layer, SessionRecord, SessionUri,
};
use chatalog_ports::legacy::MirrorWrite;
use chatalog_ports::{ChatEdit, LockWait, StoreError, StoreErrorKind};

use super::sync::{Leftover, ProfileSync, SyncResult, SyncTrigger, is_vscode_provider};
use crate::store::Locked;
use crate::{LegacyError, Result};

pub(super) struct Comparison<'a> {
    pub(super) sync: &'a ProfileSync<'a>,
    pub(super) session: SessionUri,
    /// The locked session. Its record already has the values that only the profile supplies.
    pub(super) locked: Locked<'a>,
    pub(super) peers: Vec<ChatRecord>,
    pub(super) foreign: ForeignSession,
    pub(super) ours: SharedState,
    pub(super) merged: SharedState,
    /// The link as it will be once `merged` is stored.
    pub(super) link: ProfileLink,
    /// The link before this merge.
    earlier: ProfileLink,
    stored: Option<ProfileLink>,
    /// Whether the profile has the session, or should get it.
    is_covered: bool,
}

pub(super) enum Step {
    /// Exclude the session, because it was deleted in the profile.
    Hide,
    /// Set the backings that these chats have in the profile and lack in Chatalog.
    Claim(Vec<(ChatId, Backing)>),
    /// Record the incoming state first, because the merge spans several transactions.
    RecordIntent,
    Pull,
    Push,
    Finish,
}

impl<'a> Comparison<'a> {
    pub(super) async fn new(
        sync: &'a ProfileSync<'a>,
        session: &SessionUri,
        lock_wait: LockWait,
    ) -> Result<Self> {
        let vscode = sync.vscode;
        let name = sync.name();
        let mut locked = vscode.store.lock(session, lock_wait).await?;
        let storage = &locked.entry.storage;
        let items = vscode.chat_store.items(storage, ItemKind::ProfileLink);
        let damaged = || StoreError::new(StoreErrorKind::Damaged, session);
        let mut links = Vec::new();
        for json in items.await? {
            links.push(ProfileLink::from_json(&json).ok_or_else(damaged)?);
        }
        let stored = links.iter().find(|link| link.profile == name).cloned();
        let first = || ProfileLink::first(name, &locked.record);
        let mut earlier = stored.clone().unwrap_or_else(first);

        // Read the profile under the lock. Otherwise another process's mirror write could be
        // mistaken for a change by an older build of VS Code.
        let seen = earlier.seen.clone();
        let foreign = vscode.profiles.read(&sync.profile, session, seen);
        let foreign = foreign.await.map_err(LegacyError::Profile)?;
        earlier.apply_marker(&locked.entry.generation, &foreign);
        let is_covered = match foreign.standing {
            Standing::Backing => false,
            Standing::Unknown => {
                foreign.is_deleted
                    || stored.is_some()
                    || links.is_empty() && should_mirror(sync, &locked.record)
            }
            Standing::Listed | Standing::Unused => true,
        };

        let mut peers = Vec::new();
        for entry in locked.record.chats.peers().cloned().collect::<Vec<_>>() {
            peers.push(locked.chat(&entry.id).await?);
        }
        let ours = SharedState::of(&locked.record, &peers);
        let theirs = match &earlier.incoming {
            Some(unfinished) => unfinished.clone(),
            None if stored.is_none() && foreign.identity.is_some() => foreign.state.clone(),
            None => foreign.state_after(&earlier.base),
        };
        let mut link = earlier.clone();
        let deleted = vscode.store.deleted_chats(session).await?;
        let merged = link.merge(session, [&ours, &theirs], &deleted);
        link.note_restoration(sync.restored_at(session), foreign.is_deleted);
        foreign.copy_facts_to(&mut locked.record);
        Ok(Self {
            sync,
            session: session.clone(),
            locked,
            peers,
            foreign,
            ours,
            merged,
            link,
            earlier,
            stored,
            is_covered,
        })
    }

    /// Chooses the next step. `claimed` lists the chats for which setting the backing was already
    /// attempted.
    pub(super) fn next_step(&self, trigger: SyncTrigger, claimed: &[ChatId]) -> Step {
        let mut claims = self.claims();
        claims.retain(|(chat, _)| !claimed.contains(chat));
        if !self.is_covered {
            Step::Finish
        } else if self.is_deleted_in_profile() {
            Step::Hide
        } else if !claims.is_empty() {
            Step::Claim(claims)
        } else if self.changes_peers() && self.earlier.incoming.is_none() {
            Step::RecordIntent
        } else if self.stored.as_ref() != Some(&self.link)
            || self.has_incoming_changes()
            || trigger == SyncTrigger::AfterTranscripts && !self.local_turns().is_empty()
        {
            Step::Pull
        } else if self.has_outgoing_changes() {
            Step::Push
        } else {
            Step::Finish
        }
    }

    /// Whether synchronising would change either side.
    pub(super) fn is_pending(&self) -> bool {
        self.is_covered
            && (self.is_deleted_in_profile()
                || self.has_incoming_changes()
                || self.has_outgoing_changes())
    }

    /// Returns the profile's local turns that are not imported yet, for the chats that exist in
    /// Chatalog.
    pub(super) fn local_turns(&self) -> Vec<&LocalTurn> {
        let is_new = |it: &&LocalTurn| {
            !self.link.seen.contains_key(&it.label()) && self.ours.chat(&it.chat).is_some()
        };
        self.foreign.local_turns.iter().filter(is_new).collect()
    }

    /// Stores the state that is about to be merged, so that an interrupted merge can resume.
    pub(super) async fn record_intent(mut self) -> Result<()> {
        self.earlier.incoming = Some(self.link.base);
        self.locked.save_items(put(&self.earlier)?).await
    }

    /// Writes our state to the profile. Returns `false`, without writing, if the profile has
    /// changed since it was read.
    pub(super) async fn push(mut self) -> Result<bool> {
        let marker = Marker {
            generation: self.locked.entry.generation.clone(),
            serial: self.link.serial + 1,
            state: self.ours.over(&self.foreign.state),
        };
        (self.link.base, self.link.serial) = (marker.state.clone(), marker.serial);
        (self.link.is_unannounced, self.link.outlives_tombstone) = (false, false);
        let write = MirrorWrite {
            expected: self.foreign.state,
            revives: self.foreign.is_deleted,
            marker,
            record: self.locked.record.clone(),
        };
        let profiles = &self.sync.vscode.profiles;
        let is_written = profiles.mirror(&self.sync.profile, write).await;
        if !is_written.map_err(LegacyError::Profile)? {
            return Ok(false);
        }
        self.locked.save_items(put(&self.link)?).await?;
        Ok(true)
    }

    pub(super) async fn finish(
        mut self,
        trigger: SyncTrigger,
        mut done: SyncResult,
    ) -> Result<SyncResult> {
        let has_local_turns = self.is_covered && !self.local_turns().is_empty();
        done.leftover = (self.foreign.is_incomplete.then_some(Leftover::UnreadFiles))
            .or(has_local_turns.then_some(Leftover::LocalTurns));
        done.entry = Some(self.locked.entry.clone());
        done.problems.append(&mut self.foreign.problems);
        if !self.is_covered || self.link.conflicts.is_empty() {
            return Ok(done);
        }
        if matches!(trigger, SyncTrigger::Import | SyncTrigger::AfterTranscripts) {
            done.conflicts = std::mem::take(&mut self.link.conflicts);
            self.locked.save_items(put(&self.link)?).await?;
        } else {
            done.leftover.get_or_insert(Leftover::Conflicts);
        }
        Ok(done)
    }

    fn is_deleted_in_profile(&self) -> bool {
        self.foreign.is_deleted && !self.link.outlives_tombstone
    }

    fn claims(&self) -> Vec<(ChatId, Backing)> {
        let claim = |merged: &SharedChat| {
            let ours = self.ours.chat(&merged.id)?;
            let is_new = merged.backing != ours.backing;
            let id = merged.backing.clone().filter(|_| is_new)?;
            let provider = self.session.provider().clone();
            Some((merged.id.clone(), Backing { provider, id }))
        };
        self.merged.chats().filter_map(claim).collect()
    }

    /// Whether the merge changes the peers. Backings are ignored, because [`Step::Claim`] sets
    /// them.
    pub(super) fn changes_peers(&self) -> bool {
        self.merged.clone().without_backings().peers != self.ours.clone().without_backings().peers
    }

    fn has_incoming_changes(&self) -> bool {
        let is_ours = |chat: &ChatId| self.ours.chat(chat).is_some();
        self.locked.is_changed()
            || self.merged.clone().without_backings() != self.ours.clone().without_backings()
            || self.foreign.items.iter().any(|it| is_ours(&it.chat))
            || !self.withdrawn_items().is_empty()
    }

    fn has_outgoing_changes(&self) -> bool {
        let theirs = &self.foreign;
        self.sync.since.is_some()
            && (self.link.is_unannounced
                || theirs.is_deleted
                || !theirs.is_in_old_registry
                || self.ours.clone().over(&theirs.state) != theirs.state)
    }
}

/// Whether a session that the profile lacks should be mirrored into it.
fn should_mirror(sync: &ProfileSync<'_>, record: &SessionRecord) -> bool {
    let envelope = &record.envelope;
    let mut values = record.metadata.iter();
    let is_new = |since| !envelope.external || envelope.started_at >= since;
    let was_changed =
        values.any(|(layer, ..)| layer == Layer::Stored) || record.chats.peers().next().is_some();
    is_vscode_provider(envelope.session.provider())
        && sync.since.is_some_and(|since| is_new(since) || was_changed)
}

fn put(link: &ProfileLink) -> Result<ChatEdit> {
    Ok(ChatEdit::put(link.to_item([None, None])?))
}
