//! Merging the turns of a transcript with the stored turns.

use std::collections::{HashMap, HashSet};

use super::{History, StoredTurn, recorded, reread};
use crate::{Turn, TurnId, TurnState};

impl History {
    /// Merges this history with the stored turns, and returns the chat's new list of turns.
    ///
    /// No stored turn is dropped or replaced by a less complete copy, so a damaged or truncated
    /// transcript loses nothing that an earlier import saved. A recorded turn takes precedence over
    /// its copy in the transcript, even if their ids differ. Merging is idempotent.
    pub fn merge(mut self, stored: &[StoredTurn]) -> Vec<StoredTurn> {
        self.keep_provisional_ids(stored);
        self.match_recorded(stored);
        self.drop_answer_of_lost_prompt(stored);
        let lost = self.lost_turns(stored);
        let (start, is_continued) = (self.start, self.is_continued);
        let (mut current, mut all_rewound) = self.place_missing(stored);
        // If the file lost a turn's prompt, the answer is read as part of the previous turn.
        let pairs = current.windows(2).filter(|pair| lost.contains(&pair[1].id));
        let before_gaps: HashSet<_> = pairs.map(|pair| pair[0].id.clone()).collect();
        let known: HashMap<_, _> = stored.iter().map(|it| (&it.turn.id, it)).collect();
        for turns in [&mut current, &mut all_rewound] {
            let mut next_is_new = false;
            for turn in turns.iter_mut().rev() {
                let kept = known.get(&turn.id);
                match kept {
                    Some(kept) if before_gaps.contains(&turn.id) => turn.clone_from(&kept.turn),
                    Some(kept) if kept.recorded => recorded::replace(turn, kept.turn.clone()),
                    Some(kept) => reread::join(turn, &kept.turn, next_is_new),
                    None => {}
                }
                next_is_new = kept.is_none();
            }
        }
        if let Some(first) = current.first_mut().filter(|_| start.part > 0) {
            first.number_parts_after(start.part);
        }
        let followed = current.iter_mut().rev().skip(usize::from(!is_continued));
        followed.chain(&mut all_rewound).for_each(Turn::close);

        let current = current.into_iter().zip((start.position..).map(Some));
        let all_rewound = all_rewound.into_iter().map(|turn| (turn, None));
        let turns = current.chain(all_rewound);
        let store = |(turn, position): (Turn, _)| StoredTurn {
            position,
            recorded: known.get(&turn.id).is_some_and(|it| it.recorded),
            turn,
        };
        turns.map(store).collect()
    }

    /// The ids of the current, imported turns that this history lacks.
    fn lost_turns<'a>(&self, stored: &'a [StoredTurn]) -> HashSet<&'a TurnId> {
        let read: HashSet<_> = self.all_turns().map(|it| &it.id).collect();
        let imported = (stored.iter()).filter(|it| it.position.is_some() && !it.recorded);
        let ids = imported.map(|it| &it.turn.id);
        ids.filter(|id| !read.contains(id)).collect()
    }

    /// If the first prompt is lost from the file, its answer is read as a new turn without a
    /// message. Drops that duplicate.
    fn drop_answer_of_lost_prompt(&mut self, stored: &[StoredTurn]) {
        let is_read = |id: &TurnId| self.all_turns().any(|it| it.id == *id);
        let is_copy = |first: &Turn| {
            let mut lost = stored
                .iter()
                .filter(|it| !it.recorded && !is_read(&it.turn.id));
            let has_all = |old: &StoredTurn| {
                let old = || old.turn.response_parts.iter();
                (first.response_parts.iter())
                    .all(|part| old().any(|it| reread::is_same_part(it, part)))
            };
            first.message.is_empty()
                && !first.response_parts.is_empty()
                && stored.iter().all(|it| it.turn.id != first.id)
                && lost.any(has_all)
        };
        if self.turns.first().is_some_and(is_copy) {
            self.turns.remove(0);
        }
    }

    /// Keeps the provisional ids of turns that were stored before the agent assigned an id. Such
    /// turns are matched by position and prompt.
    pub(super) fn keep_provisional_ids(&mut self, stored: &[StoredTurn]) {
        if !stored.iter().any(|it| it.turn.id.is_provisional()) {
            return;
        }
        let index: HashMap<&TurnId, usize> = stored.iter().map(|it| &it.turn.id).zip(0..).collect();
        let mut taken: HashSet<_> = self.all_turns().map(|it| it.id.clone()).collect();
        let mut next = 0;
        for turn in &mut self.turns {
            if let Some(old) = stored.get(next).filter(|_| !index.contains_key(&turn.id))
                && old.is_provisional_copy_of(turn)
                && taken.insert(old.turn.id.clone())
            {
                turn.id.clone_from(&old.turn.id);
            }
            next = index.get(&turn.id).map_or(next, |at| at + 1);
        }
    }

    /// Returns the current and the rewound turns, including stored turns that this history lacks. A
    /// missing turn stays after its stored predecessor. A missing recorded turn also goes after any
    /// new turns that started earlier.
    fn place_missing(self, stored: &[StoredTurn]) -> (Vec<Turn>, Vec<Turn>) {
        let index: HashMap<&TurnId, usize> = self.turns.iter().map(|it| &it.id).zip(0..).collect();
        let rewound: HashSet<&TurnId> = self.rewound.iter().map(|it| &it.id).collect();
        let mut missing_before = vec![Vec::<&StoredTurn>::new(); self.turns.len() + 1];
        let mut all_rewound = Vec::new();
        let mut slot = 0;
        for kept @ StoredTurn { position, turn, .. } in stored {
            match (index.get(&turn.id), position) {
                (Some(found), Some(_)) => slot = found + 1,
                (Some(_), None) => {}
                (None, _) if rewound.contains(&turn.id) => {}
                (None, Some(_)) => missing_before[slot].push(kept),
                (None, None) => all_rewound.push(turn.clone()),
            }
        }
        if self.rewinds_by_removal && slot < self.turns.len() {
            let removed = missing_before[slot].extract_if(.., |it| !it.recorded);
            all_rewound.extend(removed.map(|it| it.turn.clone()));
        }
        all_rewound.extend(self.rewound);

        let known: HashSet<&TurnId> = stored.iter().map(|it| &it.turn.id).collect();
        let mut read = self.turns.into_iter();
        let mut current = Vec::with_capacity(read.len());
        let mut waiting = Vec::new();
        for missing in missing_before {
            waiting.extend(missing);
            let next = read.next();
            let new = next.as_ref().filter(|turn| !known.contains(&turn.id));
            let start = new.and_then(|turn| turn.started_at);
            let is_later =
                |it: &&StoredTurn| it.recorded && start.is_some() && it.turn.started_at > start;
            let due = waiting.iter().position(is_later).unwrap_or(waiting.len());
            current.extend(waiting.drain(..due).map(|it| it.turn.clone()).chain(next));
        }
        (current, all_rewound)
    }
}

impl StoredTurn {
    /// Whether this turn has a provisional id and is an earlier copy of `read`. The text of an
    /// unanswered prompt may differ, because a better copy of the prompt can still arrive.
    fn is_provisional_copy_of(&self, read: &Turn) -> bool {
        let old = &self.turn;
        let is_open = old.state == TurnState::InProgress && old.response_parts.is_empty();
        let is_improved = is_open && old.usage.is_none() && !read.message.is_empty();
        let is_provisional = old.id.is_provisional() && !self.recorded && self.position.is_some();
        let has_same_prompt = old.message.text == read.message.text && !read.is_preamble();
        is_provisional && (is_improved || has_same_prompt)
    }
}
