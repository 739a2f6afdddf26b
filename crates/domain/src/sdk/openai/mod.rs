//! The items of a session of the `openai-agents` SDK.
//!
//! The log only grows. Replaying it gives the context, which is what the SDK gets back, and the
//! history, which becomes the turns. A pop takes an item from both, and a clear empties only the context.

mod item;
#[cfg(test)]
mod tests;
mod turns;

use self::item::Item;
use super::{Batch, Entry, Purpose};
use crate::{Turn, TurnId};

/// The provider of these sessions.
pub const PROVIDER: &str = "openai-agents";

/// Where an item is stored.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Place {
    /// The index of its batch in the log.
    pub batch: usize,
    /// The item's index in the batch.
    pub index: usize,
    is_prompt: bool,
}

/// A replayed log, without the items' content.
#[derive(Debug, Default)]
pub struct ItemLog {
    batches: Vec<Batch>,
    context: Vec<Place>,
    history: Vec<Place>,
}

impl ItemLog {
    /// Replays batches.
    pub fn new(batches: Vec<Batch>) -> Self {
        let mut log = Self::default();
        for batch in batches {
            log.push(batch);
        }
        log
    }

    /// Applies one more batch.
    pub fn push(&mut self, batch: Batch) {
        match &batch.purpose {
            Purpose::OpenaiItems { prompts, repeats } => {
                for index in 0..batch.sizes.len() {
                    let place = Place {
                        batch: self.batches.len(),
                        index,
                        is_prompt: prompts.binary_search(&index).is_ok(),
                    };
                    self.context.push(place);
                    if repeats.binary_search(&index).is_err() {
                        self.history.push(place);
                    }
                }
            }
            Purpose::OpenaiPop => {
                let popped = self.context.pop();
                self.history.pop_if(|last| Some(*last) == popped);
            }
            Purpose::OpenaiClear => self.context.clear(),
            Purpose::ClaudeEntries { .. } | Purpose::ClaudeSummary { .. } => {}
        }
        self.batches.push(batch);
    }

    /// The batches that places refer to.
    pub fn batches(&self) -> &[Batch] {
        &self.batches
    }

    /// The items that the SDK gets back.
    pub fn context(&self) -> &[Place] {
        &self.context
    }

    /// The items of the turns.
    pub fn history(&self) -> &[Place] {
        &self.history
    }

    /// The index in the history of the last turn's first item.
    pub fn last_turn_start(&self) -> usize {
        self.history
            .iter()
            .rposition(|it| it.is_prompt)
            .unwrap_or(0)
    }

    /// The id of the last turn.
    pub fn last_turn(&self) -> Option<TurnId> {
        Some(self.turn_id(*self.history.get(self.last_turn_start())?))
    }

    /// Decodes the history from a turn's `start` on. `entries` are those items.
    pub fn turns(&self, start: usize, entries: &[Entry]) -> Vec<Turn> {
        let items = self.history.iter().skip(start).zip(entries);
        turns::build(items.map(|(place, entry)| {
            let at = self.batches[place.batch].at;
            (self.turn_id(*place), at, Item::decode(entry))
        }))
    }

    fn turn_id(&self, first: Place) -> TurnId {
        TurnId::new(format!("{}-{}", self.batches[first.batch].id, first.index))
    }
}

/// Describes items that are added. If the context is empty, `history` has the items of all turns.
///
/// Compacting or trimming clears the context, and then puts some of its items back. Those must not
/// become turns again. A prompt can also be typed a second time, so it counts as put back only beside
/// another such item, or before a compaction.
pub fn purpose(entries: &[Entry], history: &[Entry]) -> Purpose {
    let items: Vec<_> = entries.iter().map(Item::decode).collect();
    let history: Vec<_> = history.iter().map(Item::decode).collect();
    let is_known: Vec<_> = items
        .iter()
        .map(|item| history.iter().any(|it| it.is_same(item)))
        .collect();
    let is_compaction = |it: &Item| matches!(it, Item::Compaction { .. });
    let compaction = items.iter().rposition(is_compaction);
    let is_prompt = |at: &usize| matches!(items[*at], Item::Prompt(_));
    let is_repeat = |at: &usize| {
        let neighbour = is_known
            .get(at + 1)
            .or_else(|| is_known.get(at.checked_sub(1)?));
        is_known[*at] && (!is_prompt(at) || neighbour == Some(&true) || Some(*at) < compaction)
    };
    Purpose::OpenaiItems {
        prompts: (0..items.len()).filter(is_prompt).collect(),
        repeats: (0..items.len()).filter(is_repeat).collect(),
    }
}
