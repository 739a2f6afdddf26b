//! Dividing a long history into windows that can be merged one at a time.
//!
//! The merge of a turn depends only on its neighbours. So the history and the stored chat are both
//! cut before a turn that they share, or among the new turns at the end.

use std::collections::{HashMap, HashSet};

use super::{History, StoredTurn};
use crate::{Turn, TurnId};

/// A stored turn without its content.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct TurnEntry {
    /// The turn.
    pub id: TurnId,
    /// See [`StoredTurn::position`].
    pub position: Option<u32>,
    /// See [`StoredTurn::recorded`].
    pub recorded: bool,
}

/// A part of a history, and the stored turns to merge it with.
#[derive(Debug, Default)]
pub struct Window {
    /// The turns that were read.
    pub history: History,
    /// The stored turns, in order.
    pub stored: Vec<TurnEntry>,
    /// The stored position at which the later windows start, if any of them has a current turn.
    pub end: Option<u32>,
}

/// Where a window starts: an index into the history's turns, and one into the stored current turns.
#[derive(Clone, Copy)]
struct Cut {
    read: usize,
    stored: usize,
}

impl TurnEntry {
    /// The entry of a turn.
    pub fn of(stored: &StoredTurn) -> Self {
        Self {
            id: stored.turn.id.clone(),
            position: stored.position,
            recorded: stored.recorded,
        }
    }
}

impl History {
    /// Divides the history into windows of about `bytes` each. Merging them in order gives the same
    /// chat as merging the whole. `stored` has the current turns in order, then the rewound ones.
    pub fn into_windows(mut self, stored: Vec<TurnEntry>, bytes: usize) -> Vec<Window> {
        if self.size() <= bytes {
            return vec![Window {
                history: self,
                stored,
                end: None,
            }];
        }
        let has_recorded = stored.iter().any(|it| it.recorded);
        let (current, rewound): (Vec<_>, Vec<_>) =
            stored.into_iter().partition(|it| it.position.is_some());
        let mut windows = self.cut(current, bytes);
        let mut unrelated = Vec::new();
        let mut homes = HashMap::new();
        for (at, window) in windows.iter().enumerate() {
            homes.extend(window.stored.iter().map(|it| (it.id.clone(), at)));
        }
        for turn in std::mem::take(&mut self.rewound) {
            // The copy of a recorded turn has another id, and is recognised by its time.
            let by_time = || has_recorded.then(|| window_at_start_of(&turn, &windows));
            match homes.get(&turn.id).copied().or_else(by_time) {
                Some(at) => windows[at].history.rewound.push(turn),
                None => unrelated.push(turn),
            }
        }
        let mut all = self.rewound_windows(unrelated, bytes);
        all.append(&mut windows);

        let mut homes = HashMap::new();
        let last = all.len() - 1;
        for (at, Window { history, .. }) in all.iter_mut().enumerate() {
            let ids: Vec<_> = history.all_turns().map(|it| it.id.clone()).collect();
            history.spilled = ids
                .iter()
                .filter_map(|id| self.spilled.remove_entry(id))
                .collect();
            history.last_activity = self.last_activity;
            history.is_continued = at < last;
            homes.extend(ids.into_iter().map(|id| (id, at)));
        }
        for entry in rewound {
            all[homes.get(&entry.id).copied().unwrap_or(0)]
                .stored
                .push(entry);
        }
        all
    }

    /// Moves the current turns into windows. There is always at least one.
    fn cut(&mut self, mut stored: Vec<TurnEntry>, bytes: usize) -> Vec<Window> {
        let mut windows = Vec::new();
        let mut end = None;
        let mut rewinds_by_removal = self.rewinds_by_removal;
        for cut in self.cuts(&stored, bytes).into_iter().rev() {
            let own = stored.split_off(cut.stored);
            let start = own.first().and_then(|it| it.position);
            let history = Self {
                turns: self.turns.split_off(cut.read),
                // Only the window with the last stored turns can lack turns at the chat's end.
                rewinds_by_removal: !own.is_empty() && std::mem::take(&mut rewinds_by_removal),
                ..Self::default()
            };
            windows.push(Window {
                history,
                stored: own,
                end,
            });
            end = start.or(end);
        }
        self.turns.shrink_to_fit();
        windows.reverse();
        windows[0].history.start = self.start;
        windows
    }

    fn cuts(&self, stored: &[TurnEntry], bytes: usize) -> Vec<Cut> {
        let index: HashMap<_, _> = stored.iter().map(|it| &it.id).zip(0..).collect();
        let places: Vec<Option<usize>> = self
            .turns
            .iter()
            .map(|it| index.get(&it.id).copied())
            .collect();
        // For each turn, the earliest stored place of it and of all later turns.
        let mut earliest = vec![stored.len(); places.len() + 1];
        for (at, place) in places.iter().enumerate().rev() {
            earliest[at] = earliest[at + 1].min(place.unwrap_or(usize::MAX));
        }
        // Any new turn may be the copy of a stored turn that this history lacks.
        let rewound: HashSet<_> = self.rewound.iter().map(|it| &it.id).collect();
        let is_open = |it: &TurnEntry| it.recorded || !rewound.contains(&it.id);
        let open = stored.iter().rposition(is_open).map_or(0, |at| at + 1);

        let mut cuts = vec![Cut { read: 0, stored: 0 }];
        let (mut size, mut passed) = (0, 0);
        for (read, (turn, place)) in self.turns.iter().zip(&places).enumerate() {
            let is_shared = *place == Some(earliest[read]) && earliest[read] >= passed;
            let is_among_new = earliest[read] == stored.len()
                && passed >= open
                && places[..read].last() == Some(&None);
            if size >= bytes && (is_shared || is_among_new) {
                cuts.push(Cut {
                    read,
                    stored: earliest[read],
                });
                size = 0;
            }
            size += self.size_of(turn);
            passed = passed.max(place.map_or(0, |at| at + 1));
        }
        cuts
    }

    fn rewound_windows(&self, turns: Vec<Turn>, bytes: usize) -> Vec<Window> {
        let mut windows = Vec::<Window>::new();
        let mut size = bytes;
        for turn in turns {
            if size >= bytes {
                windows.push(Window::default());
                size = 0;
            }
            size += self.size_of(&turn);
            let last = windows.len() - 1;
            windows[last].history.rewound.push(turn);
        }
        windows
    }
}

/// The index of the last window that starts no later than `turn`.
fn window_at_start_of(turn: &Turn, windows: &[Window]) -> usize {
    let start = |it: &Window| it.history.turns.first().and_then(|it| it.started_at);
    windows
        .iter()
        .rposition(|it| start(it) <= turn.started_at)
        .unwrap_or(0)
}
