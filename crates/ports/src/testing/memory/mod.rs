//! A store that keeps everything in memory. It passes the contract suite, so a test can trust it
//! like a real one. It has no file maintenance.

mod catalog;
mod change_log;
mod databases;
mod deletion;
mod faults;
mod import_cache;
mod leases;
mod membership;
mod search;
mod state;

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_trait::async_trait;
use chatalog_domain::{ChatRecord, ItemValue, SessionRecord, StorageId, StoredTurn, Timestamp};

pub use self::faults::Operation;
use self::state::{Database, Shared};
use super::{now, receipt, update};
use crate::{
    ChatEdit, Clock, Ids, NewDatabase, NewEntry, Ports, RegisterOutcome, SessionChange, Storage,
    StoreErrorKind, StoredChat, Task, Tasks, TurnScope,
};

/// The store. Clones share its content, as the processes of one data directory do.
#[derive(Clone, Default)]
pub struct MemoryStore {
    shared: Shared,
    system: Arc<TestSystem>,
}

impl MemoryStore {
    /// A store with these sessions. Each chat is named by its entry's storage id, and has no turns.
    pub fn with(sessions: &[SessionRecord]) -> Self {
        let store = Self::default();
        for record in sessions {
            store.add(record);
        }
        store
    }

    /// Adds a session with its chats, at revision 0.
    pub fn add(&self, record: &SessionRecord) {
        let chats = record.chats.entries.iter().map(|entry| {
            let at = record.envelope.modified_at;
            let record = ChatRecord::new(record.envelope.session.clone(), entry.clone(), at);
            let turns = Vec::new();
            NewDatabase::Chat(Box::new(StoredChat { record, turns }))
        });
        let session = NewDatabase::Session(Box::new(SessionChange {
            record: record.clone(),
            receipt: receipt(record),
            edit: ChatEdit::default(),
        }));
        let mut state = self.shared.lock();
        (state.databases).extend(chats.chain([session]).map(Database::new));
        let outcome = state.register(NewEntry::of(record, update(record, 0)));
        assert_eq!(outcome, RegisterOutcome::Registered);
    }

    /// Edits the chat in this database, without a write to the catalog.
    pub fn edit(&self, storage: &str, edit: ChatEdit) {
        self.database(storage, |it| it.apply(edit));
    }

    /// Adds or replaces turns of the chat in this database.
    pub fn put_turns(&self, storage: &str, turns: Vec<StoredTurn>) {
        self.edit(storage, ChatEdit::turns(turns));
    }

    /// Replaces the record of a peer or subagent chat.
    pub fn put_chat(&self, record: ChatRecord) {
        self.database(record.entry.storage.clone().as_str(), |it| it.chat = record);
    }

    /// The chat in this database, with all its turns.
    pub fn chat(&self, storage: &str) -> StoredChat {
        self.database(storage, |it| StoredChat {
            record: it.chat.clone(),
            turns: it.turns.clone(),
        })
    }

    /// The items of one type in this database.
    pub fn items<T: ItemValue>(&self, storage: &str) -> Vec<T> {
        let items = self.database(storage, |it| it.items.clone());
        let of_kind = items.iter().filter(|it| it.key.kind == T::KIND);
        of_kind.map(|it| T::from_json(&it.json).unwrap()).collect()
    }

    /// The record of each listed session, in the order of their URIs.
    pub fn sessions(&self) -> Vec<SessionRecord> {
        let state = self.shared.lock();
        let rows = state.rows.values().filter(|it| !state.is_excluded(it));
        let databases = rows.map(|it| &state.databases[&it.entry.storage]);
        databases.map(|it| it.session.clone().unwrap().0).collect()
    }

    /// Which turns each read of a chat has asked for, since the last call.
    pub fn take_reads(&self) -> Vec<TurnScope> {
        std::mem::take(&mut self.shared.lock().reads)
    }

    /// Makes the next `times` calls of a kind fail.
    pub fn fail(&self, operation: Operation, kind: StoreErrorKind, times: usize) {
        self.shared.lock().faults.0.push((operation, kind, times));
    }

    /// Drops all faults.
    pub fn heal(&self) {
        self.shared.lock().faults.0.clear();
    }

    fn database<T>(&self, storage: &str, access: impl FnOnce(&mut Database) -> T) -> T {
        let mut state = self.shared.lock();
        access(state.database(&StorageId::new(storage)).unwrap())
    }

    /// The storage ports.
    pub fn storage(&self) -> Storage {
        let shared = Arc::new(self.shared.clone());
        Storage {
            catalog: shared.clone(),
            membership: shared.clone(),
            tombstones: shared.clone(),
            changes: shared.clone(),
            ledger: shared.clone(),
            sessions: shared.clone(),
            chats: shared.clone(),
            leases: shared.clone(),
            quotas: shared.clone(),
            staging: shared.clone(),
            import_cache: shared.clone(),
            search: shared,
            shared: None,
            maintenance: None,
        }
    }

    /// The storage ports with a fixed clock, numbered ids and tasks that never run. A test replaces
    /// the ports that it mocks.
    pub fn ports(&self) -> Ports {
        Ports::new(self.storage(), Arc::clone(&self.system))
    }
}

/// A clock that stands at [`now`], the ids `id1`, `id2` and so on, and tasks that are never run.
#[derive(Default)]
struct TestSystem {
    ids: AtomicUsize,
    tasks: Mutex<Vec<Task>>,
}

#[async_trait]
impl Clock for TestSystem {
    fn now(&self) -> Timestamp {
        now()
    }

    async fn sleep(&self, _: Duration) {}
}

impl Ids for TestSystem {
    fn unique(&self) -> String {
        format!("id{}", self.ids.fetch_add(1, Ordering::Relaxed) + 1)
    }
}

impl Tasks for TestSystem {
    fn spawn(&self, task: Task) {
        self.tasks.lock().unwrap().push(task);
    }
}

#[cfg(all(test, feature = "testing"))]
mod tests {
    #[expect(clippy::unused_async, reason = "the suite awaits it")]
    async fn fresh() -> ((), crate::Storage) {
        ((), super::MemoryStore::default().storage())
    }

    crate::store_contract!(fresh);
}
