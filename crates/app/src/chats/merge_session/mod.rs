//! Merging one session into another when both turn out to hold the same conversation.
//!
//! The source session is copied first and removed afterwards. Copying is idempotent, so a crash at
//! any point loses nothing.

mod merge;

use chatalog_domain::{ChatEntry, ChatRecord, Item, ItemKind, LedgerEntry, SessionUri, StorageId};
use chatalog_ports::{ChatEdit, LockWait, NewDatabase, StoredChat, TurnScope};

pub(crate) use self::merge::UriMap;
use self::merge::{copy_metadata, merge_chats};
use super::Chats;
use super::originals::{Keeper, Kept};
use super::writer::ChatWriter;
use crate::Result;
use crate::store::{ChatRef, Locked, settle_or_warn};

impl Chats {
    /// Merges a provisional session into the chat that its conversation backs. A recording creates
    /// a provisional session when its stream has not yet identified the conversation.
    pub(crate) async fn merge_provisional(
        &self,
        chat: &ChatRef,
        provisional: &SessionUri,
    ) -> Result<()> {
        let storage = self.store.storage(chat).await?;
        let lease = self.store.take_lease(&storage).await?;
        let _lease = lease.ok_or_else(|| chat.busy())?;
        let (locked, record) = self.store.lock_chat(chat).await?;
        self.store.end_abandoned(locked, record).await?;
        Box::pin(self.merge_session(chat, provisional)).await?;
        let _already_logged = self.store.after_write(&chat.session).await;
        Ok(())
    }

    /// Copies the session `imported` into `chat`, and removes it. Returns the old entries of its
    /// peers and subagents. The observer is not called, because the source session is still locked
    /// during the write.
    ///
    /// If both chats have an item with the same name, such as a draft, `chat` keeps its own. A chat
    /// that was deleted in either session stays deleted, unless the target session has a chat with
    /// its id.
    pub(super) async fn merge_session(
        &self,
        chat: &ChatRef,
        imported: &SessionUri,
    ) -> Result<Vec<ChatEntry>> {
        self.copy_originals(imported, chat).await?;
        let _only_merge = self.store.second_lock.lock().await;
        let (locked, record) = self.store.lock_chat(chat).await?;
        let source = self.store.lock(imported, LockWait::Full).await?;
        self.require_idle(&source).await?;
        let deleted = self.store.deleted_chats(&chat.session).await?;
        let mut further = source.record.chats.entries.clone();
        further.retain(|entry| !deleted.contains(&entry.id));
        let mut entries = self.inherited_tombstones(imported, &locked).await?;

        self.copy_session(&source, &further, locked.unobserved(), record)
            .await?;
        let session = imported.clone();
        let at = self.clock.now();
        entries.push(self.deletion.deletion_of(source.entry.clone()).await?);
        entries.push(LedgerEntry::Restore { session, at });
        self.store.log_entries(entries).await?;
        drop(source);
        self.deletion.finish_removals().await?;
        Ok(further)
    }

    /// Call this before locking the sessions, since the default chat's items are written without the lock.
    async fn copy_originals(&self, source: &SessionUri, chat: &ChatRef) -> Result<()> {
        let theirs = Kept::new(&self.chat_store, &self.store.entry(source).await?.storage);
        let storage = self.store.storage(chat).await?;
        let mut writer = ChatWriter::stored(&*self.chat_store, &storage);
        let ours = Kept::new(&self.chat_store, &storage);
        // What cannot be read is kept again by the next import, which reads the conversation in full.
        Keeper::new(&mut writer, Some(ours))
            .copy(&theirs, true)
            .await?;
        writer.flush().await
    }

    /// Refuses a session in which any chat is running, or has messages waiting.
    async fn require_idle(&self, Locked { record, entry, .. }: &Locked<'_>) -> Result<()> {
        let further = record.chats.entries.iter().map(|it| (&it.id, &it.storage));
        let default = (&record.default_chat.entry.id, &entry.storage);
        for (id, storage) in further.chain([default]).collect::<Vec<_>>() {
            let chat = ChatRef::new(&record.envelope.session, id);
            if self.store.is_leased(storage).await?
                || !self.queued(&chat, storage).await?.is_empty()
            {
                return Err(chat.busy());
            }
        }
        Ok(())
    }

    /// Converts the tombstones of the source session's chats into tombstones for the target
    /// session.
    async fn inherited_tombstones(
        &self,
        source: &SessionUri,
        ours: &Locked<'_>,
    ) -> Result<Vec<LedgerEntry>> {
        let mut standing = self.store.standing(Some(source)).await?;
        standing.retain_mut(|entry| match entry {
            LedgerEntry::DeleteChat { session, chat, .. } => {
                session.clone_from(&ours.record.envelope.session);
                ours.record.chats.get(chat).is_none()
            }
            _ => false,
        });
        Ok(standing)
    }

    async fn copy_session(
        &self,
        source: &Locked<'_>,
        further: &[ChatEntry],
        locked: Locked<'_>,
        record: ChatRecord,
    ) -> Result<()> {
        let target = ChatRef::new(&record.session, &record.entry.id);
        let uri_map = UriMap::new(&source.record, &target.session, &target.id);
        let read = |storage| self.chat_store.read(storage, TurnScope::WithSuperseded);
        let mut dirty = locked.mark_dirty().await?;
        let mut further = further.to_vec();
        further.retain(|entry| dirty.record().chats.get(&entry.id).is_none());

        let batch = self.store.begin_batch().await?;
        let mut copies = Vec::new();
        for entry in &further {
            let mut chat = uri_map.apply(read(&entry.storage).await?);
            let items = self.content_items(&entry.storage).await?;
            chat.record.session = target.session.clone();
            (chat.record.entry.storage, chat.record.entry.backing) = (batch.allocate(), None);
            copies.push((chat.record.clone(), items));
            batch.create(vec![NewDatabase::Chat(chat.into())]).await?;
        }
        batch.publish().await?;
        for (chat, put) in copies {
            let entry = chat.entry.clone();
            let edit = ChatEdit {
                put,
                ..ChatEdit::default()
            };
            dirty.write_chat(chat, edit).await?;
            dirty.put_chats(&[entry]).await?;
        }

        let theirs = uri_map.apply(read(&source.entry.storage).await?);
        let storage = record.entry.storage.clone();
        let turns = read(&storage).await?.turns;
        let mut chat = merge_chats(&StoredChat { record, turns }, theirs);
        let metadata = &mut dirty.record().metadata;
        copy_metadata(&source.record.metadata, metadata, &mut chat.record)?;
        let mut edit = ChatEdit::turns(chat.turns);
        for item in self.content_items(&source.entry.storage).await? {
            if self.chat_store.item(&storage, &item.key).await?.is_none() {
                edit.put.push(item);
            }
        }
        dirty.write_chat(chat.record, edit).await?;
        dirty.commit().await?.require_listed()?;
        settle_or_warn(&*batch, Vec::new()).await;
        Ok(())
    }

    async fn content_items(&self, storage: &StorageId) -> Result<Vec<Item>> {
        let mut items = Vec::new();
        for kind in ItemKind::CONTENT {
            items.extend(self.chat_store.whole_items(storage, kind).await?);
        }
        Ok(items)
    }
}
