//! File operations, including all that differ between operating systems.

use std::fs::{self, DirBuilder, File, OpenOptions};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

/// The SQLite URI parameter that selects a VFS without file locks.
pub(crate) const VFS_WITHOUT_LOCKS: &str = if cfg!(windows) {
    "vfs=win32-none"
} else {
    "vfs=unix-none"
};

/// The path of the database's side file with this `ending`, such as `-wal`.
pub fn side_file(database: &Path, ending: &str) -> PathBuf {
    let mut path = database.as_os_str().to_owned();
    path.push(ending);
    path.into()
}

/// Turns a "not found" error into `None`.
pub fn unless_missing<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}

/// Creates a folder and its missing parents, accessible only to their owner.
pub fn create_private_dir(path: &Path) -> io::Result<()> {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(path)
}

/// Like [`create_private_dir`], for the folder that contains `path`.
pub fn create_private_parent(path: &Path) -> io::Result<()> {
    path.parent().map_or(Ok(()), create_private_dir)
}

/// Creates or overwrites a private file. Returns the open file, so that the caller can sync it.
pub fn write_private(path: &Path, content: &[u8]) -> io::Result<File> {
    let mut file = private_file().create(true).truncate(true).open(path)?;
    file.write_all(content).map(|()| file)
}

/// Options for writing a file. A new file is accessible only to its owner.
pub fn private_file() -> OpenOptions {
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.write(true);
    options
}

/// Restricts a file to its owner. Does not open the file, since closing it would drop SQLite's
/// POSIX locks.
pub fn make_private(path: &Path) -> io::Result<()> {
    set_mode(path, 0o600)
}

/// Restricts an existing folder to its owner.
pub fn make_dir_private(path: &Path) -> io::Result<()> {
    set_mode(path, 0o700)
}

fn set_mode(path: &Path, mode: u32) -> io::Result<()> {
    #[cfg(unix)]
    fs::set_permissions(path, std::os::unix::fs::PermissionsExt::from_mode(mode))?;
    #[cfg(not(unix))]
    let _ = (path, mode);
    Ok(())
}

/// Makes a folder's entries durable. Windows has no such call, and journals the entries itself.
pub fn sync_dir(path: &Path) -> io::Result<()> {
    if cfg!(unix) {
        File::open(path)?.sync_all()?;
    }
    Ok(())
}

/// Makes a folder's files durable. No database in the folder may be open.
pub fn sync_files(folder: &Path) -> io::Result<()> {
    let files = fs::read_dir(folder)?.collect::<io::Result<Vec<_>>>()?;
    // One `syncfs` is faster than many `fsync` calls, but also waits for other programs' writes.
    #[cfg(target_os = "linux")]
    if files.len() > 16 {
        return Ok(rustix::fs::syncfs(File::open(folder)?)?);
    }
    for file in files {
        private_file().open(file.path())?.sync_all()?;
    }
    sync_dir(folder)
}

/// Makes everything below a folder durable. No database in the folder may be open.
pub fn sync_tree(folder: &Path) -> io::Result<()> {
    #[cfg(target_os = "linux")]
    return Ok(rustix::fs::syncfs(File::open(folder)?)?);
    #[cfg(not(target_os = "linux"))]
    {
        for entry in fs::read_dir(folder)? {
            match entry?.path() {
                path if path.is_dir() => sync_tree(&path)?,
                path => private_file().open(path)?.sync_all()?,
            }
        }
        sync_dir(folder)
    }
}

/// A device and inode number, which distinguish a file from its replacement at the same path.
pub type FileId = (u64, u64);

/// Returns `None` if the file is missing, and on systems where an open file cannot be replaced.
pub fn file_id(path: &Path) -> Option<FileId> {
    #[cfg(unix)]
    {
        use std::os::unix::fs::MetadataExt;
        fs::metadata(path).ok().map(|it| (it.dev(), it.ino()))
    }
    #[cfg(not(unix))]
    {
        let _ = path;
        None
    }
}
