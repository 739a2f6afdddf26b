//! A chat's raw log.

use std::collections::HashSet;

use chatalog_domain::{
    Item, ItemKind, ItemValue, LogBatch, LogRecord, StorageId, StoredTurn, TurnId,
};
use chatalog_ports::ChatEdit;

use super::Chats;
use crate::Result;
use crate::store::ChatRef;

impl Chats {
    pub(crate) async fn append_log(
        &self,
        chat: &ChatRef,
        turn: Option<&TurnId>,
        records: &[Vec<u8>],
    ) -> Result<()> {
        if records.is_empty() {
            return self.store.storage(chat).await.map(drop);
        }
        let item = LogBatch::encode(self.ids.unique(), turn.cloned(), records)?;
        self.edit(chat, ChatEdit::put(item)).await
    }

    pub(crate) async fn log(&self, chat: &ChatRef) -> Result<Vec<LogRecord>> {
        let storage = self.store.storage(chat).await?;
        let mut records = Vec::new();
        for item in self.chat_store.whole_items(&storage, ItemKind::Log).await? {
            records.extend(LogBatch::decode(&item).ok_or_else(|| chat.damaged())?);
        }
        Ok(records)
    }

    /// The part of the log that belongs to these turns, or to the whole chat.
    pub(super) async fn log_of(
        &self,
        chat: &ChatRef,
        storage: &StorageId,
        turns: &[StoredTurn],
    ) -> Result<Vec<Item>> {
        let ids: HashSet<_> = turns.iter().map(|it| &it.turn.id).collect();
        let mut items = Vec::new();
        for item in self.chat_store.whole_items(storage, ItemKind::Log).await? {
            let batch = LogBatch::from_json(&item.json).ok_or_else(|| chat.damaged())?;
            if batch.turn.is_none_or(|turn| ids.contains(&turn)) {
                items.push(item);
            }
        }
        Ok(items)
    }
}
