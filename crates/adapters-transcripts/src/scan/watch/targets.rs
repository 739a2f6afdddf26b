//! What a provider wants watched, and where that is once symbolic links are resolved.

use std::ffi::OsString;
use std::fs;
use std::path::{self, Path, PathBuf};

use chatalog_sqlite_support::platform::{FileId, file_id, side_file};
use notify::RecursiveMode;

/// What to watch in a folder. The folder need not exist yet.
#[derive(Clone)]
pub(crate) enum Watched {
    Tree(PathBuf),
    /// The direct entries whose names match the predicate.
    Files(PathBuf, fn(&str) -> bool),
    /// The file with this name, and its WAL if it is a database.
    File(PathBuf, OsString),
    /// The folder with this name in each subfolder. This costs one watch for each subfolder,
    /// however much else the subfolder holds.
    InEach(PathBuf, &'static str),
}

/// A provider's targets by their real paths. A write through a symbolic link is reported only in
/// the folder that the link leads to, so each link's destination is a target too.
#[derive(Default)]
pub(super) struct Resolved {
    targets: Vec<Watched>,
    /// Where each folder and link led when it was resolved.
    places: Vec<(PathBuf, Place)>,
}

/// A real path, and the identity of the file or folder there.
type Place = (PathBuf, Option<FileId>);

impl Watched {
    /// Watches the one file at `path`, following a symbolic link.
    pub(crate) fn file(path: &Path) -> Option<Self> {
        let path = real_path(path);
        let (folder, name) = path.parent().zip(path.file_name())?;
        Some(Self::File(folder.to_owned(), name.to_owned()))
    }

    fn folder(&self) -> &Path {
        let (Self::Tree(folder)
        | Self::Files(folder, _)
        | Self::File(folder, _)
        | Self::InEach(folder, _)) = self;
        folder
    }

    fn includes(&self, path: &Path) -> bool {
        match self {
            Self::Tree(folder) => path.starts_with(folder),
            Self::Files(folder, is_relevant) => {
                let name = path.file_name().and_then(|name| name.to_str());
                path.parent() == Some(folder) && name.is_some_and(is_relevant)
            }
            Self::InEach(..) => false,
            Self::File(folder, name) => {
                let file = folder.join(name);
                path == file || path == side_file(&file, "-wal")
            }
        }
    }

    /// The symbolic links among the watched entries. A folder that cannot be listed has none, and
    /// is reported by the import.
    fn links(&self) -> Vec<PathBuf> {
        let (mut links, mut folders) = (Vec::new(), vec![self.folder().to_owned()]);
        while let Some(folder) = folders.pop() {
            for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
                match entry.file_type() {
                    Ok(kind) if kind.is_symlink() => links.push(entry.path()),
                    Ok(kind) if kind.is_dir() && matches!(self, Self::Tree(_)) => {
                        folders.push(entry.path());
                    }
                    _ => {}
                }
            }
        }
        links.retain(|link| self.includes(link));
        links
    }
}

impl Resolved {
    pub(super) fn new(targets: &[Watched]) -> Self {
        let mut resolved = Self::default();
        let mut pending = targets.to_vec();
        while let Some(mut target) = pending.pop() {
            let (Watched::Tree(folder)
            | Watched::Files(folder, _)
            | Watched::File(folder, _)
            | Watched::InEach(folder, _)) = &mut target;
            *folder = resolved.remember(folder.clone());
            // Skipping what is already covered also ends a circle of links.
            let is_covered = |it: &Watched| match (it, &target) {
                (Watched::Tree(tree), _) => target.folder().starts_with(tree),
                (_, Watched::File(folder, name)) => it.includes(&folder.join(name)),
                _ => false,
            };
            if resolved.targets.iter().any(is_covered) {
                continue;
            }
            if let Watched::InEach(folder, name) = &target {
                let entries = fs::read_dir(folder).into_iter().flatten().flatten();
                let subfolders = entries.map(|it| it.path()).filter(|it| it.is_dir());
                let trees = subfolders.map(|it| Watched::Tree(real_path(&it.join(name))));
                resolved.targets.extend(trees);
            }
            for link in target.links() {
                if link.is_dir() {
                    pending.push(Watched::Tree(link));
                } else {
                    pending.extend(Watched::file(&resolved.remember(link)));
                }
            }
            resolved.targets.push(target);
        }
        resolved
    }

    fn remember(&mut self, path: PathBuf) -> PathBuf {
        let place = place(&path);
        let real = place.0.clone();
        self.places.push((path, place));
        real
    }

    /// Whether a folder or link now leads somewhere else. No notification tells of that if the
    /// change was made above the watched folder.
    pub(super) fn is_stale(&self) -> bool {
        self.places.iter().any(|(path, old)| place(path) != *old)
    }

    pub(super) fn includes(&self, path: &Path) -> bool {
        self.targets.iter().any(|it| it.includes(path))
    }

    /// Whether `path` is a target's folder or above one, or is a new subfolder to look into.
    pub(super) fn depends_on(&self, path: &Path) -> bool {
        self.targets.iter().any(|it| {
            it.folder().starts_with(path)
                || matches!(it, Watched::InEach(folder, _) if path.parent() == Some(folder))
        })
    }

    /// Each target's folder, or its nearest existing ancestor if the folder is missing.
    pub(super) fn folders(&self) -> impl Iterator<Item = (&Path, RecursiveMode)> {
        self.targets.iter().filter_map(|target| {
            let nearest = target.folder().ancestors().find(|it| it.is_dir())?;
            Some(match target {
                Watched::Tree(folder) if folder == nearest => (nearest, RecursiveMode::Recursive),
                _ => (nearest, RecursiveMode::NonRecursive),
            })
        })
    }
}

/// Whether `path` is a symbolic link, or a folder with one inside.
pub(super) fn has_links(path: &Path) -> bool {
    path.is_symlink() || !Watched::Tree(path.to_owned()).links().is_empty()
}

fn place(path: &Path) -> Place {
    (real_path(path), file_id(path))
}

/// Resolves the links in the part of `path` that exists.
fn real_path(path: &Path) -> PathBuf {
    let path = path::absolute(path).unwrap_or_else(|_| path.to_owned());
    let resolve = |ancestor: &Path| {
        let mut real = ancestor.canonicalize().ok()?;
        real.extend(path.strip_prefix(ancestor).ok()?);
        Some(real)
    };
    let real = path.ancestors().find_map(resolve);
    real.unwrap_or(path)
}
