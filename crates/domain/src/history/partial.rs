//! Histories that cover only the end or only the beginning of a chat.

use std::collections::HashSet;

use super::reread::is_same_part;
use super::windows::TurnEntry;
use super::{History, StoredTurn};
use crate::{Timestamp, Turn};

impl History {
    /// The position at which this history, read from the end of a file, continues a chat. `stored`
    /// has the entries of this history's turns. The first must be current, and precede the others.
    pub fn position_in(&self, stored: &[TurnEntry]) -> Option<u32> {
        let first = self.turns.first()?;
        let earliest = stored
            .iter()
            .filter(|it| it.position.is_some())
            .min_by_key(|it| it.position)?;
        // A recorded turn is divided into other parts than its copy in the transcript.
        let is_start = earliest.id == first.id && !(earliest.recorded && self.start.part > 0);
        earliest.position.filter(|_| is_start)
    }

    /// Whether this history starts with the same part as `stored`, which is the end of a stored
    /// turn. It does not if the file has lost a part of that turn.
    pub fn starts_like(&self, stored: &Turn) -> bool {
        let own = self.turns.first().and_then(|it| it.response_parts.first());
        (own.zip(stored.response_parts.first())).is_some_and(|(a, b)| is_same_part(a, b))
    }

    /// Keeps rewound turns rewound if this history ends before the stored chat's `last_activity`.
    /// In that case the file was truncated, and has lost the record of the rewind.
    pub fn keep_rewinds(&mut self, stored: &[StoredTurn], last_activity: Timestamp) {
        if self.last_activity.is_none_or(|it| it >= last_activity) {
            return;
        }
        let rewound = stored.iter().filter(|it| it.position.is_none());
        let rewound: HashSet<_> = rewound.map(|it| &it.turn.id).collect();
        let undone = self.turns.extract_if(.., |it| rewound.contains(&it.id));
        self.rewound.extend(undone);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Message, ToolCall, ToolCallId, TurnId};

    /// A turn for each word, whose first letter is its id and whose others name its call.
    fn history(words: &str) -> History {
        let turn = |word: &str| {
            let mut turn = Turn::new(TurnId::new(&word[..1]), Message::user("Go"));
            turn.push_tool_call(ToolCall::running(ToolCallId::new(&word[1..]), "task"));
            turn.started_at = Some(Timestamp::from_millis(word.as_bytes()[0].into()));
            turn
        };
        History {
            turns: words.split_whitespace().map(turn).collect(),
            last_activity: Some(Timestamp::from_millis(5)),
            ..History::default()
        }
    }

    /// `a` and `c` are current, and `b` was rewound.
    fn stored() -> Vec<StoredTurn> {
        let mut read = history("a1 c3");
        read.rewound = history("b2").turns;
        read.merge(&[])
    }

    #[test]
    fn a_tail_begins_with_a_current_turn_and_repeats_nothing_earlier() {
        let position = |tail: &History, recorded| {
            let entries = stored().into_iter().map(|it| TurnEntry {
                recorded,
                ..TurnEntry::of(&it)
            });
            let own = entries.filter(|it| tail.all_turns().any(|turn| turn.id == it.id));
            tail.position_in(&own.collect::<Vec<_>>())
        };
        for (tail, expected) in [("c3", 1), ("c3 d4", 1), ("a1 c3", 0)] {
            assert_eq!(position(&history(tail), false), Some(expected), "{tail}");
        }
        for other in ["", "d4", "b2 d4", "c3 a4"] {
            assert_eq!(position(&history(other), false), None, "{other}");
        }
        let mut within_a_turn = history("c3");
        within_a_turn.start.part = 7;
        assert_eq!(position(&within_a_turn, false), Some(1));
        assert_eq!(position(&within_a_turn, true), None);
    }

    #[test]
    fn a_tail_within_a_turn_must_start_with_the_stored_part() {
        assert!(history("c3").starts_like(&history("c3").turns[0]));
        assert!(!history("c3").starts_like(&history("c4").turns[0]));
    }

    #[test]
    fn only_a_reading_that_is_up_to_date_brings_a_rewound_turn_back() {
        for (last_activity, current) in [(5, 2), (6, 1)] {
            let mut read = history("a1 b2");
            read.keep_rewinds(&stored(), Timestamp::from_millis(last_activity));
            assert_eq!(
                (read.turns.len(), read.rewound.len()),
                (current, 2 - current)
            );
        }
    }
}
