//! Finding files, and detecting changes without opening them.

use std::fs::{self, DirEntry, File, FileType};
use std::hash::{Hash, Hasher};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

use chatalog_domain::{Timestamp, limits};

use super::stored::{ReadSeek, StoredFile};
use crate::problems::ReadProblems;

/// The path, size and modification time of a regular file at discovery.
#[derive(Debug, Clone)]
pub(crate) struct SourceFile {
    pub(crate) path: PathBuf,
    pub(crate) size: u64,
    /// Since the Unix epoch.
    pub(crate) modified: Duration,
    /// The bytes of a file that is not on disk.
    pub(crate) stored: Option<Box<StoredFile>>,
}

impl Hash for SourceFile {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (&self.path, self.size, self.modified).hash(state);
    }
}

impl PartialEq for SourceFile {
    fn eq(&self, other: &Self) -> bool {
        (&self.path, self.size, self.modified) == (&other.path, other.size, other.modified)
    }
}

impl Eq for SourceFile {}

/// One entry of a folder. Links are followed.
pub(crate) struct Entry {
    pub(crate) name: String,
    inner: DirEntry,
}

/// Lists a folder's entries, sorted by name. A missing folder is treated as empty.
pub(crate) fn list(folder: &Path, problems: &mut ReadProblems) -> Vec<Entry> {
    let mut entries = Vec::new();
    let listed = fs::read_dir(folder).and_then(|mut found| {
        found.try_for_each(|inner| {
            let inner = inner?;
            let name = inner.file_name().to_string_lossy().into_owned();
            entries.push(Entry { name, inner });
            Ok(())
        })
    });
    ok_or_report(listed, folder, problems);
    entries.sort_unstable_by(|a, b| a.name.cmp(&b.name));
    entries
}

/// Like [`list`], but gives only the folders.
pub(crate) fn folders(folder: &Path, problems: &mut ReadProblems) -> Vec<Entry> {
    let mut entries = list(folder, problems);
    entries.retain(Entry::is_folder);
    entries
}

/// Visits every entry that is not a folder, in `folder` and up to `depth` levels below it.
pub(crate) fn walk(
    folder: &Path,
    depth: u8,
    problems: &mut ReadProblems,
    visit: &mut impl FnMut(Entry, &mut ReadProblems),
) {
    for entry in list(folder, problems) {
        if !entry.is_folder() {
            visit(entry, problems);
        } else if depth > 0 {
            walk(&entry.path(), depth - 1, problems, visit);
        }
    }
}

impl Entry {
    pub(crate) fn path(&self) -> PathBuf {
        self.inner.path()
    }

    pub(crate) fn is_folder(&self) -> bool {
        let kind = self.inner.file_type();
        kind.is_ok_and(|kind| kind.is_dir() || kind.is_symlink() && self.path().is_dir())
    }

    /// The name of a JSON Lines file, plain or compressed, without its extensions.
    pub(crate) fn transcript_stem(&self) -> Option<&str> {
        let name = self.name.strip_suffix(".zst").unwrap_or(&self.name);
        // On non-native file systems, macOS creates a `._name` file beside each file.
        name.strip_suffix(".jsonl")
            .filter(|stem| !stem.starts_with("._"))
    }

    /// The name of a JSON file without its extension.
    pub(crate) fn document_stem(&self) -> Option<&str> {
        let stem = self.name.strip_suffix(".json");
        stem.filter(|stem| !stem.starts_with("._"))
    }

    pub(crate) fn file(&self, problems: &mut ReadProblems) -> Option<SourceFile> {
        // On Windows a folder's listing can have the old size and time of a file that is still open.
        match cfg!(unix).then(|| self.inner.metadata()) {
            Some(Ok(metadata)) if metadata.is_file() => {
                Some(SourceFile::new(self.path(), &metadata))
            }
            _ => SourceFile::find(self.path(), problems),
        }
    }
}

impl SourceFile {
    /// Returns the regular file at `path`, if any. Opening anything else, such as a pipe, could
    /// hang.
    pub(crate) fn find(path: PathBuf, problems: &mut ReadProblems) -> Option<Self> {
        let metadata = ok_or_report(fs::metadata(&path), &path, problems)?;
        if !metadata.is_file() {
            problems.unreadable(&path, "not a regular file");
            return None;
        }
        Some(Self::new(path, &metadata))
    }

    fn new(path: PathBuf, metadata: &fs::Metadata) -> Self {
        let modified = metadata.modified().unwrap_or(UNIX_EPOCH);
        Self {
            path,
            size: metadata.len(),
            modified: modified.duration_since(UNIX_EPOCH).unwrap_or_default(),
            stored: None,
        }
    }

    pub(crate) fn open(&self) -> io::Result<Box<dyn ReadSeek>> {
        Ok(match &self.stored {
            Some(stored) => stored.clone(),
            None => Box::new(File::open(&self.path)?),
        })
    }

    pub(crate) fn modified_at(&self) -> Timestamp {
        Timestamp::from_millis(self.modified.as_millis().try_into().unwrap_or(i64::MAX))
    }

    pub(crate) fn modified_nanos(&self) -> u64 {
        self.modified.as_nanos().try_into().unwrap_or(u64::MAX)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.size == 0
    }

    pub(crate) fn is_compressed(&self) -> bool {
        self.path
            .extension()
            .is_some_and(|extension| extension == "zst")
    }

    pub(crate) fn is_document(&self) -> bool {
        self.path
            .extension()
            .is_some_and(|extension| extension == "json")
    }

    /// Reads a small file, such as a sidecar, into a string.
    pub(crate) fn text(&self, problems: &mut ReadProblems) -> Option<String> {
        if self.size > limits::RECORD_BYTES as u64 {
            problems.damaged(&self.path, "the file is over 64 MiB, and was left out");
            return None;
        }
        let mut bytes = Vec::new();
        let file = self.open();
        let read = file.and_then(|file| file.take(self.size).read_to_end(&mut bytes));
        ok_or_report(read, &self.path, problems)?;
        let text = String::from_utf8_lossy(&bytes);
        Some(text.trim_start_matches('\u{feff}').to_owned())
    }
}

/// The folders worth reporting as searched, of the many in which an editor may be.
pub(crate) fn first_and_existing(mut folders: impl Iterator<Item = PathBuf>) -> Vec<PathBuf> {
    let first = folders.next();
    first
        .into_iter()
        .chain(folders.filter(|it| it.exists()))
        .collect()
}

/// Whether two paths resolve to the same existing file or folder.
pub(crate) fn is_same(one: &Path, other: &Path) -> bool {
    (one.canonicalize()).is_ok_and(|one| other.canonicalize().is_ok_and(|other| one == other))
}

/// The type of the entry at `path`, if it exists. Symbolic links are not followed.
pub(crate) fn kind(path: &Path, problems: &mut ReadProblems) -> Option<FileType> {
    ok_or_report(fs::symlink_metadata(path), path, problems).map(|it| it.file_type())
}

/// Reports every error except `NotFound`: a running agent creates and deletes files at any time.
fn ok_or_report<T>(result: io::Result<T>, path: &Path, problems: &mut ReadProblems) -> Option<T> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => None,
        other => other.map_err(|error| problems.unreadable(path, error)).ok(),
    }
}
