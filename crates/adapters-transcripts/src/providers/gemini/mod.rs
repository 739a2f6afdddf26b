//! Gemini CLI: `tmp/<project>/chats/session-*.jsonl`, or `.json` in older versions. A subagent's
//! file is in a folder that is named after its parent.

mod content;
mod header;
mod messages;
mod projects;
mod relocation;
mod replay;
mod scan;
mod source_files;
#[cfg(test)]
mod tests;
pub(super) mod vocabulary;

use std::iter;
use std::path::{Path, PathBuf};

use chatalog_ports::{Destination, Original, SourceRecord};

use crate::format::Format;
use crate::problems::ReadProblems;
use crate::scan::environment::Environment;
use crate::scan::files;
use crate::scan::watch::Watched;
use projects::Projects;
use scan::Scan;
use source_files::GeminiFiles;

pub(crate) struct Gemini {
    pub(crate) root: PathBuf,
    /// The root that Gemini uses inside the macOS sandbox.
    pub(crate) sandbox_root: Option<PathBuf>,
}

impl Gemini {
    fn roots(&self) -> impl Iterator<Item = &PathBuf> {
        iter::once(&self.root).chain(&self.sandbox_root)
    }
}

impl Format for Gemini {
    type Files = GeminiFiles;

    const PROVIDER: &str = "gemini";

    const REVIVED_FOLDERS: &[&str] = &["tmp"];

    fn at(root: PathBuf) -> Self {
        Self {
            root,
            sandbox_root: None,
        }
    }

    fn root(&self) -> &Path {
        &self.root
    }

    fn relocate(&self, files: &mut Vec<Original>, destination: &Destination) {
        relocation::relocate(&self.root, files, destination);
    }

    fn locate(environment: &Environment) -> Self {
        let home = environment.folder("GEMINI_CLI_HOME", &[]);
        Self {
            root: home.join(".gemini"),
            sandbox_root: Some(home.join(".cache").join(".gemini")),
        }
    }

    fn locations(&self) -> Vec<PathBuf> {
        let roots = self.roots().filter(|it| **it == self.root || it.exists());
        roots.map(|root| root.join("tmp")).collect()
    }

    fn watched(&self) -> Vec<Watched> {
        let watch = |root: &PathBuf| {
            let projects = Watched::Files(root.clone(), |name| name == "projects.json");
            [Watched::Tree(root.join("tmp")), projects]
        };
        self.roots().flat_map(watch).collect()
    }

    fn discover(
        &self,
        known: &[SourceRecord],
        problems: &mut ReadProblems,
    ) -> Vec<(String, GeminiFiles)> {
        let mut scan = Scan::new(known);
        for root in self.roots() {
            let mut projects = Projects::new([&self.root, root]);
            for project in files::folders(&root.join("tmp"), problems) {
                let folder = projects.folder(&project, problems);
                scan.project(&project.path().join("chats"), &folder, problems);
            }
        }
        scan.into_sessions()
    }
}
