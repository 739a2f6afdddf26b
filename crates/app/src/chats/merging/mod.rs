//! Merging the turns of a transcript into a chat one window at a time, so that neither has to fit in memory.

#[cfg(test)]
mod tests;

use std::collections::VecDeque;
use std::sync::Arc;

use chatalog_domain::{
    ChatRecord, ChatTotals, Correction, History, Spilled, StoredTurn, SubagentLinks, Timestamp,
    TurnEntry, TurnOffset, Window,
};
use chatalog_ports::{
    Batch, ChatEdit, ChatStore, SpilledTurns, StoreError, StoreErrorKind, StoredChat, TurnScope,
    has_memory_for,
};

use super::history;
use crate::Result;
use crate::store::PAGE_BYTES;

/// How many copies of a stored window are in memory while it is merged.
const COPIES: usize = 4;

/// What the merges of one transcript's chats share.
#[derive(Clone, Copy)]
pub(crate) struct Merger<'a> {
    pub(crate) chat_store: &'a dyn ChatStore,
    pub(crate) spill: Option<&'a Arc<dyn SpilledTurns>>,
    pub(crate) correction: Option<&'a Correction>,
    pub(crate) latest_plausible: Timestamp,
}

/// A merge in progress. Each edit must be written before the next one is asked for.
pub(crate) struct Merge<'a> {
    merger: Merger<'a>,
    /// The chat's record after the edits so far.
    pub(crate) record: ChatRecord,
    pub(crate) links: SubagentLinks,
    windows: VecDeque<Window>,
    /// The position of the next window's first turn.
    position: u32,
    /// How far the edits so far have moved the stored turns of the remaining windows.
    shift: i64,
    /// The stored end of the turn that a tail continues.
    continued: Option<StoredTurn>,
}

impl<'a> Merger<'a> {
    /// Starts filling a chat that has no database yet.
    pub(crate) fn new_chat(self, record: ChatRecord, history: History) -> Merge<'a> {
        self.start(record, history, Vec::new())
    }

    /// Starts merging a whole history into a stored chat.
    pub(crate) async fn whole(self, record: ChatRecord, history: History) -> Result<Merge<'a>> {
        let stored = self.chat_store.entries(&record.entry.storage, None).await?;
        Ok(self.start(record, history, stored))
    }

    /// Starts merging the end of a transcript. Returns `None` if it does not continue the chat.
    pub(crate) async fn tail(
        self,
        record: ChatRecord,
        mut history: History,
    ) -> Result<Option<Merge<'a>>> {
        let storage = &record.entry.storage;
        let ids = history.all_turns().map(|it| it.id.clone());
        let stored = self
            .chat_store
            .entries(storage, Some(ids.collect()))
            .await?;
        let Some(position) = history.position_in(&stored) else {
            return Ok(None);
        };
        history.start.position = position;
        let mut continued = None;
        if history.start.part > 0 {
            let first = history
                .turns
                .first()
                .and_then(|it| history.spilled.get(&it.id))
                .copied();
            self.restore(&mut history, Vec::from_iter(first)).await?;
            continued = self.end_of_turn(&record, history.start).await?;
            if !continued
                .as_ref()
                .is_some_and(|it| history.starts_like(&it.turn))
            {
                return Ok(None);
            }
        }
        Ok(Some(Merge {
            continued,
            ..self.start(record, history, stored)
        }))
    }

    fn start(
        self,
        mut record: ChatRecord,
        mut history: History,
        stored: Vec<TurnEntry>,
    ) -> Merge<'a> {
        history.prefer_plausible_time(&mut record.modified_at, self.latest_plausible);
        Merge {
            merger: self,
            record,
            links: SubagentLinks::default(),
            position: history.start.position,
            windows: history.into_windows(stored, PAGE_BYTES).into(),
            shift: 0,
            continued: None,
        }
    }

    async fn restore(self, history: &mut History, places: Vec<Spilled>) -> Result<()> {
        if let Some(spill) = self.spill.filter(|_| !places.is_empty()) {
            history.restore(spill.load(places).await?);
        }
        Ok(())
    }

    async fn end_of_turn(self, chat: &ChatRecord, start: TurnOffset) -> Result<Option<StoredTurn>> {
        let scope = TurnScope::From {
            start,
            bytes: 1,
            may_split: false,
        };
        Ok(self
            .chat_store
            .read(&chat.entry.storage, scope)
            .await?
            .turns
            .pop())
    }
}

impl Merge<'_> {
    pub(crate) fn is_finished(&self) -> bool {
        self.windows.is_empty()
    }

    /// Merges the next window. The edit is empty if that changes nothing.
    pub(crate) async fn next_edit(&mut self) -> Result<ChatEdit> {
        let Window {
            mut history,
            stored,
            end,
        } = self.windows.pop_front().unwrap_or_default();
        let stored = self.load(&mut history, stored).await?;
        history.start.position = self.position;
        let part = history.start.part;
        let first = history.turns.first().map(|it| it.id.clone());
        let (record, mut edit, count) = history::update(&stored, history, self.merger.correction);
        self.record = record;

        if edit
            .turns
            .first()
            .is_some_and(|it| Some(&it.turn.id) == first.as_ref())
        {
            edit.kept_parts = part;
        }
        self.position += count;
        if let Some(end) = end
            .map(|end| self.shifted(end))
            .filter(|end| *end != self.position)
        {
            let by = i64::from(self.position) - i64::from(end);
            edit.shift = Some((end, by));
            self.shift += by;
        }
        Ok(edit)
    }

    /// Gives a new chat a database in `batch`, and prepares all but its last turns. Returns the rest,
    /// and the totals of all.
    pub(crate) async fn stage(mut self, batch: &dyn Batch) -> Result<(StoredChat, ChatTotals)> {
        self.record.entry.storage = batch.allocate();
        let mut totals = ChatTotals::default();
        loop {
            let mut turns = self.next_edit().await?.turns;
            totals.all.add(&turns);
            // The rest is built in memory, so a very long turn must not be left for it.
            let is_rest = self.is_finished()
                && turns.iter().map(|it| it.turn.size()).sum::<usize>() <= 2 * PAGE_BYTES;
            if !is_rest {
                let prepared = std::mem::take(&mut turns);
                let storage = &self.record.entry.storage;
                batch.prepare(storage, prepared, Vec::new()).await?;
            }
            if self.is_finished() {
                let record = self.record;
                return Ok((StoredChat { record, turns }, totals));
            }
        }
    }

    /// The turn that would be the chat's last after the merge.
    pub(crate) async fn last_turn(mut self) -> Result<Option<StoredTurn>> {
        let Window {
            mut history,
            stored,
            ..
        } = self.windows.pop_back().unwrap_or_default();
        let stored = self.load(&mut history, stored).await?;
        Ok(history
            .merge(&stored.turns)
            .into_iter()
            .rfind(|it| it.position.is_some()))
    }

    /// Completes the turns of a window's history, and reads its stored turns.
    async fn load(&mut self, history: &mut History, entries: Vec<TurnEntry>) -> Result<StoredChat> {
        let size = history.size();
        let storage = &self.record.entry.storage;
        let spilled: Vec<_> = history.spilled.values().copied().collect();
        let copies = if entries.is_empty() { 0 } else { COPIES };
        let needed = size * copies + spilled.iter().map(|it| it.bytes).sum::<usize>();
        if needed > PAGE_BYTES && !has_memory_for(needed) {
            let turns = format!("{} MB of turns", size.div_ceil(1_000_000));
            return Err(StoreError::new(StoreErrorKind::OutOfMemory, turns).into());
        }
        self.merger.restore(history, spilled).await?;
        self.links.add_to(history);

        let mut turns = Vec::new();
        if history.start.part > 0 {
            turns.extend(self.continued.take());
        }
        let ids: Vec<_> = entries
            .iter()
            .skip(turns.len())
            .map(|it| it.id.clone())
            .collect();
        if !ids.is_empty() {
            turns.extend(self.merger.chat_store.turns(storage, ids).await?);
        }
        // The database may not show the earlier edits yet.
        for (turn, entry) in turns.iter_mut().zip(entries) {
            turn.position = entry.position.map(|it| self.shifted(it));
        }
        let record = self.record.clone();
        Ok(StoredChat { record, turns })
    }

    fn shifted(&self, position: u32) -> u32 {
        (i64::from(position) + self.shift)
            .try_into()
            .unwrap_or_default()
    }
}
