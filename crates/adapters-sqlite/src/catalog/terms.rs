//! The tables `session_folders` and `session_values`, which index the filters that a session can pass
//! in several ways.

use std::collections::BTreeSet;

use chatalog_domain::{FolderUri, SessionPayload, Timestamp};
use chatalog_sqlite_support::Result;
use chatalog_sqlite_support::sql::execute;
use rusqlite::Connection;

/// The number of a session's rows in both tables, as a column of a query on `sessions_v2`.
pub(super) const STORED_COUNT: &str = "(
    SELECT count(*) FROM session_folders AS t
    WHERE t.modified_time = sessions_v2.modified_time AND t.session_uri = sessions_v2.session_uri
) + (
    SELECT count(*) FROM session_values AS t
    WHERE t.modified_time = sessions_v2.modified_time AND t.session_uri = sessions_v2.session_uri
)";

/// The number of rows that a session should have in both tables.
pub(super) fn count(payload: &SessionPayload) -> usize {
    folders(payload).len() + payload.terms().count()
}

pub(super) fn insert(
    connection: &Connection,
    uri: &str,
    modified_at: Timestamp,
    payload: &SessionPayload,
) -> Result<()> {
    let time = modified_at.as_millis();
    for folder in folders(payload) {
        execute(
            connection,
            "REPLACE INTO session_folders VALUES (?, ?, ?)",
            (folder, time, uri),
        )?;
    }
    for term in payload.terms() {
        execute(
            connection,
            "REPLACE INTO session_values VALUES (?, ?, ?)",
            (term, time, uri),
        )?;
    }
    Ok(())
}

/// Removes a session's rows. They are found by its modification time, so call this before that changes.
pub(super) fn remove(connection: &Connection, uri: &str) -> Result<()> {
    for table in ["session_folders", "session_values"] {
        let sql = format!(
            "DELETE FROM {table} WHERE session_uri = ?1
             AND modified_time = (SELECT modified_time FROM sessions_v2 WHERE session_uri = ?1)"
        );
        execute(connection, &sql, [uri])?;
    }
    Ok(())
}

fn folders(payload: &SessionPayload) -> BTreeSet<&str> {
    payload
        .working_directories
        .iter()
        .flat_map(FolderUri::ancestors)
        .collect()
}
