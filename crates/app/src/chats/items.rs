//! A chat's items: everything that it stores besides its turns. Only file edits affect the catalog,
//! which lists their totals.

use std::collections::HashMap;

use chatalog_domain::{
    ChangedFile, Changes, FileEdit, FileEditSummary, Item, ItemKey, ItemValue, QueuedMessage,
    StorageId,
};
use chatalog_ports::ChatEdit;

use super::Chats;
use crate::store::ChatRef;
use crate::{Result, WriteOutcome};

impl Chats {
    /// All items of one type, without their contents.
    pub(crate) async fn items<T: ItemValue>(&self, chat: &ChatRef) -> Result<Vec<T>> {
        self.items_in(chat, &self.store.storage(chat).await?).await
    }

    /// Like [`items`](Self::items), for a caller that knows the chat's database.
    pub(crate) async fn items_in<T: ItemValue>(
        &self,
        chat: &ChatRef,
        storage: &StorageId,
    ) -> Result<Vec<T>> {
        let descriptions = self.chat_store.items(storage, T::KIND).await?;
        let decode = |json: &String| T::from_json(json).ok_or_else(|| chat.damaged());
        descriptions.iter().map(decode).collect()
    }

    /// The messages whose turns have not ended, in order.
    pub(crate) async fn queued(
        &self,
        chat: &ChatRef,
        storage: &StorageId,
    ) -> Result<Vec<QueuedMessage>> {
        self.items_in(chat, storage).await
    }

    /// Removes the messages whose turns have started. Those are always the first.
    pub(crate) async fn drop_started(
        &self,
        storage: &StorageId,
        queue: &mut Vec<QueuedMessage>,
    ) -> Result<()> {
        while let Some(first) = queue.first()
            && self
                .chat_store
                .position(storage, &first.id)
                .await?
                .is_some()
        {
            queue.remove(0);
        }
        Ok(())
    }

    pub(crate) async fn contents(
        &self,
        chat: &ChatRef,
        key: ItemKey,
    ) -> Result<Option<[Option<Vec<u8>>; 2]>> {
        let storage = self.store.storage(chat).await?;
        let item = self.chat_store.item(&storage, &key).await?;
        Ok(item.map(|item| item.contents))
    }

    /// Applies an edit that changes nothing in the session's row.
    pub(crate) async fn edit(&self, chat: &ChatRef, edit: ChatEdit) -> Result<()> {
        let storage = self.store.storage(chat).await?;
        Ok(self.chat_store.write(&storage, None, edit).await?)
    }

    pub(crate) async fn record_edit(&self, chat: &ChatRef, edit: FileEdit) -> Result<WriteOutcome> {
        self.store_edits(chat, vec![edit.into_item()?]).await
    }

    /// Records those of the edits that are not stored yet, and returns whether there were any.
    pub(crate) async fn import_edits(&self, chat: &ChatRef, edits: Vec<FileEdit>) -> Result<bool> {
        let storage = self.store.storage(chat).await?;
        let stored = self
            .chat_store
            .whole_items(&storage, FileEditSummary::KIND)
            .await?;
        let stored: HashMap<_, _> = stored.iter().map(|it| (&it.key, it)).collect();
        let mut new = Vec::new();
        for edit in edits {
            let (summary, item) = edit.into_item()?;
            if stored.get(&item.key) != Some(&&item) {
                new.push((summary, item));
            }
        }
        if new.is_empty() {
            return Ok(false);
        }
        self.store_edits(chat, new).await.and(Ok(true))
    }

    pub(crate) async fn store_edits(
        &self,
        chat: &ChatRef,
        new: Vec<(FileEditSummary, Item)>,
    ) -> Result<WriteOutcome> {
        let (locked, mut record) = self.store.lock_chat(chat).await?;
        let (summaries, put): (Vec<_>, _) = new.into_iter().unzip();
        let known: Vec<FileEditSummary> = self.items_in(chat, &record.entry.storage).await?;
        let latest: HashMap<_, _> = known
            .into_iter()
            .chain(summaries)
            .map(|it| (it.name(), it))
            .collect();
        record.changes = change_totals(&latest.into_values().collect::<Vec<_>>());
        let edit = ChatEdit {
            put,
            ..ChatEdit::default()
        };
        locked.unobserved().save_chat(record, edit).await
    }
}

pub(super) fn change_totals(edits: &[FileEditSummary]) -> Option<Changes> {
    (!edits.is_empty()).then(|| ChangedFile::totals(edits.iter().map(|edit| &edit.file)))
}
