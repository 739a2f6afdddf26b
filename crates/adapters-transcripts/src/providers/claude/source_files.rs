//! Reading the files of one Claude Code session.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use chatalog_domain::{History, Problem, TitleSource};
use chatalog_ports::RecordKeys;
use serde::{Deserialize, Serialize};

use super::inherited::ParentRecords;
use super::record_index::leaf_key;
use super::transcript::{Summaries, Titles, TranscriptFile, is_warmup};
use crate::build::ChildChat;
use crate::digest::digest;
use crate::format::{Parsed, SourceFiles};
use crate::incremental::reader_state::{self, HeaderCache};
use crate::incremental::{IncrementalRead, Log};
use crate::json::Object;
use crate::originals::{Base, Originals};
use crate::parse::copies::Copies;
use crate::problems::ReadProblems;
use crate::providers::vocabularies::VOCABULARIES;
use crate::scan::files::SourceFile;
use crate::spill::Spill;

#[derive(Hash)]
pub(crate) struct ClaudeFiles {
    pub(super) session: String,
    pub(super) project: String,
    /// The main transcript or, if that is missing, the first subagent's transcript.
    pub(super) first_file: SourceFile,
    pub(super) has_main: bool,
    /// The unread copies of the main transcript.
    pub(super) copies: Copies,
    pub(super) title_file: Option<SourceFile>,
    /// Claude Desktop's own record of the session.
    pub(super) desktop_file: Option<SourceFile>,
    pub(super) agents: Vec<AgentFile>,
    pub(super) summaries: Arc<ProjectSummaries>,
}

/// The summaries that a project's transcripts hold about other sessions.
#[derive(Default)]
pub(super) struct ProjectSummaries {
    by_leaf: Summaries,
    /// Digests of all leaves with their texts. Two files can disagree about a leaf.
    known: HashSet<u64>,
}

impl ProjectSummaries {
    pub(super) fn extend(&mut self, summaries: Summaries) {
        self.known.extend(summaries.iter().map(|it| digest(&it)));
        self.by_leaf.extend(summaries);
    }
}

/// The summaries are no part of a fingerprint. A new summary mentions its leaf instead, so that only
/// the session with that record is read again.
impl std::hash::Hash for ProjectSummaries {
    fn hash<H: std::hash::Hasher>(&self, _: &mut H) {}
}

#[derive(Hash)]
pub(super) struct AgentFile {
    pub(super) id: String,
    pub(super) file: SourceFile,
    pub(super) copies: Copies,
    sidecar: Option<SourceFile>,
    is_flat: bool,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct ReaderState {
    pub(super) project: String,
    /// The summaries in this session's file that are about other sessions.
    pub(super) summaries: Summaries,
    /// The session that each subagent file in the 2.0 layout belongs to.
    pub(super) parents: HeaderCache<String>,
}

impl AgentFile {
    pub(super) fn flat(id: &str, file: SourceFile) -> Self {
        Self {
            is_flat: true,
            ..Self::nested(id, file, None)
        }
    }

    pub(super) fn nested(id: &str, file: SourceFile, sidecar: Option<SourceFile>) -> Self {
        Self {
            id: id.to_owned(),
            file,
            copies: Copies::default(),
            sidecar,
            is_flat: false,
        }
    }
}

impl SourceFiles for ClaudeFiles {
    type State = Titles;

    const READER_VERSION: u32 = 5;

    fn path(&self) -> &Path {
        &self.first_file.path
    }

    fn is_partial(&self) -> bool {
        !self.has_main
    }

    fn originals(&self, originals: &mut Originals<'_>) {
        if self.has_main {
            let base = project_of(&self.first_file);
            originals.add_transcript(base, &self.first_file, true);
            if let Some(folder) = self.folder_beside(&self.first_file) {
                originals.add_side_files(base, folder.join("tool-results"));
            }
        }
        if let Some(file) = &self.title_file {
            originals.add(project_of(file), file);
        }
        for agent in &self.agents {
            if originals.wants_subagent(&agent.id) {
                for file in agent.sidecar.iter().chain([&agent.file]) {
                    originals.add(project_of(file), file);
                }
            }
        }
    }

    fn log(&self) -> Option<Log<'_>> {
        (self.has_main).then_some((&self.first_file, 0))
    }

    fn read(
        &self,
        incremental: &mut IncrementalRead<Titles>,
        problems: &mut ReadProblems,
    ) -> Result<Parsed, Problem> {
        let file = &self.first_file;
        let spill = &incremental.spill.clone();
        let mut main = TranscriptFile::new(false, &self.session, self.folder_beside(file), spill);
        main.records = (!self.agents.is_empty()).then(ParentRecords::default);
        if self.has_main {
            main.read_main(file, &self.summaries.by_leaf, incremental, problems)?;
            self.copies.report(file, problems);
        }
        let title = self.title(&main.titles, problems);
        let (reader_state, mentions) = self.reader_state(&main.titles);
        let keys = Some(RecordKeys {
            start: incremental.start_line().offset,
            digests: main.leaf_keys(),
        });

        let parent = main.records.take().unwrap_or_default();
        let mut session = main.finish();
        for agent in &self.agents {
            if incremental.skips_subagent(&agent.id, agent) {
                continue;
            }
            let mut reader = TranscriptFile::new(true, &self.session, self.folder_of(agent), spill);
            let read = reader.read_subagent(&agent.file, &parent, problems);
            let repeats_parent = read.map_err(|problem| problems.transient(problem)) == Ok(true);
            agent.copies.report(&agent.file, problems);
            let read = reader.finish();
            for (agent, call) in read.spawns {
                session.spawns.entry(agent).or_insert(call);
            }
            let mut child = self.child(agent, read.history, spill, problems);
            incremental.record_subagent(agent, &mut child, read.facts, &mut session.facts);
            if repeats_parent {
                incremental.note_inheritance(&agent.id);
            }
            session.children.push(child);
        }
        for child in session.children.iter_mut().filter(|it| it.call.is_none()) {
            child.call = session.spawns.remove(&child.id);
        }

        let mut facts = session.facts;
        facts.title = title;
        Ok(Parsed {
            transcript: facts.into_transcript(
                session.history,
                session.children,
                VOCABULARIES,
                file,
                spill,
                problems,
            ),
            reader_state,
            keys,
            mentions,
        })
    }
}

impl ClaudeFiles {
    /// The session's folder, given a file in the same project folder. A stored file has none.
    fn folder_beside(&self, file: &SourceFile) -> Option<PathBuf> {
        // The id may come from a record, so reject ids that would escape the project folder.
        let name = Path::new(&self.session).file_name();
        name.filter(|name| **name == *self.session && file.stored.is_none())
            .map(|name| file.path.with_file_name(name))
    }

    /// The session's folder, given a subagent's file.
    fn folder_of(&self, AgentFile { file, is_flat, .. }: &AgentFile) -> Option<PathBuf> {
        if *is_flat || file.stored.is_some() {
            return self.folder_beside(file);
        }
        let subagents = file.path.ancestors().find(|it| it.ends_with("subagents"));
        subagents?.parent().map(Path::to_owned)
    }

    fn child(
        &self,
        agent: &AgentFile,
        history: History,
        spill: &Spill,
        problems: &mut ReadProblems,
    ) -> ChildChat {
        let fields = ["description", "toolUseId"];
        let [title, call] = sidecar_fields(agent.sidecar.as_ref(), fields, problems);
        // In 2.0, the harness's own agents also have prompts other than "Warmup". They differ from
        // a real subagent that used no tools only in that no call started them.
        let has_call = |turn| spill.whole(&history, turn).tool_calls().next().is_some();
        ChildChat {
            id: agent.id.clone(),
            title,
            call,
            needs_call: is_warmup(&history)
                || self.has_main && agent.is_flat && !history.turns.iter().any(has_call),
            history,
            path: Some(agent.file.path.clone()),
            ..ChildChat::default()
        }
    }

    fn title(&self, main: &Titles, problems: &mut ReadProblems) -> Option<(String, TitleSource)> {
        let [from_file] = sidecar_fields(self.title_file.as_ref(), ["customTitle"], problems);
        let custom = main.custom_title.clone().or(from_file);
        let [in_desktop] = sidecar_fields(self.desktop_file.as_ref(), ["title"], problems);
        let generated = || (in_desktop.or(main.ai_title.clone())).or(main.summary.clone());
        (custom.map(|title| (title, TitleSource::User)))
            .or_else(|| generated().map(|title| (title, TitleSource::Agent)))
    }

    /// The serialized state, and the leaves of its summaries that the other sessions have not seen yet.
    fn reader_state(&self, main: &Titles) -> (String, Vec<u32>) {
        let mut state = ReaderState {
            project: self.project.clone(),
            summaries: main.summaries.clone(),
            ..ReaderState::default()
        };
        let flat: Vec<_> = self.agents.iter().filter(|it| it.is_flat).collect();
        if flat.is_empty() && state.summaries.is_empty() {
            return Default::default();
        }
        for agent in flat {
            state.parents.insert(&agent.file, self.session.clone());
        }
        let new = state
            .summaries
            .iter()
            .filter(|it| !self.summaries.known.contains(&digest(it)));
        (
            reader_state::encode(&state),
            new.map(|(leaf, _)| leaf_key(leaf)).collect(),
        )
    }
}

fn project_of(file: &SourceFile) -> Option<Base<'_>> {
    let is_project = |it: &&Path| it.parent().is_some_and(|it| it.ends_with("projects"));
    Some(Base {
        path: file.path.ancestors().find(is_project)?,
        depth: 2,
    })
}

fn sidecar_fields<const N: usize>(
    file: Option<&SourceFile>,
    names: [&str; N],
    problems: &mut ReadProblems,
) -> [Option<String>; N] {
    let text = file.and_then(|file| file.text(problems));
    let object = text.as_deref().map(|text| Object::parse(text.trim()));
    if let (Some(file), Some(None)) = (file, &object) {
        let cause = "the file is not a JSON object, and was left out";
        problems.damaged(&file.path, cause);
    }
    let object = object.flatten().unwrap_or_default();
    names.map(|name| object.text(name))
}
