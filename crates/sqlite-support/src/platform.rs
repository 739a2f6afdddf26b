//! File operations, including all that differ between operating systems.
//!
//! On macOS only `F_FULLFSYNC` empties the drive's cache. `File::sync_all` uses it, but SQLite does
//! so only after `PRAGMA fullfsync = ON`.

use std::fs::{self, DirBuilder, File, OpenOptions};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::thread;
use std::time::{Duration, Instant};

/// The SQLite URI parameter that selects a VFS without file locks.
pub(crate) const VFS_WITHOUT_LOCKS: &str = if cfg!(windows) {
    "vfs=win32-none"
} else {
    "vfs=unix-none"
};

/// Windows' `ERROR_ACCESS_DENIED`, which is also the error for moving a folder with an open file.
const ACCESS_DENIED: i32 = 5;
/// Windows' `ERROR_SHARING_VIOLATION`.
const SHARING_VIOLATION: i32 = 32;
/// How long to wait for an open file to be closed. Readers and virus scanners need only a moment.
const CLOSE_WAIT: Duration = Duration::from_secs(5);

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

#[cfg(unix)]
fn set_mode(path: &Path, mode: u32) -> io::Result<()> {
    fs::set_permissions(path, std::os::unix::fs::PermissionsExt::from_mode(mode))
}

/// On Windows a file inherits its folder's permissions.
#[cfg(windows)]
#[expect(clippy::unnecessary_wraps, reason = "it can fail on Unix")]
fn set_mode(_: &Path, _: u32) -> io::Result<()> {
    Ok(())
}

/// Whether the error means that Windows will not move or remove a file, because the file is open.
pub(crate) fn is_in_use(error: &io::Error) -> bool {
    cfg!(windows) && error.raw_os_error() == Some(SHARING_VIOLATION)
}

/// Runs an operation that moves or removes a database, or a folder of databases. On Windows that
/// fails while any connection is open, so the operation is retried for a while.
pub fn retry_while_open(operation: impl Fn() -> io::Result<()>) -> io::Result<()> {
    let is_denied = |it: &io::Error| cfg!(windows) && it.raw_os_error() == Some(ACCESS_DENIED);
    let start = Instant::now();
    loop {
        match operation() {
            Err(it) if (is_in_use(&it) || is_denied(&it)) && start.elapsed() < CLOSE_WAIT => {
                thread::sleep(Duration::from_millis(5));
            }
            result => return result,
        }
    }
}

/// Makes a folder's entries durable.
#[cfg(unix)]
pub fn sync_dir(path: &Path) -> io::Result<()> {
    File::open(path)?.sync_all()
}

/// Makes a folder's entries durable, if Windows can. It needs the right to write the folder, and
/// not every file system supports it.
#[cfg(windows)]
pub fn sync_dir(path: &Path) -> io::Result<()> {
    use std::os::windows::fs::OpenOptionsExt;

    /// `FILE_FLAG_BACKUP_SEMANTICS`, without which no folder can be opened.
    const OPEN_FOLDER: u32 = 0x0200_0000;
    let folder = private_file().custom_flags(OPEN_FOLDER).open(path);
    let _ = folder.and_then(|folder| folder.sync_all());
    Ok(())
}

/// Makes everything below a folder durable. No database in the folder may be open.
pub fn sync_files(folder: &Path) -> io::Result<()> {
    let entries = fs::read_dir(folder)?.collect::<io::Result<Vec<_>>>()?;
    // One `syncfs` is faster than many `fsync` calls, but also waits for other programs' writes.
    #[cfg(target_os = "linux")]
    if entries.len() > 16 {
        return Ok(rustix::fs::syncfs(File::open(folder)?)?);
    }
    for entry in entries {
        if entry.file_type()?.is_dir() {
            sync_files(&entry.path())?;
        } else {
            // Windows syncs only a file that is open for writing.
            let file = private_file().open(entry.path())?;
            // On macOS, the folder's slow `F_FULLFSYNC` below covers every earlier `fsync`.
            #[cfg(unix)]
            rustix::fs::fsync(file)?;
            #[cfg(windows)]
            file.sync_all()?;
        }
    }
    sync_dir(folder)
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
    #[cfg(windows)]
    {
        let _ = path;
        None
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;

    #[test]
    fn a_database_is_removed_although_a_connection_closes_late() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("a.db");
        let connection = Cell::new(rusqlite::Connection::open(&path).ok());
        let remove_then_close = || {
            let removed = fs::remove_file(&path);
            assert_eq!(
                removed.as_ref().is_err_and(is_in_use),
                connection.take().is_some() && cfg!(windows)
            );
            removed
        };
        retry_while_open(remove_then_close).unwrap();
        assert!(!path.exists());
    }
}
