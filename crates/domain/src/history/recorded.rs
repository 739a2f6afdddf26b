//! How a recording and a transcript of one conversation become one history, in either order.

use std::collections::HashSet;

use super::pairing::{self, CERTAIN, LIKELY};
use super::{History, StoredTurn};
use crate::Turn;

impl History {
    /// Gives the copies of recorded turns the ids of those turns.
    ///
    /// The pairs are not stored but found again in every reading, so a wrong guess on a transcript
    /// that lagged behind mends itself.
    pub(super) fn recognise_recorded(&mut self, stored: &[StoredTurn]) {
        let current: Vec<_> = stored.iter().filter(|it| it.position.is_some()).collect();
        if !current.iter().any(|it| it.recorded) {
            return;
        }
        let known: HashSet<_> = stored.iter().map(|it| &it.turn.id).collect();
        let turns: Vec<_> = current.iter().map(|it| &it.turn).collect();
        let rename = |read: &mut [Turn], open: &dyn Fn(usize) -> bool, evidence| {
            let is_new = |at: usize| !known.contains(&read[at].id);
            let copies: Vec<_> = read.iter().collect();
            let pairs = pairing::pair(&turns, &copies, open, is_new, evidence);
            for (at, found) in pairs.iter().enumerate() {
                if let Some(copy) = found.map(|found| &mut read[found])
                    && open(at)
                    && !known.contains(&copy.id)
                {
                    copy.id.clone_from(&turns[at].id);
                }
            }
            pairs
        };
        let read: HashSet<_> = self.turns.iter().map(|it| it.id.clone()).collect();
        let is_open = |at: usize| current[at].recorded && !read.contains(&turns[at].id);
        let pairs = rename(&mut self.turns, &is_open, LIKELY);
        rename(
            &mut self.rewound,
            &|at| is_open(at) && pairs[at].is_none(),
            CERTAIN,
        );

        let recorded = || current.iter().filter(|it| it.recorded).map(|it| &it.turn);
        let ids: HashSet<_> = recorded().map(|turn| &turn.id).collect();
        self.rewound.retain(|turn| !ids.contains(&turn.id));
        self.turns.retain(|turn| {
            known.contains(&turn.id) || !recorded().any(|whole| pairing::is_within(turn, whole))
        });
    }
}

impl StoredTurn {
    /// Joins turns that a host recorded with what is stored, and returns the chat's turns from now
    /// on. It is the counterpart of [`History::merge`], for when the import came first.
    ///
    /// A turn takes the place of its earlier save or of its imported copy, and otherwise goes at
    /// the end. In a copy's place it keeps the copy's id, to which notes and links may point, and
    /// its own becomes an alias. `stored` may be just the end of the chat.
    pub fn record(recorded: Vec<Turn>, stored: &[Self]) -> Vec<Self> {
        let (mut current, mut rewound): (Vec<_>, Vec<_>) =
            stored.iter().cloned().partition(|it| it.position.is_some());
        let first = current.first().and_then(|it| it.position).unwrap_or(0);
        let pairs = pairing::pair(
            &recorded.iter().collect::<Vec<_>>(),
            &current.iter().map(|it| &it.turn).collect::<Vec<_>>(),
            |_| true,
            |at| !current[at].recorded,
            CERTAIN,
        );

        // A turn that the transcript lacks stays ahead of the next one that it has.
        let (mut place, mut insertions) = (current.len(), Vec::new());
        for (turn, found) in recorded.into_iter().zip(pairs).rev() {
            if let Some(at) = found {
                replace(&mut current[at].turn, turn);
                (current[at].recorded, place) = (true, place.min(at));
            } else {
                rewound.retain(|it| it.turn.id != turn.id);
                insertions.push((place, turn));
            }
        }
        for (at, turn) in insertions {
            let (position, recorded) = (None, true);
            current.insert(
                at,
                Self {
                    position,
                    recorded,
                    turn,
                },
            );
        }

        for (turn, position) in current.iter_mut().zip(first..) {
            turn.position = Some(position);
        }
        (current.iter_mut().rev().skip(1)).for_each(|followed| followed.turn.close());
        current.extend(rewound);
        current
    }
}

/// Puts `recorded` in the place of `copy`, which keeps its ids. Some streams lack the prompt or the
/// token counts, and then those of the copy stay too.
pub(super) fn replace(copy: &mut Turn, recorded: Turn) {
    let old = std::mem::replace(copy, recorded);
    let own = std::mem::replace(&mut copy.id, old.id);
    let aliases = std::mem::replace(&mut copy.aliases, old.aliases);
    (aliases.into_iter().chain([own])).for_each(|id| copy.add_alias(id));
    if copy.message.is_empty() && !old.message.is_empty() {
        copy.message = old.message;
    }
    copy.usage = copy.usage.take().or(old.usage);
}
