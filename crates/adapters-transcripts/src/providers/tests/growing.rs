//! Generated sessions of every agent that writes a log, imported repeatedly as they grow.

use std::fs;

use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;

use super::agents::{self, Agent, Script, Step};
use super::importer::Importer;
use crate::testing::Home;

/// Writes the first `bytes` of the script. A file that is the same as before keeps its time.
fn write_until(home: &Home, script: &Script, bytes: usize) {
    for (name, content) in script.files_after(bytes) {
        if fs::read(home.root().join(name)).ok().as_ref() != Some(&content) {
            home.write(name, content);
        }
    }
}

/// Imports the script at each byte offset in `cuts`, and at its end. Returns how many of the
/// imports read only a tail.
fn check<A: Agent>(steps: &[Step], cuts: impl Fn(&Script) -> Vec<usize>) -> usize {
    let home = Home::new();
    let script = Script::of::<A>(steps);
    let format = A::format(home.root());
    let (mut by_tails, mut by_wholes) = (Importer::default(), Importer::default());
    let mut cuts = cuts(&script);
    cuts.sort_unstable();
    for cut in cuts.into_iter().chain([usize::MAX]) {
        write_until(&home, &script, cut);
        by_tails.import(&format, true);
        by_wholes.import(&format, false);
        assert_eq!(by_tails.store, by_wholes.store, "{}", A::MAIN);
    }
    let mut at_once = Importer::default();
    at_once.import(&format, false);
    assert_eq!(by_tails.store, at_once.store, "{}", A::MAIN);
    by_tails.tails
}

fn step() -> impl Strategy<Value = Step> {
    let earlier = || 0..4_usize;
    prop_oneof![
        8 => Just(Step::Exchange),
        2 => Just(Step::Prompt),
        3 => Just(Step::Edit),
        4 => Just(Step::Work),
        2 => Just(Step::Call),
        2 => earlier().prop_map(Step::Result),
        2 => Just(Step::Spawn),
        2 => earlier().prop_map(Step::SubagentSpeaks),
        2 => earlier().prop_map(Step::Rewind),
        1 => Just(Step::Compact),
        1 => Just(Step::Rename),
        1 => Just(Step::Restart),
        1 => (0..30_usize).prop_map(Step::Repeat),
        1 => Just(Step::Garbage),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 48,
        rng_seed: RngSeed::Fixed(8),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_sequence_of_partial_imports_ends_like_one_whole_import(
        steps in prop::collection::vec(step(), 1..16),
        cuts in prop::collection::vec(any::<Index>(), 1..10),
    ) {
        let cuts = |script: &Script| cuts.iter().map(|it| it.index(script.len())).collect();
        check::<agents::Claude>(&steps, cuts);
        check::<agents::Codex>(&steps, cuts);
        check::<agents::Copilot>(&steps, cuts);
        check::<agents::Gemini>(&steps, cuts);
        check::<agents::Kimi>(&steps, cuts);
        check::<agents::Pi>(&steps, cuts);
        check::<agents::Qwen>(&steps, cuts);
    }
}

#[test]
fn a_session_that_only_grows_is_never_read_whole_again() {
    use Step::{Edit, Exchange, Spawn};
    let steps = [
        Exchange, Exchange, Edit, Spawn, Exchange, Edit, Spawn, Exchange,
    ];
    let cuts = |script: &Script| script.ends_of_steps[1..].to_vec();
    let tails = [
        check::<agents::Claude>(&steps, cuts),
        check::<agents::Codex>(&steps, cuts),
        check::<agents::Copilot>(&steps, cuts),
        check::<agents::Gemini>(&steps, cuts),
        check::<agents::Kimi>(&steps, cuts),
        check::<agents::Pi>(&steps, cuts),
        check::<agents::Qwen>(&steps, cuts),
    ];
    assert_eq!(tails, [7; 7]);
}

#[test]
fn a_long_turn_is_read_from_its_last_call_and_an_earlier_subagent_without_its_parent() {
    use Step::{Exchange, Spawn, SubagentSpeaks, Work};
    fn parts_read<A: Agent>() -> Vec<(usize, usize)> {
        let (home, script) = (
            Home::new(),
            Script::of::<A>(&[Spawn, Exchange, Work, SubagentSpeaks(0)]),
        );
        let mut importer = Importer::default();
        let import = |end: &usize| {
            write_until(&home, &script, *end);
            importer.import(&A::format(home.root()), true);
            importer.last_read
        };
        script.ends_of_steps[2..].iter().map(import).collect()
    }
    // The number of parts in the main chat, and of subagents.
    assert_eq!(parts_read::<agents::Claude>(), [(9, 1), (1, 1)]);
    assert_eq!(parts_read::<agents::Codex>(), [(9, 1), (2, 1)]);
    assert_eq!(parts_read::<agents::Gemini>(), [(9, 1), (1, 1)]);
}

#[test]
fn a_file_that_was_rewritten_is_read_whole() {
    let script = Script::of::<agents::Claude>(&[Step::Exchange; 3]);
    let (name, content) = script.files_after(usize::MAX).pop_first().unwrap();
    let content = String::from_utf8(content).unwrap();
    for (rewritten, tails) in [
        (content.clone() + "\n", 1),
        (content.replacen("Prompt", "Secret", 1) + "\n", 0),
        (content.replacen("Prompt", "Longer prompt", 1), 0),
        (content.trim_end().to_owned(), 0),
    ] {
        let home = Home::new();
        let mut importer = Importer::default();
        for content in [&content, &rewritten] {
            home.write(name, content);
            importer.import(&agents::Claude::format(home.root()), true);
        }
        assert_eq!(importer.tails, tails);
    }
}
