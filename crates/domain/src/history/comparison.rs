//! Comparing two stores' copies of one chat.

use std::collections::HashMap;

use sha2::{Digest, Sha256};

use crate::{ChatId, InvalidId, ResponsePart, StoredTurn, TurnId, TurnState};

const BRANCH_PREFIX: &str = "merged-";

/// What a comparison needs of a turn.
#[derive(Debug, Clone)]
pub struct TurnSummary {
    id: TurnId,
    aliases: Vec<TurnId>,
    recorded: bool,
    prompt: u64,
    /// The size, whether the turn has ended, and whether it is complete. This orders its copies.
    progress: (usize, bool, bool),
}

/// What the other store's copy of a chat has that ours lacks.
#[derive(Debug, PartialEq, Eq)]
pub enum Difference {
    /// The other store's copy of the chat continues this store's, or has nothing new.
    Continued {
        /// The position from which their copy has rewound our turns.
        rewound_from: Option<usize>,
        /// The positions of their turns that are new or have more content.
        turns: Vec<usize>,
    },
    /// Each copy has turns of its own, after this many common ones.
    Diverged(usize),
}

impl TurnSummary {
    /// The summary of a turn.
    pub fn of(StoredTurn { turn, recorded, .. }: &StoredTurn) -> Self {
        let parts = turn
            .response_parts
            .iter()
            .filter(|it| !matches!(it, ResponsePart::Error { .. }));
        Self {
            id: turn.id.clone(),
            aliases: turn.aliases.clone(),
            recorded: *recorded,
            prompt: digest(&turn.message.text),
            progress: (
                parts.map(ResponsePart::size).sum(),
                turn.state != TurnState::InProgress,
                turn.state == TurnState::Complete,
            ),
        }
    }

    /// The turn's id.
    pub fn id(&self) -> &TurnId {
        &self.id
    }

    /// The id of the chat for a side that diverges with this turn. It is the same in every store.
    pub fn branch(&self) -> Result<ChatId, InvalidId> {
        format!(
            "{BRANCH_PREFIX}{:016x}",
            self.prompt ^ digest(self.id.as_str())
        )
        .parse()
    }

    /// Whether this is the id of such a chat.
    pub fn is_branch(chat: &ChatId) -> bool {
        chat.as_str().starts_with(BRANCH_PREFIX)
    }

    fn ids(&self) -> impl Iterator<Item = &TurnId> {
        [&self.id].into_iter().chain(&self.aliases)
    }

    /// An id such as `turn-2` can be given twice, so the prompt must match too, unless one copy was
    /// recorded and the other imported.
    fn is_same(&self, other: &Self) -> bool {
        self.ids().any(|id| other.ids().any(|it| it == id))
            && (self.prompt == other.prompt || self.recorded != other.recorded)
    }
}

impl Difference {
    /// Compares two copies, each given as its current and its rewound turns.
    pub fn between(
        [ours, our_rewound]: [&[TurnSummary]; 2],
        [theirs, their_rewound]: [&[TurnSummary]; 2],
    ) -> Self {
        let common = ours
            .iter()
            .zip(theirs)
            .take_while(|(ours, theirs)| ours.is_same(theirs))
            .count();
        let (our_rest, their_rest) = (&ours[common..], &theirs[common..]);
        let has_new = !includes(our_rest.iter().chain(our_rewound), their_rest);
        let is_parted = has_new && !our_rest.is_empty();
        let is_id_taken = |turn: &TurnSummary| {
            our_rewound
                .iter()
                .any(|it| it.id == turn.id && !it.is_same(turn))
        };
        if is_parted
            && (our_rest.iter().any(|it| it.recorded) || !includes(their_rewound.iter(), our_rest))
            || their_rest.iter().any(is_id_taken)
        {
            return Self::Diverged(common);
        }
        // A complete turn that a host recorded is never replaced.
        let has_more = |&at: &usize| {
            theirs[at].progress > ours[at].progress && !(ours[at].recorded && ours[at].progress.2)
        };
        let new = (common..theirs.len()).filter(|_| has_new);
        Self::Continued {
            rewound_from: is_parted.then_some(common),
            turns: (0..common).filter(has_more).chain(new).collect(),
        }
    }
}

fn includes<'a>(all: impl Iterator<Item = &'a TurnSummary>, wanted: &[TurnSummary]) -> bool {
    let by_id: HashMap<_, _> = all
        .flat_map(|turn| turn.ids().map(move |id| (id, turn)))
        .collect();
    wanted.iter().all(|turn| {
        turn.ids()
            .any(|id| by_id.get(id).is_some_and(|it| it.is_same(turn)))
    })
}

fn digest(text: &str) -> u64 {
    Sha256::digest(text)
        .first_chunk()
        .copied()
        .map_or(0, u64::from_be_bytes)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Turn;

    /// Each word is a turn: its id is the first letter, and the rest is its reply. Rewound turns follow `|`.
    fn turns(words: &str) -> [Vec<TurnSummary>; 2] {
        let turn = |word: &str| StoredTurn {
            position: None,
            recorded: false,
            turn: Turn::exchange(TurnId::new(&word[..1]), "Go", &word[1..]),
        };
        let (current, rewound) = words.split_once('|').unwrap_or((words, ""));
        [current, rewound].map(|words| {
            words
                .split_whitespace()
                .map(|it| TurnSummary::of(&turn(it)))
                .collect()
        })
    }

    fn compare(ours: &[Vec<TurnSummary>; 2], theirs: &[Vec<TurnSummary>; 2]) -> Difference {
        Difference::between([&ours[0], &ours[1]], [&theirs[0], &theirs[1]])
    }

    #[test]
    fn only_new_or_longer_turns_count() {
        let continued = |rewound_from, turns: &[usize]| Difference::Continued {
            rewound_from,
            turns: turns.to_vec(),
        };
        for (ours, theirs, expected) in [
            ("a b", "a", continued(None, &[])),
            ("a b", "a bmore c", continued(None, &[1, 2])),
            ("", "a", continued(None, &[0])),
            ("a b | r", "a r", continued(None, &[])),
            ("a b c", "a c", continued(None, &[])),
            ("a r", "a c | r", continued(Some(1), &[1])),
            ("a b", "a c d", Difference::Diverged(1)),
        ] {
            assert_eq!(
                compare(&turns(ours), &turns(theirs)),
                expected,
                "{ours} / {theirs}"
            );
        }
    }

    #[test]
    fn the_same_id_with_another_prompt_is_another_turn() {
        let mut theirs = turns("a");
        theirs[0][0].prompt = 0;
        assert_eq!(compare(&turns("a"), &theirs), Difference::Diverged(0));
        assert_eq!(compare(&turns("| a"), &theirs), Difference::Diverged(0));
    }
}
