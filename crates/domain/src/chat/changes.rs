//! Where a chat's turns have changed, so that a reader of a long chat can skip the rest.

use serde::{Deserialize, Serialize};

/// The most marks that a chat keeps.
const MAX_MARKS: usize = 32;

/// A place in a chat: a turn, and a part of that turn's answer. Part 0 includes the message.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct TurnOffset {
    /// The turn's position.
    pub position: u32,
    /// The index of the part.
    pub part: u32,
}

/// A summary of all edits of a chat's turns.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct TurnChanges {
    revision: u32,
    /// Revisions, each with the first place that it changed. Both ascend.
    marks: Vec<(u32, TurnOffset)>,
    /// The last revision that changed a rewound turn.
    #[serde(default)]
    rewound: u32,
}

impl TurnOffset {
    /// The start of the turn at `position`.
    pub fn of_turn(position: u32) -> Self {
        Self { position, part: 0 }
    }
}

impl TurnChanges {
    /// The number of edits since the chat was created.
    pub fn revision(&self) -> u32 {
        self.revision
    }

    /// Adds an edit that changed nothing before `first`.
    pub fn note(&mut self, first: TurnOffset) {
        self.revision += 1;
        self.marks.retain(|(_, earlier)| *earlier < first);
        self.marks.push((self.revision, first));
        if self.marks.len() > MAX_MARKS {
            self.join_closest_marks();
        }
    }

    /// Adds an edit of the rewound turns.
    pub fn note_rewound(&mut self) {
        self.revision += 1;
        self.rewound = self.revision;
    }

    /// Whether the rewound turns may have changed since `revision`.
    pub fn has_rewound_since(&self, revision: u32) -> bool {
        revision < self.rewound || revision > self.revision
    }

    /// A place before which nothing has changed since `revision`. `None` if nothing has changed.
    pub fn since(&self, revision: u32) -> Option<TurnOffset> {
        // A later revision means that the chat was restored from an older copy.
        if revision > self.revision {
            return Some(TurnOffset::default());
        }
        let first = self.marks.iter().find(|(marked, _)| *marked > revision);
        first.map(|(_, offset)| *offset)
    }

    /// Joins the two marks that are closest for their age, so that recent edits stay exact.
    fn join_closest_marks(&mut self) {
        let closeness = |at: &usize| {
            let (before, last) = (self.marks[at - 2].0, self.marks[*at].0);
            (self.revision - last) / (last - before)
        };
        if let Some(at) = (2..self.marks.len()).max_by_key(closeness) {
            self.marks[at - 1].0 = self.marks.remove(at).0;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn after(positions: impl IntoIterator<Item = u32>) -> TurnChanges {
        let mut changes = TurnChanges::default();
        for position in positions {
            changes.note(TurnOffset::of_turn(position));
        }
        changes
    }

    #[test]
    fn the_earliest_place_of_all_later_edits_is_found() {
        let changes = after([5, 3, 7, 8]);
        let found = [0, 1, 2, 3, 4, 5].map(|it| changes.since(it).map(|it| it.position));
        assert_eq!(found, [Some(3), Some(3), Some(7), Some(8), None, Some(0)]);
    }

    #[test]
    fn after_many_edits_a_reader_goes_back_in_proportion_to_what_it_missed() {
        let changes = after(0..5000);
        assert_eq!(changes.marks.len(), MAX_MARKS);
        for seen in 0..5000 {
            let first = changes.since(seen).unwrap().position;
            assert!(
                first <= seen && 5000 - first <= 4 * (5000 - seen),
                "{seen}: {first}"
            );
        }
    }
}
