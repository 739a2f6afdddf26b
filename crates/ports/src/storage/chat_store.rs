//! The turns and items of chats.

use async_trait::async_trait;
use chatalog_domain::search::Scan;
use chatalog_domain::stream::Action;
use chatalog_domain::{
    ChatId, ChatRecord, Item, ItemKey, ItemKind, Journal, StorageId, StoredTurn, Totals,
    TurnChanges, TurnEntry, TurnId, TurnOffset,
};

use crate::StoreError;

/// The database of each chat. A default chat shares its session's database.
#[cfg_attr(feature = "testing", mockall::automock)]
#[async_trait]
pub trait ChatStore: Send + Sync {
    /// One consistent view of a chat: current turns in order, then any rewound ones.
    async fn read(&self, storage: &StorageId, scope: TurnScope) -> Result<StoredChat, StoreError>;

    /// The entries of all turns: the current ones in order, then the rewound ones. With `from`,
    /// only the entries of those turns, and of the current turns that follow the first of them.
    async fn entries(
        &self,
        storage: &StorageId,
        from: Option<Vec<TurnId>>,
    ) -> Result<Vec<TurnEntry>, StoreError>;

    /// Those of these turns that exist, in the same order.
    async fn turns(
        &self,
        storage: &StorageId,
        ids: Vec<TurnId>,
    ) -> Result<Vec<StoredTurn>, StoreError>;

    /// The chat's record, and where edits have changed its current turns. A journal is no change.
    async fn changes(&self, storage: &StorageId) -> Result<(ChatRecord, TurnChanges), StoreError>;

    /// The totals of the chat's turns, which every edit keeps up to date. A journal does not count. `None`
    /// for a chat that has not been written since version 0.1.0.
    async fn totals(&self, storage: &StorageId) -> Result<Option<Totals>, StoreError>;

    /// Passes the chat's turns to `scan`, the current ones first, until it is done. It holds one turn at a
    /// time, and scans of several chats use several cores.
    async fn scan(&self, storage: &StorageId, chat: ChatId, scan: Scan)
    -> Result<Scan, StoreError>;

    /// The recorded turn that is running, with its journal from the offset `after` on.
    /// [`read`](Self::read) returns that turn with its journal already applied.
    async fn journal(&self, storage: &StorageId, after: i64)
    -> Result<Option<Journal>, StoreError>;

    /// The position of a current turn.
    async fn position(&self, storage: &StorageId, turn: &TurnId)
    -> Result<Option<u32>, StoreError>;

    /// The descriptions of all items of a kind, in the order in which they were first put.
    async fn items(&self, storage: &StorageId, kind: ItemKind) -> Result<Vec<String>, StoreError>;

    /// All items of a kind with their contents, in the same order.
    async fn whole_items(
        &self,
        storage: &StorageId,
        kind: ItemKind,
    ) -> Result<Vec<Item>, StoreError>;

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
    /// The turns from `start` on, until their [sizes](chatalog_domain::Turn::size) add up to `bytes`.
    From {
        /// The first turn, which comes without its parts before this place.
        start: TurnOffset,
        /// No further turn is read once there are this many bytes.
        bytes: usize,
        /// Whether the last turn may then lack its later parts.
        may_split: bool,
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

impl StoredChat {
    /// Where the next page starts, if these turns are a full page of this [scope](TurnScope::From).
    pub fn next_page(&self, scope: TurnScope) -> Option<TurnOffset> {
        let TurnScope::From {
            start,
            bytes,
            may_split,
        } = scope
        else {
            return None;
        };
        let size: usize = self.turns.iter().map(|it| it.turn.size()).sum();
        let last = self.turns.last().filter(|_| size >= bytes)?;
        let (position, parts) = (
            last.position?,
            u32::try_from(last.turn.response_parts.len()).ok()?,
        );
        let earlier = if position == start.position {
            start.part
        } else {
            0
        };
        Some(if may_split && parts > 0 {
            TurnOffset {
                position,
                part: earlier + parts,
            }
        } else {
            TurnOffset::of_turn(position + 1)
        })
    }
}

/// Changes to a chat's content, applied in the order of the fields.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct ChatEdit {
    /// Erases the turns from this position on.
    pub truncate: Option<u32>,
    /// Erases these turns, current or rewound.
    pub erase: Vec<TurnId>,
    /// Moves the turns from this position on by this many positions.
    pub shift: Option<(u32, i64)>,
    /// Adds turns, or replaces them by id.
    pub turns: Vec<StoredTurn>,
    /// How many stored parts the first of `turns` keeps. Its own parts follow those, at a cost that
    /// does not depend on their number.
    pub kept_parts: u32,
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

    /// Whether the edit adds, replaces or erases any turn.
    pub fn changes_turns(&self) -> bool {
        self.truncate.is_some() || !self.erase.is_empty() || !self.turns.is_empty()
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
