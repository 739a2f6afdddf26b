//! The file operations that differ between operating systems.

use std::fs::{self, DirBuilder, File, OpenOptions};
use std::io;
use std::path::Path;

/// Creates a folder and its missing parents, accessible only to their owner.
pub(crate) fn create_private_dir(path: &Path) -> io::Result<()> {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(path)
}

/// Options for writing a file. A new file is accessible only to its owner.
pub(crate) fn private_file() -> OpenOptions {
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.write(true);
    options
}

/// Restricts a file to its owner. Does not open the file, since closing it would drop SQLite's
/// POSIX locks.
pub(crate) fn make_private(path: &Path) -> io::Result<()> {
    set_mode(path, 0o600)
}

/// Restricts an existing folder to its owner.
pub(crate) fn make_dir_private(path: &Path) -> io::Result<()> {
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
pub(crate) fn sync_dir(path: &Path) -> io::Result<()> {
    if cfg!(unix) {
        File::open(path)?.sync_all()?;
    }
    Ok(())
}

/// Makes a folder's files durable. No database in the folder may be open.
pub(crate) fn sync_files(folder: &Path) -> io::Result<()> {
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
#[cfg(feature = "legacy")]
pub(crate) fn sync_tree(folder: &Path) -> io::Result<()> {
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
pub(crate) type FileId = (u64, u64);

/// Returns `None` if the file is missing, and on systems where an open file cannot be replaced.
pub(crate) fn file_id(path: &Path) -> Option<FileId> {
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
