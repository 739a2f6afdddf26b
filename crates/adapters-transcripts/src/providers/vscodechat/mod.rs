//! VS Code's ordinary chat: a JSON document for each session or, in newer versions, a log of changes
//! to that document.
//!
//! VS Code writes these files only for its local sessions. A session of the Agent Host or of Copilot
//! CLI has none, so it is not found a second time here.

mod calls;
pub(super) mod editor;
mod log;
mod reply;
mod requests;
mod source_files;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use chatalog_ports::SourceRecord;

use crate::format::Format;
use crate::problems::ReadProblems;
use crate::scan::environment::Environment;
use crate::scan::files::{self, SourceFile};
use crate::scan::watch::Watched;
use editor::{WORKSPACE_FILE, WORKSPACES, join};
use source_files::{SessionFile, VsCodeChatFiles};

const PRODUCTS: [&str; 4] = ["Code", "Code - Insiders", "VSCodium", "Code - OSS"];
const SERVERS: [&str; 2] = [".vscode-server/data", ".vscode-server-insiders/data"];

/// The folder of sessions in a workspace's storage.
const SESSIONS: &str = "chatSessions";

/// The folders of sessions outside the workspaces' storage. The second has a subfolder for each workspace.
const GLOBAL_SESSIONS: [&str; 2] = [
    "User/globalStorage/emptyWindowChatSessions",
    "User/globalStorage/chatSessions",
];

pub(crate) struct VsCodeChat {
    /// The user data folders. There is at least one.
    roots: Vec<PathBuf>,
}

impl Format for VsCodeChat {
    type Files = VsCodeChatFiles;

    const PROVIDER: &str = "vscodechat";

    fn at(root: PathBuf) -> Self {
        Self { roots: vec![root] }
    }

    fn root(&self) -> &Path {
        &self.roots[0]
    }

    fn locate(environment: &Environment) -> Self {
        let portable = environment.variable("VSCODE_PORTABLE");
        let parents = environment.variable("VSCODE_APPDATA").into_iter();
        let parents = parents.chain(editor::application_folders(environment));
        let mut roots = Vec::from_iter(portable.map(|it| it.join("user-data")));
        roots.extend(parents.flat_map(|parent| PRODUCTS.map(|it| parent.join(it))));
        roots.extend(SERVERS.map(|it| join(&environment.home, it)));
        Self { roots }
    }

    fn locations(&self) -> Vec<PathBuf> {
        files::first_and_existing(self.roots.iter().map(|it| it.join("User")))
    }

    fn watched(&self) -> Vec<Watched> {
        let targets = |root: &PathBuf| {
            let global = GLOBAL_SESSIONS.map(|it| Watched::Tree(join(root, it)));
            let workspaces = Watched::InEach(join(root, WORKSPACES), SESSIONS);
            global.into_iter().chain([workspaces])
        };
        self.roots.iter().flat_map(targets).collect()
    }

    fn discover(
        &self,
        _known: &[SourceRecord],
        problems: &mut ReadProblems,
    ) -> Vec<(String, VsCodeChatFiles)> {
        let mut sessions: BTreeMap<String, Vec<SessionFile>> = BTreeMap::new();
        for root in &self.roots {
            if files::kind(root, problems).is_some() {
                for file in session_files(root, problems) {
                    sessions.entry(file.id()).or_default().push(file);
                }
            }
        }
        let source_files = |(id, copies)| Some((id, VsCodeChatFiles::new(copies)?));
        sessions.into_iter().filter_map(source_files).collect()
    }
}

fn session_files(root: &Path, problems: &mut ReadProblems) -> Vec<SessionFile> {
    let workspaces = join(root, WORKSPACES);
    let mut folders = vec![(join(root, GLOBAL_SESSIONS[0]), None)];
    for (parent, inner) in [
        (&workspaces, SESSIONS),
        (&join(root, GLOBAL_SESSIONS[1]), ""),
    ] {
        let subfolders = files::folders(parent, problems).into_iter();
        folders.extend(subfolders.map(|it| (it.path().join(inner), Some(it.name))));
    }
    let mut found = Vec::new();
    for (folder, workspace) in folders {
        let mut entries = files::list(&folder, problems);
        entries.retain(|it| it.document_stem().or(it.transcript_stem()).is_some());
        let workspace = workspace.filter(|_| !entries.is_empty()).and_then(|name| {
            SourceFile::find(workspaces.join(name).join(WORKSPACE_FILE), problems)
        });
        let files = entries.iter().filter_map(|it| it.file(problems));
        found.extend(files.map(|file| SessionFile {
            root: root.to_owned(),
            file,
            workspace: workspace.clone(),
        }));
    }
    found
}
