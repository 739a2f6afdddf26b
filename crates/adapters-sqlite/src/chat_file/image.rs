//! Building a new database in memory, so that creating its file is a single write.

use chatalog_domain::Metadata;
use chatalog_ports::NewDatabase;

use super::{SCHEMA, records, turns};
use crate::failure::Result;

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
            turns::insert(&transaction, &session.turns)?;
        }
        NewDatabase::Chat(chat) => {
            records::CHAT.write(&transaction, &chat.record)?;
            turns::insert(&transaction, &chat.turns)?;
        }
    }
    transaction.commit()?;
    write(&connection.serialize(rusqlite::MAIN_DB)?)
}
