//! Writing many turns and items into a chat's database, a page at a time.

use chatalog_domain::{Item, ItemKey, StorageId, StoredTurn};
use chatalog_ports::{Batch, ChatEdit, ChatStore};

use crate::Result;

/// How much is collected before it is written. Several conversations are imported at once.
const FLUSH_BYTES: usize = 1 << 20;

/// Collects an edit, and writes it whenever it grows large. It takes no lock and tells the catalog
/// nothing, so a chat that exists may be given only items.
pub(crate) struct ChatWriter<'a> {
    target: Target<'a>,
    storage: &'a StorageId,
    edit: ChatEdit,
    bytes: usize,
}

enum Target<'a> {
    Stored(&'a dyn ChatStore),
    Staged(&'a dyn Batch),
}

impl<'a> ChatWriter<'a> {
    /// Writes to a chat that exists.
    pub(crate) fn stored(chats: &'a dyn ChatStore, storage: &'a StorageId) -> Self {
        Self::new(Target::Stored(chats), storage)
    }

    /// Writes to a database that `batch` is still to create.
    pub(crate) fn staged(batch: &'a dyn Batch, storage: &'a StorageId) -> Self {
        Self::new(Target::Staged(batch), storage)
    }

    fn new(target: Target<'a>, storage: &'a StorageId) -> Self {
        Self {
            target,
            storage,
            edit: ChatEdit::default(),
            bytes: 0,
        }
    }

    pub(crate) async fn add_turns(&mut self, turns: Vec<StoredTurn>) -> Result<()> {
        self.bytes += turns.iter().map(|it| it.turn.size()).sum::<usize>();
        self.edit.turns.extend(turns);
        self.flush_if_full().await
    }

    pub(crate) async fn put(&mut self, item: Item) -> Result<()> {
        self.bytes += item.json.len() + item.contents.iter().flatten().map(Vec::len).sum::<usize>();
        self.edit.put.push(item);
        self.flush_if_full().await
    }

    /// Removes items in the same transaction as the next [`put`](Self::put).
    pub(crate) fn remove(&mut self, keys: impl IntoIterator<Item = ItemKey>) {
        self.edit.remove.extend(keys);
    }

    async fn flush_if_full(&mut self) -> Result<()> {
        if self.bytes >= FLUSH_BYTES {
            self.flush().await?;
        }
        Ok(())
    }

    pub(crate) async fn flush(&mut self) -> Result<()> {
        let edit = std::mem::take(&mut self.edit);
        self.bytes = 0;
        match self.target {
            _ if edit == ChatEdit::default() => Ok(()),
            Target::Stored(chats) => Ok(chats.write(self.storage, None, edit).await?),
            Target::Staged(batch) => Ok(batch.prepare(self.storage, edit.turns, edit.put).await?),
        }
    }

    /// What has not been written, for the caller to create the database with.
    pub(crate) fn into_rest(self) -> ChatEdit {
        self.edit
    }
}
