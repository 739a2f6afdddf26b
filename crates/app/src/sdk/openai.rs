//! The sessions of the `openai-agents` SDK.

use std::sync::Arc;

use chatalog_domain::sdk::openai::{self, ItemLog, PROVIDER, Place};
use chatalog_domain::sdk::{Batch, Entry, Purpose};
use chatalog_domain::{
    Activity, ChatId, InvalidValue, NativeId, SessionUri, StoredTurn, TitleSource, Turn, TurnId,
    Usage,
};
use chatalog_ports::{ChatEdit, ChatStore, Clock, Ids, Ports};

use super::log::Log;
use crate::Result;
use crate::sessions::{NewSession, Sessions};
use crate::store::{ChatRef, Locked, Store};

/// Keeps the SDK's items. Each call changes the raw log and the turns in one write.
pub struct OpenaiStore {
    store: Arc<Store>,
    sessions: Arc<Sessions>,
    chat_store: Arc<dyn ChatStore>,
    clock: Arc<dyn Clock>,
    ids: Arc<dyn Ids>,
}

/// A session that is about to change.
struct Open<'a> {
    locked: Locked<'a>,
    log: Log,
    items: ItemLog,
}

impl OpenaiStore {
    pub(crate) fn new(ports: &Ports, store: Arc<Store>, sessions: Arc<Sessions>) -> Self {
        Self {
            store,
            sessions,
            chat_store: ports.storage.chats.clone(),
            clock: ports.clock.clone(),
            ids: ports.ids.clone(),
        }
    }

    /// The last `limit` items of the context, or all, oldest first.
    pub async fn items(&self, id: &NativeId, limit: Option<usize>) -> Result<Vec<Entry>> {
        let Some(log) = self.log(id).await? else {
            return Ok(Vec::new());
        };
        let items = ItemLog::new(log.batches().await?);
        let context = items.context();
        let start = context.len().saturating_sub(limit.unwrap_or(usize::MAX));
        read(&log, &items, &context[start..]).await
    }

    /// Appends items. The first call creates the session.
    pub async fn add(&self, id: &NativeId, entries: Vec<Entry>) -> Result<()> {
        if entries.is_empty() {
            return Ok(());
        }
        if self.log(id).await?.is_none() {
            let new = NewSession::new(PROVIDER.parse()?).own_id(id.clone());
            Box::pin(self.sessions.register(new)).await?;
        }
        let open = self.open(id).await?;
        let mut history = Vec::new();
        if open.items.context().is_empty() {
            history = read(&open.log, &open.items, open.items.history()).await?;
        }
        self.write(open, openai::purpose(&entries, &history), entries)
            .await
    }

    /// Takes the last item out of the context, and out of its turn.
    pub async fn pop(&self, id: &NativeId) -> Result<Option<Entry>> {
        let Some(open) = self.open_unless_empty(id).await? else {
            return Ok(None);
        };
        let last = Vec::from_iter(open.items.context().last().copied());
        let popped = read(&open.log, &open.items, &last).await?.pop();
        self.write(open, Purpose::OpenaiPop, Vec::new()).await?;
        Ok(popped)
    }

    /// Empties the context. The turns stay, since the SDK compacts a session by clearing it.
    pub async fn clear(&self, id: &NativeId) -> Result<()> {
        let Some(Open { locked, .. }) = self.open_unless_empty(id).await? else {
            return Ok(());
        };
        let (_, item) = Batch::encode(
            self.ids.unique(),
            self.clock.now(),
            Purpose::OpenaiClear,
            &[],
        )?;
        locked.save_items(ChatEdit::put(item)).await
    }

    /// Adds tokens to the last turn. The SDK's items have none.
    pub async fn add_usage(&self, id: &NativeId, usage: Usage) -> Result<()> {
        let Open { locked, log, items } = self.open(id).await?;
        let ids = Vec::from_iter(items.last_turn());
        let mut turns = self.chat_store.turns(&log.storage, ids).await?;
        let last = turns
            .last_mut()
            .ok_or(InvalidValue::new("the session has no turn yet"))?;
        *last.turn.usage.get_or_insert_default() += usage;
        let chat = locked.record.default_chat.clone();
        Box::pin(locked.save_chat(chat, ChatEdit::turns(turns)))
            .await
            .map(drop)
    }

    async fn log(&self, id: &NativeId) -> Result<Option<Log>> {
        Log::find(&self.store, &self.chat_store, &uri(id)?).await
    }

    async fn open(&self, id: &NativeId) -> Result<Open<'_>> {
        let chat = ChatRef::new(&uri(id)?, &ChatId::default_chat());
        let (locked, _) = self.store.lock_chat(&chat).await?;
        let log = Log::new(&self.chat_store, &chat.session, &locked.entry.storage);
        if self.store.is_leased(&log.storage).await? {
            return Err(chat.busy());
        }
        let items = ItemLog::new(log.batches().await?);
        Ok(Open { locked, log, items })
    }

    async fn open_unless_empty(&self, id: &NativeId) -> Result<Option<Open<'_>>> {
        if self.log(id).await?.is_none() {
            return Ok(None);
        }
        Ok(Some(self.open(id).await?).filter(|it| !it.items.context().is_empty()))
    }

    /// Stores a batch, and decodes again from the start of the turn that it changes.
    async fn write(&self, open: Open<'_>, purpose: Purpose, entries: Vec<Entry>) -> Result<()> {
        let Open {
            locked,
            log,
            mut items,
        } = open;
        let now = self.clock.now();
        let (batch, item) = Batch::encode(self.ids.unique(), now, purpose, &entries)?;
        let (old_start, old_last) = (items.last_turn_start(), items.last_turn());
        let new_batch = items.batches().len();
        items.push(batch);

        let start = old_start.min(items.last_turn_start());
        let places = &items.history()[start..];
        let (stored, new) = places.split_at(places.partition_point(|it| it.batch < new_batch));
        let mut content = read(&log, &items, stored).await?;
        content.extend(new.iter().map(|it| entries[it.index].clone()));
        let turns = items.turns(start, &content);

        let erased = old_last.filter(|id| turns.iter().all(|it| it.id != *id));
        let mut edit = self.place(&log, turns, erased).await?;
        edit.put.push(item);
        let mut chat = locked.record.default_chat.clone();
        if items.history().is_empty() && chat.title_source == TitleSource::Auto {
            chat.title = None;
        }
        chat.note_automatic_title(&edit.turns);
        (chat.modified_at, chat.activity) = (chat.modified_at.max(now), Activity::Idle);
        Box::pin(locked.save_chat(chat, edit)).await.map(drop)
    }

    /// Replaces or appends `turns`. The chat may also have turns that a host appended.
    async fn place(&self, log: &Log, turns: Vec<Turn>, erased: Option<TurnId>) -> Result<ChatEdit> {
        let ids = turns.iter().map(|it| it.id.clone()).chain(erased.clone());
        let stored = self.chat_store.turns(&log.storage, ids.collect()).await?;
        let find = |id: &TurnId| stored.iter().find(|it| it.turn.id == *id);
        let last = self.store.last_turn(&log.storage).await?;
        let mut next = last.and_then(|it| it.position).map_or(0, |at| at + 1)..;

        let gap = erased.as_ref().and_then(|id| find(id)?.position);
        let place = |mut turn: Turn| {
            let old = find(&turn.id);
            turn.usage = old.and_then(|it| it.turn.usage.clone());
            StoredTurn {
                position: old.and_then(|it| it.position).or_else(|| next.next()),
                recorded: false,
                turn,
            }
        };
        Ok(ChatEdit {
            erase: Vec::from_iter(erased),
            shift: gap.map(|at| (at + 1, -1)),
            turns: turns.into_iter().map(place).collect(),
            ..ChatEdit::default()
        })
    }
}

fn uri(id: &NativeId) -> Result<SessionUri> {
    Ok(SessionUri::new(PROVIDER.parse()?, id.clone()))
}

async fn read(log: &Log, items: &ItemLog, places: &[Place]) -> Result<Vec<Entry>> {
    let mut entries = Vec::new();
    for run in places.chunk_by(|one, other| one.batch == other.batch) {
        let batch = log.entries(&items.batches()[run[0].batch]).await?;
        for place in run {
            entries.push(batch.get(place.index).ok_or_else(|| log.damaged())?.clone());
        }
    }
    Ok(entries)
}
