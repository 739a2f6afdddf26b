//! The files of new databases. One of the usual size is built in memory, and takes a single write.

use std::cell::Cell;
use std::fs::File;
use std::io::{ErrorKind, Write};
use std::path::Path;

use chatalog_domain::{Item, StoredTurn};
use chatalog_ports::NewDatabase;
use chatalog_sqlite_support::{Result, platform};
use rusqlite::Connection;

use super::schema::SCHEMA;
use super::{items, records, turns};
use crate::connection::open::Access;
use crate::fs::locks::FULL_WAIT;

/// Creates the file of a new database, which may have [prepared](prepare_file) turns already.
///
/// The file is not in WAL mode until its first change, so reading it creates no side files.
pub(super) fn create_file(path: &Path, database: &NewDatabase) -> Result<()> {
    match platform::private_file().create_new(true).open(path) {
        Ok(file) => write_image(file, database),
        Err(error) if error.kind() == ErrorKind::AlreadyExists => {
            write_unsynced(path, |it| fill(it, database))
        }
        Err(error) => Err(error.into()),
    }
}

/// Adds turns and items to the file of a database that is still to be created.
pub(super) fn prepare_file(path: &Path, turns: &[StoredTurn], items: &[Item]) -> Result<()> {
    if !path.try_exists()? {
        let mut blank = SCHEMA.create_in_memory()?;
        let mut file = platform::private_file().create_new(true).open(path)?;
        file.write_all(&blank.serialize(rusqlite::MAIN_DB)?)?;
    }
    write_unsynced(path, |connection| {
        insert_turns(connection, turns)?;
        items::put_all(connection, items)
    })
}

fn write_image(mut file: File, database: &NewDatabase) -> Result<()> {
    thread_local! {
        /// An empty database, which each call fills in a transaction and then rolls back. Reusing
        /// it saves parsing the schema and the statements for every file.
        static BLANK: Cell<Option<Connection>> = const { Cell::new(None) };
    }
    let mut connection = BLANK.take().map_or_else(|| SCHEMA.create_in_memory(), Ok)?;
    connection.execute_batch("BEGIN")?;
    fill(&connection, database)?;
    file.write_all(&connection.serialize(rusqlite::MAIN_DB)?)?;
    connection.execute_batch("ROLLBACK")?;
    BLANK.set(Some(connection));
    Ok(())
}

/// Needs no journal and no sync: the batch syncs the file, and a crash discards the batch.
fn write_unsynced(path: &Path, write: impl FnOnce(&Connection) -> Result<()>) -> Result<()> {
    let mut connection = SCHEMA.open(path, Access::Read, FULL_WAIT)?;
    connection.execute_batch("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF")?;
    let transaction = connection.transaction()?;
    write(&transaction)?;
    Ok(transaction.commit()?)
}

fn insert_turns(connection: &Connection, new: &[StoredTurn]) -> Result<()> {
    let mut totals = records::TOTALS.read_or_default(connection)?;
    totals.add(new);
    records::TOTALS.write(connection, &totals)?;
    turns::insert(connection, new)
}

fn fill(connection: &Connection, database: &NewDatabase) -> Result<()> {
    match database {
        NewDatabase::Session(session) => {
            records::write_session(connection, &session.record, None)?;
            records::RECEIPT.write(connection, &session.receipt)?;
            insert_turns(connection, &session.edit.turns)?;
            items::put_all(connection, &session.edit.put)
        }
        NewDatabase::Chat(chat) => {
            records::CHAT.write(connection, &chat.record)?;
            insert_turns(connection, &chat.turns)
        }
    }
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
