//! A chat's items: everything that it stores besides its turns. Only file edits affect the catalog,
//! which lists their totals.

use chatalog_domain::{
    ChangedFile, Changes, FileEdit, FileEditSummary, ItemKey, ItemValue, QueuedMessage, StorageId,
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
        let (summary, item) = edit.into_item()?;
        let (locked, mut record) = self.store.lock_chat(chat).await?;
        let mut edits: Vec<FileEditSummary> = self.items_in(chat, &record.entry.storage).await?;
        edits.retain(|known| known.name() != item.key.name);
        edits.push(summary);
        record.changes = change_totals(&edits);
        let edit = ChatEdit::put(item);
        locked.unobserved().save_chat(record, edit).await
    }
}

pub(super) fn change_totals(edits: &[FileEditSummary]) -> Option<Changes> {
    (!edits.is_empty()).then(|| ChangedFile::totals(edits.iter().map(|edit| &edit.file)))
}
