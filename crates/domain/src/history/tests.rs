use std::collections::HashSet;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::{Message, ResponsePart, TurnId};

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
    let stored = history("abc").merge(&[]);
    let mut damaged = history("ac");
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
    (noticed.turns[0].response_parts).push(ResponsePart::notice("/review"));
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
        StoredTurn::automatic_title(&read.merge(&[])).unwrap().1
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
        let mut stored = Vec::new();
        let mut seen = HashSet::from(['/']);
        for reading in readings {
            let read = History { rewinds_by_removal, ..history(&String::from_iter(&reading)) };
            stored = read.clone().merge(&stored);
            seen.extend(reading);
            prop_assert_eq!(letters(&stored).len(), seen.len());
            prop_assert_eq!(StoredTurn::changed(read.merge(&stored), &stored), []);
        }
    }
}

#[test]
fn a_title_leaves_out_the_line_that_names_a_sender() {
    let prompt = "[Message from another agent]\n\nFix it";
    let turns = StoredTurn::record(vec![Turn::exchange(TurnId::new("1"), prompt, "Ok")], &[]);
    assert_eq!(
        StoredTurn::automatic_title(&turns).map(|it| it.1),
        Title::from_prompt("Fix it")
    );
}
