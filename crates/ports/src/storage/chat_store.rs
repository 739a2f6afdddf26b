//! The turns and items of chats.

use async_trait::async_trait;
use chatalog_domain::stream::Action;
use chatalog_domain::{
    ChatRecord, Item, ItemKey, ItemKind, Journal, StorageId, StoredTurn, TurnId,
};

use crate::StoreError;

/// The database of each chat. A default chat shares its session's database.
#[cfg_attr(feature = "testing", mockall::automock)]
#[async_trait]
pub trait ChatStore: Send + Sync {
    /// One consistent view of a chat: current turns in order, then any superseded ones.
    async fn read(&self, storage: &StorageId, scope: TurnScope) -> Result<StoredChat, StoreError>;

    /// The recorded turn that is running, with its journal from the offset `after` on.
    /// [`read`](Self::read) returns that turn with its journal already applied.
    async fn journal(&self, storage: &StorageId, after: i64)
    -> Result<Option<Journal>, StoreError>;

    /// The position of a current turn.
    async fn position(&self, storage: &StorageId, turn: &TurnId)
    -> Result<Option<u32>, StoreError>;

    /// The descriptions of all items of a kind, in the order in which they were first put.
    async fn items(&self, storage: &StorageId, kind: ItemKind) -> Result<Vec<String>, StoreError>;

    /// One item with its contents.
    async fn item(&self, storage: &StorageId, key: &ItemKey) -> Result<Option<Item>, StoreError>;

    /// Applies an edit, and replaces the chat's record if one is given.
    async fn write(
        &self,
        storage: &StorageId,
        record: Option<ChatRecord>,
        edit: ChatEdit,
    ) -> Result<(), StoreError>;

    /// Removes databases. A database that is already gone is not an error.
    async fn remove(&self, databases: Vec<StorageId>) -> Result<(), StoreError>;
}

/// Which turns to read. A store must not load any others.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TurnScope {
    /// None: only the record is wanted.
    None,
    /// The last `limit` of the turns whose position is below `before`.
    Last {
        /// The most turns to read.
        limit: u32,
        /// The first position not to read.
        before: u32,
    },
    /// The conversation as its user sees it.
    Current,
    /// The rewound turns as well.
    WithSuperseded,
}

/// A chat's record with some or all of its turns.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct StoredChat {
    /// The chat, including where it is stored.
    pub record: ChatRecord,
    /// Its turns.
    pub turns: Vec<StoredTurn>,
}

/// Changes to a chat's content, applied in the order of the fields.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct ChatEdit {
    /// Erases the turns from this position on.
    pub truncate: Option<u32>,
    /// Erases these turns, current or superseded.
    pub erase: Vec<TurnId>,
    /// Adds turns, or replaces them by id.
    pub turns: Vec<StoredTurn>,
    /// Extends the running turn, at a cost that does not depend on its length. Replacing or
    /// erasing that turn ends its journal.
    pub journal: Vec<Action>,
    /// Removes items, if they exist.
    pub remove: Vec<ItemKey>,
    /// Adds items, or replaces them by key.
    pub put: Vec<Item>,
}

impl ChatEdit {
    /// Adds or replaces these turns.
    pub fn turns(turns: Vec<StoredTurn>) -> Self {
        Self {
            turns,
            ..Self::default()
        }
    }

    /// Adds or replaces this item.
    pub fn put(item: Item) -> Self {
        Self {
            put: vec![item],
            ..Self::default()
        }
    }

    /// Removes this item.
    pub fn remove(key: ItemKey) -> Self {
        Self {
            remove: vec![key],
            ..Self::default()
        }
    }
}
