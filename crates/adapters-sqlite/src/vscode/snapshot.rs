//! Reading another program's databases without leaving a trace.
//!
//! A read-only connection is traceless only with a rollback journal. In WAL mode it would create or
//! change side files, and after a crash it could not recover, so then a private copy is read.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use chatalog_ports::StoreErrorKind;
use rusqlite::{Connection, ErrorCode, OpenFlags};
use tempfile::TempDir;

use crate::failure::{Failure, Result};
use crate::files::{unless_missing, with_ending};
use crate::platform;

/// VS Code's transactions are short, and a write of ours waits behind this.
pub(super) const WAIT: Duration = Duration::from_secs(2);

/// The files that hold a database's data.
const ENDINGS: [&str; 3] = ["", "-wal", "-journal"];

const COPY_TRIES: usize = 5;

/// The size and time of each of those files.
pub(super) type Stamp = [Option<(u64, SystemTime)>; 3];

/// Keeps the last private copy, for as long as its source stays as it was.
#[derive(Default)]
pub(super) struct Snapshots(Option<(PathBuf, Stamp, TempDir)>);

impl Snapshots {
    /// Runs `work` on one consistent view of a database. `None` if there is no such file.
    pub(super) fn read<T>(
        &mut self,
        path: &Path,
        mut work: impl FnMut(&Connection) -> Result<T>,
    ) -> Result<Option<T>> {
        let Some(is_wal) = unless_missing(is_wal(path))? else {
            return Ok(None);
        };
        if !is_wal {
            match view(path, OpenFlags::SQLITE_OPEN_READ_ONLY, &mut work) {
                Err(Failure::Sqlite(error))
                    if error.sqlite_error_code() == Some(ErrorCode::ReadOnly) => {}
                read => return read.map(Some),
            }
        }
        view(
            &self.copy_of(path)?,
            OpenFlags::SQLITE_OPEN_READ_WRITE,
            &mut work,
        )
        .map(Some)
    }

    fn copy_of(&mut self, path: &Path) -> Result<PathBuf> {
        let name = |folder: &TempDir| folder.path().join("copy.db");
        let is_current = |it: &&(PathBuf, Stamp, _)| it.0 == path && it.1 == stamp(path);
        if let Some((.., folder)) = self.0.as_ref().filter(is_current) {
            return Ok(name(folder));
        }
        let folder = tempfile::tempdir()?;
        let stamp = copy(path, &name(&folder))?;
        Ok(name(&self.0.insert((path.to_owned(), stamp, folder)).2))
    }
}

/// Like [`Snapshots::read`], for a database that is read once.
pub(super) fn read<T>(
    path: &Path,
    work: impl FnMut(&Connection) -> Result<T>,
) -> Result<Option<T>> {
    Snapshots::default().read(path, work)
}

pub(super) fn stamp(path: &Path) -> Stamp {
    ENDINGS.map(|ending| {
        let metadata = fs::metadata(with_ending(path, ending)).ok()?;
        Some((metadata.len(), metadata.modified().ok()?))
    })
}

/// Copies a database with its log, and again if it was written meanwhile.
pub(super) fn copy(source: &Path, target: &Path) -> Result<Stamp> {
    for _ in 0..COPY_TRIES {
        let before = stamp(source);
        for ending in ENDINGS {
            let target = with_ending(target, ending);
            unless_missing(fs::remove_file(&target))?;
            if let Some(mut file) = unless_missing(File::open(with_ending(source, ending)))? {
                io::copy(
                    &mut file,
                    &mut platform::private_file().create_new(true).open(target)?,
                )?;
            }
        }
        if stamp(source) == before {
            return Ok(before);
        }
    }
    Err(Failure::Refused(StoreErrorKind::Busy))
}

fn view<T>(
    path: &Path,
    flags: OpenFlags,
    work: &mut impl FnMut(&Connection) -> Result<T>,
) -> Result<T> {
    let mut connection = Connection::open_with_flags(path, flags)?;
    connection.busy_timeout(WAIT)?;
    work(&*connection.transaction()?)
}

fn is_wal(path: &Path) -> io::Result<bool> {
    const FORMAT_VERSION: usize = 18;
    let mut header = Vec::new();
    File::open(path)?.take(20).read_to_end(&mut header)?;
    Ok(header.get(FORMAT_VERSION) == Some(&2) || with_ending(path, "-wal").exists())
}
