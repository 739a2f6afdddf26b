//! Replacing lost databases with new ones that hold the salvaged data.

use chatalog_domain::{
    Backing, ChatEntry, ChatId, ChatList, ChatRecord, Envelope, Metadata, Registration, Revision,
    SessionRecord, SessionUri, StorageId, StoredTurn, TitleSource,
};
use chatalog_ports::{CatalogEntry, ChatEdit, LockWait, RegisterOutcome};

use super::{Recovery, old_place};
use crate::store::{session_database, stage_chat};
use crate::{Error, Result};

impl Recovery {
    /// Gives a session a new database, and sets the broken one aside. Returns what was done.
    pub(super) async fn replace_session_database(&self, session: &SessionUri) -> Result<String> {
        let held = self.store.lock_unless_broken(session).await?;
        let entry = self.store.entry(session).await?;
        let found = self.databases()?.inspect(&entry.storage, true).await;
        let readable = found
            .session
            .filter(|(it, _)| it.envelope.session == *session);
        let revision =
            (readable.as_ref()).map_or(entry.revision, |(_, it)| it.revision.max(entry.revision));
        let has_metadata = readable.is_some() || found.salvaged_metadata.is_some();
        let cached = || from_cache(&entry, found.salvaged_metadata);
        let mut record = readable.map_or_else(cached, |(record, _)| record);
        record.note_membership(self.store.chat_list(session).await?);
        record.default_chat.entry.backing = self.store.default_backing(session).await?;

        let batch = self.store.begin_batch().await?;
        record.default_chat.entry.storage = batch.allocate();
        record.totals.remove(&ChatId::default_chat());
        let turns = close_gaps(found.salvaged_turns);
        let salvaged = turns.len();
        let edit = ChatEdit {
            put: found.salvaged_items,
            ..ChatEdit::turns(turns)
        };
        let (database, new) = session_database(record, edit, entry.generation, revision.next())?;
        batch.create(vec![database]).await?;
        batch.publish().await?;
        self.catalog.relocate(session, new.storage).await?;
        batch.settle(Vec::new()).await?;
        drop(held);
        self.store.repair(session, LockWait::Full).await?;
        let old = &entry.storage;
        let mut done = self.set_aside_old(session, old, salvaged).await?;
        if !has_metadata {
            done += "; of its metadata only what lists show is left";
        }
        Ok(done)
    }

    /// Gives a peer or subagent chat a new database, and sets the broken one aside. Returns what
    /// was done.
    pub(super) async fn replace_chat_database(
        &self,
        session: &SessionUri,
        chat: &ChatId,
    ) -> Result<String> {
        let locked = self.store.lock(session, LockWait::Full).await?;
        let old = locked.record.chats.get(chat).cloned();
        let old = old.ok_or_else(|| Error::no_chat(session, chat))?;
        let found = self.databases()?.inspect(&old.storage, true).await;
        let mut record = found.chat.unwrap_or_else(|| {
            let started_at = locked.entry.envelope.started_at;
            let mut blank = ChatRecord::new(session.clone(), old.clone(), started_at);
            let summary = locked.record.peers.iter().find(|peer| peer.id == *chat);
            blank.title = summary.and_then(|summary| summary.title.clone());
            blank
        });

        let batch = self.store.begin_batch().await?;
        record.entry = ChatEntry {
            storage: batch.allocate(),
            ..old.clone()
        };
        let turns = close_gaps(found.salvaged_turns);
        let salvaged = turns.len();
        stage_chat(&*batch, &record, turns).await?;
        batch.publish().await?;

        let mut dirty = locked.mark_dirty().await?;
        let edit = ChatEdit {
            put: found.salvaged_items,
            ..ChatEdit::default()
        };
        dirty.write_chat(record.clone(), edit).await?;
        dirty.replace_entry(&record).await?;
        dirty.commit().await?.require_listed()?;
        batch.settle(Vec::new()).await?;
        self.set_aside_old(session, &old.storage, salvaged).await
    }

    /// Creates a session for chats whose session has lost both its database and its catalog entry.
    pub(super) async fn recreate_parent_session(
        &self,
        session: SessionUri,
        chats: Vec<ChatRecord>,
    ) -> Result<bool> {
        if self.store.find_entry(&session).await?.is_some() {
            return Ok(false);
        }
        let times = chats.iter().map(|chat| chat.modified_at);
        let envelope = Envelope {
            session: session.clone(),
            started_at: times.clone().min().unwrap_or_default(),
            modified_at: times.max().unwrap_or_default(),
            external: false,
            registration: Registration::Restore,
        };
        let batch = self.store.begin_batch().await?;
        let mut default_chat = blank_default_chat(&envelope, batch.allocate());
        default_chat.entry.backing = Some(Backing::of(&session));
        default_chat.title = chats.iter().find_map(|chat| chat.title.clone());
        let mut record = SessionRecord::new(envelope, Metadata::default(), default_chat);
        let mut list = ChatList {
            revision: Revision(1),
            ..ChatList::default()
        };
        for chat in chats {
            record.note_chat(&chat, self.store.latest_plausible());
            self.store.read_totals(&mut record, &chat.entry).await?;
            list.put(chat.entry);
        }
        record.note_membership(list);

        let (database, mut entry) = self.store.new_session(record, ChatEdit::default())?;
        self.drop_deleted_chats(&mut entry).await?;
        batch.create(vec![database]).await?;
        batch.publish().await?;
        let outcomes = self.catalog.register(vec![entry]).await?;
        self.store.settle(&*batch).await?;
        Ok(outcomes == [RegisterOutcome::Registered])
    }

    async fn set_aside_old(
        &self,
        session: &SessionUri,
        old: &StorageId,
        turns: usize,
    ) -> Result<String> {
        self.import_cache.forget(session).await?;
        let aside = old_place(self.databases()?.set_aside(old).await?);
        Ok(format!(
            "a new database has the {turns} turns that could be read{aside}; the next import adds those that a transcript still has"
        ))
    }
}

fn blank_default_chat(envelope: &Envelope, storage: StorageId) -> ChatRecord {
    let entry = ChatEntry::default_chat(storage);
    ChatRecord::new(envelope.session.clone(), entry, envelope.started_at)
}

/// Reconstructs as much of a session's record as its cached payload allows.
fn from_cache(entry: &CatalogEntry, salvaged: Option<Metadata>) -> SessionRecord {
    let payload = entry.cached().unwrap_or_default();
    let mut default_chat = blank_default_chat(&entry.envelope, entry.storage.clone());
    default_chat.title = match payload.title_source {
        TitleSource::Auto => payload.title.clone(),
        _ => payload.chat_title(&ChatId::default_chat()).cloned(),
    };
    let metadata = salvaged.unwrap_or_else(|| Metadata::recovered_from(&payload));
    let mut record = SessionRecord::new(entry.envelope.clone(), metadata, default_chat);
    record.peers = payload.chats;
    record
}

/// Renumbers the turns, because positions must be consecutive even if some turns were lost.
fn close_gaps(mut turns: Vec<StoredTurn>) -> Vec<StoredTurn> {
    turns.sort_by_key(|turn| turn.position);
    let current = turns.iter_mut().filter_map(|turn| turn.position.as_mut());
    current
        .zip(0..)
        .for_each(|(position, dense)| *position = dense);
    turns
}
