//! Passing the documents of new sessions from an import to the index.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use chatalog_domain::StorageId;
use chatalog_domain::search::Document;

/// The documents of sessions that an import has just created, so that they need not be read back.
#[derive(Default)]
pub(crate) struct NewDocuments(Mutex<HashMap<StorageId, Vec<Document>>>);

impl NewDocuments {
    pub(crate) fn add(&self, documents: impl Iterator<Item = (StorageId, Vec<Document>)>) {
        self.lock().extend(documents);
    }

    pub(crate) fn clear(&self) {
        self.lock().clear();
    }

    pub(super) fn take(&self, storage: &StorageId) -> Option<Vec<Document>> {
        self.lock().remove(storage)
    }

    fn lock(&self) -> MutexGuard<'_, HashMap<StorageId, Vec<Document>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
