//! Reads another program's database without creating or changing any of its files.
//!
//! An ordinary read-only connection would create or change the side files of a WAL database, so
//! the way to open a database depends on its state (see `Mode`). [`open_without_trace`] never
//! copies, and suits large databases. [`read`] gives a consistent view, and copies if it must.
//!
//! Closing any descriptor of a file drops all of the process's POSIX locks on it. So, except to
//! [`copy`] them, this module opens the files only through SQLite, which defers such a close.

use std::fs::{self, File, Metadata};
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use chatalog_ports::StoreErrorKind;
use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use rusqlite::config::DbConfig;
use rusqlite::{Connection, ErrorCode, OpenFlags};
use tempfile::TempDir;

use crate::failure::{Failure, Result};
use crate::platform::{VFS_WITHOUT_LOCKS, private_file, side_file, unless_missing};

/// How long [`read`] waits for a lock. The owner's transactions are short, and our own writes may
/// be queued behind the read.
pub const BUSY_TIMEOUT: Duration = Duration::from_secs(2);

/// How long a connection from [`open_without_trace`] waits for a lock.
const BRIEF_BUSY_TIMEOUT: Duration = Duration::from_millis(200);

/// The endings of the files that hold a database's data.
const ENDINGS: [&str; 3] = ["", "-wal", "-journal"];

/// How often to copy a database that keeps changing, before reporting it as busy.
const MAX_ATTEMPTS: usize = 5;

/// The size and modification time of a database's main file, WAL and rollback journal.
pub type Stamp = [Option<(u64, SystemTime)>; 3];

/// How to open a database in a given state.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Mode {
    /// The database uses a rollback journal, so an ordinary read-only connection leaves no trace.
    Rollback,
    /// The WAL may be in use, so its index (`-shm`) is shared, but mapped read-only.
    SharedWal,
    /// The WAL has no index, as in a copied folder, so one is built in memory. Takes no locks.
    UnindexedWal,
    /// There is no WAL to read, and SQLite must not create one. Takes no locks.
    MainFileOnly,
    /// The database is our own copy, so SQLite may apply its WAL or roll back its journal.
    PrivateCopy,
}

impl Mode {
    fn of(path: &Path) -> Self {
        let metadata = |ending| side_file(path, ending).metadata().ok();
        let size = |ending| Some(metadata(ending).filter(Metadata::is_file)?.len());
        // SQLite would hang on a journal that is a pipe.
        let has_special_journal = metadata("-journal").is_some_and(|it| !it.is_file());
        match (size("-wal"), size("-shm")) {
            // SQLite would delete the side files of an empty database.
            _ if size("") == Some(0) || has_special_journal => Self::MainFileOnly,
            (Some(_), Some(_)) => Self::SharedWal,
            (Some(1..), None) => Self::UnindexedWal,
            _ if is_wal(path) => Self::MainFileOnly,
            _ => Self::Rollback,
        }
    }

    fn open(self, path: &Path, timeout: Duration) -> rusqlite::Result<Connection> {
        let connection = match self {
            Self::Rollback => open_read_only(path, "mode=ro"),
            Self::SharedWal => open_read_only(path, "readonly_shm=1"),
            Self::UnindexedWal => open_read_only(path, VFS_WITHOUT_LOCKS),
            Self::MainFileOnly => open_read_only(path, "immutable=1"),
            Self::PrivateCopy => Connection::open(path),
        }?;
        connection.busy_timeout(timeout)?;
        // A view in a table's place could run for ever.
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_VIEW, false)?;
        if self == Self::UnindexedWal {
            connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
            // In this locking mode, SQLite keeps the WAL's index in memory.
            connection.pragma_update(None, "locking_mode", "EXCLUSIVE")?;
        }
        Ok(connection)
    }
}

/// Opens a database for reading. The intact tables of a truncated file stay readable.
///
/// The connection never blocks the owner's writes. In return it ignores a rollback journal, and
/// unless the WAL is shared it does not notice a write during a read.
pub fn open_without_trace(path: &Path) -> rusqlite::Result<Connection> {
    let path = &target_of(path);
    let mode = match Mode::of(path) {
        Mode::Rollback => Mode::MainFileOnly,
        mode => mode,
    };
    let connection = mode.open(path, BRIEF_BUSY_TIMEOUT)?;
    // Otherwise SQLite rejects the whole file if it is shorter than its header says.
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_WRITABLE_SCHEMA, true)?;
    Ok(connection)
}

/// Runs `work` on a consistent view of a database. Returns `None` if the file is missing.
///
/// A database in WAL mode, or with a hot journal, is read from a private copy. A hot journal shows
/// only when `work` fails, so `work` must be safe to repeat.
pub fn read<T>(path: &Path, work: impl FnMut(&Connection) -> Result<T>) -> Result<Option<T>> {
    Reader::default().read(path, work)
}

/// Reads a database repeatedly. Caches the last private copy for as long as its source is unchanged.
#[derive(Default)]
pub struct Reader(Option<(PathBuf, Stamp, TempDir)>);

impl Reader {
    /// See [`read`].
    pub fn read<T>(
        &mut self,
        path: &Path,
        mut work: impl FnMut(&Connection) -> Result<T>,
    ) -> Result<Option<T>> {
        let path = &target_of(path);
        let mut run =
            |path: &Path, mode: Mode| work(&*mode.open(path, BUSY_TIMEOUT)?.transaction()?);
        if !path.try_exists()? {
            return Ok(None);
        }
        if Mode::of(path) == Mode::Rollback {
            match run(path, Mode::Rollback) {
                // A read-only connection cannot roll back a hot journal.
                Err(Failure::Sqlite(error))
                    if error.sqlite_error_code() == Some(ErrorCode::ReadOnly) => {}
                result => return result.map(Some),
            }
        }
        run(&self.private_copy(path)?, Mode::PrivateCopy).map(Some)
    }

    /// Returns the path of an up-to-date copy of the database.
    fn private_copy(&mut self, path: &Path) -> Result<PathBuf> {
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

/// Copies a database with its WAL or journal, and retries if it was written meanwhile.
///
/// No connection of this process may hold a lock on `source`, since the lock would be dropped.
pub fn copy(source: &Path, target: &Path) -> Result<Stamp> {
    for _ in 0..MAX_ATTEMPTS {
        let before = stamp(source);
        for ending in ENDINGS {
            let target = side_file(target, ending);
            unless_missing(fs::remove_file(&target))?;
            if let Some(mut file) = unless_missing(File::open(side_file(source, ending)))? {
                let mut copy = private_file().create_new(true).open(target)?;
                io::copy(&mut file, &mut copy)?;
            }
        }
        if stamp(source) == before {
            return Ok(before);
        }
    }
    Err(Failure::Refused(StoreErrorKind::Busy))
}

/// The current [`Stamp`] of a database.
pub fn stamp(path: &Path) -> Stamp {
    ENDINGS.map(|ending| {
        let metadata = side_file(path, ending).metadata().ok()?;
        Some((metadata.len(), metadata.modified().ok()?))
    })
}

/// The path of a database's WAL.
pub fn log_of(database: &Path) -> PathBuf {
    side_file(&target_of(database), "-wal")
}

/// Resolves a symbolic link to a database. SQLite keeps the side files beside the link's target.
fn target_of(database: &Path) -> PathBuf {
    let target = database.is_symlink().then(|| database.canonicalize().ok());
    target.flatten().unwrap_or_else(|| database.to_owned())
}

/// With `nolock`, SQLite rejects a WAL database before it creates any side file.
fn is_wal(path: &Path) -> bool {
    let probe = open_read_only(path, "nolock=1")
        .and_then(|it| it.query_one("PRAGMA schema_version", [], |_| Ok(())));
    probe.is_err_and(|error| error.sqlite_error_code() == Some(ErrorCode::CannotOpen))
}

fn open_read_only(path: &Path, parameter: &str) -> rusqlite::Result<Connection> {
    let encoded = percent_encode(path.as_os_str().as_encoded_bytes(), NON_ALPHANUMERIC);
    let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI;
    Connection::open_with_flags(format!("file:{encoded}?{parameter}"), flags)
}

#[cfg(test)]
mod tests {
    use super::*;

    const ROW: &str = "CREATE TABLE t (v); INSERT INTO t VALUES (7)";

    fn database(setup: &str) -> (TempDir, PathBuf, Connection) {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("a.db");
        let writer = Connection::open(&path).unwrap();
        writer.execute_batch(setup).unwrap();
        (folder, path, writer)
    }

    fn value(connection: &Connection) -> Result<i32> {
        Ok(connection.query_one("SELECT v FROM t", [], |it| it.get(0))?)
    }

    /// Runs `check` on a copy of the files with these endings, which must stay unchanged.
    fn check_copy(original: &Path, endings: &[&str], check: impl Fn(&Path)) {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("a.db");
        for ending in endings {
            fs::copy(side_file(original, ending), side_file(&path, ending)).unwrap();
        }
        check(&path);
        assert_eq!(fs::read_dir(&folder).unwrap().count(), endings.len());
        for ending in endings {
            let content = |path| fs::read(side_file(path, ending)).unwrap();
            assert!(content(&path) == content(original));
        }
    }

    #[test]
    fn a_truncated_file_gives_its_intact_tables() {
        let (_folder, path, _) = database(&format!("{ROW}; CREATE TABLE lost (v)"));
        fs::write(&path, &fs::read(&path).unwrap()[..2 * 4096]).unwrap();
        assert_eq!(value(&open_without_trace(&path).unwrap()).unwrap(), 7);
    }

    #[test]
    fn a_wal_database_is_read_in_each_state_and_no_file_changes() {
        let (_folder, path, writer) = database(&format!("PRAGMA journal_mode = WAL; {ROW}"));
        let check = |path: &Path| {
            assert_eq!(value(&open_without_trace(path).unwrap()).unwrap(), 7);
            assert_eq!(read(path, value).unwrap(), Some(7));
        };
        check_copy(&path, &["", "-wal", "-shm"], check);
        check_copy(&path, &["", "-wal"], check);
        drop(writer);
        check_copy(&path, &[""], check);
    }

    #[test]
    fn a_write_in_progress_is_busy_and_one_that_crashed_is_rolled_back_in_a_copy() {
        let (_folder, path, writer) = database(&format!("{ROW}; BEGIN; UPDATE t SET v = 8"));
        writer.cache_flush().unwrap();
        assert_eq!(read(&path, value).unwrap_err().kind(), StoreErrorKind::Busy);
        check_copy(&path, &["", "-journal"], |path| {
            assert!(value(&open_without_trace(path).unwrap()).is_ok());
            assert_eq!(read(path, value).unwrap(), Some(7));
        });
    }

    #[test]
    fn an_open_connection_does_not_block_the_owner() {
        let (_folder, path, writer) = database(ROW);
        let mut reader = open_without_trace(&path).unwrap();
        let view = reader.transaction().unwrap();
        assert_eq!(value(&view).unwrap(), 7);
        writer.execute("UPDATE t SET v = 8", []).unwrap();
    }

    #[cfg(unix)]
    #[test]
    fn the_wal_is_found_beside_the_target_of_a_link() {
        let (folder, path, _writer) = database(&format!("PRAGMA journal_mode = WAL; {ROW}"));
        let link = folder.path().join("link.db");
        std::os::unix::fs::symlink(path, &link).unwrap();
        assert_eq!(value(&open_without_trace(&link).unwrap()).unwrap(), 7);
        assert_eq!(read(&link, value).unwrap(), Some(7));
    }
}
