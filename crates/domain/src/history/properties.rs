//! Property tests of merging, over arbitrarily damaged histories.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::{History, StoredTurn};
use crate::{
    ErrorInfo, Message, ResponsePart, Timestamp, ToolCall, ToolCallId, ToolContent, Turn, TurnId,
    TurnState, Usage,
};

/// So few and so short that two turns often share a part, or are equally rich.
const WORDS: &[&str] = &["a", "b", "ab", "a b"];

fn push(turn: &mut Turn, kind: u8, word: &str) {
    match kind {
        0 | 1 => turn.push_markdown(word),
        2 => turn.push_reasoning(word),
        3 => turn.response_parts.push(ResponsePart::notice(word)),
        _ => {
            let mut call = ToolCall::running(ToolCallId::new(&word[..1]), "shell");
            if kind == 4 {
                call.content = vec![ToolContent::text(word)];
                call.complete(true);
            }
            turn.push_tool_call(call);
        }
    }
}

prop_compose! {
    fn turn()(
        prompt in prop::sample::select(&["", "Go", "Stop"][..]),
        parts in prop::collection::vec((0..6_u8, prop::sample::select(WORDS)), 0..4),
        state in 0..4_u8,
        duration in prop::option::of(0..3_u64),
        input_tokens in prop::option::of(0..2_u64),
    ) -> Turn {
        let mut turn = Turn::new(TurnId::new("t"), Message::user(prompt));
        for (kind, word) in parts {
            push(&mut turn, kind, word);
        }
        match state {
            0 => turn.state = TurnState::Complete,
            1 => turn.fail(ErrorInfo::new("api", "")),
            _ => {}
        }
        turn.usage = input_tokens.map(|input_tokens| Usage { input_tokens, ..Usage::default() });
        (turn.started_at, turn.duration) = (Some(Timestamp::from_millis(0)), duration);
        turn
    }
}

prop_compose! {
    /// Up to four turns, each of which may be lost, rewound or still without its id.
    fn reading()(
        turns in prop::collection::vec((turn(), 0..8_u8), 0..=4),
        rewinds_by_removal: bool,
    ) -> History {
        let mut history = History { rewinds_by_removal, ..History::default() };
        for ((mut turn, fate), n) in turns.into_iter().zip(0..) {
            turn.id = if fate == 0 { TurnId::provisional(n) } else { TurnId::new(n.to_string()) };
            match fate {
                1 | 2 => {}
                3 => history.rewound.push(turn),
                _ => history.turns.push(turn),
            }
        }
        history
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 4096,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn reading_again_changes_nothing(readings in prop::collection::vec(reading(), 2..4)) {
        let mut stored = Vec::new();
        for read in readings {
            stored = read.clone().merge(&stored);
            prop_assert_eq!(&read.merge(&stored), &stored);
        }
    }

    #[test]
    fn reading_again_does_not_change_an_interrupted_recording(
        mut recorded in turn(),
        copies in prop::collection::vec(turn(), 1..4),
    ) {
        recorded.fail(ErrorInfo::new("processDied", ""));
        recorded.close();
        let mut stored = StoredTurn::record(vec![recorded], &[]);
        for copy in copies {
            let read = History { turns: vec![copy], ..History::default() };
            stored = read.clone().merge(&stored);
            prop_assert!(!stored[0].is_live());
            prop_assert_eq!(&read.merge(&stored), &stored);
        }
    }
}
