//! Histories that cover only the end or only the beginning of a chat.

use std::collections::HashSet;

use super::{History, StoredTurn};
use crate::{Timestamp, Turn};

impl History {
    /// Whether this history, read from the end of a file, continues `stored`: it must start with a
    /// current turn, and share no turn or tool call with the turns before that.
    pub fn continues(&self, stored: &[StoredTurn]) -> bool {
        // Matching recorded turns with their copies needs the whole transcript.
        let is_imported = stored.iter().all(|it| !it.recorded);
        let Some(first) = self.turns.first().filter(|_| is_imported) else {
            return false;
        };
        let start = stored.iter().find(|it| it.turn.id == first.id);
        let Some(start) = start.and_then(|it| it.position) else {
            return false;
        };
        let turns: HashSet<_> = self.all_turns().map(|turn| &turn.id).collect();
        let calls = self.all_turns().flat_map(Turn::tool_calls);
        let calls: HashSet<_> = calls.map(|call| &call.tool_call_id).collect();
        let is_earlier = |it: &&StoredTurn| match it.position {
            Some(position) => position < start,
            None => it.turn.started_at < first.started_at,
        };
        !stored
            .iter()
            .filter(is_earlier)
            .any(|StoredTurn { turn, .. }| {
                turns.contains(&turn.id)
                    || turn.tool_calls().any(|it| calls.contains(&it.tool_call_id))
            })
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
        for tail in ["c3", "c3 d4", "a1 c3"] {
            assert!(history(tail).continues(&stored()), "{tail}");
        }
        for other in ["", "d4", "b2 d4", "c3 a4", "c3 b4", "c3 d1"] {
            assert!(!history(other).continues(&stored()), "{other}");
        }
        let mut partly_recorded = stored();
        partly_recorded[0].recorded = true;
        assert!(!history("c3").continues(&partly_recorded));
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
