//! Copilot CLI: `session-state/<id>/events.jsonl`, or `session-state/<id>.jsonl` before 1.0.

mod agent;
mod assets;
mod data;
mod events;
pub(crate) mod live;
#[cfg(test)]
mod tests;
mod totals;
pub(super) mod vocabulary;
mod workspace;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use chatalog_domain::Problem;
use chatalog_ports::{Growth, SourceRecord};

use crate::build::events::LineDecoder;
use crate::format::{Format, Parsed, SourceFiles};
use crate::incremental::reader_state::{self, HeaderCache};
use crate::incremental::{IncrementalRead, Log};
use crate::originals::{Base, Originals};
use crate::parse::copies::Copies;
use crate::parse::lines;
use crate::problems::ReadProblems;
use crate::providers::vocabularies::VOCABULARIES;
use crate::scan::environment::Environment;
use crate::scan::files::{self, Entry, SourceFile};
use events::{Events, ResumeState};

const SESSIONS: &str = "session-state";

/// What the agent reads of a session's folder, besides its events.
const SIDE_FILES: [&str; 3] = ["workspace.yaml", "plan.md", "checkpoints"];

pub(crate) struct Copilot {
    root: PathBuf,
}

#[derive(Hash)]
pub(crate) struct CopilotFiles {
    session: String,
    events: SourceFile,
    workspace: Option<SourceFile>,
    copies: Copies,
}

impl Format for Copilot {
    type Files = CopilotFiles;

    const PROVIDER: &str = "copilotcli";

    const REVIVED_FOLDERS: &[&str] = &[SESSIONS];

    fn at(root: PathBuf) -> Self {
        Self { root }
    }

    fn root(&self) -> &Path {
        &self.root
    }

    fn locate(environment: &Environment) -> Self {
        let root = environment.folder("COPILOT_HOME", &[".copilot"]);
        Self { root }
    }

    fn decoder() -> Option<Box<dyn LineDecoder>> {
        Some(Box::<live::Copilot>::default())
    }

    fn locations(&self) -> Vec<PathBuf> {
        vec![self.root.join(SESSIONS)]
    }

    fn discover(
        &self,
        known: &[SourceRecord],
        problems: &mut ReadProblems,
    ) -> Vec<(String, CopilotFiles)> {
        let mut ids = HeaderCache::from_records(known);
        let mut sessions: BTreeMap<String, CopilotFiles> = BTreeMap::new();
        for entry in files::list(&self.root.join(SESSIONS), problems) {
            for source_files in CopilotFiles::find(&entry, &mut ids, problems) {
                if let Some(chosen) = sessions.get_mut(&source_files.session) {
                    Copies::choose(chosen, source_files, |it| (&it.events, &mut it.copies));
                } else {
                    sessions.insert(source_files.session.clone(), source_files);
                }
            }
        }
        sessions.into_iter().collect()
    }
}

impl CopilotFiles {
    /// Returns one value for each event log of a `session-state` entry.
    fn find(
        entry: &Entry,
        ids: &mut HeaderCache<String>,
        problems: &mut ReadProblems,
    ) -> Vec<Self> {
        let (name, logs, workspace) = if entry.is_folder() {
            let mut file = |name| SourceFile::find(entry.path().join(name), problems);
            let logs = [file("events.jsonl"), file("events.jsonl.zst")];
            (entry.name.as_str(), logs, file("workspace.yaml"))
        } else if let Some(stem) = entry.transcript_stem() {
            (stem, [entry.file(problems), None], None)
        } else {
            return Vec::new();
        };
        let source_files = |events| Self::new(name, events, workspace.clone(), ids, problems);
        logs.into_iter()
            .flatten()
            .filter_map(source_files)
            .collect()
    }

    fn new(
        name: &str,
        events: SourceFile,
        workspace: Option<SourceFile>,
        ids: &mut HeaderCache<String>,
        problems: &mut ReadProblems,
    ) -> Option<Self> {
        // Prefer the id in `session.start`, because a folder can be renamed or copied.
        let read = || {
            lines::header(&events, |event| {
                (event.str("type") == "session.start")
                    .then(|| event.object("data").text("sessionId"))?
            })
        };
        let id = ids.take(&events).map_or_else(read, |id| Ok(Some(id)));
        let id = id.map_err(|problem| problems.transient(problem)).ok()?;
        Some(Self {
            session: id.unwrap_or_else(|| name.to_owned()),
            events,
            workspace,
            copies: Copies::default(),
        })
    }
}

impl SourceFiles for CopilotFiles {
    type State = ResumeState;

    const READER_VERSION: u32 = 5;

    fn path(&self) -> &Path {
        &self.events.path
    }

    fn originals(&self, originals: &mut Originals<'_>) {
        let base = Base::below(SESSIONS, &self.events);
        originals.add_transcript(base, &self.events, true);
        if let Some(folder) = base.filter(|it| it.depth > 1) {
            for name in SIDE_FILES {
                originals.add_side_files(base, folder.path.join(name));
            }
            // Each turn changes a time in this file, which is no reason to keep another version.
            for file in originals
                .files
                .iter_mut()
                .filter(|it| it.role == "workspace.yaml")
            {
                file.growth = Growth::Rewrites;
            }
        }
    }

    fn log(&self) -> Option<Log<'_>> {
        Some((&self.events, 0))
    }

    fn read(
        &self,
        incremental: &mut IncrementalRead<ResumeState>,
        problems: &mut ReadProblems,
    ) -> Result<Parsed, Problem> {
        let (events, first_message) = Events::read(&self.events, incremental, problems)?;
        self.copies.report(&self.events, problems);
        let (mut facts, history, children) = events.finish();
        if let Some(file) = &self.workspace {
            workspace::apply(file, &mut facts, first_message, problems);
        }

        let mut ids = HeaderCache::default();
        for file in self.copies.iter().chain([&self.events]) {
            ids.insert(file, &self.session);
        }
        Ok(Parsed {
            transcript: facts.into_transcript(
                history,
                children,
                VOCABULARIES,
                &self.events,
                &incremental.spill,
                problems,
            ),
            reader_state: reader_state::encode(&ids),
            ..Parsed::default()
        })
    }
}
