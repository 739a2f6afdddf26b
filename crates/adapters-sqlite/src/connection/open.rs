//! The one routine that opens and migrates a database. Concurrent processes may call it safely.

use std::path::Path;
use std::thread;
use std::time::{Duration, Instant};

use chatalog_ports::StoreErrorKind;
use chatalog_sqlite_support::sql::begin_write;
use chatalog_sqlite_support::{Failure, Result, platform};
use rusqlite::{Connection, OpenFlags, Transaction};

use crate::fs::locks::{self, FULL_WAIT};

/// Earlier versions can corrupt a WAL database that two processes write and checkpoint at once.
const OLDEST_SAFE_SQLITE: i32 = 3_051_003;

/// The identity and migrations of one kind of database.
pub(crate) struct Schema {
    pub(crate) application_id: i32,
    pub(crate) page_size: u32,
    /// Step `n` migrates version `n` to `n + 1`. A released step is never edited.
    pub(crate) migrations: &'static [&'static str],
    /// The oldest version of a file that this code reads without migrating it.
    pub(crate) oldest_readable: u32,
    /// The oldest version whose code can read a file of the current version.
    pub(crate) oldest_reader: u32,
    /// The oldest version whose code can write a file of the current version.
    pub(crate) oldest_writer: u32,
}

/// How the caller will use a database.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Access {
    /// Read an existing database. The file changes only if it needs a migration.
    Read,
    /// Write an existing database.
    Write,
    /// Write a database, and create it if it is missing.
    Create,
}

/// What the header of a database says.
enum Header {
    Empty,
    Ours(Format),
    Foreign,
}

/// Version numbers, packed into the decimal digits of `user_version` so that they need no table.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
struct Format {
    version: u32,
    oldest_reader: u32,
    oldest_writer: u32,
}

impl Format {
    fn unpack(packed: u32) -> Self {
        Self {
            version: packed % 1000,
            oldest_reader: packed / 1000 % 1000,
            oldest_writer: packed / 1_000_000,
        }
    }

    fn pack(self) -> u32 {
        self.oldest_writer * 1_000_000 + self.oldest_reader * 1000 + self.version
    }
}

impl Schema {
    /// Opens and migrates the database at `path`. Rejects another application's database, or one
    /// that is too new, before writing anything.
    pub(crate) fn open(&self, path: &Path, access: Access, wait: Duration) -> Result<Connection> {
        if rusqlite::version_number() < OLDEST_SAFE_SQLITE {
            return Err(Failure::UnsafeSqlite(rusqlite::version()));
        }
        let mut flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        flags.set(OpenFlags::SQLITE_OPEN_CREATE, access == Access::Create);
        let require_file = || match path.try_exists() {
            Ok(false) if access != Access::Create => Err(Failure::Refused(StoreErrorKind::Missing)),
            _ => Ok(()),
        };
        // Check first: if the file appeared during the open, SQLite would fail or open it
        // read-only.
        require_file()?;
        let mut connection = Connection::open_with_flags(path, flags)
            .or_else(|error| require_file().and(Err(error.into())))?;
        connection.busy_timeout(wait)?;
        connection.set_prepared_statement_cache_capacity(64);
        // A reader needs this on macOS too: the last connection to close checkpoints the WAL.
        connection.execute_batch("PRAGMA fullfsync = ON")?;

        let reading = connection.transaction()?;
        let version = self.check_version(&reading, access)?;
        drop(reading);
        let current = version >= self.version();
        if version >= self.oldest_readable && access == Access::Read {
            return Ok(connection);
        }
        if version == 0 {
            platform::make_private(path)?;
            connection.pragma_update(None, "page_size", self.page_size)?;
        }
        connection.execute_batch("PRAGMA synchronous = FULL; PRAGMA secure_delete = ON")?;
        switch_to_wal(&connection, wait)?;
        if !current {
            let transaction = begin_write(&mut connection)?;
            // Decide again under the lock: another process may just have migrated.
            let version = self.check_version(&transaction, access.max(Access::Write))?;
            self.migrate(&transaction, version)?;
            transaction.commit()?;
        }
        Ok(connection)
    }

    /// Opens a database of another data directory for reading, and leaves no trace there.
    pub(crate) fn open_foreign(&self, path: &Path) -> Result<Connection> {
        if !path.is_file() {
            return Err(Failure::Refused(StoreErrorKind::Missing));
        }
        let connection = chatalog_sqlite_support::foreign::open_without_trace(path)?;
        self.check_version(&connection, Access::Read)?;
        Ok(connection)
    }

    /// Prepares a cached write connection for reuse.
    pub(crate) fn reuse(connection: Connection, wait: Duration) -> Result<Connection> {
        connection.busy_timeout(wait)?;
        connection.pragma_update(None, "synchronous", "FULL")?;
        Ok(connection)
    }

    /// Begins a transaction on a long-lived connection. Checks the version again, since a newer
    /// build may have migrated the file.
    pub(crate) fn begin<'a>(
        &self,
        connection: &'a mut Connection,
        access: Access,
    ) -> Result<Transaction<'a>> {
        let transaction = match access {
            Access::Read => connection.transaction()?,
            Access::Write | Access::Create => begin_write(connection)?,
        };
        self.check_version(&transaction, access)?;
        Ok(transaction)
    }

    /// An empty database of the current version, in memory.
    pub(crate) fn create_in_memory(&self) -> Result<Connection> {
        let connection = Connection::open_in_memory()?;
        connection.pragma_update(None, "page_size", self.page_size)?;
        self.migrate(&connection, 0)?;
        Ok(connection)
    }

    fn version(&self) -> u32 {
        u32::try_from(self.migrations.len()).unwrap_or(u32::MAX)
    }

    /// Returns the database's version, or an error if this build may not use it for `access`.
    pub(crate) fn check_version(&self, connection: &Connection, access: Access) -> Result<u32> {
        let format = match self.header(connection)? {
            Header::Ours(format) => format,
            Header::Empty if access == Access::Create => return Ok(0),
            Header::Empty => return Err(Failure::Refused(StoreErrorKind::Damaged)),
            Header::Foreign => return Err(Failure::Refused(StoreErrorKind::Foreign)),
        };
        let needed = match access {
            Access::Read => format.oldest_reader,
            Access::Write | Access::Create => format.oldest_writer,
        };
        if needed > self.version() {
            return Err(Failure::Refused(StoreErrorKind::TooNew));
        }
        Ok(format.version)
    }

    fn header(&self, connection: &Connection) -> Result<Header> {
        let pragma = |sql| {
            connection
                .prepare_cached(sql)?
                .query_one([], |row| row.get::<_, i32>(0))
        };
        let owner = pragma("PRAGMA application_id")?;
        let packed = pragma("PRAGMA user_version")?;
        if owner == self.application_id {
            let format = Format::unpack(packed.cast_unsigned());
            return match format.version {
                0 => Err(Failure::Undecodable("the format version")),
                _ => Ok(Header::Ours(format)),
            };
        }
        let untouched = owner == 0 && packed == 0 && pragma("PRAGMA schema_version")? == 0;
        Ok(if untouched {
            Header::Empty
        } else {
            Header::Foreign
        })
    }

    fn migrate(&self, connection: &Connection, from: u32) -> Result<()> {
        if from >= self.version() {
            return Ok(());
        }
        for step in self.migrations.iter().skip(from as usize) {
            connection.execute_batch(step)?;
        }
        let format = Format {
            version: self.version(),
            oldest_reader: self.oldest_reader,
            oldest_writer: self.oldest_writer,
        };
        connection.pragma_update(None, "application_id", self.application_id)?;
        Ok(connection.pragma_update(None, "user_version", format.pack())?)
    }
}

/// Verifies every page and index.
pub(crate) fn check_integrity(connection: &Connection) -> Result<()> {
    let verdict: String =
        connection.query_row("PRAGMA integrity_check(1)", [], |row| row.get(0))?;
    (verdict == "ok")
        .then_some(())
        .ok_or(Failure::Undecodable("a page"))
}

/// Checkpoints and truncates the WAL, since both the WAL and the main file can still hold deleted
/// rows.
pub(crate) fn truncate_wal(connection: &Connection) -> Result<()> {
    let start = Instant::now();
    // The busy timeout covers readers and writers, but not a concurrent checkpoint.
    while connection.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get(0))? {
        if start.elapsed() >= FULL_WAIT {
            return Err(Failure::Refused(StoreErrorKind::Busy));
        }
        thread::sleep(Duration::from_millis(2));
    }
    Ok(())
}

/// Retries by hand, because the busy timeout does not apply to a change of journal mode.
fn switch_to_wal(connection: &Connection, wait: Duration) -> Result<()> {
    let switch = || connection.query_row("PRAGMA journal_mode = WAL", [], |row| row.get(0));
    let mode: String = locks::retry_while_busy(wait, switch)?;
    if mode != "wal" {
        return Err(std::io::Error::other("it must be on a local disk").into());
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::sync::Barrier;

    use super::*;

    const STEPS: [&str; 2] = [
        "CREATE TABLE notes (text TEXT)",
        "ALTER TABLE notes ADD COLUMN author TEXT",
    ];

    fn schema(version: usize, oldest_reader: u32, oldest_writer: u32) -> Schema {
        Schema {
            oldest_readable: version.try_into().unwrap(),
            application_id: 7,
            page_size: 1024,
            migrations: &STEPS[..version],
            oldest_reader,
            oldest_writer,
        }
    }

    /// Why the first version refuses `path`, which it must leave as it is.
    fn refusal(path: &Path, access: Access) -> Option<StoreErrorKind> {
        let before = fs::read(path).ok();
        let refusal = schema(1, 1, 1).open(path, access, FULL_WAIT).err();
        assert_eq!(fs::read(path).ok(), before);
        refusal.map(|failure| failure.kind())
    }

    #[test]
    fn the_linked_sqlite_is_free_of_the_wal_reset_bug() {
        assert!(rusqlite::version_number() >= OLDEST_SAFE_SQLITE);
    }

    #[test]
    fn every_connection_syncs_fully_on_macos() {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("db");
        for access in [Access::Create, Access::Write, Access::Read] {
            let connection = schema(1, 1, 1).open(&path, access, FULL_WAIT).unwrap();
            let setting = connection.query_one("PRAGMA fullfsync", [], |row| row.get(0));
            assert_eq!(setting, Ok(true), "{access:?}");
        }
    }

    #[test]
    fn a_readable_older_version_is_migrated_only_by_a_write() {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("db");
        schema(1, 1, 1)
            .open(&path, Access::Create, FULL_WAIT)
            .unwrap();
        let newer = Schema {
            oldest_readable: 1,
            ..schema(2, 2, 2)
        };
        for (access, expected) in [
            (Access::Read, None),
            (Access::Write, Some(StoreErrorKind::TooNew)),
        ] {
            newer.open(&path, access, FULL_WAIT).unwrap();
            assert_eq!(refusal(&path, Access::Read), expected);
        }
    }

    #[test]
    fn racing_openers_create_and_migrate_exactly_once() {
        let directory = tempfile::tempdir().unwrap();
        for round in 0..10 {
            let path = directory.path().join(round.to_string());
            let start = Barrier::new(8);
            thread::scope(|scope| {
                for racer in 0..8 {
                    let (path, start) = (&path, &start);
                    scope.spawn(move || {
                        start.wait();
                        let schema = schema(1 + racer % 2, 1, 1);
                        let connection = schema.open(path, Access::Create, FULL_WAIT).unwrap();
                        let insert = "INSERT INTO notes (text) VALUES ('here')";
                        connection.execute(insert, []).unwrap();
                    });
                }
            });
            let connection = Connection::open(&path).unwrap();
            let count = "SELECT count(*) FROM notes WHERE author IS NULL";
            assert_eq!(connection.query_row(count, [], |row| row.get(0)), Ok(8));
        }
    }

    #[test]
    fn a_file_that_appears_during_an_open_is_either_missing_or_writable() {
        let directory = tempfile::tempdir().unwrap();
        let schema = schema(1, 1, 1);
        let original = directory.path().join("original");
        schema.open(&original, Access::Create, FULL_WAIT).unwrap();
        for round in 0..200 {
            let path = directory.path().join(round.to_string());
            let connection = thread::scope(|scope| {
                scope.spawn(|| fs::hard_link(&original, &path).unwrap());
                loop {
                    match schema.open(&path, Access::Read, FULL_WAIT) {
                        Err(error) if error.kind() == StoreErrorKind::Missing => {}
                        opened => break opened.unwrap(),
                    }
                }
            });
            assert_eq!(connection.is_readonly(rusqlite::MAIN_DB), Ok(false));
        }
    }

    #[test]
    fn a_newer_file_states_its_oldest_reader_and_writer() {
        let directory = tempfile::tempdir().unwrap();
        let too_new = Some(StoreErrorKind::TooNew);
        for (reader, writer, read, write) in [
            (1, 1, None, None),
            (1, 2, None, too_new),
            (2, 2, too_new, too_new),
        ] {
            let path = directory.path().join(format!("{reader}{writer}"));
            let newer = schema(2, reader, writer);
            newer.open(&path, Access::Create, FULL_WAIT).unwrap();
            assert_eq!(refusal(&path, Access::Read), read);
            assert_eq!(refusal(&path, Access::Write), write);
        }
    }

    #[test]
    fn an_open_connection_learns_that_a_newer_version_has_migrated_its_file() {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("file");
        let older = schema(1, 1, 1);
        let mut connection = older.open(&path, Access::Create, FULL_WAIT).unwrap();
        older.begin(&mut connection, Access::Write).unwrap();

        schema(2, 1, 2)
            .open(&path, Access::Write, FULL_WAIT)
            .unwrap();
        older.begin(&mut connection, Access::Read).unwrap();
        let refusal = older.begin(&mut connection, Access::Write).unwrap_err();
        assert_eq!(refusal.kind(), StoreErrorKind::TooNew);
    }

    #[test]
    fn missing_foreign_and_damaged_files_are_refused_untouched() {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("file");
        assert_eq!(refusal(&path, Access::Write), Some(StoreErrorKind::Missing));

        fs::write(&path, "").unwrap();
        assert_eq!(refusal(&path, Access::Read), Some(StoreErrorKind::Damaged));

        let foreign = Connection::open(&path).unwrap();
        foreign.execute_batch("CREATE TABLE theirs (a)").unwrap();
        drop(foreign);
        assert_eq!(
            refusal(&path, Access::Create),
            Some(StoreErrorKind::Foreign)
        );

        fs::write(&path, "not a database, but long enough to pass for one").unwrap();
        assert_eq!(
            refusal(&path, Access::Create),
            Some(StoreErrorKind::Damaged)
        );
    }
}
