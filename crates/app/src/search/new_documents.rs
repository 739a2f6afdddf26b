//! Passing the documents of new chats from an import to the index.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use chatalog_domain::StorageId;
use chatalog_domain::search::Document;

/// The most text to hold. Further chats are read back instead.
const MAX_BYTES: usize = 32 << 20;

/// The documents of chats that an import has just created, so that they need not be read back.
#[derive(Default)]
pub(crate) struct NewDocuments(Mutex<State>);

#[derive(Default)]
struct State {
    chats: HashMap<StorageId, Vec<Document>>,
    bytes: usize,
}

impl NewDocuments {
    pub(crate) fn add(&self, storage: StorageId, documents: Vec<Document>) {
        let mut state = self.lock();
        if state.bytes < MAX_BYTES {
            state.bytes += size(&documents);
            state.chats.insert(storage, documents);
        }
    }

    pub(super) fn take(&self, storage: &StorageId) -> Option<Vec<Document>> {
        let mut state = self.lock();
        let documents = state.chats.remove(storage)?;
        state.bytes -= size(&documents);
        Some(documents)
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub(super) fn size(documents: &[Document]) -> usize {
    documents.iter().map(Document::size).sum()
}
