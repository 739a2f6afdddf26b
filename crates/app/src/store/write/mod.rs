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

mod membership;

use std::pin::pin;
use std::time::Duration;

use chatalog_domain::{
    ChatEntry, ChatId, ChatKind, ChatRecord, Generation, Receipt, Revision, SessionRecord,
    SessionUri, Timestamp,
};
use chatalog_ports::{
    CatalogEntry, ChatEdit, Epoch, LockWait, LockedSession, PayloadOutcome, PayloadUpdate,
    SessionChange, StoreError, StoreErrorKind, TurnScope,
};
use futures_util::future::{BoxFuture, Either, select};
use tokio::sync::OwnedMutexGuard;

use super::{ChatRef, Store, is_broken};
use crate::{Error, Result, WriteOutcome};

const BRIEF_WAIT: Duration = Duration::from_millis(100);
/// From this many chats on, it pays to ask whether the session's copy of their list is current.
const LONG_CHAT_LIST: usize = 64;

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
    has_prepared_edits: bool,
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
        if entry.dirty || !self.has_current_chats(&record).await? {
            record.note_membership(self.membership.chats(session).await?);
        }
        Ok(Locked {
            store: self,
            _place_in_queue: place_in_queue,
            is_observed: true,
            stored,
            entry,
            record,
        })
    }

    /// Whether the record has a long list of chats at the catalog's revision, so that it need not be read.
    pub(crate) async fn has_current_chats(&self, record: &SessionRecord) -> Result<bool> {
        Ok(record.chats.entries.len() >= LONG_CHAT_LIST
            && self.membership.revision(&record.envelope.session).await? == record.chats.revision)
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

    /// Refreshes the summaries of the selected peers and subagents from their own
    /// databases. A chat that cannot be read keeps its last summary. Returns `false` after a
    /// transient failure.
    pub(crate) async fn read_summaries(
        &self,
        record: &mut SessionRecord,
        is_selected: impl Fn(&ChatEntry) -> bool,
    ) -> bool {
        let mut is_final = true;
        let mut entries = record.chats.entries.clone();
        entries
            .retain(|it| matches!(it.kind, ChatKind::Peer | ChatKind::Subagent) && is_selected(it));
        for entry in entries {
            let read = async {
                let stored = self.chats.read(&entry.storage, TurnScope::None).await?;
                self.read_totals(record, &entry).await.and(Ok(stored))
            };
            match read.await {
                Ok(stored) => {
                    let chat = ChatRecord {
                        entry,
                        ..stored.record
                    };
                    record.note_chat(&chat, self.latest_plausible());
                }
                Err(error) => {
                    tracing::warn!(chat = %entry.id, %error, "a chat could not be read");
                    is_final &= !Error::from(error).is_transient();
                }
            }
        }
        is_final
    }

    /// Any later time comes from a wrong clock.
    pub(crate) fn latest_plausible(&self) -> Timestamp {
        self.clock.now().latest_plausible()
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
                has_prepared_edits: false,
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
            if edit.changes_turns() || !self.record().totals.contains_key(&chat.entry.id) {
                self.write_part(&chat.entry, edit).await?;
            } else {
                self.default_chat_edit = edit;
            }
        } else {
            let chats = &self.locked.store.chats;
            let storage = &chat.entry.storage;
            chats.write(storage, Some(chat.clone()), edit).await?;
            self.is_partly_committed = true;
        }
        self.note_chat(&chat).await;
        Ok(())
    }

    /// Updates the session's record with a chat that has been written or created.
    pub(crate) async fn note_chat(&mut self, chat: &ChatRecord) {
        let Locked { store, record, .. } = &mut self.locked;
        record.note_chat(chat, store.latest_plausible());
        if chat.entry.kind != ChatKind::Default
            && let Err(error) = store.read_totals(record, &chat.entry).await
        {
            // The chat is written, so only the row must wait for a repair.
            tracing::warn!(chat = %chat.entry.id, %error, "a chat's totals could not be read");
            self.epoch = Epoch::NONE;
        }
    }

    /// Writes a part of an edit that is too large to hold in memory. The last part goes to
    /// [`write_chat`](Self::write_chat).
    pub(crate) async fn write_part(&mut self, chat: &ChatEntry, edit: ChatEdit) -> Result<()> {
        if chat.kind == ChatKind::Default {
            self.has_prepared_edits = true;
            let all = self.locked.stored.writer.prepare(edit).await?;
            self.record().totals.entry(chat.id.clone()).or_default().all = all;
            return Ok(());
        }
        self.locked
            .store
            .chats
            .write(&chat.storage, None, edit)
            .await?;
        self.is_partly_committed = true;
        Ok(())
    }

    /// Replaces times that a wrong clock put in the future, once a turn has a plausible time.
    fn correct_times(&mut self, chat: &mut ChatRecord, edit: &ChatEdit) {
        let latest = self.locked.store.latest_plausible();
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
            || self.has_prepared_edits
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
            let has_others =
                !(record.chats.entries.is_empty() && stored.record.chats.entries.is_empty());
            // A dirty row means that an earlier writer may have died after changing another chat.
            if has_others
                && (self.is_partly_committed || entry.dirty || record.chats != stored.record.chats)
            {
                let known = entry.cached().map_or(0, |it| it.other_writes);
                record.other_writes = record.other_writes.max(known).wrapping_add(1);
            }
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
