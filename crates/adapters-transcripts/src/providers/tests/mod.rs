//! Generated sessions of every agent that writes a log, imported repeatedly as they grow.

mod agents;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use chatalog_domain::{ChatId, History, Metadata, Spawn, StoredTurn, Title};
use chatalog_ports::Reading;
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;

use crate::incremental::reader_state;
use crate::problems::ReadProblems;
use crate::scan::environment::Environment;
use crate::source::{self, Format};
use crate::testing::Home;
use agents::{Agent, Script, Step};

/// What an import keeps of a session.
#[derive(Debug, Default, PartialEq)]
struct Store {
    metadata: Metadata,
    chats: BTreeMap<ChatId, Chat>,
}

#[derive(Debug, Default, PartialEq)]
struct Chat {
    title: Option<Title>,
    spawn: Option<Spawn>,
    turns: Vec<StoredTurn>,
}

#[derive(Default)]
struct Importer {
    store: Store,
    reader_state: String,
    tails: usize,
}

impl Importer {
    fn import(&mut self, format: &impl Format, uses_bookmark: bool) {
        let mut sessions = format.discover(&[], &mut ReadProblems::default());
        sessions.retain(|(id, _)| id == agents::SESSION);
        let Some((_, source_files)) = sessions.pop() else {
            return;
        };
        let bookmark = reader_state::split(&self.reader_state)
            .1
            .filter(|_| uses_bookmark);
        let tail = bookmark.and_then(|it| source::read_tail(&source_files, it));
        let stored = &self.store.chat(ChatId::default_chat()).turns;
        let tail = tail.filter(|it| it.transcript.history.continues(stored));
        self.tails += usize::from(tail.is_some());
        let reading = tail.unwrap_or_else(|| source::read(&source_files).unwrap());
        self.reader_state.clone_from(&reading.reader_state);
        self.store.take(reading);
    }
}

impl Store {
    fn chat(&mut self, id: ChatId) -> &mut Chat {
        self.chats.entry(id).or_default()
    }

    fn take(&mut self, Reading { mut transcript, .. }: Reading) {
        transcript.link_subagents(&"agent:/s".parse().unwrap());
        self.metadata.update(transcript.metadata);
        self.chat(ChatId::default_chat()).merge(transcript.history);
        for subagent in transcript.subagents {
            let chat = self.chat(subagent.chat);
            chat.title = subagent.title.or(chat.title.take());
            chat.spawn = subagent.spawn.or(chat.spawn.take());
            chat.merge(subagent.history);
        }
    }
}

impl Chat {
    fn merge(&mut self, history: History) {
        self.turns = history.merge(&self.turns);
        // Superseded turns have no order.
        (self.turns).sort_by_key(|it| (it.position.unwrap_or(u32::MAX), it.turn.id.clone()));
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
        for (name, content) in script.files_after(cut) {
            if fs::read(home.root().join(name)).ok().as_ref() != Some(&content) {
                home.write(name, content);
            }
        }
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
    ];
    assert_eq!(tails, [7; 4]);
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

#[test]
fn a_variable_moves_one_provider_and_an_empty_one_none() {
    let environment = |set: (&str, &str)| {
        let value = |name: &str| Some(if name == set.0 { set.1 } else { "" }.into());
        Environment::new(Path::new("/home"), value)
    };
    let codex = super::codex::Codex::locate(&environment(("CODEX_HOME", "/codex")));
    assert_eq!(
        [codex.root, codex.databases],
        ["/codex"; 2].map(PathBuf::from)
    );
    let gemini = |set| super::gemini::Gemini::locate(&environment(set));
    assert_eq!(
        gemini(("CODEX_HOME", "/codex")).root,
        Path::new("/home/.gemini")
    );
    let sandbox = gemini(("GEMINI_CLI_HOME", "/other")).sandbox_root;
    assert_eq!(sandbox, Some("/other/.cache/.gemini".into()));

    for (value, expected) in [
        ("work.db", Some("/home/.local/share/opencode/work.db")),
        ("/srv/work.db", Some("/srv/work.db")),
        (":memory:", None),
    ] {
        let opencode = super::opencode::OpenCode::locate(&environment(("OPENCODE_DB", value)));
        assert_eq!(opencode.database, expected.map(PathBuf::from));
    }
}
