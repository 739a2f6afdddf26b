//! Reading the rollouts of one Codex session.

use std::collections::HashSet;
use std::iter;
use std::path::Path;
use std::sync::Arc;

use chatalog_domain::{History, Problem, TitleSource, Transcript, Turn, TurnId};

use super::header::Header;
use super::resume::ResumeState;
use super::rollout::{ParsedChat, Rollout};
use crate::build::ChildChat;
use crate::digest::digest;
use crate::format::{Parsed, SourceFiles};
use crate::incremental::reader_state::{self, HeaderCache};
use crate::incremental::{IncrementalRead, Log};
use crate::originals::{Base, Originals};
use crate::parse::copies::Copies;
use crate::parse::lines;
use crate::problems::ReadProblems;
use crate::problems::verdict::{Rule, Verdict};
use crate::providers::vocabularies::VOCABULARIES;
use crate::scan::files::SourceFile;
use crate::spill::Spill;

pub(super) const SESSIONS: &str = "sessions";
pub(super) const ARCHIVE: &str = "archived_sessions";

#[derive(Hash)]
pub(crate) enum CodexFiles {
    Session(SessionFiles),
    /// A damaged index. Treating it as a source makes the import report the damage once and not
    /// every time.
    DamagedIndex(SourceFile),
}

#[derive(Hash)]
pub(crate) struct SessionFiles {
    /// The session's main thread or, if that is missing, the first subagent's thread.
    first: Thread,
    has_main: bool,
    subagents: Vec<Thread>,
    name: Option<String>,
}

#[derive(Hash)]
pub(super) struct Thread {
    pub(super) current: FileChain,
    /// The thread's files from before each revert.
    pub(super) reverted: Vec<FileChain>,
}

/// A rollout file, and the files whose prefixes it builds on, latest first.
pub(super) struct FileChain {
    pub(super) file: Arc<RolloutFile>,
    pub(super) bases: Vec<Arc<RolloutFile>>,
}

#[derive(Hash)]
pub(super) struct RolloutFile {
    pub(super) id: String,
    pub(super) archived: bool,
    pub(super) file: SourceFile,
    pub(super) copies: Copies,
    pub(super) header: Header,
}

/// Hashes only the length of each base's referenced prefix, because the base file can keep growing.
impl std::hash::Hash for FileChain {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.file.hash(state);
        for (base, dependent) in iter::zip(&self.bases, iter::once(&self.file).chain(&self.bases)) {
            let end = dependent.header.base.as_ref().and_then(|it| it.end_offset);
            end.map(|end| end.min(base.file.size)).hash(state);
        }
    }
}

impl SourceFiles for CodexFiles {
    type State = ResumeState;

    const READER_VERSION: u32 = 5;

    fn path(&self) -> &Path {
        match self {
            Self::Session(session) => &session.first.current.file.file.path,
            Self::DamagedIndex(file) => &file.path,
        }
    }

    fn is_partial(&self) -> bool {
        matches!(self, Self::Session(session) if !session.has_main)
    }

    fn originals(&self, originals: &mut Originals<'_>) {
        let Self::Session(session) = self else { return };
        session.first.originals(session.has_main, originals);
        for thread in &session.subagents {
            if originals.wants_subagent(thread.id()) {
                thread.originals(false, originals);
            }
        }
    }

    fn log(&self) -> Option<Log<'_>> {
        match self {
            Self::Session(session) => session.log(),
            Self::DamagedIndex(_) => None,
        }
    }

    fn read(
        &self,
        incremental: &mut IncrementalRead<ResumeState>,
        problems: &mut ReadProblems,
    ) -> Result<Parsed, Problem> {
        match self {
            Self::Session(session) => session.read(incremental, problems),
            Self::DamagedIndex(file) => {
                lines::read(file, problems, |_, _| Verdict::Used).map(|()| Parsed::default())
            }
        }
    }
}

impl SessionFiles {
    pub(super) fn new(id: &str, mut threads: Vec<Thread>, name: Option<String>) -> Option<Self> {
        let main = threads.iter().position(|thread| thread.id() == id);
        let first = (!threads.is_empty()).then(|| threads.remove(main.unwrap_or(0)))?;
        Some(Self {
            first,
            has_main: main.is_some(),
            subagents: threads,
            name,
        })
    }

    fn reader_state(&self) -> String {
        let mut headers = HeaderCache::default();
        for thread in iter::once(&self.first).chain(&self.subagents) {
            for chain in iter::once(&thread.current).chain(&thread.reverted) {
                headers.insert(&chain.file.file, &chain.file.header);
            }
        }
        reader_state::encode(&headers)
    }

    fn log(&self) -> Option<Log<'_>> {
        let Thread { current, reverted } = &self.first;
        let earlier = digest(&(current.bases.len(), reverted));
        self.has_main.then_some((&current.file.file, earlier))
    }

    fn read(
        &self,
        incremental: &mut IncrementalRead<ResumeState>,
        problems: &mut ReadProblems,
    ) -> Result<Parsed, Problem> {
        let file = &self.first.current.file.file;
        // A housekeeping thread with a parent is read as a subagent of that parent instead.
        if self.has_main
            && self.first.current.file.header.is_housekeeping
            && self.subagents.is_empty()
        {
            problems.leave_out_file(&file.path, Rule::Housekeeping);
            return Ok(Parsed {
                transcript: Transcript {
                    is_housekeeping: true,
                    ..Transcript::default()
                },
                reader_state: self.reader_state(),
                ..Parsed::default()
            });
        }
        let main = self
            .has_main
            .then(|| self.first.read(incremental, problems));
        let ParsedChat {
            mut facts,
            history,
            mut spawns,
            ..
        } = main.transpose()?.unwrap_or_default();
        facts.archived = self.has_main.then_some(self.first.current.file.archived);
        facts.title = (self.name.clone().map(|name| (name, TitleSource::User))).or(facts.title);

        let orphan = (!self.has_main).then_some(&self.first);
        let mut threads = Vec::new();
        for thread in orphan.into_iter().chain(&self.subagents) {
            if incremental.skips_subagent(thread.id(), thread) {
                continue;
            }
            match thread.read(&mut incremental.of_other_file(), problems) {
                Ok(read) => threads.push((thread, read)),
                Err(problem) => problems.transient(problem),
            }
        }

        // A forked subagent starts with copies of an older thread's turns.
        threads.sort_by_key(|(_, read)| read.facts.started_at);
        let spill = &incremental.spill.clone();
        let has_forks = threads.iter().any(|(_, read)| read.is_fork);
        let mut seen = SeenTurns::default();
        if has_forks {
            seen.add(&history, spill);
        }
        let mut children = Vec::new();
        for (thread, mut read) in threads {
            if incremental.is_tail() && read.is_fork && !read.marks_inherited {
                incremental.require_full_read();
            }
            let path = &thread.current.file.file.path;
            if read.is_fork && seen.remove_from(&mut read.history, spill) {
                problems.leave_out_file(path, Rule::Inherited);
            }
            if has_forks {
                seen.add(&read.history, spill);
            }
            spawns.extend(read.spawns);
            let mut child = ChildChat {
                id: thread.id().to_owned(),
                is_backing: true,
                title: read.agent_name,
                history: read.history,
                path: Some(path.clone()),
                ..ChildChat::default()
            };
            incremental.record_subagent(thread, &mut child, read.facts, &mut facts);
            children.push(child);
        }
        for child in &mut children {
            child.call = spawns.remove(&child.id);
        }

        Ok(Parsed {
            transcript: facts.into_transcript(
                history,
                children,
                VOCABULARIES,
                file,
                spill,
                problems,
            ),
            reader_state: self.reader_state(),
            ..Parsed::default()
        })
    }
}

impl Thread {
    fn id(&self) -> &str {
        &self.current.file.header.thread
    }

    /// The thread's own files, and as much of other threads' files as those build on.
    fn originals(&self, is_main: bool, originals: &mut Originals<'_>) {
        for FileChain { file, bases } in self.reverted.iter().chain([&self.current]) {
            for (base, dependent) in iter::zip(bases, iter::once(file).chain(bases)) {
                if base.header.thread != self.id()
                    && let Some(added) = originals.add(base.base(), &base.file)
                {
                    let end = dependent
                        .header
                        .base
                        .as_ref()
                        .and_then(|it| it.end_offset)
                        .filter(|_| !base.file.is_compressed());
                    added.info.size = end.map_or(base.file.size, |end| end.min(base.file.size));
                    added.info.owner = base.header.thread.parse().ok();
                }
            }
            originals.add_transcript(file.base(), &file.file, is_main);
        }
    }

    /// Turns that exist only in the files from before a revert are kept as rewound turns.
    fn read(
        &self,
        incremental: &mut IncrementalRead<ResumeState>,
        problems: &mut ReadProblems,
    ) -> Result<ParsedChat, Problem> {
        for FileChain { file, .. } in iter::once(&self.current).chain(&self.reverted) {
            file.copies.report(&file.file, problems);
        }
        if incremental.is_tail() {
            return Rollout::new(false, &incremental.spill).finish(
                &self.current.file.file,
                incremental,
                problems,
            );
        }
        let mut read = self.current.read(incremental, problems)?;
        let mut known: HashSet<_> = turn_ids(&read.history).collect();
        for chain in &self.reverted {
            let Ok(old) = chain
                .read(&mut incremental.of_other_file(), problems)
                .map_err(|problem| problems.transient(problem))
            else {
                continue;
            };
            let starts = [read.facts.started_at, old.facts.started_at];
            read.facts.started_at = starts.into_iter().flatten().min();
            let history = &mut read.history;
            history.last_activity = history.last_activity.max(old.history.last_activity);
            let turns = old.history.turns.into_iter().chain(old.history.rewound);
            for turn in turns.filter(|turn| known.insert(turn.id.clone())) {
                let spilled = old.history.spilled.get(&turn.id);
                history
                    .spilled
                    .extend(spilled.map(|it| (turn.id.clone(), *it)));
                history.rewound.push(turn);
            }
            read.spawns.extend(old.spawns);
        }
        Ok(read)
    }
}

impl RolloutFile {
    fn base(&self) -> Option<Base<'_>> {
        Base::below(if self.archived { ARCHIVE } else { SESSIONS }, &self.file)
    }
}

impl FileChain {
    fn read(
        &self,
        incremental: &mut IncrementalRead<ResumeState>,
        problems: &mut ReadProblems,
    ) -> Result<ParsedChat, Problem> {
        let own = &self.file;
        let oldest = self.bases.last().unwrap_or(own);
        if let Some(base) = &oldest.header.base
            && !own.header.is_subagent
        {
            let id = &base.rollout;
            let cause = format!("its earlier turns are in rollout {id}, which was not found");
            problems.damaged(&own.file.path, cause);
        }

        let mut rollout = Rollout::new(own.header.is_subagent, &incremental.spill);
        let dependents: Vec<_> = iter::once(own).chain(&self.bases).collect();
        for (base, dependent) in self.bases.iter().zip(dependents).rev() {
            let read = rollout.read_base(&base.file, dependent.header.base.as_ref(), problems);
            if read != Ok(true) {
                incremental.skip_bookmark();
            }
            match read {
                Ok(true) => {}
                Ok(false) => problems.damaged(
                    &base.file.path,
                    "it ends before the turns that a later rollout builds on",
                ),
                Err(problem) => problems.transient(problem),
            }
        }
        rollout.finish(&own.file, incremental, problems)
    }
}

/// The turns of the threads read so far. A copied turn gets a new time, so a turn without an id is
/// matched by its prompt.
#[derive(Default)]
struct SeenTurns {
    ids: HashSet<TurnId>,
    prompts: HashSet<u64>,
}

impl SeenTurns {
    fn add(&mut self, history: &History, spill: &Spill) {
        self.ids
            .extend(turn_ids(history).filter(|id| !id.is_provisional()));
        let turns = history.all_turns().map(|turn| spill.whole(history, turn));
        self.prompts
            .extend(turns.map(|turn| digest(&turn.message.text)));
    }

    /// Removes the copied turns. Returns whether the history started with any.
    fn remove_from(&self, history: &mut History, spill: &Spill) -> bool {
        let is_copy = |turn: &&Turn| {
            let prompt = || digest(&spill.whole(history, turn).message.text);
            self.ids.contains(&turn.id)
                || turn.id.is_provisional() && self.prompts.contains(&prompt())
        };
        let copies = history.turns.iter().take_while(is_copy).count();
        let rewound = history.rewound.iter().filter(is_copy);
        let rewound: HashSet<_> = rewound.map(|it| it.id.clone()).collect();
        history.turns.drain(..copies);
        history.turns.retain(|turn| !self.ids.contains(&turn.id));
        history.rewound.retain(|turn| !rewound.contains(&turn.id));
        let left: HashSet<_> = turn_ids(history).collect();
        history.spilled.retain(|id, _| left.contains(id));
        copies > 0
    }
}

fn turn_ids(history: &History) -> impl Iterator<Item = TurnId> {
    history.all_turns().map(|turn| turn.id.clone())
}
