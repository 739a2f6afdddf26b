//! Kimi Code, and the Python program before it. Both have `sessions/<project>/<id>/`, under different roots.

mod code;
mod python;
#[cfg(test)]
mod tests;
mod wire;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use chatalog_ports::SourceRecord;
use md5::{Digest, Md5};

use self::wire::Wire;
use crate::dialect::{ChatFiles, Header, SessionFiles, Sessions};
use crate::format::Format;
use crate::json::Object;
use crate::parse::document::Document;
use crate::problems::ReadProblems;
use crate::scan::environment::Environment;
use crate::scan::files::{self, Entry, SourceFile};
use crate::scan::watch::Watched;

const SESSIONS: &str = "sessions";
const LOG: &str = "wire.jsonl";
/// The Python program's list of working directories.
const FOLDERS: &str = "kimi.json";

/// The roots of Kimi Code and of the Python program.
pub(crate) struct Kimi(Vec<Arc<Path>>);

impl Format for Kimi {
    type Files = SessionFiles<Wire>;

    const PROVIDER: &str = "kimi";

    fn at(root: PathBuf) -> Self {
        Self(vec![root.into()])
    }

    fn root(&self) -> &Path {
        &self.0[0]
    }

    fn locate(environment: &Environment) -> Self {
        let mut roots = vec![
            environment.folder("KIMI_CODE_HOME", &[".kimi-code"]).into(),
            environment.folder("KIMI_SHARE_DIR", &[".kimi"]).into(),
        ];
        roots.dedup();
        Self(roots)
    }

    fn locations(&self) -> Vec<PathBuf> {
        files::first_and_existing(self.0.iter().map(|it| it.join(SESSIONS)))
    }

    fn watched(&self) -> Vec<Watched> {
        self.0
            .iter()
            .map(|it| Watched::Tree(it.join(SESSIONS)))
            .collect()
    }

    fn discover(
        &self,
        known: &[SourceRecord],
        problems: &mut ReadProblems,
    ) -> Vec<(String, Self::Files)> {
        let mut sessions = Sessions::new(known);
        for root in &self.0 {
            let projects = files::folders(&root.join(SESSIONS), problems);
            let folders = if projects.is_empty() {
                Vec::new()
            } else {
                working_directories(root, problems)
            };
            for project in projects {
                // The name has a prefix if the folder is on a remote machine.
                let folder = folders
                    .iter()
                    .find(|it| project.name.ends_with(&it.0))
                    .map(|it| &it.1);
                for session in files::folders(&project.path(), problems) {
                    add_session(&mut sessions, root, &session, folder, problems);
                }
            }
        }
        sessions.finish()
    }
}

fn add_session(
    sessions: &mut Sessions,
    root: &Arc<Path>,
    session: &Entry,
    folder: Option<&String>,
    problems: &mut ReadProblems,
) {
    let (id, path) = (&session.name, session.path());
    let state = SourceFile::find(path.join("state.json"), problems);
    let mut main = SourceFile::find(path.join(LOG), problems);
    let agents = ["agents", "subagents"].map(|it| files::folders(&path.join(it), problems));
    for agent in agents.into_iter().flatten() {
        match SourceFile::find(agent.path().join(LOG), problems) {
            Some(log) if agent.name == "main" => main = Some(log),
            Some(log) => sessions.add_subagent(id, ChatFiles::new(agent.name, root, log, None)),
            None => {}
        }
    }
    let Some(main) = main else { return };
    let mut chat = ChatFiles::new(id, root, main, state.clone());
    chat.folder = folder.cloned();
    // `kimi migrate` gives its copies this prefix.
    let Some(state) = state.filter(|_| id.starts_with("ses_")) else {
        return sessions.add(chat);
    };
    sessions.add_with_header(chat, state, problems, |file| {
        let supersedes = Document::read(file, &mut ReadProblems::default())?
            .fields()
            .object("custom")
            .text("kimi_cli_session_id");
        Ok(Some(Header {
            supersedes,
            ..Header::default()
        }))
    });
}

/// The Python program's working directories, each as the MD5 hash that names its project, and its path.
fn working_directories(root: &Path, problems: &mut ReadProblems) -> Vec<(String, String)> {
    let text = SourceFile::find(root.join(FOLDERS), problems)
        .and_then(|it| it.text(problems))
        .unwrap_or_default();
    let paths = Object::leading(&text)
        .get("work_dirs")
        .objects()
        .filter_map(|it| it.text("path"));
    paths
        .map(|path| {
            (
                format!("{:032x}", u128::from_be_bytes(Md5::digest(&path).into())),
                path,
            )
        })
        .collect()
}
