//! Databases as bytes, so that creating a file is a single write.

use std::path::Path;

use chatalog_domain::Metadata;
use chatalog_ports::NewDatabase;

use super::{SCHEMA, items, records, turns};
use crate::failure::Result;
use crate::open::{Access, FULL_WAIT};

/// Hands the bytes of the database's file to `write`.
///
/// The file is not in WAL mode until its first change, so reading it creates no side files.
pub(crate) fn image(database: &NewDatabase, write: impl FnOnce(&[u8]) -> Result<()>) -> Result<()> {
    let mut connection = SCHEMA.create_in_memory()?;
    let transaction = connection.transaction()?;
    match database {
        NewDatabase::Session(session) => {
            records::write_session(&transaction, &session.record, &Metadata::default())?;
            records::RECEIPT.write(&transaction, &session.receipt)?;
            turns::insert(&transaction, &session.edit.turns)?;
            (session.edit.put.iter()).try_for_each(|item| items::put(&transaction, item))?;
        }
        NewDatabase::Chat(chat) => {
            records::CHAT.write(&transaction, &chat.record)?;
            turns::insert(&transaction, &chat.turns)?;
        }
    }
    transaction.commit()?;
    write(&connection.serialize(rusqlite::MAIN_DB)?)
}

/// The bytes of a database as of its last commit, including what is still in its log.
pub(crate) fn snapshot(path: &Path) -> Result<Vec<u8>> {
    let mut connection = SCHEMA.open(path, Access::Read, FULL_WAIT)?;
    connection.execute_batch("BEGIN")?;
    // This starts the read, and fails if the file is no use.
    records::CHAT.read(&connection)?;
    let image = connection.serialize(rusqlite::MAIN_DB)?;
    Ok(image.to_vec())
}
