//! File operations on the data directory. A database is always moved or removed together with its
//! side files.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use crate::layout::{Layout, generate_name, is_generated};
use crate::platform;

const ENDINGS: [&str; 4] = ["", "-wal", "-shm", "-journal"];

pub(crate) fn with_ending(path: &Path, ending: &str) -> PathBuf {
    let mut path = path.as_os_str().to_owned();
    path.push(ending);
    path.into()
}

/// Removes the main file first, so that nobody can open the database without its WAL.
pub(crate) fn remove_database(path: &Path) -> io::Result<()> {
    for ending in ENDINGS {
        unless_missing(fs::remove_file(with_ending(path, ending)))?;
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
    if !ENDINGS
        .iter()
        .any(|ending| with_ending(path, ending).exists())
    {
        return Ok(None);
    }
    let folder = layout.damaged().join(name);
    platform::create_private_dir(&folder)?;
    let target = folder.join(path.file_name().unwrap_or_default());
    for ending in ENDINGS {
        unless_missing(fs::rename(
            with_ending(path, ending),
            with_ending(&target, ending),
        ))?;
    }
    for changed in [&*folder, &layout.damaged(), layout.root()]
        .into_iter()
        .chain(path.parent())
    {
        platform::sync_dir(changed)?;
    }
    Ok(Some(target))
}

/// Removes a batch's folder once its last database is gone, and makes the removals durable.
pub(crate) fn tidy_folder(folder: &Path) -> io::Result<()> {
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

/// Creates a private folder, or makes an existing one private unless it holds unrelated files.
pub(crate) fn claim_folder(folder: &Path) -> io::Result<()> {
    platform::create_private_dir(folder)?;
    let mut entries = fs::read_dir(folder)?.flatten();
    if entries.all(|entry| entry.file_name() == crate::layout::CONFIG) {
        // Another user may own the folder. The files that we create in it are private anyway.
        let _ = platform::make_dir_private(folder);
    }
    Ok(())
}

pub(crate) fn unless_missing<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}
