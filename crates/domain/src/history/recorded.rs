//! Merging a recording with a transcript of the same conversation, whichever is stored first.

use std::collections::HashSet;

use super::pairing::{self, CERTAIN, LIKELY};
use super::reused_ids::drop_reused_ids;
use super::{History, StoredTurn, interrupted};
use crate::{Turn, Usage};

impl History {
    /// Gives the copies of recorded turns the ids of those turns.
    ///
    /// The pairs are recomputed on every import, so a wrong match against an incomplete transcript
    /// is corrected later.
    pub(super) fn match_recorded(&mut self, stored: &[StoredTurn]) {
        let current: Vec<_> = stored.iter().filter(|it| it.position.is_some()).collect();
        if !current.iter().any(|it| it.recorded) {
            return;
        }
        let known: HashSet<_> = stored.iter().map(|it| &it.turn.id).collect();
        let turns: Vec<_> = current.iter().map(|it| &it.turn).collect();
        let rename = |read: &mut [Turn], open: &dyn Fn(usize) -> bool, matchers| {
            let is_new = |at: usize| !known.contains(&read[at].id);
            let copies: Vec<_> = read.iter().collect();
            let pairs = pairing::pair(&turns, &copies, open, is_new, matchers);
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
    /// Merges recorded turns with the stored turns, and returns the chat's new list of turns. This
    /// is the counterpart of [`History::merge`] for when the import came first.
    ///
    /// A turn replaces its earlier save or its imported copy, and is otherwise appended. When
    /// replacing a copy, the turn takes the copy's id, which notes and links may refer to, and
    /// keeps its own id as an alias. A different turn that reuses an id gets a new id. `stored` may
    /// be just the end of the chat.
    pub fn record(mut recorded: Vec<Turn>, stored: &[Self]) -> Vec<Self> {
        for turn in &mut recorded {
            drop_reused_ids(turn, stored);
        }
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

        // A turn that the transcript lacks is inserted before the next matched turn.
        let mut place = current.len();
        let mut insertions = Vec::new();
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
            current.insert(at, Self::unplaced(turn));
        }

        for (turn, position) in current.iter_mut().zip(first..) {
            turn.position = Some(position);
        }
        (current.iter_mut().rev().skip(1)).for_each(|followed| followed.turn.close());
        current.extend(rewound);
        current
    }
}

/// Replaces `copy` with `recorded`, keeping the copy's ids. If the recording lacks the prompt or
/// was interrupted, the missing parts are taken from the copy.
pub(super) fn replace(copy: &mut Turn, recorded: Turn) {
    let mut old = std::mem::replace(copy, recorded);
    let own = std::mem::replace(&mut copy.id, old.id.clone());
    let aliases = std::mem::replace(&mut copy.aliases, std::mem::take(&mut old.aliases));
    (aliases.into_iter().chain([own])).for_each(|id| copy.add_alias(id));
    if copy.message.is_empty() && !old.message.is_empty() {
        std::mem::swap(&mut copy.message, &mut old.message);
    }
    copy.usage = best_usage(old.usage.take(), copy.usage.take());
    interrupted::complete(copy, old);
}

/// A transcript counts every model call, while a stream may count only the last. So the recorded
/// counts win only if they are higher, as when the transcript is incomplete.
fn best_usage(copy: Option<Usage>, recorded: Option<Usage>) -> Option<Usage> {
    let model = [&copy, &recorded]
        .into_iter()
        .flatten()
        .find_map(|it| it.model.clone());
    let both = recorded.into_iter().chain(copy);
    let fuller = both.max_by_key(|it| (it.input_tokens, it.output_tokens))?;
    Some(Usage { model, ..fuller })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Message, MessageOrigin, Timestamp, ToolCall, ToolCallId, TurnId, TurnState};

    /// A turn from `prompt>reply@second`. It lasts half a second, and its id is `source` and time.
    fn turn(source: &str, text: &str) -> Turn {
        let (words, second) = text.split_once('@').unwrap();
        let (prompt, reply) = words.split_once('>').unwrap();
        let mut turn = Turn::exchange(TurnId::new(format!("{source}{second}")), prompt, reply);
        // A transcript has the prompt a little later than the host that sent it.
        let lag = if source == "r" { 0 } else { 100 };
        turn.started_at =
            (second.parse().ok()).map(|it: i64| Timestamp::from_millis(it * 1000 + lag));
        turn.duration = Some(500);
        turn
    }

    fn recording(turns: &str) -> Vec<Turn> {
        turns.split(' ').map(|it| turn("r", it)).collect()
    }

    fn transcript(source: &str, turns: &str) -> History {
        History {
            turns: turns.split(' ').map(|it| turn(source, it)).collect(),
            ..History::default()
        }
    }

    /// The second at which each turn began, with a `*` if it is the recorded one.
    fn outline(turns: &[StoredTurn]) -> String {
        let turn = |(it, position): (&StoredTurn, u32)| {
            assert_eq!(it.position, Some(position));
            let second = it.turn.started_at.map_or(0, |at| at.as_millis() / 1000);
            format!("{second}{}", if it.recorded { "*" } else { "" })
        };
        turns
            .iter()
            .zip(0..)
            .map(turn)
            .collect::<Vec<_>>()
            .join(" ")
    }

    #[test]
    fn both_orders_give_each_turn_once() {
        for (recorded, read, expected) in [
            ("a>A@1 b>B@2", "a>A@1 b>B@2", "1* 2*"),
            ("a>A@1 a>A@2", "a>A@1 a>A@2", "1* 2*"),
            ("a>A@1", "a>A@1 a>A@2", "1* 2"),
            ("a>A@2", "a>A@1 a>A@2 a>A@3", "1 2* 3"),
            ("a>@1 a>A@2", "a>A@2", "1* 2*"),
            ("a>A@1 a>A@3", "a>A@1 b>B@2 a>A@3", "1* 2 3*"),
            ("a>A@1 b>B@2", "a>A@1", "1* 2*"),
            ("a>Half@1", "a>@1", "1*"),
            (">A@1 >A@2", "a>A@1 a>A@2", "1* 2*"),
            ("a>A@1", "\"a\">B@1", "1*"),
            ("a>A@1 c>Down@3", "a>A@1 b>B@2", "1* 2 3*"),
            ("a>A@900", "b>B@1", "1 900*"),
        ] {
            for source in ["t", "unnamed-"] {
                let case = format!("{recorded} + {read}");
                let read = transcript(source, read);
                let turns = recording(recorded);
                let record = |stored: &[_]| StoredTurn::record(turns.clone(), stored);
                for stored in [
                    read.clone().merge(&record(&[])),
                    record(&read.clone().merge(&[])),
                ] {
                    assert_eq!(outline(&stored), expected, "{case}");
                    assert_eq!(read.clone().merge(&stored), stored, "{case}");
                    assert_eq!(record(&stored), stored, "{case}");
                    let kept = stored
                        .iter()
                        .filter(|it| it.recorded)
                        .map(|it| &it.turn.response_parts);
                    assert!(kept.eq(turns.iter().map(|it| &it.response_parts)), "{case}");
                }
            }
        }
    }

    #[test]
    fn a_transcript_with_other_times_or_none_is_matched_by_text() {
        for (recorded, read, expected) in [
            ("a>A@1 a>B@2", "a>A@901 a>B@902 a>B@903", "1* 2* 903"),
            ("a>B@1", "a>A@901 a>B@902", "901 1*"),
            ("a>Down@1", "b>B@900", "1* 900"),
            ("a>Down@1", "a>A@900", "1* 900"),
            ("a>A@x a>A@y", "a>A@1 a>@2 a>A@3", "0* 2 0*"),
            ("a>A@x", "a>B@1 b>B@2", "0* 2"),
        ] {
            let stored = StoredTurn::record(recording(recorded), &[]);
            assert_eq!(outline(&transcript("t", read).merge(&stored)), expected);
        }
    }

    #[test]
    fn a_new_turn_never_takes_the_place_of_an_earlier_one_like_it() {
        let stored = transcript("t", "a>A@1").merge(&[]);
        for new in ["a>A@2", ">A@2"] {
            assert_eq!(
                outline(&StoredTurn::record(recording(new), &stored)),
                "1 2*"
            );
        }
    }

    #[test]
    fn a_running_turn_keeps_its_place_and_its_copys_id_and_prompt_as_it_grows() {
        let mut stored = transcript("t", "a>A@1 b>B@2 c>C@3").merge(&[]).split_off(1);
        let whole = turn("r", ">Better@2");
        let mut running = whole.clone();
        (running.state, running.duration) = (TurnState::InProgress, None);
        running.response_parts.clear();
        for turn in [running, whole.clone()] {
            stored = StoredTurn::record(vec![turn], &stored);
        }
        let expected = Turn {
            id: TurnId::new("t2"),
            aliases: vec![whole.id.clone()],
            message: Message::user("b"),
            ..whole
        };
        assert_eq!(
            (stored.len(), stored[0].position, &stored[0].turn),
            (2, Some(1), &expected)
        );
    }

    #[test]
    fn the_transcripts_usage_and_model_win_unless_it_has_counted_less() {
        let usage = |input_tokens, model: Option<&str>| {
            let model = model.map(str::to_owned);
            Some(Usage {
                input_tokens,
                model,
                ..Usage::default()
            })
        };
        for (recorded, copy, expected) in [
            (
                usage(120, None),
                usage(240, Some("m")),
                usage(240, Some("m")),
            ),
            (
                usage(120, Some("auto")),
                usage(120, Some("m")),
                usage(120, Some("m")),
            ),
            (usage(120, None), usage(0, Some("m")), usage(120, Some("m"))),
            (usage(0, Some("m")), usage(240, None), usage(240, Some("m"))),
        ] {
            let mut turns = recording("a>A@1");
            let mut read = transcript("t", "a>A@1");
            (turns[0].usage, read.turns[0].usage) = (recorded, copy);
            let record = |stored: &[_]| StoredTurn::record(turns.clone(), stored);
            for stored in [
                read.clone().merge(&record(&[])),
                record(&read.clone().merge(&[])),
            ] {
                assert_eq!(stored[0].turn.usage, expected);
            }
        }
    }

    #[test]
    fn an_alias_or_a_unique_call_is_enough() {
        let mut named = turn("r", "x>X@1");
        let mut calling = turn("r", "x>X@1");
        named.add_alias(TurnId::new("t900"));
        let mut read = transcript("t", "a>A@900");
        for turn in [&mut calling, &mut read.turns[0]] {
            turn.push_tool_call(ToolCall::running(
                ToolCallId::new("call_4def7599bf92451e"),
                "ls",
            ));
        }
        for turn in [named, calling] {
            let record = |stored: &[_]| StoredTurn::record(vec![turn.clone()], stored);
            assert_eq!(outline(&read.clone().merge(&record(&[]))), "1*");
            assert_eq!(outline(&record(&read.clone().merge(&[]))), "1*");
        }
    }

    #[test]
    fn a_copy_that_was_rewound_or_split_adds_nothing() {
        let stored = StoredTurn::record(recording("a>OneTwo@1"), &[]);
        let mut read = transcript("t", "a>One@1 note>Two@x");
        read.turns[1].message.origin = MessageOrigin::SystemNotification;
        read.turns[1].started_at = Some(Timestamp::from_millis(1400));
        assert_eq!(read.clone().merge(&stored), stored);

        read.turns.pop();
        read.rewound = std::mem::take(&mut read.turns);
        assert_eq!(read.merge(&stored), stored);
    }
}
