//! Reading the SDKs' part of a session's raw log.

use std::sync::Arc;

use chatalog_domain::sdk::{Batch, Entry};
use chatalog_domain::{Item, ItemValue, SessionUri, StorageId};
use chatalog_ports::{ChatStore, StoreError, StoreErrorKind};

use crate::store::Store;
use crate::{Error, Result};

#[derive(Clone)]
pub(super) struct Log {
    chat_store: Arc<dyn ChatStore>,
    pub(super) session: SessionUri,
    pub(super) storage: StorageId,
}

impl Log {
    /// `None` if the session does not exist. An excluded session is an error, so that it is neither
    /// taken for an empty one nor created anew.
    pub(super) async fn find(
        store: &Store,
        chat_store: &Arc<dyn ChatStore>,
        session: &SessionUri,
    ) -> Result<Option<Self>> {
        match store.entry(session).await {
            Ok(entry) => Ok(Some(Self::new(chat_store, session, &entry.storage))),
            Err(Error::SessionNotFound { .. } | Error::SessionDeleted { .. }) => Ok(None),
            Err(error) => Err(error),
        }
    }

    pub(super) fn new(
        chat_store: &Arc<dyn ChatStore>,
        session: &SessionUri,
        storage: &StorageId,
    ) -> Self {
        Self {
            chat_store: Arc::clone(chat_store),
            session: session.clone(),
            storage: storage.clone(),
        }
    }

    pub(super) async fn batches(&self) -> Result<Vec<Batch>> {
        let descriptions = self.chat_store.items(&self.storage, Batch::KIND).await?;
        Batch::among(&descriptions).ok_or_else(|| self.damaged())
    }

    pub(super) async fn item(&self, batch: &Batch) -> Result<Item> {
        let item = self
            .chat_store
            .item(&self.storage, &Batch::key(&batch.id))
            .await?;
        item.ok_or_else(|| self.damaged())
    }

    pub(super) async fn entries(&self, batch: &Batch) -> Result<Vec<Entry>> {
        Batch::decode(&self.item(batch).await?).ok_or_else(|| self.damaged())
    }

    pub(super) fn damaged(&self) -> Error {
        let place = format!("the raw log of {}", self.session);
        StoreError::new(StoreErrorKind::Damaged, place).into()
    }
}
