//! Finding a project's working directory, which its chats identify only by a hash.

use std::collections::HashMap;
use std::fmt::Write;
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

use crate::parse::document::Document;
use crate::problems::ReadProblems;
use crate::scan::files::{Entry, SourceFile};

/// The file in a project's folder that names its working directory.
pub(super) const MARKER: &str = ".project_root";

/// The source of a project's working directory.
#[derive(Clone, Default, Hash, PartialEq, Eq)]
pub(super) enum Folder {
    #[default]
    Unknown,
    Listed(String),
    /// A `.project_root` file.
    Marked(SourceFile),
}

impl Folder {
    pub(super) fn read(&self, problems: &mut ReadProblems) -> Option<String> {
        match self {
            Self::Unknown => None,
            Self::Listed(path) => Some(path.clone()),
            Self::Marked(file) => {
                Some(file.text(problems)?.trim().to_owned()).filter(|path| !path.is_empty())
            }
        }
    }
}

/// `projects.json`, which is read only if some project has no marker.
pub(super) struct Projects {
    /// The paths of the lists. A later list overrides an earlier one.
    lists: Vec<PathBuf>,
    by_name: Option<HashMap<String, String>>,
}

impl Projects {
    pub(super) fn new(roots: [&PathBuf; 2]) -> Self {
        let mut lists = roots.map(|root| root.join("projects.json")).to_vec();
        lists.dedup();
        Self {
            lists,
            by_name: None,
        }
    }

    pub(super) fn folder(&mut self, project: &Entry, problems: &mut ReadProblems) -> Folder {
        let marker = SourceFile::find(project.path().join(MARKER), problems);
        if let Some(marker) = marker.filter(|marker| !marker.is_empty()) {
            return Folder::Marked(marker);
        }
        let by_name = (self.by_name).get_or_insert_with(|| {
            let lists = self.lists.iter();
            lists.flat_map(|list| read_list(list, problems)).collect()
        });
        let listed = by_name.get(&project.name).cloned();
        listed.map_or(Folder::Unknown, Folder::Listed)
    }
}

/// Maps project folder names to working directories. A folder has the project's short name or, in
/// older versions, the hash of its path.
fn read_list(list: &Path, problems: &mut ReadProblems) -> HashMap<String, String> {
    let read = SourceFile::find(list.to_owned(), problems).map(|it| Document::read(&it, problems));
    let list = read.and_then(|read| read.map_err(|problem| problems.transient(problem)).ok());
    let mut by_name = HashMap::new();
    let list = list.unwrap_or_default();
    for (path, name) in list.fields().object("projects").members() {
        let mut hash = String::new();
        for byte in Sha256::digest(&*path) {
            let _infallible = write!(hash, "{byte:02x}");
        }
        let names = name.str().map(Into::into).into_iter().chain([hash]);
        by_name.extend(names.map(|name| (name, path.to_string())));
    }
    by_name
}
