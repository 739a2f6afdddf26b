//! Claude Code: `projects/<folder>/<session>.jsonl`, with a file for each subagent.

mod chain;
mod content;
mod desktop;
pub(crate) mod entries;
mod inherited;
mod input;
pub(crate) mod live;
mod project;
mod queue;
mod record_index;
mod responses;
mod source_files;
mod system;
#[cfg(test)]
mod tests;
mod transcript;
pub(super) mod vocabulary;

use std::collections::{BTreeMap, HashMap};
use std::iter;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use chatalog_ports::{Destination, Original, SourceRecord};

use crate::build::events::LineDecoder;
use crate::format::Format;
use crate::incremental::reader_state::{self, HeaderCache};
use crate::originals::with_second_part;
use crate::parse::copies::Copies;
use crate::parse::lines;
use crate::problems::ReadProblems;
use crate::scan::environment::Environment;
use crate::scan::files::{self, Entry, SourceFile};
use crate::scan::watch::Watched;
use source_files::{AgentFile, ClaudeFiles, ProjectSummaries, ReaderState};

pub(crate) struct Claude {
    pub(crate) root: PathBuf,
    /// Where some versions kept their history.
    pub(crate) older_root: Option<PathBuf>,
    /// The [folders](desktop::folders) of Claude Desktop.
    pub(crate) desktop: Vec<PathBuf>,
}

impl Claude {
    /// The CLI's `projects` folders. The older root is skipped if it is a link to the current root.
    fn projects(&self) -> Vec<PathBuf> {
        let is_other = |it: &&PathBuf| !files::is_same(it, &self.root);
        let roots = iter::once(&self.root).chain(self.older_root.iter().filter(is_other));
        roots.map(|root| root.join("projects")).collect()
    }
}

/// The files that belong to one session id, in any project folder.
#[derive(Default)]
struct Group {
    main: Option<MainFile>,
    title_file: Option<SourceFile>,
    agents: BTreeMap<String, AgentFile>,
}

struct MainFile {
    project: String,
    file: SourceFile,
    copies: Copies,
    desktop_file: Option<SourceFile>,
}

impl Format for Claude {
    type Files = ClaudeFiles;

    const PROVIDER: &str = "claude";

    const REVIVED_FOLDERS: &[&str] = &["projects"];

    fn at(root: PathBuf) -> Self {
        Self {
            root,
            older_root: None,
            desktop: Vec::new(),
        }
    }

    fn root(&self) -> &Path {
        &self.root
    }

    fn relocate(&self, files: &mut Vec<Original>, destination: &Destination) {
        if let Some(folder) = destination.folder.as_ref().filter(|_| destination.is_moved) {
            let project = project::name(&folder.display_path());
            for file in files {
                file.info.name = with_second_part(&file.info.name, &project);
            }
        }
    }

    fn locate(environment: &Environment) -> Self {
        let config = environment.folder("XDG_CONFIG_HOME", &[".config"]);
        let is_moved = environment.variable("CLAUDE_CONFIG_DIR").is_some();
        Self {
            root: environment.folder("CLAUDE_CONFIG_DIR", &[".claude"]),
            older_root: (!is_moved).then(|| config.join("claude")),
            desktop: desktop::folders(&environment.home, &config),
        }
    }

    fn decoder() -> Option<Box<dyn LineDecoder>> {
        Some(Box::<live::Claude>::default())
    }

    fn locations(&self) -> Vec<PathBuf> {
        let mut folders = self.projects();
        let rare = folders.split_off(1).into_iter().chain(self.desktop.clone());
        folders.extend(rare.filter(|it| it.exists()));
        folders
    }

    fn watched(&self) -> Vec<Watched> {
        let folders = self.projects().into_iter().chain(self.desktop.clone());
        folders.map(Watched::Tree).collect()
    }

    fn discover(
        &self,
        known: &[SourceRecord],
        problems: &mut ReadProblems,
    ) -> Vec<(String, ClaudeFiles)> {
        let mut scan = Scan::default();
        let mut summaries: HashMap<String, ProjectSummaries> = HashMap::new();
        for state in reader_state::decode_all::<ReaderState>(known) {
            scan.parents.extend(state.parents);
            let project = summaries.entry(state.project).or_default();
            project.extend(state.summaries);
        }
        let share = |(project, all)| (project, Arc::new(all));
        let summaries: HashMap<_, _> = summaries.into_iter().map(share).collect();
        for projects in self.projects() {
            scan.projects(&projects, None, problems);
        }
        for folder in &self.desktop {
            for session in desktop::sessions(folder, problems) {
                let record = SourceFile::find(session.with_extension("json"), problems);
                scan.projects(&session.join(".claude/projects"), record.as_ref(), problems);
            }
        }

        let source_files = |(id, group): (String, Group)| {
            let agents: Vec<_> = group.agents.into_values().collect();
            let has_main = group.main.is_some();
            let main = match group.main {
                Some(main) => main,
                None => MainFile {
                    project: String::new(),
                    file: agents.first()?.file.clone(),
                    copies: Copies::default(),
                    desktop_file: None,
                },
            };
            let source_files = ClaudeFiles {
                first_file: main.file,
                has_main,
                copies: main.copies,
                desktop_file: main.desktop_file,
                session: id.clone(),
                summaries: summaries.get(&main.project).cloned().unwrap_or_default(),
                project: main.project,
                title_file: group.title_file,
                agents,
            };
            Some((id, source_files))
        };
        scan.groups.into_iter().filter_map(source_files).collect()
    }
}

#[derive(Default)]
struct Scan {
    groups: BTreeMap<String, Group>,
    parents: HeaderCache<String>,
}

impl Scan {
    fn projects(
        &mut self,
        folder: &Path,
        desktop_file: Option<&SourceFile>,
        problems: &mut ReadProblems,
    ) {
        for project in files::list(folder, problems) {
            if project.is_folder() {
                self.project(&project, desktop_file, problems);
            }
        }
    }

    fn project(
        &mut self,
        project: &Entry,
        desktop_file: Option<&SourceFile>,
        problems: &mut ReadProblems,
    ) {
        for entry in files::list(&project.path(), problems) {
            let Some(stem) = entry.transcript_stem() else {
                if entry.is_folder() {
                    self.session_folder(&entry, problems);
                }
                continue;
            };
            let Some(file) = entry.file(problems) else {
                continue;
            };
            if let Some(agent) = stem.strip_prefix("agent-") {
                self.flat_agent(agent, file, problems);
                continue;
            }
            let main = MainFile {
                project: project.name.clone(),
                file,
                copies: Copies::default(),
                desktop_file: desktop_file.cloned(),
            };
            match &mut self.groups.entry(stem.to_owned()).or_default().main {
                Some(chosen) => Copies::choose(chosen, main, |it| (&it.file, &mut it.copies)),
                none => *none = Some(main),
            }
        }
    }

    /// Adds a subagent in the 2.0 layout: its file is beside the session's file, and only its
    /// records name the session. If no record does, the subagent becomes a separate session.
    fn flat_agent(&mut self, id: &str, file: SourceFile, problems: &mut ReadProblems) {
        let read = || lines::header(&file, |record| record.text("sessionId"));
        let cached = self.parents.take(&file);
        match cached.map_or_else(read, |session| Ok(Some(session))) {
            Ok(Some(session)) => self.add_agent(session, AgentFile::flat(id, file)),
            Ok(None) if file.is_empty() => {}
            Ok(None) => self.add_agent(format!("agent-{id}"), AgentFile::flat(id, file)),
            Err(problem) => problems.transient(problem),
        }
    }

    fn session_folder(&mut self, folder: &Entry, problems: &mut ReadProblems) {
        for entry in files::list(&folder.path(), problems) {
            match entry.name.as_str() {
                "subagents" => self.nested_agents(&folder.name, &entry.path(), problems),
                "custom-title.json" => {
                    let group = self.groups.entry(folder.name.clone()).or_default();
                    group.title_file = entry.file(problems);
                }
                _ => {}
            }
        }
    }

    fn nested_agents(&mut self, session: &str, folder: &Path, problems: &mut ReadProblems) {
        // The agents of a workflow are in `workflows/<run>/`.
        let (mut agents, mut sidecars) = (Vec::new(), HashMap::new());
        files::walk(folder, 2, problems, &mut |entry, problems| {
            if let Some(id) = entry
                .transcript_stem()
                .and_then(|it| it.strip_prefix("agent-"))
            {
                agents.extend(entry.file(problems).map(|file| (id.to_owned(), file)));
            } else if entry.name.ends_with(".meta.json") {
                sidecars.insert(entry.path().into_os_string(), entry);
            }
        });
        for (id, file) in agents {
            let sidecar = sidecars.remove(
                file.path
                    .with_file_name(format!("agent-{id}.meta.json"))
                    .as_os_str(),
            );
            let sidecar = sidecar.and_then(|it| it.file(problems));
            self.add_agent(session.to_owned(), AgentFile::nested(&id, file, sidecar));
        }
    }

    fn add_agent(&mut self, session: String, agent: AgentFile) {
        let agents = &mut self.groups.entry(session).or_default().agents;
        if let Some(chosen) = agents.get_mut(&agent.id) {
            Copies::choose(chosen, agent, |it| (&it.file, &mut it.copies));
        } else {
            agents.insert(agent.id.clone(), agent);
        }
    }
}
