//! The files of a conversation that are kept, and what is later done with the copies.

mod content;
mod rows;
pub(crate) mod writing;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::UNIX_EPOCH;

use chatalog_domain::FileInfo;
use chatalog_ports::{Growth, Original};

use self::content::{FileContent, not_kept};
use crate::problems::ReadProblems;
use crate::scan::files::{self, SourceFile};

/// How deep a folder of side files is searched.
const SIDE_DEPTH: u8 = 3;

/// Collects the files of one conversation.
pub(crate) struct Originals<'a> {
    pub(crate) files: Vec<Original>,
    /// Where temporary files go.
    pub(crate) temporary: &'a Path,
    /// The subagents that have changed, if the others are known to be kept already.
    pub(crate) changed_subagents: Option<&'a [String]>,
    /// The file that is known to have only grown.
    pub(crate) appended: Option<&'a Path>,
    pub(crate) problems: &'a mut ReadProblems,
}

/// The folder that holds a conversation's files, and moves with them.
#[derive(Clone, Copy)]
pub(crate) struct Base<'a> {
    pub(crate) path: &'a Path,
    /// How many levels it is below the agent's own folder.
    pub(crate) depth: usize,
}

impl<'a> Base<'a> {
    /// The parent of the folder `child` that `file` is in. It is `depth` levels below the agent's folder.
    pub(crate) fn above(child: &str, depth: usize, file: &'a SourceFile) -> Option<Self> {
        let path = file
            .path
            .ancestors()
            .find(|it| it.ends_with(child))?
            .parent()?;
        Some(Self { path, depth })
    }

    /// The folder of `file`, which is somewhere in the agent's folder `top`.
    pub(crate) fn below(top: &str, file: &'a SourceFile) -> Option<Self> {
        let path = file.path.parent()?;
        Some(Self {
            path,
            depth: path.ancestors().position(|it| it.ends_with(top))? + 1,
        })
    }
}

impl Originals<'_> {
    pub(crate) fn wants_subagent(&self, id: &str) -> bool {
        self.changed_subagents
            .is_none_or(|changed| changed.iter().any(|it| it == id))
    }

    /// Adds a file, and returns its entry for the caller to complete.
    pub(crate) fn add(
        &mut self,
        base: Option<Base<'_>>,
        file: &SourceFile,
    ) -> Option<&mut Original> {
        let names = base.and_then(|Base { path, depth }| {
            let name = relative_name(&file.path, path.ancestors().nth(depth)?)?;
            Some((name, relative_name(&file.path, path)?))
        });
        let Some((name, role)) = names else {
            self.problems.damaged(
                &file.path,
                "its path cannot be stored, so no original is kept",
            );
            return None;
        };
        self.files.push(Original {
            role: role.trim_end_matches(".zst").to_owned(),
            info: FileInfo {
                name,
                size: file.size,
                modified: file.modified_nanos(),
                ..FileInfo::default()
            },
            growth: if self.appended == Some(&file.path) {
                Growth::HasAppended
            } else {
                Growth::Appends
            },
            content: Arc::new(FileContent(file.clone())),
        });
        self.files.last_mut()
    }

    /// Adds a transcript, which `is_main` if it is not a subagent's.
    pub(crate) fn add_transcript(
        &mut self,
        base: Option<Base<'_>>,
        file: &SourceFile,
        is_main: bool,
    ) {
        if let Some(added) = self.add(base, file) {
            added.info.is_main = is_main;
            if file.is_document() {
                added.growth = Growth::Rewrites;
            }
        }
    }

    /// Adds a database called `name` with the rows of `source` that each table's condition selects for
    /// one of `ids`.
    pub(crate) fn add_rows(
        &mut self,
        name: &str,
        source: &Path,
        tables: &[(&str, &str)],
        ids: &[&str],
    ) {
        let now = UNIX_EPOCH
            .elapsed()
            .unwrap_or_default()
            .as_nanos()
            .try_into()
            .unwrap_or(u64::MAX);
        match rows::copy(source, tables, ids, self.temporary) {
            Ok((size, content)) => self.files.push(Original {
                role: name.to_owned(),
                // The database's own time does not change with a write to its log.
                info: FileInfo {
                    name: name.to_owned(),
                    size,
                    modified: now,
                    is_main: true,
                    owner: None,
                },
                growth: Growth::Rewrites,
                content: Arc::new(content),
            }),
            Err(error) => self.problems.transient(not_kept(source, error)),
        }
    }

    /// Adds a file, or the files in a folder, if there is one. Links could lead anywhere, and are not followed.
    pub(crate) fn add_side_files(&mut self, base: Option<Base<'_>>, path: PathBuf) {
        let mut pending = vec![(path, SIDE_DEPTH)];
        while let Some((path, depth)) = pending.pop() {
            match files::kind(&path, self.problems) {
                Some(kind) if kind.is_dir() && depth > 0 => {
                    pending.extend(
                        files::list(&path, self.problems)
                            .iter()
                            .map(|it| (it.path(), depth - 1)),
                    );
                }
                Some(kind) if kind.is_file() => {
                    if let Some(file) = SourceFile::find(path, self.problems) {
                        self.add(base, &file);
                    }
                }
                _ => {}
            }
        }
    }
}

pub(crate) fn relative_name(path: &Path, folder: &Path) -> Option<String> {
    let parts: Option<Vec<_>> = path
        .strip_prefix(folder)
        .ok()?
        .iter()
        .map(|it| it.to_str())
        .collect();
    Some(parts?.join("/"))
}

/// Replaces the second part of an original's name, which is usually its project.
pub(crate) fn with_second_part(name: &str, second: &str) -> String {
    let parts = name
        .split('/')
        .enumerate()
        .map(|(at, part)| if at == 1 { second } else { part });
    parts.collect::<Vec<_>>().join("/")
}

/// A small file that is generated for a revival.
pub(crate) fn from_text(name: String, text: String) -> Original {
    let info = FileInfo {
        name: name.clone(),
        size: text.len() as u64,
        ..FileInfo::default()
    };
    Original {
        role: name,
        info,
        growth: Growth::Appends,
        content: Arc::new(text.into_bytes()),
    }
}
