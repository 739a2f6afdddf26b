//! The write that keeps a session's database and its row in the catalog in step.
//!
//! No transaction spans both, so a write has four steps, and a crash after any of them leaves the
//! row either right or marked dirty:
//!
//! 1. Holding the session's lock, raise its dirty epoch in the catalog.
//! 2. Commit the change and a pending receipt in the session's database.
//! 3. Store the payload in the catalog, which cleans the row unless a later write has begun.
//! 4. Acknowledge the receipt.
//!
//! A change to another chat or to the membership commits in its own place between steps 1 and 2.

mod queue;
mod replay;
#[cfg(test)]
mod tests;

use std::pin::pin;
use std::time::Duration;

use chatalog_domain::{
    Backing, ChatId, ChatKind, ChatList, ChatRecord, Generation, Receipt, Revision, SessionRecord,
    SessionUri,
};
use chatalog_ports::{
    CatalogEntry, ChatEdit, Epoch, LockWait, LockedSession, MembershipOutcome, PayloadOutcome,
    PayloadUpdate, Ports, SessionChange, StoreError, StoreErrorKind, TurnScope,
};
use futures_util::future::{Either, select};

pub(crate) use queue::Queues;

use crate::{App, Error, Result};

const BRIEF_WAIT: Duration = Duration::from_millis(100);
/// Only a deletion that is being resumed can come between, so a second try nearly always does.
const MEMBERSHIP_TRIES: usize = 8;

/// What became of a write that succeeded. In each case the change survives a crash.
#[derive(Debug)]
#[non_exhaustive]
pub enum WriteOutcome {
    /// The change is stored, and lists show it.
    Listed,
    /// Everything was as asked already, so nothing was written.
    Unchanged,
    /// The change is stored, but the catalog failed for this reason. The session's row is marked
    /// dirty, and the next list or reconciliation brings it up to date.
    ListBehind(Box<Error>),
    /// The change is stored and listed, but the attached profile of VS Code did not get it, for this
    /// reason. The next import or synchronisation tries again.
    MirrorBehind(Box<Error>),
}

/// Something that a write made, with the write's outcome.
#[derive(Debug)]
#[non_exhaustive]
pub struct Saved<T> {
    /// What was made.
    pub value: T,
    /// Whether lists show it yet.
    pub outcome: WriteOutcome,
}

impl WriteOutcome {
    pub(crate) fn with<T>(self, value: T) -> Saved<T> {
        Saved {
            value,
            outcome: self,
        }
    }

    pub(crate) fn after<T>(self, mirrored: Result<T>) -> Self {
        match (self, mirrored) {
            (Self::Listed | Self::Unchanged, Err(error)) => Self::MirrorBehind(error.into()),
            (outcome, _) => outcome,
        }
    }

    /// For a caller whose whole purpose is the row.
    pub(crate) fn listed(self) -> Result<()> {
        match self {
            Self::ListBehind(error) => Err(*error),
            Self::Listed | Self::Unchanged | Self::MirrorBehind(_) => Ok(()),
        }
    }
}

/// A session whose lock is held. Dropping it changes nothing.
pub(crate) struct Locked<'a> {
    app: &'a App,
    _head: queue::Head,
    stored: LockedSession,
    pub(crate) entry: CatalogEntry,
    /// The state to be committed. It starts as the stored one, with the catalog's list of chats.
    pub(crate) record: SessionRecord,
}

/// A locked session whose row is dirty, so that its other databases may now be written too.
pub(crate) struct Dirty<'a> {
    locked: Locked<'a>,
    epoch: Epoch,
    default_chat_edit: ChatEdit,
    /// Whether a part of the change is committed already, whatever happens to the rest.
    has_landed: bool,
}

impl App {
    pub(crate) async fn lock(
        &self,
        session: &SessionUri,
        lock_wait: LockWait,
    ) -> Result<Locked<'_>> {
        let queued = pin!(self.queues.wait(session));
        let head = match lock_wait {
            LockWait::Full => queued.await,
            LockWait::Brief => {
                let timeout = pin!(async { self.ports.clock.sleep(BRIEF_WAIT).await });
                match select(queued, timeout).await {
                    Either::Left((head, _)) => head,
                    Either::Right(_) => {
                        return Err(StoreError::new(StoreErrorKind::Busy, session).into());
                    }
                }
            }
        };
        let entry = self.entry(session).await?;
        let stored = match self.ports.sessions.lock(&entry.storage, lock_wait).await {
            Ok(stored) => stored,
            // Its database goes when the session is deleted, which is the better thing to say.
            Err(_) if self.entry(session).await?.generation != entry.generation => {
                let session = session.clone();
                return Err(Error::SessionDeleted { session });
            }
            Err(error) => return Err(error.into()),
        };
        let mut record = stored.record.clone();
        record.note_membership(self.ports.membership.chats(session).await?);
        Ok(Locked {
            app: self,
            _head: head,
            stored,
            entry,
            record,
        })
    }

    /// Rebuilds a session's row from its databases. A repair is a write that changes nothing.
    pub(crate) async fn repair(
        &self,
        session: &SessionUri,
        lock_wait: LockWait,
    ) -> Result<PayloadUpdate> {
        self.lock(session, lock_wait).await?.repair().await
    }
}

impl<'a> Locked<'a> {
    pub(crate) fn is_changed(&self) -> bool {
        self.record != self.stored.record
    }

    /// The record of one of the session's chats.
    pub(crate) async fn chat(&mut self, chat: &ChatId) -> Result<ChatRecord> {
        if chat.is_default() {
            return Ok(self.record.default_chat.clone());
        }
        let missing = || Error::no_chat(&self.entry.envelope.session, chat);
        let entry = self.record.chats.get(chat).ok_or_else(missing)?.clone();
        let stored = self
            .app
            .ports
            .chats
            .read(&entry.storage, TurnScope::None)
            .await?;
        Ok(ChatRecord {
            entry,
            ..stored.record
        })
    }

    /// Commits the changes to [`record`](Self::record), if there are any.
    pub(crate) async fn save(self) -> Result<WriteOutcome> {
        if !self.is_changed() && !self.entry.dirty {
            return Ok(WriteOutcome::Unchanged);
        }
        self.mark_dirty().await?.commit().await
    }

    /// Commits an edit of one chat, and that chat's new record.
    pub(crate) async fn save_chat(self, chat: ChatRecord, edit: ChatEdit) -> Result<WriteOutcome> {
        let (mut dirty, id) = (self.mark_dirty().await?, &chat.entry.id);
        // Step 1 may have finished a deletion that an earlier process left in the ledger.
        if !id.is_default() && dirty.record().chats.get(id).is_none() {
            return Err(Error::no_chat(&chat.session, id));
        }
        dirty.write_chat(chat, edit).await?;
        dirty.commit().await
    }

    /// Commits an edit of the default chat's items and nothing else, which the list does not show.
    #[cfg(feature = "legacy")]
    pub(crate) async fn save_items(mut self, edit: ChatEdit) -> Result<()> {
        let (record, receipt) = (self.stored.record, self.stored.receipt);
        let change = SessionChange {
            record,
            receipt,
            edit,
        };
        Ok(self.stored.writer.commit(change).await?)
    }

    /// Returns the payload even if the catalog could not take it: it is right all the same.
    pub(crate) async fn repair(self) -> Result<PayloadUpdate> {
        let (update, _) = self.raise_epoch(true).await?.finish().await?;
        Ok(update)
    }

    /// Step 1.
    pub(crate) async fn mark_dirty(self) -> Result<Dirty<'a>> {
        self.raise_epoch(false).await
    }

    async fn raise_epoch(mut self, distrust: bool) -> Result<Dirty<'a>> {
        let (app, session) = (self.app, self.entry.envelope.session.clone());
        let raised = app.ports.catalog.raise_epoch(&session).await?;
        // Another database means that the session was deleted and made anew while we waited.
        let Some((epoch, entry)) = raised.filter(|(_, it)| it.storage == self.entry.storage) else {
            return Err(app.missing_session_error(&session).await);
        };
        if entry.dirty {
            // The earlier writer may have died with a deletion that only the ledger has.
            app.apply_deletion_log().await?;
            if app.entry(&session).await?.storage != entry.storage {
                return Err(Error::SessionDeleted { session });
            }
        }
        let is_suspect = distrust || entry.dirty || self.record.chats != self.stored.record.chats;
        self.entry = entry;
        let mut dirty = Dirty {
            locked: self,
            epoch,
            default_chat_edit: ChatEdit::default(),
            has_landed: false,
        };
        if is_suspect {
            dirty.reread().await?;
        }
        Ok(dirty)
    }
}

impl Dirty<'_> {
    pub(crate) fn record(&mut self) -> &mut SessionRecord {
        &mut self.locked.record
    }

    pub(crate) async fn write_chat(&mut self, mut chat: ChatRecord, edit: ChatEdit) -> Result<()> {
        if chat.entry.kind == ChatKind::Default {
            // The caller read `chat` before step 1, which may have corrected the backing.
            (chat.entry.backing).clone_from(&self.record().default_chat.entry.backing);
            self.default_chat_edit = edit;
        } else {
            let chats = &self.locked.app.ports.chats;
            chats
                .write(&chat.entry.storage, Some(chat.clone()), edit)
                .await?;
            self.has_landed = true;
        }
        self.record().note_chat(&chat);
        Ok(())
    }

    /// Sets the default chat's backing. Returns whether that was free.
    pub(crate) async fn set_default_backing(&mut self, backing: Backing) -> Result<bool> {
        let (ports, session) = (&self.locked.app.ports, &self.locked.entry.envelope.session);
        let is_set = (ports.membership)
            .set_default_backing(session, backing.clone())
            .await?;
        if is_set {
            self.record().default_chat.entry.backing = Some(backing);
        }
        Ok(is_set)
    }

    /// Replaces the list of chats by compare-and-set, applying `change` anew after a conflict.
    pub(crate) async fn change_chats(
        &mut self,
        change: impl Fn(&mut ChatList) -> Result<()>,
    ) -> Result<()> {
        let (app, session) = (self.locked.app, self.locked.entry.envelope.session.clone());
        let membership = &app.ports.membership;
        for _ in 0..MEMBERSHIP_TRIES {
            let mut list = self.record().chats.clone();
            change(&mut list)?;
            if list == self.record().chats {
                return Ok(());
            }
            match membership
                .replace(&session, list.revision, list.entries.clone())
                .await?
            {
                MembershipOutcome::Applied(revision) => {
                    self.record().note_membership(ChatList { revision, ..list });
                    self.has_landed = true;
                    return Ok(());
                }
                MembershipOutcome::Conflict => {
                    let current = membership.chats(&session).await?;
                    self.record().note_membership(current);
                }
                MembershipOutcome::BackingTaken => return Err(Error::BackingTaken { session }),
                MembershipOutcome::MissingSession => {
                    return Err(app.missing_session_error(&session).await);
                }
            }
        }
        Err(Error::Conflict { session })
    }

    /// Steps 2 to 4.
    pub(crate) async fn commit(self) -> Result<WriteOutcome> {
        let stands = self.has_landed && !self.changes_own_data();
        match self.finish().await {
            Ok((_, outcome)) => Ok(outcome),
            Err(error @ Error::Store(_)) if stands => Ok(WriteOutcome::ListBehind(error.into())),
            Err(error) => Err(error),
        }
    }

    /// Whether step 2 has more to commit than copies, which any repair makes anew.
    fn changes_own_data(&self) -> bool {
        let (new, old) = (&self.locked.record, &self.locked.stored.record);
        new.metadata != old.metadata
            || new.default_chat != old.default_chat
            || self.default_chat_edit != ChatEdit::default()
    }

    async fn finish(self) -> Result<(PayloadUpdate, WriteOutcome)> {
        let Locked {
            app,
            _head,
            mut stored,
            entry,
            mut record,
        } = self.locked;
        let envelope = &mut record.envelope;
        envelope.started_at = entry.envelope.started_at;
        envelope.modified_at = entry.envelope.modified_at.max(envelope.modified_at);
        let revision = entry.revision.max(stored.receipt.revision).next();
        let update = project(&record, entry.generation, revision)?;
        let change = SessionChange {
            record,
            receipt: Receipt {
                epoch: (self.epoch != Epoch::NONE).then_some(self.epoch.0),
                ..Receipt::pending(update.generation.clone(), revision, &update.payload)
            },
            edit: self.default_chat_edit,
        };
        stored.writer.commit(change).await?;

        let session = &update.envelope.session;
        let outcome = match app
            .ports
            .catalog
            .store_payload(update.clone(), self.epoch)
            .await
        {
            Ok(PayloadOutcome::Applied | PayloadOutcome::Replayed) => {
                if let Err(error) = stored.writer.acknowledge().await {
                    tracing::debug!(%session, %error, "the receipt stays pending");
                }
                WriteOutcome::Listed
            }
            // A later write started from ours, so its payload includes our change.
            Ok(PayloadOutcome::Stale) => WriteOutcome::Listed,
            Ok(PayloadOutcome::Conflict) => WriteOutcome::ListBehind(
                Error::Conflict {
                    session: session.clone(),
                }
                .into(),
            ),
            Ok(PayloadOutcome::GenerationMismatch | PayloadOutcome::MissingSession) => {
                return Err(app.missing_session_error(session).await);
            }
            Err(error) => WriteOutcome::ListBehind(Box::new(error.into())),
        };
        Ok((update, outcome))
    }

    /// An earlier writer may have died after it changed the membership, a backing or another chat.
    async fn reread(&mut self) -> Result<()> {
        let (ports, session) = (
            &self.locked.app.ports,
            self.locked.entry.envelope.session.clone(),
        );
        let listed = ports.membership.chats(&session).await?;
        // The copy is ahead only if the catalog was put back from an older backup.
        let mut copy = self.locked.stored.record.chats.clone();
        let is_behind = copy.revision > listed.revision;
        self.record().note_membership(listed);
        if is_behind {
            let deleted = ports.tombstones.deleted_chats(&session).await?;
            copy.entries.retain(|entry| !deleted.contains(&entry.id));
            self.change_chats(|list| {
                list.entries.clone_from(&copy.entries);
                Ok(())
            })
            .await?;
            self.has_landed = false;
        }
        let listed = ports.membership.default_backing(&session).await?;
        let backing = &mut self.record().default_chat.entry.backing;
        // A backing is never unset, so here too only an older catalog lacks what the copy has.
        if let (Some(copy), None) = (std::mem::replace(backing, listed), backing) {
            self.set_default_backing(copy).await?;
        }
        if !read_summaries(ports, self.record(), |_| true).await {
            self.epoch = Epoch::NONE;
        }
        Ok(())
    }
}

/// Takes the summary of each peer, and of the chosen subagents, from its own database. A chat that
/// cannot be read keeps its last summary. Returns whether that is final, or another try may learn more.
pub(crate) async fn read_summaries(
    ports: &Ports,
    record: &mut SessionRecord,
    subagents: impl Fn(&ChatId) -> bool,
) -> bool {
    let (mut is_final, mut entries) = (true, record.chats.entries.clone());
    entries.retain(|it| {
        it.kind == ChatKind::Peer || it.kind == ChatKind::Subagent && subagents(&it.id)
    });
    for entry in entries {
        match ports.chats.read(&entry.storage, TurnScope::None).await {
            Ok(stored) => record.note_chat(&ChatRecord {
                entry,
                ..stored.record
            }),
            Err(error) => {
                tracing::warn!(chat = %entry.id, %error, "a chat could not be read");
                is_final &= !matches!(
                    error.kind(),
                    StoreErrorKind::Busy | StoreErrorKind::Unavailable
                );
            }
        }
    }
    is_final
}

pub(crate) fn project(
    record: &SessionRecord,
    generation: Generation,
    revision: Revision,
) -> Result<PayloadUpdate> {
    let (payload, rejected) = record.project();
    for value in rejected {
        let session = &record.envelope.session;
        tracing::warn!(%session, key = value.key, "a bad value was left out of the list");
    }
    Ok(PayloadUpdate {
        envelope: record.envelope.clone(),
        generation,
        revision,
        payload: payload.seal()?,
    })
}
