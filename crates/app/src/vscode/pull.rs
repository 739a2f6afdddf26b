//! Storing the result of a merge. The link is committed last, with the session's own changes.

use std::collections::HashMap;

use chatalog_domain::legacy::{ForeignItem, LocalTurn, ProfileLink, SharedChat};
use chatalog_domain::{
    ChatEntry, ChatId, ChatKind, ChatList, ChatRecord, ItemKey, ItemKind, ItemValue, StorageId,
};
use chatalog_ports::{Batch, ChatEdit, TurnScope};

use super::comparison::Comparison;
use super::sync::SyncTrigger;
use crate::Result;
use crate::store::{ChatRef, settle_or_warn, stage_chat};

type Edits = HashMap<ChatId, ChatEdit>;

impl Comparison<'_> {
    /// Stores the merged state. Returns whether anything besides the link changed.
    pub(super) async fn pull(mut self, trigger: SyncTrigger) -> Result<bool> {
        let mut edits = self.item_edits().await?;
        if trigger == SyncTrigger::AfterTranscripts {
            self.place_local_turns(&mut edits).await?;
        }
        self.merged.apply(&mut self.locked.record)?;
        let is_changed = self.locked.is_changed() || self.changes_peers() || !edits.is_empty();
        let mut own = edits.remove(&ChatId::default_chat()).unwrap_or_default();
        own.put.push(self.link.to_item([None, None])?);
        if !is_changed {
            return self.locked.save_items(own).await.map(|()| false);
        }

        let mut batch = None;
        let mut chats = Vec::new();
        for peer in self.merged.peers.clone() {
            chats.push(self.peer(&peer, &mut batch).await?);
        }
        if let Some(batch) = &batch {
            batch.publish().await?;
        }
        let is_removed = |it: &&ChatRecord| self.merged.chat(&it.entry.id).is_none();
        let removed = self.peers.iter().filter(is_removed);
        chats.extend(removed.cloned().map(|mut chat| {
            chat.entry.kind = ChatKind::Hidden;
            chat
        }));

        let mut dirty = self.locked.mark_dirty().await?;
        let arrange = |list: &mut ChatList| {
            list.entries
                .retain(|old| chats.iter().all(|chat| chat.entry.id != old.id));
            for ChatRecord { entry, .. } in &chats {
                (entry.kind == ChatKind::Peer)
                    .then(|| list.check_room())
                    .transpose()?;
                list.put(entry.clone());
            }
            Ok(())
        };
        dirty.change_chats(arrange).await?;
        for chat in chats {
            let edit = edits.remove(&chat.entry.id);
            if edit.is_some() || !self.peers.contains(&chat) {
                dirty.write_chat(chat, edit.unwrap_or_default()).await?;
            }
        }
        let default_chat = dirty.record().default_chat.clone();
        dirty.write_chat(default_chat, own).await?;
        dirty.commit().await?.require_listed()?;
        if let Some(batch) = batch {
            settle_or_warn(&*batch, Vec::new()).await;
        }
        Ok(true)
    }

    /// Returns a peer's record after the merge. A new peer gets a database in `batch`.
    async fn peer(
        &mut self,
        merged: &SharedChat,
        batch: &mut Option<Box<dyn Batch>>,
    ) -> Result<ChatRecord> {
        if self.locked.record.chats.get(&merged.id).is_some() {
            let mut chat = self.locked.chat(&merged.id).await?;
            chat.entry.kind = ChatKind::Peer;
            merged.apply(&mut chat);
            return Ok(chat);
        }
        let batch = match batch {
            Some(batch) => batch,
            none => none.insert(self.sync.vscode.store.begin_batch().await?),
        };
        let lineage = self.foreign.lineage.remove(&merged.id).unwrap_or_default();
        let mut entry = ChatEntry::new(merged.id.clone(), ChatKind::Peer, batch.allocate());
        (entry.origin, entry.inherited_turn) = (lineage.origin, lineage.inherited_turn);
        let started_at = self.locked.record.envelope.started_at;
        let mut record = ChatRecord::new(self.session.clone(), entry, started_at);
        record.working_directories = lineage.folders;
        merged.apply(&mut record);
        stage_chat(&**batch, &record, Vec::new()).await?;
        Ok(record)
    }

    /// Returns the imported drafts and review marks that the profile no longer has. File edits are
    /// history, so only a deletion in Chatalog erases them.
    pub(super) fn withdrawn_items(&self) -> Vec<(String, ChatId, ItemKey)> {
        if !self.foreign.has_database || self.foreign.is_incomplete {
            return Vec::new();
        }
        let seen = self.link.seen.keys();
        let gone = seen.filter(|it| !self.foreign.labels.contains(*it));
        let withdrawn = |label: &String| {
            let (chat, key) = ForeignItem::parse_label(label)?;
            (key.kind != ItemKind::FileEdit && self.storage(&chat).is_some())
                .then(|| (label.clone(), chat, key))
        };
        gone.filter_map(withdrawn).collect()
    }

    async fn item_edits(&mut self) -> Result<Edits> {
        let chats = &self.sync.vscode.chat_store;
        let mut edits = Edits::new();
        for (label, chat, key) in self.withdrawn_items() {
            let (base, Some(storage)) = (self.link.seen.remove(&label), self.storage(&chat)) else {
                continue;
            };
            let stored = chats.item(&storage, &key).await?;
            if stored.map(|it| ProfileLink::mark(&it.json)) == base {
                edits.entry(chat).or_default().remove.push(key);
            }
        }
        for theirs in std::mem::take(&mut self.foreign.items) {
            let Some(storage) = self.storage(&theirs.chat) else {
                continue;
            };
            let chat = theirs.chat.clone();
            let ours = chats.item(&storage, &theirs.item.key).await?;
            if let Some(item) = self.link.merge_item(&self.session, theirs, ours.as_ref()) {
                edits.entry(chat).or_default().put.push(item);
            }
        }
        Ok(edits)
    }

    async fn place_local_turns(&mut self, edits: &mut Edits) -> Result<()> {
        let vscode = self.sync.vscode;
        let new = self.local_turns();
        let has_new_turns = |chat: &&SharedChat| new.iter().any(|turn| turn.chat == chat.id);
        for SharedChat { id, .. } in self.ours.chats().filter(has_new_turns) {
            let chat = ChatRef::new(&self.session, id);
            let storage = self.storage(id).ok_or_else(|| chat.not_found())?;
            if vscode.store.is_leased(&storage).await? {
                return Err(chat.busy());
            }
            let chats = &vscode.chat_store;
            let current = chats.read(&storage, TurnScope::Current).await?.turns;
            // Include the turns that are already placed, so that new turns are ordered after them.
            // Truncated turns are not brought back.
            let is_wanted = |it: &&LocalTurn| {
                it.chat == *id
                    && (new.contains(it) || current.iter().any(|old| old.turn.id == it.turn.id))
            };
            let local: Vec<_> = self.foreign.local_turns.iter().filter(is_wanted).collect();
            edits.entry(id.clone()).or_default().turns = LocalTurn::place(&local, &current);
        }
        let labels: Vec<_> = new.iter().map(|it| (it.label(), String::new())).collect();
        self.link.seen.extend(labels);
        Ok(())
    }

    /// The database of a chat that is visible in Chatalog.
    fn storage(&self, chat: &ChatId) -> Option<StorageId> {
        let mut chats = std::iter::once(&self.locked.record.default_chat).chain(&self.peers);
        let found = chats.find(|it| it.entry.id == *chat)?;
        Some(found.entry.storage.clone())
    }
}
