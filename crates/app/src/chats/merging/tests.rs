//! Merging in windows must give the same chat as merging at once.

use chatalog_domain::{Message, Spilled, Timestamp, Transcript, Turn, TurnId, TurnState};
use chatalog_ports::testing::{self, MemoryStore};
use futures_util::FutureExt;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::Error;

fn merger<'a>(chat_store: &'a dyn ChatStore, correction: Option<&'a Correction>) -> Merger<'a> {
    Merger {
        chat_store,
        spill: None,
        correction,
        latest_plausible: testing::now().latest_plausible(),
    }
}

/// The chat after merging `history` window by window, and the number of windows.
async fn in_windows(
    store: &MemoryStore,
    history: History,
    correction: Option<&Correction>,
) -> (StoredChat, usize) {
    let chats = store.storage().chats;
    let merging = merger(&*chats, correction).whole(store.chat("a").record, history);
    let (mut merge, mut edits) = (merging.await.unwrap(), Vec::new());
    // A default chat's edits are not visible before all are made.
    while !merge.is_finished() {
        edits.push(merge.next_edit().await.unwrap());
    }
    let windows = edits.len();
    for edit in edits {
        store.edit("a", edit);
        let positions: Vec<_> = store
            .chat("a")
            .turns
            .iter()
            .filter_map(|it| it.position)
            .collect();
        assert!(positions.is_sorted_by(|a, b| a < b), "{positions:?}");
    }
    store.put_chat(merge.record);
    (sorted(store.chat("a")), windows)
}

fn at_once(stored: &StoredChat, history: History, correction: Option<&Correction>) -> StoredChat {
    let (record, edit, _) = history::update(stored, history, correction);
    let store = MemoryStore::with(&[testing::record("claude:/a", "")]);
    store.put_turns("a", stored.turns.clone());
    store.edit("a", edit);
    sorted(StoredChat {
        record,
        ..store.chat("a")
    })
}

/// Rewound turns have no order.
fn sorted(mut chat: StoredChat) -> StoredChat {
    chat.turns
        .sort_by_key(|it| (it.position.unwrap_or(u32::MAX), it.turn.id.clone()));
    chat
}

fn turn(number: i64, replies: usize) -> Turn {
    let prompt = if number < 4 {
        format!("/run {number}")
    } else {
        format!("Prompt {number}")
    };
    let mut turn = Turn::new(TurnId::new(number.to_string()), Message::user(prompt));
    (0..replies).for_each(|at| turn.push_markdown(format!("{number} {at:3000}")));
    turn.state = if replies == 2 {
        TurnState::Complete
    } else {
        TurnState::InProgress
    };
    (turn.started_at, turn.duration) = (Some(Timestamp::from_millis(number * 100_000)), Some(9));
    turn
}

prop_compose! {
    /// Turns that may be lost, rewound, out of order, or still without their ids.
    fn reading()(
        turns in prop::collection::vec((0..3_usize, 0..16_u8), 0..14),
        rewinds_by_removal: bool,
    ) -> History {
        let mut history = History { rewinds_by_removal, ..History::default() };
        for ((replies, fate), number) in turns.into_iter().zip(0..) {
            let turn = turn(number, replies);
            history.record_times.extend(turn.started_at);
            match fate {
                0 | 1 => {}
                2 | 3 => history.rewound.push(turn),
                4 => history.turns.insert(history.turns.len() / 2, turn),
                5 => history.turns.push(renamed(turn, TurnId::provisional(number))),
                _ => history.turns.push(turn),
            }
        }
        history
    }
}

fn renamed(mut turn: Turn, id: TurnId) -> Turn {
    turn.id = id;
    turn
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 256,
        rng_seed: RngSeed::Fixed(19),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn windows_give_the_same_chat_as_one_merge(
        readings in prop::collection::vec((reading(), prop::bool::weighted(0.3)), 1..4),
        recorded in prop::option::weighted(0.3, 0..14_i64),
    ) {
        let store = MemoryStore::with(&[testing::record("claude:/a", "")]);
        let recorded = recorded.map(|number| renamed(turn(number, 2), TurnId::new("recorded")));
        store.put_turns("a", StoredTurn::record(Vec::from_iter(recorded), &[]));
        for (history, corrects) in readings {
            let transcript = Transcript { history, ..Transcript::default() };
            let correction = corrects.then(|| Correction::of(&transcript));
            let expected = at_once(&store.chat("a"), transcript.history.clone(), correction.as_ref());
            let merging = in_windows(&store, transcript.history, correction.as_ref());
            let outline = |chat: &StoredChat| -> Vec<_> {
                chat.turns.iter().map(|it| (it.turn.id.to_string(), it.position, it.turn.response_parts.len(), it.turn.state)).collect()
            };
            let (chat, _) = merging.now_or_never().unwrap();
            prop_assert_eq!(outline(&chat), outline(&expected));
            prop_assert_eq!(&chat.record, &expected.record);
            prop_assert!(chat == expected);
        }
    }
}

#[tokio::test]
async fn a_long_history_is_divided_whether_it_is_new_stored_or_rewound() {
    let store = MemoryStore::with(&[testing::record("claude:/a", "")]);
    let turns = |numbers: std::ops::Range<i64>| numbers.map(|it| turn(it, 2)).collect();
    let history = History {
        turns: turns(0..20),
        rewound: turns(20..30),
        ..History::default()
    };
    for _ in 0..2 {
        let (chat, windows) = in_windows(&store, history.clone(), None).await;
        assert_eq!((chat.turns.len(), windows), (30, 15));
    }
}

#[tokio::test]
async fn a_window_that_cannot_fit_in_memory_is_an_error() {
    let store = MemoryStore::with(&[testing::record("claude:/a", "")]);
    let (chats, mut history) = (store.storage().chats, testing::history(&["one"]));
    let place = Spilled {
        offset: 0,
        bytes: usize::MAX / 8,
    };
    history.spilled.insert(TurnId::new("one"), place);
    let mut merge = merger(&*chats, None).new_chat(store.chat("a").record, history);
    let error = merge.next_edit().await.unwrap_err();
    assert!(matches!(error, Error::Store(it) if it.kind() == StoreErrorKind::OutOfMemory));
}
