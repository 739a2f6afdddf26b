//! The lowest service: catalog lookups, the write protocol, row repair, the deletion log and leases.

mod chat_ref;
mod creation;
mod deletion_log;
mod leases;
mod notify;
mod observer;
mod repair;
#[cfg(test)]
mod tests;
mod totals;
mod turns;
mod waiting;
mod write;

use std::sync::Arc;

use chatalog_domain::{Backing, ChatList, SessionUri, StorageId, StoredTurn};
use chatalog_ports::{
    Catalog, CatalogEntry, ChatStore, Clock, DeletionLedger, Ids, Leases, Membership, Ports,
    ScannedEntry, SessionStore, SharedStorage, Staging, StoreErrorKind, Tombstones, TurnScope,
};
use tokio::sync::Mutex;

pub(crate) use self::chat_ref::ChatRef;
pub(crate) use self::creation::{session_database, settle_or_warn, stage_chat};
pub(crate) use self::observer::Observer;
pub(crate) use self::waiting::{POLL_INTERVAL, Waiter};
pub(crate) use self::write::{Dirty, Locked, project};
use crate::Result;
use crate::weak_map::WeakMap;

/// How many sessions one scan of the catalog returns.
pub(crate) const BATCH: usize = 256;

/// How much of a long chat is in memory at once. The tests need several pages of small chats.
pub(crate) const PAGE_BYTES: usize = if cfg!(test) { 8 << 10 } else { 4 << 20 };

/// Reads and writes sessions so that their databases and their catalog rows stay consistent.
#[derive(Clone)]
pub(crate) struct Store {
    catalog: Arc<dyn Catalog>,
    membership: Arc<dyn Membership>,
    tombstones: Arc<dyn Tombstones>,
    ledger: Arc<dyn DeletionLedger>,
    sessions: Arc<dyn SessionStore>,
    chats: Arc<dyn ChatStore>,
    leases: Arc<dyn Leases>,
    staging: Arc<dyn Staging>,
    shared: Option<Arc<dyn SharedStorage>>,
    clock: Arc<dyn Clock>,
    ids: Arc<dyn Ids>,
    /// Queues the writers of each session within this process. The session's lock alone is not
    /// fair, and each writer that waits for it blocks a thread that the lock's holder may need.
    queues: Arc<WeakMap<SessionUri, Mutex<()>>>,
    /// Held by the one task that may lock two sessions. A store can hold only so many locks at once, and
    /// tasks that each had one and waited for a second could take them all.
    pub(crate) second_lock: Arc<Mutex<()>>,
    observer: Option<Arc<dyn Observer>>,
}

impl Store {
    pub(crate) fn new(ports: &Ports) -> Self {
        Self {
            catalog: ports.storage.catalog.clone(),
            membership: ports.storage.membership.clone(),
            tombstones: ports.storage.tombstones.clone(),
            ledger: ports.storage.ledger.clone(),
            sessions: ports.storage.sessions.clone(),
            chats: ports.storage.chats.clone(),
            leases: ports.storage.leases.clone(),
            staging: ports.storage.staging.clone(),
            shared: ports.storage.shared.clone(),
            clock: ports.clock.clone(),
            ids: ports.ids.clone(),
            queues: Arc::default(),
            second_lock: Arc::default(),
            observer: None,
        }
    }

    /// Returns a store that shares this store's queues, and tells `observer` about reads and
    /// writes.
    pub(crate) fn observed_by(&self, observer: Option<Arc<dyn Observer>>) -> Self {
        Self {
            observer,
            ..self.clone()
        }
    }

    /// Returns the catalog entry of a listed session. If there is none, the error says whether the
    /// session is unknown, deleted or excluded.
    pub(crate) async fn entry(&self, session: &SessionUri) -> Result<CatalogEntry> {
        match self.find_entry(session).await? {
            Some(entry) => Ok(entry),
            None => Err(self.missing_session_error(session).await),
        }
    }

    pub(crate) async fn find_entry(&self, session: &SessionUri) -> Result<Option<CatalogEntry>> {
        Ok(self.catalog.entry(session).await?)
    }

    pub(crate) async fn entry_even_if_excluded(
        &self,
        session: &SessionUri,
    ) -> Result<Option<CatalogEntry>> {
        match self.catalog.entry(session).await? {
            None => Ok(self.catalog.excluded(session).await?),
            listed => Ok(listed),
        }
    }

    /// Returns the batch of sessions after `cursor`, and advances it. The cursor is `None` after the last batch.
    pub(crate) async fn scan(&self, cursor: &mut Option<SessionUri>) -> Result<Vec<ScannedEntry>> {
        let scanned = self.catalog.scan(cursor.take(), BATCH).await?;
        let last = scanned.last().filter(|_| scanned.len() == BATCH);
        *cursor = last.map(|last| last.entry.envelope.session.clone());
        Ok(scanned)
    }

    /// The session's peer and subagent chats.
    pub(crate) async fn chat_list(&self, session: &SessionUri) -> Result<ChatList> {
        Ok(self.membership.chats(session).await?)
    }

    /// The backing of the session's default chat.
    pub(crate) async fn default_backing(&self, session: &SessionUri) -> Result<Option<Backing>> {
        Ok(self.membership.default_backing(session).await?)
    }

    /// The chat that an agent's conversation backs.
    pub(crate) async fn backed_by(&self, backing: Backing) -> Result<Option<ChatRef>> {
        let Backing { provider, id } = backing;
        let backed = self.membership.backed_chats(&provider, vec![id]).await?;
        Ok(backed.into_values().next().map(ChatRef::from))
    }

    /// At most `limit` further chats whose ids end with `suffix`.
    pub(crate) async fn find_chats(&self, suffix: &str, limit: usize) -> Result<Vec<ChatRef>> {
        let found = self.membership.find_chats(suffix, limit).await?;
        Ok(found.into_iter().map(ChatRef::from).collect())
    }

    /// Returns the id of the chat's database. It is looked up on every call, so that a deletion is
    /// noticed.
    pub(crate) async fn storage(&self, chat: &ChatRef) -> Result<StorageId> {
        let entry = self.entry(&chat.session).await?;
        if chat.id.is_default() {
            return Ok(entry.storage);
        }
        let list = self.chat_list(&chat.session).await?;
        let entry = list.get(&chat.id).ok_or_else(|| chat.not_found())?;
        Ok(entry.storage.clone())
    }

    pub(crate) async fn last_turn(&self, storage: &StorageId) -> Result<Option<StoredTurn>> {
        self.turn_before(storage, u32::MAX).await
    }

    /// The last turn whose position is below `before`.
    pub(crate) async fn turn_before(
        &self,
        storage: &StorageId,
        before: u32,
    ) -> Result<Option<StoredTurn>> {
        let scope = TurnScope::Last { limit: 1, before };
        Ok(self.chats.read(storage, scope).await?.turns.pop())
    }
}

/// Whether a database is permanently unusable, rather than busy, inaccessible or too new.
pub(crate) fn is_broken(kind: StoreErrorKind) -> bool {
    use StoreErrorKind::{Damaged, Foreign, Missing};
    matches!(kind, Missing | Damaged | Foreign)
}
