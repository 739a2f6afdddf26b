//! The database of a session, or of one of its other chats. Both kinds have the same schema.

mod backup;
mod chunks;
mod connection_cache;
mod directories;
mod edit;
mod fingerprint;
mod image;
mod items;
mod journal;
mod maintenance;
mod other_store;
mod records;
mod schema;
mod staging;
mod turns;
mod writer;

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use chatalog_domain::search::Scan;
use chatalog_domain::{
    ChatId, ChatRecord, Item, ItemKey, ItemKind, Journal, Receipt, SessionRecord, StorageId,
    StoredTurn, Totals, TurnChanges, TurnEntry, TurnId,
};
use chatalog_ports::{
    ChatEdit, ChatStore, Fingerprint, LockWait, LockedSession, SessionStore, StoreError,
    StoredChat, TurnScope,
};
use chatalog_sqlite_support::{Result, blocking};
use rusqlite::Connection;

pub use self::directories::SqliteDirectories;
use self::fingerprint::fingerprint;
use self::schema::SCHEMA;
pub(crate) use self::staging::FolderStaging;
use crate::connection::open::Access;
use crate::fs::files;
use crate::fs::layout::Layout;
use crate::fs::locks::FULL_WAIT;

const BRIEF_WAIT: Duration = Duration::from_millis(100);

pub(crate) struct SqliteChatDatabases {
    layout: Layout,
    cache: Arc<connection_cache::ConnectionCache>,
    /// Opens a database for reading.
    open: fn(&Path) -> Result<Connection>,
}

impl SqliteChatDatabases {
    pub(crate) fn new(layout: Layout) -> Self {
        Self {
            layout,
            cache: Arc::default(),
            open: |path| SCHEMA.open(path, Access::Read, FULL_WAIT),
        }
    }

    /// Runs `work` in a read transaction.
    async fn view<T: Send + 'static>(
        &self,
        storage: &StorageId,
        work: impl FnOnce(&Connection) -> Result<T> + Send + 'static,
    ) -> Result<T, StoreError> {
        let open = self.open;
        blocking(self.layout.database(storage)?, move |path| {
            work(&*open(path)?.transaction()?)
        })
        .await
    }
}

#[async_trait]
impl SessionStore for SqliteChatDatabases {
    async fn lock(
        &self,
        storage: &StorageId,
        lock_wait: LockWait,
    ) -> Result<LockedSession, StoreError> {
        let wait = match lock_wait {
            LockWait::Brief => BRIEF_WAIT,
            LockWait::Full => FULL_WAIT,
        };
        let cache = Arc::clone(&self.cache);
        blocking(self.layout.database(storage)?, move |path| {
            writer::lock(cache.open(path, wait)?, path, cache)
        })
        .await
    }

    async fn read(&self, storage: &StorageId) -> Result<(SessionRecord, Receipt), StoreError> {
        self.view(storage, |view| {
            Ok((records::read_session(view)?, records::RECEIPT.read(view)?))
        })
        .await
    }

    async fn fingerprints(
        &self,
        groups: Vec<Vec<StorageId>>,
    ) -> Result<Vec<Fingerprint>, StoreError> {
        let layout = self.layout.clone();
        blocking(layout.sessions(), move |_| {
            let paths = |group: &Vec<StorageId>| -> Vec<_> {
                group.iter().flat_map(|it| layout.database(it)).collect()
            };
            Ok(groups
                .iter()
                .map(|group| fingerprint(&paths(group)))
                .collect())
        })
        .await
    }
}

#[async_trait]
impl ChatStore for SqliteChatDatabases {
    async fn read(&self, storage: &StorageId, scope: TurnScope) -> Result<StoredChat, StoreError> {
        self.view(storage, move |view| {
            let record = records::CHAT.read(view)?;
            let turns = turns::read(view, scope)?;
            Ok(StoredChat { record, turns })
        })
        .await
    }

    async fn entries(
        &self,
        storage: &StorageId,
        from: Option<Vec<TurnId>>,
    ) -> Result<Vec<TurnEntry>, StoreError> {
        self.view(storage, move |view| turns::entries(view, from.as_deref()))
            .await
    }

    async fn turns(
        &self,
        storage: &StorageId,
        ids: Vec<TurnId>,
    ) -> Result<Vec<StoredTurn>, StoreError> {
        self.view(storage, move |view| turns::by_id(view, &ids))
            .await
    }

    async fn changes(&self, storage: &StorageId) -> Result<(ChatRecord, TurnChanges), StoreError> {
        self.view(storage, |view| {
            Ok((
                records::CHAT.read(view)?,
                records::CHANGES.read_or_default(view)?,
            ))
        })
        .await
    }

    async fn totals(&self, storage: &StorageId) -> Result<Option<Totals>, StoreError> {
        self.view(storage, |view| records::TOTALS.find(view)).await
    }

    async fn scan(
        &self,
        storage: &StorageId,
        chat: ChatId,
        mut scan: Scan,
    ) -> Result<Scan, StoreError> {
        self.view(storage, move |view| {
            turns::scan(view, &chat, &mut scan).and(Ok(scan))
        })
        .await
    }

    async fn journal(
        &self,
        storage: &StorageId,
        after: i64,
    ) -> Result<Option<Journal>, StoreError> {
        self.view(storage, move |view| {
            let running = turns::last_saved(view)?.filter(StoredTurn::is_live);
            running
                .map(|it| journal::read(view, it.turn, after))
                .transpose()
        })
        .await
    }

    async fn position(
        &self,
        storage: &StorageId,
        turn: &TurnId,
    ) -> Result<Option<u32>, StoreError> {
        let turn = turn.clone();
        self.view(storage, move |view| turns::position(view, &turn))
            .await
    }

    async fn items(&self, storage: &StorageId, kind: ItemKind) -> Result<Vec<String>, StoreError> {
        self.view(storage, move |view| items::list(view, kind))
            .await
    }

    async fn whole_items(
        &self,
        storage: &StorageId,
        kind: ItemKind,
    ) -> Result<Vec<Item>, StoreError> {
        self.view(storage, move |view| items::read_all(view, kind))
            .await
    }

    async fn item(&self, storage: &StorageId, key: &ItemKey) -> Result<Option<Item>, StoreError> {
        let key = key.clone();
        self.view(storage, move |view| items::read(view, &key))
            .await
    }

    async fn write(
        &self,
        storage: &StorageId,
        record: Option<ChatRecord>,
        edit: ChatEdit,
    ) -> Result<(), StoreError> {
        let cache = Arc::clone(&self.cache);
        blocking(self.layout.database(storage)?, move |path| {
            let mut connection = cache.open(path, FULL_WAIT)?;
            let transaction = SCHEMA.begin(&mut connection, Access::Write)?;
            if let Some(record) = &record {
                records::CHAT.write(&transaction, record)?;
                records::TOTALS.write(&transaction, &turns::totals(&transaction)?)?;
            }
            edit::apply(&transaction, &edit)?;
            transaction.commit()?;
            cache.keep(path, connection);
            Ok(())
        })
        .await
    }

    async fn remove(&self, databases: Vec<StorageId>) -> Result<(), StoreError> {
        // An id that we cannot have generated has no file to remove.
        let paths: Vec<_> = databases
            .iter()
            .flat_map(|it| self.layout.database(it))
            .collect();
        let cache = Arc::clone(&self.cache);
        blocking(self.layout.sessions(), move |_| {
            // Close every connection: the WAL of a removed chat's session holds the chat's title
            // until that database is closed.
            cache.close_all();
            paths
                .iter()
                .try_for_each(|path| files::remove_database(path))?;
            let folders: BTreeSet<_> = paths.iter().filter_map(|path| path.parent()).collect();
            Ok(folders.into_iter().try_for_each(files::prune_folder)?)
        })
        .await
    }
}
