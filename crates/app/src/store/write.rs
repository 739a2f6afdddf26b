//! The write protocol, which keeps a session's database and its catalog row consistent.
//!
//! No transaction spans both, so a write has four steps, and a crash after any of them leaves the
//! row either right or marked dirty:
//!
//! 1. Holding the session's lock, raise its dirty epoch in the catalog.
//! 2. Commit the change and a pending receipt in the session's database.
//! 3. Store the payload in the catalog, which cleans the row unless a later write has begun.
//! 4. Acknowledge the receipt.
//!
//! A change to another chat or to the membership is committed separately, between steps 1 and 2.
//! The store's observer is called after the lock is released.

use std::pin::pin;
use std::time::Duration;

use chatalog_domain::{
    Backing, ChatEntry, ChatId, ChatKind, ChatList, ChatRecord, Generation, Receipt, Revision,
    SessionRecord, SessionUri,
};
use chatalog_ports::{
    CatalogEntry, ChatEdit, Epoch, LockWait, LockedSession, MembershipOutcome, PayloadOutcome,
    PayloadUpdate, SessionChange, StoreError, StoreErrorKind, TurnScope,
};
use futures_util::future::{BoxFuture, Either, select};
use tokio::sync::OwnedMutexGuard;

use super::{ChatRef, Store, is_broken};
use crate::{Error, Result, WriteOutcome};

const BRIEF_WAIT: Duration = Duration::from_millis(100);
/// How many times a change to the list of chats is attempted. Only a resumed deletion can change
/// the list while the lock is held, so the second attempt nearly always succeeds.
const MEMBERSHIP_TRIES: usize = 8;

/// A session whose lock is held. Dropping it changes nothing.
pub(crate) struct Locked<'a> {
    store: &'a Store,
    _place_in_queue: OwnedMutexGuard<()>,
    is_observed: bool,
    pub(super) stored: LockedSession,
    pub(crate) entry: CatalogEntry,
    /// The state to commit. It starts as the stored record, with the catalog's list of chats.
    pub(crate) record: SessionRecord,
}

/// A locked session whose row is dirty, so that its other databases may now be written too.
pub(crate) struct Dirty<'a> {
    locked: Locked<'a>,
    epoch: Epoch,
    default_chat_edit: ChatEdit,
    /// Whether part of the change is already committed, even if the rest fails.
    is_partly_committed: bool,
    corrects_times: bool,
}

impl Store {
    /// Takes a session's lock, and reads the session.
    pub(crate) async fn lock(
        &self,
        session: &SessionUri,
        lock_wait: LockWait,
    ) -> Result<Locked<'_>> {
        let queued = pin!(self.queues.get_or_default(session.clone()).lock_owned());
        let place_in_queue = match lock_wait {
            LockWait::Full => queued.await,
            LockWait::Brief => {
                let timeout = pin!(async { self.clock.sleep(BRIEF_WAIT).await });
                match select(queued, timeout).await {
                    Either::Left((place, _)) => place,
                    Either::Right(_) => {
                        return Err(StoreError::new(StoreErrorKind::Busy, session).into());
                    }
                }
            }
        };
        let entry = self.entry(session).await?;
        let stored = match self.sessions.lock(&entry.storage, lock_wait).await {
            Ok(stored) => stored,
            // The lock failed because the session was deleted. Report the deletion, not the missing
            // file.
            Err(_) if self.entry(session).await?.generation != entry.generation => {
                let session = session.clone();
                return Err(Error::SessionDeleted { session });
            }
            Err(error) => return Err(error.into()),
        };
        let mut record = stored.record.clone();
        record.note_membership(self.membership.chats(session).await?);
        Ok(Locked {
            store: self,
            _place_in_queue: place_in_queue,
            is_observed: true,
            stored,
            entry,
            record,
        })
    }

    /// Locks a chat's session, and reads the chat's record under that lock.
    pub(crate) async fn lock_chat(&self, chat: &ChatRef) -> Result<(Locked<'_>, ChatRecord)> {
        let mut locked = self.lock(&chat.session, LockWait::Full).await?;
        let record = locked.chat(&chat.id).await?;
        Ok((locked, record))
    }

    /// Like [`lock`](Self::lock), but returns `None` if the database is broken. A broken database
    /// has no writers to lock out.
    pub(crate) async fn lock_unless_broken(
        &self,
        session: &SessionUri,
    ) -> Result<Option<Locked<'_>>> {
        match self.lock(session, LockWait::Full).await {
            Err(Error::Store(error)) if is_broken(error.kind()) => Ok(None),
            other => other.map(Some),
        }
    }

    /// Refreshes the summaries of all peers, and of the selected subagents, from their own
    /// databases. A chat that cannot be read keeps its last summary. Returns `false` after a
    /// transient failure.
    pub(crate) async fn read_summaries(
        &self,
        record: &mut SessionRecord,
        subagents: impl Fn(&ChatId) -> bool,
    ) -> bool {
        let mut is_final = true;
        let mut entries = record.chats.entries.clone();
        entries.retain(|it| {
            it.kind == ChatKind::Peer || it.kind == ChatKind::Subagent && subagents(&it.id)
        });
        for entry in entries {
            match self.chats.read(&entry.storage, TurnScope::None).await {
                Ok(stored) => record.note_chat(&ChatRecord {
                    entry,
                    ..stored.record
                }),
                Err(error) => {
                    tracing::warn!(chat = %entry.id, %error, "a chat could not be read");
                    is_final &= !Error::from(error).is_transient();
                }
            }
        }
        is_final
    }

    /// Calls [`after_write`](Self::after_write) unless the write was unobserved.
    async fn notify(&self, is_observed: bool, session: &SessionUri) -> Result<bool> {
        Ok(is_observed && self.after_write(session).await?)
    }
}

impl<'a> Locked<'a> {
    /// Skips the observer for this write. Use it for frequent writes, for one step of a longer
    /// operation, and whenever another session is locked.
    pub(crate) fn unobserved(mut self) -> Self {
        self.is_observed = false;
        self
    }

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
        let chats = &self.store.chats;
        let stored = chats.read(&entry.storage, TurnScope::None).await?;
        Ok(ChatRecord {
            entry,
            ..stored.record
        })
    }

    /// Commits the changes to [`record`](Self::record), if there are any.
    pub(crate) async fn save(self) -> Result<WriteOutcome> {
        if !self.is_changed() && !self.entry.dirty {
            let store = self.store;
            let is_observed = self.is_observed;
            let session = self.entry.envelope.session.clone();
            drop(self);
            return Ok(WriteOutcome::Unchanged.after(store.notify(is_observed, &session).await));
        }
        self.mark_dirty().await?.commit().await
    }

    /// Commits an edit of one chat, and that chat's new record.
    pub(crate) async fn save_chat(self, chat: ChatRecord, edit: ChatEdit) -> Result<WriteOutcome> {
        let mut dirty = self.mark_dirty().await?;
        let id = &chat.entry.id;
        // Step 1 may have finished a deletion that an earlier process left in the ledger.
        if !id.is_default() && dirty.record().chats.get(id).is_none() {
            return Err(Error::no_chat(&chat.session, id));
        }
        dirty.write_chat(chat, edit).await?;
        dirty.commit().await
    }

    /// Commits an edit that changes only the default chat's items. The list does not show items, so
    /// the catalog is not updated.
    pub(crate) async fn save_items(mut self, edit: ChatEdit) -> Result<()> {
        let change = SessionChange {
            record: self.stored.record,
            receipt: self.stored.receipt,
            edit,
        };
        Ok(self.stored.writer.commit(change).await?)
    }

    /// Projects the row again, through a write that changes nothing. The returned payload is
    /// correct even if the catalog could not store it.
    pub(crate) async fn repair(self) -> Result<PayloadUpdate> {
        let (update, _) = self.raise_epoch(true).await?.finish().await?;
        Ok(update)
    }

    /// Performs step 1 of the write.
    pub(crate) async fn mark_dirty(self) -> Result<Dirty<'a>> {
        self.raise_epoch(false).await
    }

    fn raise_epoch(mut self, must_reread: bool) -> BoxFuture<'a, Result<Dirty<'a>>> {
        Box::pin(async move {
            let store = self.store;
            let session = self.entry.envelope.session.clone();
            let raised = store.catalog.raise_epoch(&session).await?;
            // A different database means that the session was deleted and recreated while we waited.
            let Some((epoch, entry)) = raised.filter(|(_, it)| it.storage == self.entry.storage)
            else {
                return Err(store.missing_session_error(&session).await);
            };
            if entry.dirty {
                // The previous writer may have died after logging a deletion and before applying it.
                store.apply_deletion_log().await?;
                if store.entry(&session).await?.storage != entry.storage {
                    return Err(Error::SessionDeleted { session });
                }
            }
            let may_be_stale =
                must_reread || entry.dirty || self.record.chats != self.stored.record.chats;
            self.entry = entry;
            let mut dirty = Dirty {
                locked: self,
                epoch,
                default_chat_edit: ChatEdit::default(),
                is_partly_committed: false,
                corrects_times: false,
            };
            if may_be_stale {
                dirty.reread().await?;
            }
            Ok(dirty)
        })
    }
}

impl<'a> Dirty<'a> {
    pub(crate) fn record(&mut self) -> &mut SessionRecord {
        &mut self.locked.record
    }

    pub(crate) async fn write_chat(&mut self, mut chat: ChatRecord, edit: ChatEdit) -> Result<()> {
        self.correct_times(&mut chat, &edit);
        if chat.entry.kind == ChatKind::Default {
            // The caller read `chat` before step 1, which may have corrected the backing.
            (chat.entry.backing).clone_from(&self.record().default_chat.entry.backing);
            self.default_chat_edit = edit;
        } else {
            let chats = &self.locked.store.chats;
            let storage = &chat.entry.storage;
            chats.write(storage, Some(chat.clone()), edit).await?;
            self.is_partly_committed = true;
        }
        self.record().note_chat(&chat);
        Ok(())
    }

    /// Replaces times that a wrong clock put in the future, once a turn has a plausible time.
    fn correct_times(&mut self, chat: &mut ChatRecord, edit: &ChatEdit) {
        let latest = self.locked.store.clock.now().latest_plausible();
        let ends = edit.turns.iter().filter_map(|it| it.turn.ended_at());
        let Some(end) = ends.filter(|it| *it <= latest).max() else {
            return;
        };
        if chat.modified_at > latest {
            chat.modified_at = end;
        }
        let Locked { entry, record, .. } = &mut self.locked;
        for envelope in [&mut entry.envelope, &mut record.envelope] {
            if envelope.modified_at > latest {
                envelope.correct_times(end);
                self.corrects_times = true;
            }
        }
    }

    /// Sets the default chat's backing. Returns `false` if another chat has it.
    pub(crate) async fn set_default_backing(&mut self, backing: Backing) -> Result<bool> {
        let session = &self.locked.entry.envelope.session;
        let membership = &self.locked.store.membership;
        let is_set = membership
            .set_default_backing(session, backing.clone())
            .await?;
        if is_set {
            self.record().default_chat.entry.backing = Some(backing);
        }
        Ok(is_set)
    }

    /// Adds chats to the list, or replaces their entries.
    pub(crate) async fn put_chats(&mut self, entries: &[ChatEntry]) -> Result<()> {
        let put = |list: &mut ChatList| {
            for entry in entries {
                list.put(entry.clone());
            }
            Ok(())
        };
        self.change_chats(put).await
    }

    /// Replaces the entry of a chat. It fails if the chat was deleted meanwhile.
    pub(crate) async fn replace_entry(&mut self, chat: &ChatRecord) -> Result<()> {
        let replace = |list: &mut ChatList| {
            let missing = || Error::no_chat(&chat.session, &chat.entry.id);
            list.get(&chat.entry.id).ok_or_else(missing)?;
            list.put(chat.entry.clone());
            Ok(())
        };
        self.change_chats(replace).await
    }

    /// Replaces the list of chats by compare-and-set. After a conflict, `change` is applied again.
    pub(crate) async fn change_chats(
        &mut self,
        change: impl Fn(&mut ChatList) -> Result<()>,
    ) -> Result<()> {
        let store = self.locked.store;
        let session = self.locked.entry.envelope.session.clone();
        let membership = &store.membership;
        for _ in 0..MEMBERSHIP_TRIES {
            let mut list = self.record().chats.clone();
            change(&mut list)?;
            if list == self.record().chats {
                return Ok(());
            }
            let replacing = membership.replace(&session, list.revision, list.entries.clone());
            match replacing.await? {
                MembershipOutcome::Applied(revision) => {
                    self.record().note_membership(ChatList { revision, ..list });
                    self.is_partly_committed = true;
                    return Ok(());
                }
                MembershipOutcome::Conflict => {
                    let current = membership.chats(&session).await?;
                    self.record().note_membership(current);
                }
                MembershipOutcome::BackingTaken => return Err(Error::BackingTaken { session }),
                MembershipOutcome::MissingSession => {
                    return Err(store.missing_session_error(&session).await);
                }
            }
        }
        Err(Error::Conflict { session })
    }

    /// Performs steps 2 to 4 of the write, releases the lock, and calls the observer.
    pub(crate) async fn commit(self) -> Result<WriteOutcome> {
        let is_durable = self.is_partly_committed && !self.changes_own_data();
        let store = self.locked.store;
        let is_observed = self.locked.is_observed;
        let session = self.locked.entry.envelope.session.clone();
        let outcome = match self.finish().await {
            Ok((_, outcome)) => outcome,
            Err(error @ Error::Store(_)) if is_durable => WriteOutcome::ListBehind(error.into()),
            Err(error) => return Err(error),
        };
        Ok(outcome.after(store.notify(is_observed, &session).await))
    }

    /// Whether step 2 changes the session's own data. Its copies of other chats' data do not count,
    /// because a repair recreates them.
    fn changes_own_data(&self) -> bool {
        let (new, old) = (&self.locked.record, &self.locked.stored.record);
        new.metadata != old.metadata
            || new.default_chat != old.default_chat
            || self.default_chat_edit != ChatEdit::default()
    }

    fn finish(self) -> BoxFuture<'a, Result<(PayloadUpdate, WriteOutcome)>> {
        Box::pin(async move {
            let Locked {
                store,
                _place_in_queue,
                mut stored,
                entry,
                mut record,
                ..
            } = self.locked;
            let envelope = &mut record.envelope;
            envelope.started_at = entry.envelope.started_at;
            envelope.modified_at = entry.envelope.modified_at.max(envelope.modified_at);
            let revision = entry.revision.max(stored.receipt.revision).next();
            let mut update = project(&record, entry.generation, revision)?;
            update.corrects_times = self.corrects_times;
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
            let storing = store.catalog.store_payload(update.clone(), self.epoch);
            let outcome = match storing.await {
                Ok(PayloadOutcome::Applied | PayloadOutcome::Replayed) => {
                    if let Err(error) = stored.writer.acknowledge().await {
                        tracing::debug!(%session, %error, "the receipt stays pending");
                    }
                    WriteOutcome::Listed
                }
                // A later write started from ours, so its payload includes our change.
                Ok(PayloadOutcome::Stale) => WriteOutcome::Listed,
                Ok(PayloadOutcome::Conflict) => {
                    let session = session.clone();
                    WriteOutcome::ListBehind(Error::Conflict { session }.into())
                }
                Ok(PayloadOutcome::GenerationMismatch | PayloadOutcome::MissingSession) => {
                    return Err(store.missing_session_error(session).await);
                }
                Err(error) => WriteOutcome::ListBehind(Box::new(error.into())),
            };
            Ok((update, outcome))
        })
    }

    /// Reads the membership, the backing and the other chats again, because an earlier writer may
    /// have died after changing them.
    async fn reread(&mut self) -> Result<()> {
        let store = self.locked.store;
        let session = self.locked.entry.envelope.session.clone();
        let listed = store.chat_list(&session).await?;
        // The session's copy is newer than the catalog only if the catalog was restored from a
        // backup.
        let mut copy = self.locked.stored.record.chats.clone();
        let is_behind = copy.revision > listed.revision;
        self.record().note_membership(listed);
        if is_behind {
            let deleted = store.deleted_chats(&session).await?;
            copy.entries.retain(|entry| !deleted.contains(&entry.id));
            self.change_chats(|list| {
                list.entries.clone_from(&copy.entries);
                Ok(())
            })
            .await?;
            self.is_partly_committed = false;
        }
        let listed = store.default_backing(&session).await?;
        let backing = &mut self.record().default_chat.entry.backing;
        // A backing is never unset. If only the session's copy has one, the catalog was restored
        // from a backup.
        if let (Some(copy), None) = (std::mem::replace(backing, listed), backing) {
            self.set_default_backing(copy).await?;
        }
        if !store.read_summaries(self.record(), |_| true).await {
            self.epoch = Epoch::NONE;
        }
        Ok(())
    }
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
        corrects_times: false,
        envelope: record.envelope.clone(),
        generation,
        revision,
        payload: payload.seal()?,
    })
}
