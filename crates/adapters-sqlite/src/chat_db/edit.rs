//! Applies a `ChatEdit` to the tables of a chat's database.

use chatalog_ports::ChatEdit;
use chatalog_sqlite_support::Result;
use rusqlite::Connection;

use super::{items, journal, turns};

pub(super) fn apply(connection: &Connection, edit: &ChatEdit) -> Result<()> {
    if let Some(position) = edit.truncate {
        turns::truncate(connection, position)?;
        journal::end_if_erased(connection)?;
    }
    turns::erase(connection, &edit.erase)?;
    turns::replace(connection, &edit.turns)?;
    (edit.turns.iter()).try_for_each(|it| journal::end(connection, &it.turn.id))?;
    journal::append(connection, &edit.journal)?;
    (edit.remove.iter()).try_for_each(|key| items::remove(connection, key))?;
    (edit.put.iter()).try_for_each(|item| items::put(connection, item))
}
