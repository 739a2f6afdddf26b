//! A chat's turns as a transcript tells them, and how they join the stored ones.

mod pairing;
mod recorded;
mod reread;

use std::collections::{HashMap, HashSet};

use crate::{Activity, Timestamp, Title, Turn, TurnId, TurnState};

/// A turn as a store holds it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct StoredTurn {
    /// Its place in the chat, from 0. `None` if it was rewound: superseded, but not erased.
    pub position: Option<u32>,
    /// Whether a host wrote it. No import replaces or supersedes such a turn.
    pub recorded: bool,
    /// The turn.
    pub turn: Turn,
}

/// One reading of a chat's transcript. No two of its turns have the same id.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct History {
    /// The conversation as its user last saw it.
    pub turns: Vec<Turn>,
    /// Turns that the transcript still holds, but that were undone.
    pub rewound: Vec<Turn>,
    /// Whether the agent undoes turns by removing them from its file. Stored turns that are
    /// missing from the end then count as rewound, once a new turn has taken their place.
    pub rewinds_by_removal: bool,
    /// The time of the last conversation activity.
    pub last_activity: Option<Timestamp>,
}

impl History {
    /// Whether the transcript holds no turn at all.
    pub fn is_empty(&self) -> bool {
        self.turns.is_empty() && self.rewound.is_empty()
    }

    /// Joins this reading with what is stored, and returns the chat's turns from now on.
    ///
    /// No stored turn is dropped or replaced by a poorer copy, so a transcript that was damaged or
    /// cut short costs nothing that an earlier import saved. A recorded turn stands for its copy
    /// in the transcript, whatever their ids.
    pub fn merge(mut self, stored: &[StoredTurn]) -> Vec<StoredTurn> {
        self.keep_provisional_ids(stored);
        self.recognise_recorded(stored);
        let before_gaps = self.before_gaps(stored);
        let (mut current, mut superseded) = self.place_missing(stored);
        let known: HashMap<_, _> = stored.iter().map(|it| (&it.turn.id, it)).collect();
        for turns in [&mut current, &mut superseded] {
            let mut next_is_new = false;
            for turn in turns.iter_mut().rev() {
                let kept = known.get(&turn.id);
                match kept {
                    Some(kept) if kept.recorded => recorded::replace(turn, kept.turn.clone()),
                    Some(kept) if before_gaps.contains(&turn.id) => turn.clone_from(&kept.turn),
                    Some(kept) => reread::join(turn, &kept.turn, next_is_new),
                    None => {}
                }
                next_is_new = kept.is_none();
            }
        }
        let followed = current.iter_mut().rev().skip(1);
        followed.chain(&mut superseded).for_each(Turn::close);

        let current = current.into_iter().zip((0..).map(Some));
        let superseded = superseded.into_iter().map(|turn| (turn, None));
        let turns = current.chain(superseded);
        let store = |(turn, position): (Turn, _)| StoredTurn {
            position,
            recorded: known.get(&turn.id).is_some_and(|it| it.recorded),
            turn,
        };
        turns.map(store).collect()
    }

    /// The stored turns whose successor this reading lacks. If damage took that one's prompt, its
    /// answer now reads as a part of theirs.
    fn before_gaps<'a>(&self, stored: &'a [StoredTurn]) -> HashSet<&'a TurnId> {
        let read: HashSet<_> = self
            .turns
            .iter()
            .chain(&self.rewound)
            .map(|it| &it.id)
            .collect();
        let is_lost =
            |it: &StoredTurn| it.position.is_some() && !it.recorded && !read.contains(&it.turn.id);
        let pairs = stored.windows(2).filter(|pair| is_lost(&pair[1]));
        pairs.map(|pair| &pair[0].turn.id).collect()
    }

    /// A turn that was stored before its agent had named it is known by its place and its prompt,
    /// and keeps the id that it has.
    fn keep_provisional_ids(&mut self, stored: &[StoredTurn]) {
        if !stored.iter().any(|it| it.turn.id.is_provisional()) {
            return;
        }
        let index: HashMap<&TurnId, usize> = stored.iter().map(|it| &it.turn.id).zip(0..).collect();
        let read = self.turns.iter().chain(&self.rewound);
        let mut taken: HashSet<_> = read.map(|it| it.id.clone()).collect();
        let mut next = 0;
        for turn in &mut self.turns {
            if let Some(old) = stored.get(next).filter(|_| !index.contains_key(&turn.id))
                && old.may_be(turn)
                && taken.insert(old.turn.id.clone())
            {
                turn.id.clone_from(&old.turn.id);
            }
            next = index.get(&turn.id).map_or(next, |at| at + 1);
        }
    }

    /// Returns the current and the superseded turns, including the stored ones that this reading
    /// lacks. Each of those stays behind the turn that it followed, and a recorded one also behind
    /// new turns that began before it.
    fn place_missing(self, stored: &[StoredTurn]) -> (Vec<Turn>, Vec<Turn>) {
        let index: HashMap<&TurnId, usize> = self.turns.iter().map(|it| &it.id).zip(0..).collect();
        let rewound: HashSet<&TurnId> = self.rewound.iter().map(|it| &it.id).collect();
        let mut missing_before = vec![Vec::<&StoredTurn>::new(); self.turns.len() + 1];
        let mut superseded = Vec::new();
        let mut slot = 0;
        for kept @ StoredTurn { position, turn, .. } in stored {
            match (index.get(&turn.id), position) {
                (Some(found), Some(_)) => slot = found + 1,
                (Some(_), None) => {}
                (None, _) if rewound.contains(&turn.id) => {}
                (None, Some(_)) => missing_before[slot].push(kept),
                (None, None) => superseded.push(turn.clone()),
            }
        }
        if self.rewinds_by_removal && slot < self.turns.len() {
            let removed = missing_before[slot].extract_if(.., |it| !it.recorded);
            superseded.extend(removed.map(|it| it.turn.clone()));
        }
        superseded.extend(self.rewound);

        let known: HashSet<&TurnId> = stored.iter().map(|it| &it.turn.id).collect();
        let mut read = self.turns.into_iter();
        let (mut current, mut waiting) = (Vec::with_capacity(read.len()), Vec::new());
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
        (current, superseded)
    }
}

impl StoredTurn {
    /// Whether a process was recording the turn when it was last saved.
    pub fn is_live(&self) -> bool {
        self.recorded && self.turn.state == TurnState::InProgress
    }

    /// Those of `merged` that `stored` lacks or has in another form or place.
    pub fn changed(merged: Vec<Self>, stored: &[Self]) -> Vec<Self> {
        let known: HashMap<_, _> = stored.iter().map(|it| (&it.turn.id, it)).collect();
        let is_new = |turn: &Self| known.get(&turn.turn.id).is_none_or(|old| *old != turn);
        merged.into_iter().filter(is_new).collect()
    }

    /// What an imported chat with these turns is doing.
    pub fn activity(turns: &[Self]) -> Activity {
        Activity::after(Self::current(turns).next_back())
    }

    /// The title that a chat with these turns has if nobody names it. A slash command says little
    /// about a conversation, so it serves only if there is no other prompt.
    pub fn automatic_title(turns: &[Self]) -> Option<Title> {
        let is_command = |text: &str| {
            let word = text.split_whitespace().next().unwrap_or_default();
            word.strip_prefix('/').is_some_and(|it| !it.contains('/'))
        };
        let messages = || Self::current(turns).map(|turn| &turn.message);
        let typed = messages().filter(|message| message.origin == crate::MessageOrigin::User);
        let prompts = typed.filter(|message| !is_command(&message.text));
        prompts
            .chain(messages())
            .find_map(|message| Title::from_prompt(&message.text))
    }

    /// Until a prompt is answered, a better copy of it can still arrive.
    fn may_be(&self, read: &Turn) -> bool {
        let old = &self.turn;
        let is_open = old.state == TurnState::InProgress && old.response_parts.is_empty();
        let is_unnamed = old.id.is_provisional() && !self.recorded && self.position.is_some();
        is_unnamed && (is_open || old.message.text == read.message.text)
    }

    fn current(turns: &[Self]) -> impl DoubleEndedIterator<Item = &Turn> {
        let current = turns.iter().filter(|it| it.position.is_some());
        current.map(|it| &it.turn)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::{Message, ResponsePart};

    fn turn(id: char) -> Turn {
        let mut turn = Turn::new(TurnId::new(id), Message::user(id));
        turn.push_markdown("An answer.");
        turn.state = TurnState::Complete;
        turn
    }

    /// One turn for each letter; those after a `/` were rewound.
    fn history(letters: &str) -> History {
        let (current, rewound) = letters.split_once('/').unwrap_or((letters, ""));
        History {
            turns: current.chars().map(turn).collect(),
            rewound: rewound.chars().map(turn).collect(),
            ..History::default()
        }
    }

    fn letters(turns: &[StoredTurn]) -> String {
        let ids = |current| {
            let turns = turns.iter().filter(|it| it.position.is_some() == current);
            turns.map(|it| it.turn.id.as_str()).collect::<String>()
        };
        format!("{}/{}", ids(true), ids(false))
    }

    #[test]
    fn a_lost_prompt_changes_no_stored_turn() {
        let (stored, mut damaged) = (history("abc").merge(&[]), history("ac"));
        damaged.turns[0].push_markdown("The answer to b.");
        damaged.turns[1].message.text.clear();
        assert_eq!(damaged.merge(&stored), stored);
    }

    #[test]
    fn stored_turns_are_never_dropped() {
        for (stored, read, expected) in [
            ("ab", "abc", "abc/"),
            ("abc", "a", "abc/"),
            ("abc", "", "abc/"),
            ("abc", "cd", "abcd/"),
            ("abc", "ac", "abc/"),
            ("ab", "ax", "abx/"),
            ("ab", "x", "abx/"),
            ("c", "abc", "abc/"),
            ("abc", "ax/bc", "ax/bc"),
            ("ax/b", "ax", "ax/b"),
            ("ax/b", "ab/x", "ab/x"),
        ] {
            let merged = history(read).merge(&history(stored).merge(&[]));
            assert_eq!(letters(&merged), expected, "{stored} + {read}");
        }
    }

    #[test]
    fn removal_means_a_rewind_only_once_a_new_turn_follows() {
        for (read, expected) in [("a", "abc/"), ("ax", "ax/bc"), ("x", "x/abc")] {
            let mut read = history(read);
            read.rewinds_by_removal = true;
            assert_eq!(letters(&read.merge(&history("abc").merge(&[]))), expected);
        }
    }

    #[test]
    fn a_hosts_turn_is_neither_replaced_nor_rewound() {
        let mut stored = history("abc").merge(&[]);
        (stored[0].recorded, stored[2].recorded) = (true, true);
        let mut read = history("ax");
        read.rewinds_by_removal = true;
        read.turns[0].push_markdown("More");
        let merged = read.merge(&stored);
        assert_eq!((letters(&merged), &merged[0]), ("acx/b".into(), &stored[0]));
    }

    #[test]
    fn a_turn_that_is_named_later_is_not_stored_twice() {
        let mut unnamed = history("ab");
        for (turn, n) in unnamed.turns.iter_mut().zip(1..) {
            turn.id = TurnId::provisional(n);
        }
        let stored = unnamed.merge(&[]);
        let merged = history("abc").merge(&stored);
        assert_eq!((merged.len(), &merged[..2]), (3, &stored[..]));
        assert_eq!(history("abc").merge(&merged), merged);
        assert_eq!(history("x").merge(&stored).len(), 3);
    }

    #[test]
    fn a_turn_grows_but_never_shrinks() {
        let mut partial = history("a");
        partial.turns[0].response_parts.clear();
        partial.turns[0].state = TurnState::InProgress;
        let whole = history("a").merge(&[]);

        assert_eq!(history("a").merge(&partial.clone().merge(&[])), whole);
        assert_eq!(partial.merge(&whole), whole);
    }

    #[test]
    fn a_notice_is_kept_unless_it_may_have_become_the_next_turn() {
        let mut noticed = history("a");
        let content = "/review".to_owned();
        (noticed.turns[0].response_parts).push(ResponsePart::SystemNotification { content });
        let stored = noticed.merge(&[]);
        assert_eq!(history("a").merge(&stored), stored);
        assert_eq!(history("ab").merge(&stored), history("ab").merge(&[]));
    }

    #[test]
    fn a_turn_without_an_end_is_cancelled_once_another_follows() {
        let mut read = history("ab");
        for turn in &mut read.turns {
            turn.state = TurnState::InProgress;
        }
        let states: Vec<_> = read.merge(&[]).iter().map(|it| it.turn.state).collect();
        assert_eq!(states, [TurnState::Cancelled, TurnState::InProgress]);
    }

    #[test]
    fn only_new_and_altered_turns_count_as_changed() {
        let stored = history("ab").merge(&[]);
        let merged = history("ac/b").merge(&stored);
        assert_eq!(letters(&StoredTurn::changed(merged, &stored)), "c/b");
    }

    #[test]
    fn a_slash_command_is_the_title_of_last_resort() {
        let title = |prompts: &[&str]| {
            let mut read = history(&"abc"[..prompts.len()]);
            for (turn, prompt) in read.turns.iter_mut().zip(prompts) {
                turn.message = Message::user(*prompt);
            }
            StoredTurn::automatic_title(&read.merge(&[])).unwrap()
        };
        assert_eq!(title(&["/init", "", "Fix it"]).as_str(), "Fix it");
        assert_eq!(title(&["/srv/a fails", "Why?"]).as_str(), "/srv/a fails");
        assert_eq!(title(&["/review 7"]).as_str(), "/review 7");
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn any_readings_keep_each_turn_once_and_a_repeat_changes_nothing(
            readings in prop::collection::vec(
                prop::sample::subsequence(vec!['a', 'b', 'c', 'd', 'e', '/'], 0..=6).prop_shuffle(),
                1..5,
            ),
            rewinds_by_removal: bool,
        ) {
            let (mut stored, mut seen) = (Vec::new(), HashSet::from(['/']));
            for reading in readings {
                let read = History { rewinds_by_removal, ..history(&String::from_iter(&reading)) };
                stored = read.clone().merge(&stored);
                seen.extend(reading);
                prop_assert_eq!(letters(&stored).len(), seen.len());
                prop_assert_eq!(StoredTurn::changed(read.merge(&stored), &stored), []);
            }
        }
    }
}
