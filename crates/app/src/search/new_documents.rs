//! Passing the content of new chats from an import to the index.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use chatalog_domain::search::Document;
use chatalog_domain::usage::Spending;
use chatalog_domain::{ChatRecord, StorageId, StoredTurn, Title};

/// The most text to hold. Further chats are read back instead.
const MAX_BYTES: usize = 32 << 20;

/// What the index needs of the chats that an import has just created, so that they need not be read back.
#[derive(Default)]
pub(crate) struct NewDocuments(Mutex<State>);

#[derive(Default)]
struct State {
    chats: HashMap<StorageId, (Vec<Document>, Vec<Spending>)>,
    bytes: usize,
}

impl NewDocuments {
    /// Takes all of a chat's turns. For the default chat, pass the session's `title` too.
    pub(crate) fn add(&self, chat: &ChatRecord, turns: &[StoredTurn], title: Option<&Title>) {
        let mut state = self.lock();
        if state.bytes < MAX_BYTES {
            let mut documents = Vec::from_iter(Document::of_titles(chat, title));
            documents.extend(Document::of_turns(&chat.entry.id, turns));
            state.bytes += size(&documents);
            state.chats.insert(
                chat.entry.storage.clone(),
                (documents, Spending::of(chat, turns)),
            );
        }
    }

    pub(super) fn take(&self, storage: &StorageId) -> Option<(Vec<Document>, Vec<Spending>)> {
        let mut state = self.lock();
        let content = state.chats.remove(storage)?;
        state.bytes -= size(&content.0);
        Some(content)
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub(super) fn size(documents: &[Document]) -> usize {
    documents.iter().map(Document::size).sum()
}
