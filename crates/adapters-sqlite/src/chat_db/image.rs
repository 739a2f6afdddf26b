//! Serializes databases to bytes, so that creating a file takes a single write.

use std::cell::Cell;
use std::path::Path;

use chatalog_domain::Metadata;
use chatalog_ports::NewDatabase;
use chatalog_sqlite_support::Result;
use rusqlite::Connection;

use super::schema::SCHEMA;
use super::{items, records, turns};
use crate::connection::open::Access;
use crate::fs::locks::FULL_WAIT;

/// Builds a database in memory, and passes its bytes to `write`.
///
/// The file is not in WAL mode until its first change, so reading it creates no side files.
pub(super) fn serialize_new(
    database: &NewDatabase,
    write: impl FnOnce(&[u8]) -> Result<()>,
) -> Result<()> {
    thread_local! {
        /// An empty database, which each call fills in a transaction and then rolls back. Reusing
        /// it saves parsing the schema and the statements for every file.
        static BLANK: Cell<Option<Connection>> = const { Cell::new(None) };
    }
    let mut connection = BLANK.take().map_or_else(|| SCHEMA.create_in_memory(), Ok)?;
    connection.execute_batch("BEGIN")?;
    match database {
        NewDatabase::Session(session) => {
            records::write_session(&connection, &session.record, &Metadata::default())?;
            records::RECEIPT.write(&connection, &session.receipt)?;
            turns::insert(&connection, &session.edit.turns)?;
            (session.edit.put.iter()).try_for_each(|item| items::put(&connection, item))?;
        }
        NewDatabase::Chat(chat) => {
            records::CHAT.write(&connection, &chat.record)?;
            turns::insert(&connection, &chat.turns)?;
        }
    }
    write(&connection.serialize(rusqlite::MAIN_DB)?)?;
    connection.execute_batch("ROLLBACK")?;
    BLANK.set(Some(connection));
    Ok(())
}

/// The bytes of a database as of its last commit, including the pages in its WAL.
pub(super) fn snapshot(path: &Path) -> Result<Vec<u8>> {
    let mut connection = SCHEMA.open(path, Access::Read, FULL_WAIT)?;
    connection.execute_batch("BEGIN")?;
    // Takes the read lock, and fails if the file is damaged.
    records::CHAT.read(&connection)?;
    let image = connection.serialize(rusqlite::MAIN_DB)?;
    Ok(image.to_vec())
}
