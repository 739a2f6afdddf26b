//! Deleting sessions and chats.
//!
//! The ledger is written first. One catalog transaction then turns the entry into a tombstone and a
//! list of databases to remove. After a crash, any process can finish the remaining steps.

mod exclusion;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use chatalog_domain::{ChatEntry, ChatId, DeletedResources, LedgerEntry, SessionUri};
use chatalog_ports::{
    CatalogEntry, ChatStore, Clock, ImportCache, LockWait, Ports, SearchIndex, Tombstones,
};

use crate::store::Store;
use crate::{DeleteOutcome, Error, Result};

/// Deletes, excludes and restores sessions.
pub struct Deletion {
    store: Arc<Store>,
    tombstones: Arc<dyn Tombstones>,
    chat_store: Arc<dyn ChatStore>,
    index: Arc<dyn SearchIndex>,
    import_cache: Arc<dyn ImportCache>,
    clock: Arc<dyn Clock>,
}

impl Deletion {
    pub(crate) fn new(ports: &Ports, store: Arc<Store>) -> Self {
        Self {
            store,
            tombstones: ports.storage.tombstones.clone(),
            chat_store: ports.storage.chats.clone(),
            index: ports.storage.search.clone(),
            import_cache: ports.storage.import_cache.clone(),
            clock: ports.clock.clone(),
        }
    }

    pub(crate) async fn delete_session(&self, session: &SessionUri) -> Result<DeleteOutcome> {
        let held = match self.store.lock_unless_broken(session).await {
            Err(Error::SessionExcluded { .. }) => None,
            held => held?,
        };
        // An earlier attempt may be in the ledger. Once that is applied, a new session can take the
        // URI, so the generation is compared below.
        self.store.apply_deletion_log().await?;
        let entry = self.store.entry_even_if_excluded(session).await?;
        let is_held = |entry: &CatalogEntry| {
            (held.as_ref()).is_none_or(|it| it.entry.generation == entry.generation)
        };
        if let Some(entry) = entry.filter(is_held) {
            let deletion = self.deletion_of(entry).await?;
            self.store.log_deletions(session, vec![deletion]).await?;
        }
        let applied = self.store.apply_deletion_log().await;
        drop(held);
        Ok(self.clean_up(session, applied).await)
    }

    /// The ledger entry that deletes a session.
    pub(crate) async fn deletion_of(&self, entry: CatalogEntry) -> Result<LedgerEntry> {
        let session = &entry.envelope.session;
        let mut remains = self.resources(&self.store.chat_list(session).await?.entries);
        remains.databases.push(entry.storage);
        let backing = self.store.default_backing(session).await?;
        remains.backings.extend(backing);
        Ok(LedgerEntry::DeleteSession {
            session: session.clone(),
            generation: Some(entry.generation),
            remains,
        })
    }

    pub(crate) async fn delete_chat(
        &self,
        session: &SessionUri,
        chat: &ChatId,
    ) -> Result<DeleteOutcome> {
        let locked = self.store.lock(session, LockWait::Full).await?;
        let delete = |entry: &ChatEntry| LedgerEntry::DeleteChat {
            session: session.clone(),
            chat: entry.id.clone(),
            remains: self.resources(std::slice::from_ref(entry)),
        };
        if locked.record.chats.get(chat).is_none() {
            return Err(Error::no_chat(session, chat));
        }
        // An earlier attempt may be in the ledger. Apply it first, so that the deletion is not
        // logged a second time after a restoration.
        self.store.apply_deletion_log().await?;
        let chats = self.store.chat_list(session).await?;
        let family = chats.with_subagents(session, chat);
        if !family.is_empty() {
            let deletions = family.into_iter().map(delete).collect();
            self.store.log_deletions(session, deletions).await?;
        }
        let applied = async move {
            self.store.apply_deletion_log().await?;
            locked.repair().await.map(drop)
        };
        Ok(self.clean_up(session, applied.await).await)
    }

    /// Removes the databases and the search documents of everything that was deleted.
    pub(crate) async fn finish_removals(&self) -> Result<()> {
        let pending = self.tombstones.pending_removals().await?;
        if !pending.is_empty() {
            self.chat_store.remove(pending.clone()).await?;
            self.index.purge(pending.clone()).await?;
            self.tombstones.removed(pending).await?;
        }
        Ok(())
    }

    /// Removes the files of a deletion, and tells the store's observer.
    async fn clean_up(&self, session: &SessionUri, applied: Result<()>) -> DeleteOutcome {
        let removed = self.finish_removals().await.and(applied);
        match self.store.after_write(session).await.and(removed) {
            Ok(()) => DeleteOutcome::Removed,
            Err(error) => DeleteOutcome::Unfinished(error.into()),
        }
    }

    fn resources(&self, chats: &[ChatEntry]) -> DeletedResources {
        DeletedResources {
            at: self.clock.now(),
            databases: chats.iter().map(|chat| chat.storage.clone()).collect(),
            backings: chats.iter().filter_map(|it| it.backing.clone()).collect(),
        }
    }
}
