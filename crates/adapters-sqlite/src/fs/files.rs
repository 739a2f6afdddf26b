//! File operations on the data directory. A database is always moved or removed together with its
//! side files.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use chatalog_domain::StorageId;
use chatalog_sqlite_support::platform::{self, retry_while_open, side_file, unless_missing};

use crate::fs::layout::{CONFIG, Layout, generate_name, is_generated};

const ENDINGS: [&str; 4] = ["", "-wal", "-shm", "-journal"];

/// Removes the main file first, so that nobody can open the database without its WAL.
pub(crate) fn remove_database(path: &Path) -> io::Result<()> {
    for ending in ENDINGS {
        let file = side_file(path, ending);
        unless_missing(retry_while_open(|| fs::remove_file(&file)))?;
    }
    Ok(())
}

/// Moves a file and its side files into a new folder under `damaged/`. Returns its new path, if
/// there was anything to move.
pub(crate) fn set_aside(layout: &Layout, path: &Path) -> io::Result<Option<PathBuf>> {
    set_aside_as(layout, path, &generate_name())
}

/// Like [`set_aside`], but the caller supplies the folder's generated name.
pub(crate) fn set_aside_as(
    layout: &Layout,
    path: &Path,
    name: &str,
) -> io::Result<Option<PathBuf>> {
    let exists = |ending| side_file(path, ending).exists();
    if !ENDINGS.into_iter().any(exists) {
        return Ok(None);
    }
    let target = keep_damaged(layout, path, name, |target| {
        for ending in ENDINGS {
            let rename = || fs::rename(side_file(path, ending), side_file(target, ending));
            unless_missing(retry_while_open(rename))?;
        }
        Ok(())
    })?;
    path.parent().map(platform::sync_dir).transpose()?;
    Ok(Some(target))
}

/// Has `put` move or copy the file at `path` into the new folder `damaged/<name>`, and makes that
/// folder durable. Returns the path that `put` was given.
pub(crate) fn keep_damaged(
    layout: &Layout,
    path: &Path,
    name: &str,
    put: impl FnOnce(&Path) -> io::Result<()>,
) -> io::Result<PathBuf> {
    let folder = layout.damaged().join(name);
    platform::create_private_dir(&folder)?;
    let target = folder.join(path.file_name().unwrap_or_default());
    put(&target)?;
    for changed in [&folder, &layout.damaged(), layout.root()] {
        platform::sync_dir(changed)?;
    }
    Ok(target)
}

/// Removes a batch's folder once its last database is gone, and makes the removals durable.
pub(crate) fn prune_folder(folder: &Path) -> io::Result<()> {
    match fs::remove_dir(folder) {
        Ok(()) => folder.parent().map_or(Ok(()), platform::sync_dir),
        Err(_) => unless_missing(platform::sync_dir(folder)).map(drop),
    }
}

/// Lists the entries of `folder` that consist of a generated name and `ending`. Returns the names
/// sorted and without the ending.
pub(crate) fn generated_names(folder: &Path, ending: &str) -> io::Result<Vec<String>> {
    let mut names = Vec::new();
    for entry in unless_missing(fs::read_dir(folder))?.into_iter().flatten() {
        let name = entry?.file_name();
        let stem = name.to_str().and_then(|name| name.strip_suffix(ending));
        names.extend(stem.filter(|stem| is_generated(stem)).map(str::to_owned));
    }
    names.sort_unstable();
    Ok(names)
}

/// The databases in the folder of a published batch.
pub(crate) fn databases_in(layout: &Layout, batch: &str) -> io::Result<Vec<StorageId>> {
    let names = generated_names(&layout.sessions().join(batch), ".db")?;
    let storage = |name| StorageId::new(format!("{batch}/{name}"));
    Ok(names.iter().map(storage).collect())
}

/// Creates a private folder, or makes an existing one private unless it holds unrelated files.
pub(crate) fn prepare_private_folder(folder: &Path) -> io::Result<()> {
    platform::create_private_dir(folder)?;
    let mut entries = fs::read_dir(folder)?.flatten();
    if entries.all(|entry| entry.file_name() == CONFIG) {
        // Another user may own the folder. The files that we create in it are private anyway.
        let _ = platform::make_dir_private(folder);
    }
    Ok(())
}
