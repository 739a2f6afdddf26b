//! Opening another program's database.

use std::fs::Metadata;
use std::path::{Path, PathBuf};
use std::time::Duration;

use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use rusqlite::config::DbConfig;
use rusqlite::{Connection, OpenFlags};

use crate::scan::platform::WITHOUT_LOCKS;

const BUSY_TIMEOUT: Duration = Duration::from_millis(200);

/// The file that holds a database's latest changes.
pub(crate) fn log_of(database: &Path) -> PathBuf {
    side_file(&target_of(database), "-wal")
}

/// The file that a database's path leads to. SQLite keeps its side files there, not beside a link.
pub(crate) fn target_of(database: &Path) -> PathBuf {
    let target = database.is_symlink().then(|| database.canonicalize().ok());
    target.flatten().unwrap_or_else(|| database.to_owned())
}

/// Opens a database for reading, and neither creates nor changes a file. An ordinary read-only
/// connection would create the side files of a WAL database.
pub(crate) fn open_without_trace(path: &Path) -> rusqlite::Result<Connection> {
    let path = &target_of(path);
    // Opening anything but a regular file, such as a pipe, could hang.
    let size = |side: PathBuf| Some(side.metadata().ok().filter(Metadata::is_file)?.len());
    let mode = match (size(log_of(path)), size(side_file(path, "-shm"))) {
        // It may be in use, so the index of its log is shared.
        (Some(_), Some(_)) => "readonly_shm=1",
        // It is a copy, whose log has to be indexed in memory.
        (Some(1..), None) => WITHOUT_LOCKS,
        _ => "immutable=1",
    };
    let encoded = percent_encode(path.as_os_str().as_encoded_bytes(), NON_ALPHANUMERIC);
    let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI;
    let connection = Connection::open_with_flags(format!("file:{encoded}?{mode}"), flags)?;
    connection.busy_timeout(BUSY_TIMEOUT)?;
    // A view in a table's place could run for ever.
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_VIEW, false)?;
    // Otherwise SQLite refuses all of a file that is shorter than its header says.
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_WRITABLE_SCHEMA, true)?;
    if mode == WITHOUT_LOCKS {
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
        connection.pragma_update(None, "locking_mode", "EXCLUSIVE")?;
    }
    Ok(connection)
}

pub(crate) fn side_file(database: &Path, ending: &str) -> PathBuf {
    let mut name = database.as_os_str().to_owned();
    name.push(ending);
    name.into()
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;
    use crate::testing::Home;

    #[test]
    fn a_file_that_is_cut_short_gives_the_tables_that_are_whole() {
        let home = Home::new();
        let path = home.root().join("a.db");
        let setup = "CREATE TABLE t (v); INSERT INTO t VALUES (7); CREATE TABLE lost (v)";
        Connection::open(&path)
            .unwrap()
            .execute_batch(setup)
            .unwrap();
        home.write("a.db", &fs::read(&path).unwrap()[..2 * 4096]);
        let reader = open_without_trace(&path).unwrap();
        assert_eq!(
            reader.query_one("SELECT v FROM t", [], |it| it.get(0)),
            Ok(7)
        );
    }

    #[test]
    fn rows_in_the_log_are_read_and_no_file_changes() {
        let live = Home::new();
        let writer = Connection::open(live.root().join("a.db")).unwrap();
        let setup = "PRAGMA journal_mode = WAL; CREATE TABLE t (v); INSERT INTO t VALUES (7)";
        writer.execute_batch(setup).unwrap();

        for names in [&["a.db", "a.db-wal", "a.db-shm"][..], &["a.db", "a.db-wal"]] {
            let copy = Home::new();
            let original = |name: &str| fs::read(live.root().join(name)).unwrap();
            for name in names {
                copy.write(name, original(name));
            }
            let reader = open_without_trace(&copy.root().join("a.db")).unwrap();
            assert_eq!(
                reader.query_one("SELECT v FROM t", [], |it| it.get(0)),
                Ok(7)
            );
            drop(reader);
            assert_eq!(fs::read_dir(copy.root()).unwrap().count(), names.len());
            for name in names {
                assert!(fs::read(copy.root().join(name)).unwrap() == original(name));
            }
        }
    }
}
