//! Generated sessions of every agent that writes a log, imported repeatedly as they grow.

mod agents;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use chatalog_domain::{ChatId, History, Metadata, Spawn, StoredTurn, Title, TurnEntry};
use chatalog_ports::Reading;
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;

use crate::format::Format;
use crate::incremental::reader_state;
use crate::problems::ReadProblems;
use crate::scan::environment::Environment;
use crate::testing::{Home, read};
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
    /// How many parts of the main chat, and how many subagents, the latest import has read.
    last_read: (usize, usize),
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
        let tail = bookmark.and_then(|it| read(&source_files, Some(it)));
        let chat = self.store.chat(ChatId::default_chat());
        let count = |it: &Reading| {
            let turns = it.transcript.history.turns.iter();
            (
                turns.map(|it| it.response_parts.len()).sum(),
                it.transcript.subagents.len(),
            )
        };
        // An import would go on to read the whole of the mentioned session, which is this one.
        let tail = tail.filter(|it| it.mentions.is_empty());
        let in_tail = tail.as_ref().map(count);
        let tail = tail.and_then(|it| chat.with_whole_first_turn(it));
        self.tails += usize::from(tail.is_some());
        let in_tail = in_tail.filter(|_| tail.is_some());
        let reading = tail.unwrap_or_else(|| read(&source_files, None).unwrap());
        self.last_read = in_tail.unwrap_or(count(&reading));
        self.reader_state.clone_from(&reading.reader_state);
        self.store.take(reading);
    }
}

impl Store {
    fn chat(&mut self, id: ChatId) -> &mut Chat {
        self.chats.entry(id).or_default()
    }

    fn take(&mut self, Reading { mut transcript, .. }: Reading) {
        let mut links = transcript.subagent_links(&"agent:/s".parse().unwrap());
        let subagents = transcript
            .subagents
            .iter_mut()
            .map(|it| (it.chat.clone(), &mut it.history));
        for (chat, history) in subagents.chain([(ChatId::default_chat(), &mut transcript.history)])
        {
            links.remove(&chat).unwrap_or_default().add_to(history);
        }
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
    /// The tail with the stored parts before its checkpoint, or `None` if it does not continue the chat.
    fn with_whole_first_turn(&self, mut tail: Reading) -> Option<Reading> {
        let history = &mut tail.transcript.history;
        let own = self
            .turns
            .iter()
            .filter(|it| history.all_turns().any(|turn| turn.id == it.turn.id));
        let position = history.position_in(&own.map(TurnEntry::of).collect::<Vec<_>>())?;
        let (stored, earlier) = (
            &self.turns[position as usize].turn,
            std::mem::take(&mut history.start).part as usize,
        );
        if earlier > 0 {
            history
                .starts_like(&stored.without_first_parts(earlier))
                .then_some(())?;
            let first = &mut history.turns[0];
            first
                .response_parts
                .splice(..0, stored.response_parts[..earlier].to_vec());
            first.number_parts_after(0);
        }
        Some(tail)
    }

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
            for (name, content) in script.files_after(*end) {
                if fs::read(home.root().join(name)).ok().as_ref() != Some(&content) {
                    home.write(name, content);
                }
            }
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

#[test]
fn each_variable_of_an_agent_moves_where_it_looks() {
    use super::{cline, crush, droid, kilo, kimi, pi, qwen, vibe};
    fn root<F: Format>(variable: &str) -> PathBuf {
        let environment = Environment::new(Path::new("/home"), |name| {
            (name == variable).then(|| "/set".into())
        });
        F::locate(&environment).root().to_owned()
    }
    for (found, expected) in [
        (root::<cline::Cline>("CLINE_DIR"), "/set/data/sessions"),
        (root::<cline::Cline>("CLINE_DATA_DIR"), "/set/sessions"),
        (root::<cline::Cline>("CLINE_SESSION_DATA_DIR"), "/set"),
        (root::<crush::Crush>("CRUSH_GLOBAL_DATA"), "/set"),
        (root::<crush::Crush>("XDG_DATA_HOME"), "/set/crush"),
        (
            root::<droid::Droid>("FACTORY_HOME_OVERRIDE"),
            "/set/.factory/sessions",
        ),
        (root::<kilo::Kilo>("XDG_DATA_HOME"), "/set/kilo"),
        (root::<kimi::Kimi>("KIMI_CODE_HOME"), "/set"),
        (root::<pi::Pi>("PI_CODING_AGENT_DIR"), "/set/sessions"),
        (root::<pi::Pi>("PI_CODING_AGENT_SESSION_DIR"), "/set"),
        (root::<qwen::Qwen>("QWEN_HOME"), "/set/projects"),
        (root::<qwen::Qwen>("QWEN_RUNTIME_DIR"), "/set/projects"),
        (root::<vibe::Vibe>("VIBE_HOME"), "/set/logs/session"),
    ] {
        assert_eq!(found, Path::new(expected));
    }
}
