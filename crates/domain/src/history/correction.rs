//! Correcting turns that an older version of a reader imported.
//!
//! [`History::merge`] keeps the fuller of two copies of a turn, because missing content usually
//! means that the file was damaged. But a newer reader can correctly produce less text, or divide
//! the same text into different turns. So a correction replaces a stored turn if the file still
//! contains all of that turn's source records.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use super::reread::{StoredResults, is_same_part};
use super::{History, StoredTurn};
use crate::{ResponsePart, Timestamp, ToolCallId, Transcript, Turn};

/// The record times, texts and tool calls of a full read of a transcript, across all its chats.
#[derive(Debug, Default)]
pub struct Correction {
    record_times: BTreeSet<Timestamp>,
    /// Digests, since the texts may not fit in memory.
    texts: HashSet<u64>,
    calls: HashSet<ToolCallId>,
}

impl Correction {
    /// Indexes a transcript that was read in full. Each spilled turn must be [added](Self::add) too.
    pub fn of(transcript: &Transcript) -> Self {
        let mut correction = Self::default();
        for history in transcript.histories() {
            correction.record_times.extend(&history.record_times);
            history.all_turns().for_each(|turn| correction.add(turn));
        }
        correction
    }

    /// Indexes the content of a turn.
    pub fn add(&mut self, turn: &Turn) {
        let texts = turn.response_parts.iter().filter_map(answer_text);
        self.texts.extend(texts.map(|text| digest(text)));
        self.calls
            .extend(turn.tool_calls().map(|call| call.tool_call_id.clone()));
    }

    /// Whether the file has a record at or after `time`, and so was not truncated before then.
    pub fn reaches(&self, time: Timestamp) -> bool {
        self.record_times.last().is_some_and(|last| *last >= time)
    }

    /// Replaces one chat's `stored` turns with their versions in `read`, and drops those that the
    /// new reader does not produce. Recorded turns, and turns whose records are partly missing from
    /// the file, are kept.
    pub fn apply(&self, read: &mut History, stored: &[StoredTurn]) -> Vec<StoredTurn> {
        read.keep_provisional_ids(stored);
        let mut results = StoredResults::of(stored.iter().map(|it| &it.turn));
        (read.turns.iter_mut().chain(&mut read.rewound)).for_each(|turn| results.restore(turn));

        let new: HashMap<_, _> = read.all_turns().map(|turn| (&turn.id, turn)).collect();
        let is_kept = |it: &StoredTurn| {
            let again = new.get(&it.turn.id).copied();
            it.recorded
                || !self.has_all_of(&it.turn, again.is_some())
                || again.is_some_and(|again| has_lost_text(again, &it.turn, read))
        };
        // If the file lost a turn's prompt, the answer is read as part of the previous turn.
        let has_lost_prompt = |it: &StoredTurn| {
            let is_lost = !it.recorded && !new.contains_key(&it.turn.id) && is_kept(it);
            it.position.is_some() && is_lost && self.answer_parts_found(&it.turn).any(|has| has)
        };
        let corrected = stored.iter().enumerate().filter_map(|(at, old)| {
            if is_kept(old) || stored.get(at + 1).is_some_and(has_lost_prompt) {
                return Some(without_split_parts(old, read, stored));
            }
            Some(StoredTurn {
                position: old.position,
                recorded: false,
                turn: (*new.get(&old.turn.id)?).clone(),
            })
        });
        corrected.collect()
    }

    /// Whether the file still has the turn's first record and its whole answer.
    fn has_all_of(&self, turn: &Turn, is_read_again: bool) -> bool {
        let has_start = turn.started_at.map_or_else(
            || !turn.response_parts.is_empty(),
            |time| self.record_times.contains(&time),
        );
        (is_read_again || has_start) && self.answer_parts_found(turn).all(|has| has)
    }

    /// For each text and tool call of the turn's answer, whether the file contains that part.
    fn answer_parts_found(&self, turn: &Turn) -> impl Iterator<Item = bool> {
        let texts = turn.response_parts.iter().filter_map(answer_text);
        let calls = turn
            .tool_calls()
            .map(|it| self.calls.contains(&it.tool_call_id));
        texts
            .map(|text| self.texts.contains(&digest(text)))
            .chain(calls)
    }
}

/// Whether `again`, the new copy of `old`, lacks the prompt or the notices at the end of the chat.
/// These have no timestamps of their own, so `record_times` cannot show their loss.
fn has_lost_text(again: &Turn, old: &Turn, read: &History) -> bool {
    let is_notice = |part: &&ResponsePart| matches!(part, ResponsePart::SystemNotification { .. });
    let trailing_notices =
        |turn: &Turn| (turn.response_parts.iter().rev().take_while(is_notice)).count();
    let mut parts = read.turns.iter().flat_map(|it| &it.response_parts);
    let is_truncated = !read.is_continued
        && read.turns.last().is_some_and(|last| last.id == old.id)
        && trailing_notices(again) < trailing_notices(old)
        && !parts.any(|part| Some(part) == old.response_parts.last());
    is_truncated || again.message.is_empty() && !old.message.is_empty()
}

/// A copy of `old` without the parts that the new reader has moved into new, later turns.
fn without_split_parts(old: &StoredTurn, read: &History, stored: &[StoredTurn]) -> StoredTurn {
    let mut kept = old.clone();
    let mut turns = read.turns.iter().skip_while(|it| it.id != old.turn.id);
    if let Some(again) = turns.next().filter(|_| !old.recorded) {
        let is_new = |turn: &&Turn| stored.iter().all(|it| it.turn.id != turn.id);
        let split: Vec<_> = turns.take_while(is_new).collect();
        let has =
            |turn: &Turn, part: &_| turn.response_parts.iter().any(|it| is_same_part(it, part));
        (kept.turn.response_parts)
            .retain(|part| has(again, part) || !split.iter().any(|turn| has(turn, part)));
    }
    kept
}

fn digest(text: &str) -> u64 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(text)
}

fn answer_text(part: &ResponsePart) -> Option<&String> {
    match part {
        ResponsePart::Markdown { content, .. } | ResponsePart::Reasoning { content, .. } => {
            Some(content)
        }
        ResponsePart::Error { error, .. } => Some(&error.message),
        ResponsePart::ToolCall { .. } | ResponsePart::SystemNotification { .. } => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Message, ToolCall, ToolContent, TurnId, TurnState};

    /// A turn for each word, such as `1ask>a,b`: its id and time, its prompt and its replies.
    fn history(words: &str) -> History {
        let turn = |word: &str| {
            let (prompt, replies) = word[1..].split_once('>').unwrap();
            let mut turn = Turn::new(TurnId::new(&word[..1]), Message::user(prompt));
            (replies.split_terminator(',')).for_each(|reply| turn.push_markdown(reply));
            turn.started_at = Some(Timestamp::from_millis(word[..1].parse().unwrap()));
            turn.state = TurnState::Complete;
            turn
        };
        History {
            turns: words.split_whitespace().map(turn).collect(),
            ..History::default()
        }
    }

    fn correct(stored: &[StoredTurn], mut read: History, times: &[i64]) -> Vec<StoredTurn> {
        read.record_times = times.iter().copied().map(Timestamp::from_millis).collect();
        let correction = Correction::of(&Transcript {
            history: read.clone(),
            ..Transcript::default()
        });
        let corrected = correction.apply(&mut read, stored);
        read.merge(&corrected)
    }

    #[test]
    fn a_misread_turn_is_replaced_unless_the_file_has_lost_content() {
        for (old, new, times, expected) in [
            ("1ask+context>a", "1ask>a", &[1][..], "1ask>a"),
            ("1ask>a,b", "1ask>a 2more>b", &[1, 2], "1ask>a 2more>b"),
            ("1ask>a 2result>b", "1ask>a,b", &[1, 2], "1ask>a,b"),
            ("1ask>a 2banner>", "1ask>a", &[1, 2], "1ask>a"),
            ("1ask>a 2cut>", "1ask>a", &[1], "1ask>a 2cut>"),
            ("1ask>a,cut", "1ask>a", &[1], "1ask>a,cut"),
            ("1ask>a 2lost>b", "1ask>a,b", &[1], "1ask>a 2lost>b"),
            ("1x>a 2y>b 3z+>c", "1x>a 3z>c", &[1, 3], "1x>a 2y>b 3z>c"),
            ("1x+>a 2y>b", "1x>a", &[1], "1x>a 2y>b"),
            ("1lost>a 2y>b", "1>a 2y>b", &[1, 2], "1lost>a 2y>b"),
            ("1lost>a 3y>b", "2>a 3y>b", &[2, 3], "1lost>a 3y>b"),
        ] {
            let corrected = correct(&history(old).merge(&[]), history(new), times);
            assert_eq!(corrected, history(expected).merge(&[]), "{old} as {new}");
        }
    }

    #[test]
    fn a_turn_that_is_both_split_and_cut_has_each_part_once() {
        let stored = history("1ask>a,b,cut").merge(&[]);
        let corrected = correct(&stored, history("1ask>a 2more>b"), &[1, 2]);
        let texts = |it: &StoredTurn| -> Vec<_> {
            let texts = it.turn.response_parts.iter().filter_map(answer_text);
            texts.cloned().collect()
        };
        let texts: Vec<_> = corrected.iter().map(texts).collect();
        assert_eq!(texts, [vec!["a", "cut"], vec!["b"]]);
    }

    #[test]
    fn notices_that_were_cut_from_the_end_stay() {
        let mut old = history("1ask>a");
        (old.turns[0].response_parts).push(ResponsePart::notice("! make"));
        let stored = old.merge(&[]);
        assert_eq!(correct(&stored, history("1ask>a"), &[1]), stored);
    }

    #[test]
    fn a_recorded_turn_stays() {
        let stored = StoredTurn::record(history("1ask>a 2host>").turns, &[]);
        assert_eq!(correct(&stored, history("1ask>a"), &[1, 2]), stored);
    }

    #[test]
    fn a_call_that_moves_to_another_turn_keeps_a_result_whose_file_is_gone() {
        let with_result = |words, result: &str| {
            let mut history = history(words);
            let id = ToolCallId::new("call");
            let mut call = ToolCall::running(id, "shell");
            call.content.push(ToolContent::text(result));
            call.complete(true);
            history.turns.last_mut().unwrap().push_tool_call(call);
            history
        };
        let stored = with_result("1ask>a", "The whole output").merge(&[]);
        assert_eq!(
            correct(&stored, with_result("1ask>a 2more>", "Preview"), &[1, 2]),
            with_result("1ask>a 2more>", "The whole output").merge(&[])
        );
    }
}
