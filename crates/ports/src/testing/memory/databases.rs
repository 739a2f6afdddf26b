//! The session and chat databases, and batches of new ones.

use std::sync::Arc;

use async_trait::async_trait;
use chatalog_domain::search::Scan;
use chatalog_domain::{
    ChatId, ChatRecord, Item, ItemKey, ItemKind, Journal, Receipt, ResponsePart, SessionRecord,
    StorageId, StoredTurn, Totals, TurnChanges, TurnEntry, TurnId,
};
use futures_util::lock::OwnedMutexGuard;

use super::faults::Operation;
use super::state::{Database, Shared, State, Unsettled, acquire};
use crate::{
    Batch, ChatEdit, ChatStore, Fingerprint, LockWait, LockedSession, NewDatabase, SessionChange,
    SessionStore, SessionWriter, Staging, StoreError, StoreErrorKind, StoredChat, TurnScope,
};

type Result<T> = std::result::Result<T, StoreError>;

#[async_trait]
impl SessionStore for Shared {
    async fn lock(&self, storage: &StorageId, wait: LockWait) -> Result<LockedSession> {
        let lock = self.lock().database(storage)?.lock.clone();
        let guard = acquire(lock, wait).await?;
        let (record, receipt) = SessionStore::read(self, storage).await?;
        let writer = Box::new(Writer {
            shared: self.clone(),
            storage: storage.clone(),
            guard: Some(guard),
            prepared: Vec::new(),
            committed: None,
        });
        Ok(LockedSession {
            record,
            receipt,
            writer,
        })
    }

    async fn read(&self, storage: &StorageId) -> Result<(SessionRecord, Receipt)> {
        let session = self
            .begin(Operation::Read)?
            .database(storage)?
            .session
            .clone();
        session.ok_or_else(|| StoreError::new(StoreErrorKind::Damaged, storage))
    }

    async fn fingerprints(&self, groups: Vec<Vec<StorageId>>) -> Result<Vec<Fingerprint>> {
        let state = self.lock();
        // Every write changes both halves, as it would change a hash.
        let writes = |storage| state.databases.get(storage).map_or(0, |it| it.writes);
        Ok((groups
            .iter()
            .map(|it| Fingerprint(it.iter().map(writes).sum::<i64>() * 0x1_0000_0001)))
        .collect())
    }
}

struct Writer {
    shared: Shared,
    storage: StorageId,
    guard: Option<OwnedMutexGuard<()>>,
    prepared: Vec<ChatEdit>,
    committed: Option<Receipt>,
}

#[async_trait]
impl SessionWriter for Writer {
    async fn prepare(&mut self, edit: ChatEdit) -> Result<Totals> {
        self.prepared.push(edit);
        let mut copy = self.shared.lock().database(&self.storage)?.clone();
        for edit in self.prepared.clone() {
            copy.apply(edit);
        }
        Ok(totals(&copy))
    }

    async fn commit(&mut self, change: SessionChange) -> Result<()> {
        let _guard = self.guard.take();
        let mut state = self.shared.begin(Operation::Write)?;
        let database = state.database(&self.storage)?;
        self.committed = Some(change.receipt.clone());
        database.chat = change.record.default_chat.clone();
        database.session = Some((change.record, change.receipt));
        for edit in self.prepared.drain(..).chain([change.edit]) {
            database.apply(edit);
        }
        Ok(())
    }

    async fn acknowledge(&mut self) -> Result<()> {
        if let Some((_, receipt)) = &mut self.shared.lock().database(&self.storage)?.session
            && Some(&*receipt) == self.committed.as_ref()
        {
            receipt.pending = None;
        }
        Ok(())
    }
}

#[async_trait]
impl ChatStore for Shared {
    async fn read(&self, storage: &StorageId, scope: TurnScope) -> Result<StoredChat> {
        let mut state = self.begin(Operation::Read)?;
        state.reads.push(scope);
        let database = state.database(storage)?;
        let (limit, before) = match scope {
            TurnScope::None => (0, 0),
            TurnScope::Last { limit, before } => (limit as usize, before),
            TurnScope::From { .. } | TurnScope::Current | TurnScope::WithSuperseded => {
                (usize::MAX, u32::MAX)
            }
        };
        let mut turns = database.turns.clone();
        let with_superseded = scope == TurnScope::WithSuperseded;
        turns.retain(|it| it.position.map_or(with_superseded, |at| at < before));
        turns.drain(..turns.len().saturating_sub(limit));
        replay(database, &mut turns)?;
        if let TurnScope::From {
            start,
            bytes,
            may_split,
        } = scope
        {
            let mut size = 0;
            turns.retain_mut(|StoredTurn { position, turn, .. }| {
                if *position == Some(start.position) {
                    let parts = &mut turn.response_parts;
                    parts.drain(..parts.len().min(start.part as usize));
                }
                let is_wanted = *position >= Some(start.position) && size < bytes;
                if may_split {
                    let mut total = size;
                    let mut parts = turn.response_parts.iter().map(ResponsePart::size);
                    let last = parts.position(|part| {
                        total += part;
                        total >= bytes
                    });
                    turn.response_parts
                        .truncate(last.map_or(usize::MAX, |at| at + 1));
                }
                size += if is_wanted { turn.size() } else { 0 };
                is_wanted
            });
        }
        let record = database.chat.clone();
        Ok(StoredChat { record, turns })
    }

    async fn entries(
        &self,
        storage: &StorageId,
        from: Option<Vec<TurnId>>,
    ) -> Result<Vec<TurnEntry>> {
        let mut entries: Vec<_> = self
            .lock()
            .database(storage)?
            .turns
            .iter()
            .map(TurnEntry::of)
            .collect();
        if let Some(ids) = from {
            let first = entries.iter().find(|it| Some(&it.id) == ids.first());
            let start = first.and_then(|it| it.position).unwrap_or(u32::MAX);
            entries.retain(|it| it.position >= Some(start) || ids.contains(&it.id));
        }
        Ok(entries)
    }

    async fn turns(&self, storage: &StorageId, ids: Vec<TurnId>) -> Result<Vec<StoredTurn>> {
        let mut state = self.lock();
        let database = state.database(storage)?;
        let find = |id| database.turns.iter().find(|it| it.turn.id == id).cloned();
        let mut turns: Vec<_> = ids.into_iter().filter_map(find).collect();
        replay(database, &mut turns)?;
        Ok(turns)
    }

    async fn changes(&self, storage: &StorageId) -> Result<(ChatRecord, TurnChanges)> {
        let mut state = self.lock();
        let database = state.database(storage)?;
        Ok((database.chat.clone(), database.changes.clone()))
    }

    async fn totals(&self, storage: &StorageId) -> Result<Option<Totals>> {
        Ok(Some(totals(self.lock().database(storage)?)))
    }

    async fn scan(&self, storage: &StorageId, chat: ChatId, mut scan: Scan) -> Result<Scan> {
        for turn in ChatStore::read(self, storage, TurnScope::WithSuperseded)
            .await?
            .turns
        {
            scan.add_turn(&chat, &turn);
        }
        Ok(scan)
    }

    async fn journal(&self, storage: &StorageId, after: i64) -> Result<Option<Journal>> {
        let mut state = self.lock();
        let database = state.database(storage)?;
        let last = database.turns.iter().rfind(|it| it.position.is_some());
        Ok((last.filter(|it| it.is_live())).map(|it| journal(database, it, after)))
    }

    async fn position(&self, storage: &StorageId, turn: &TurnId) -> Result<Option<u32>> {
        let mut state = self.lock();
        let mut turns = state.database(storage)?.turns.iter();
        Ok((turns.find(|it| it.turn.id == *turn)).and_then(|it| it.position))
    }

    async fn items(&self, storage: &StorageId, kind: ItemKind) -> Result<Vec<String>> {
        let mut state = self.begin(Operation::Read)?;
        let items = state.database(storage)?.items.iter();
        Ok((items
            .filter(|it| it.key.kind == kind)
            .map(|it| it.json.clone()))
        .collect())
    }

    async fn whole_items(&self, storage: &StorageId, kind: ItemKind) -> Result<Vec<Item>> {
        let mut state = self.begin(Operation::Read)?;
        let items = state.database(storage)?.items.iter();
        Ok(items.filter(|it| it.key.kind == kind).cloned().collect())
    }

    async fn item(&self, storage: &StorageId, key: &ItemKey) -> Result<Option<Item>> {
        let mut state = self.begin(Operation::Read)?;
        let mut items = state.database(storage)?.items.iter();
        Ok(items.find(|it| it.key == *key).cloned())
    }

    async fn write(
        &self,
        storage: &StorageId,
        record: Option<ChatRecord>,
        edit: ChatEdit,
    ) -> Result<()> {
        let mut state = self.begin(Operation::Write)?;
        let database = state.database(storage)?;
        if let Some(record) = record {
            database.chat = record;
        }
        database.apply(edit);
        Ok(())
    }

    async fn remove(&self, databases: Vec<StorageId>) -> Result<()> {
        (self.lock().databases).retain(|it, _| !databases.contains(it));
        Ok(())
    }
}

fn totals(database: &Database) -> Totals {
    let mut totals = Totals::default();
    totals.add(&database.turns);
    totals
}

fn replay(database: &Database, turns: &mut [StoredTurn]) -> Result<()> {
    let damaged = |_| StoreError::new(StoreErrorKind::Damaged, &database.chat.entry.storage);
    for stored in turns.iter_mut().filter(|it| it.is_live()) {
        stored.turn = journal(database, stored, 0).replay().map_err(damaged)?;
    }
    Ok(())
}

fn journal(database: &Database, running: &StoredTurn, after: i64) -> Journal {
    let own = (database.journal.iter()).filter(|it| *it.turn_id() == running.turn.id);
    let later = (1..).zip(own.cloned()).filter(|(end, _)| *end > after);
    let (ends, actions): (Vec<_>, _) = later.unzip();
    Journal {
        base: running.turn.clone(),
        actions,
        end: ends.last().copied().unwrap_or(after),
    }
}

#[async_trait]
impl Staging for Shared {
    async fn begin(&self) -> Result<Box<dyn Batch>> {
        let mut state = self.lock();
        let id = state.next_id();
        Ok(hold(self, &mut state, id))
    }

    async fn abandoned(&self) -> Result<Vec<Box<dyn Batch>>> {
        let mut state = self.lock();
        let dropped = (state.batches.iter()).filter(|(_, it)| it.holder.strong_count() == 0);
        let ids: Vec<_> = dropped.map(|(id, _)| *id).collect();
        Ok((ids.into_iter().map(|id| hold(self, &mut state, id))).collect())
    }
}

struct HeldBatch {
    shared: Shared,
    id: usize,
    _holder: Arc<()>,
}

fn hold(shared: &Shared, state: &mut State, id: usize) -> Box<dyn Batch> {
    let holder = Arc::new(());
    state.batches.entry(id).or_default().holder = Arc::downgrade(&holder);
    Box::new(HeldBatch {
        shared: shared.clone(),
        id,
        _holder: holder,
    })
}

#[async_trait]
impl Batch for HeldBatch {
    fn allocate(&self) -> StorageId {
        StorageId::new(format!("db{}", self.shared.lock().next_id()))
    }

    async fn prepare(
        &self,
        storage: &StorageId,
        turns: Vec<StoredTurn>,
        items: Vec<Item>,
    ) -> Result<()> {
        let mut state = self.shared.lock();
        let prepared = &mut state.batches.entry(self.id).or_default().prepared;
        let prepared = prepared.entry(storage.clone()).or_default();
        prepared.0.extend(turns);
        prepared.1.extend(items);
        Ok(())
    }

    async fn create(&self, databases: Vec<NewDatabase>) -> Result<()> {
        let mut state = self.shared.begin(Operation::Write)?;
        (state.batches.entry(self.id).or_default().staged).extend(databases);
        Ok(())
    }

    async fn publish(&self) -> Result<()> {
        let state = &mut *self.shared.lock();
        let Unsettled {
            prepared,
            staged,
            published,
            ..
        } = state.batches.entry(self.id).or_default();
        published.extend(staged.iter().map(|it| it.storage().clone()));
        for (storage, mut database) in staged.drain(..).map(Database::new) {
            let (turns, items) = prepared.remove(&storage).unwrap_or_default();
            database.turns.extend(turns);
            database.items.splice(..0, items);
            database
                .turns
                .sort_by_key(|it| it.position.unwrap_or(u32::MAX));
            state.databases.insert(storage, database);
        }
        Ok(())
    }

    async fn published(&self) -> Result<Vec<StorageId>> {
        let state = self.shared.lock();
        let batch = state.batches.get(&self.id);
        Ok(batch.map(|it| it.published.clone()).unwrap_or_default())
    }

    async fn settle(&self, unwanted: Vec<StorageId>) -> Result<()> {
        self.shared.lock().batches.remove(&self.id);
        self.shared.remove(unwanted).await
    }
}
