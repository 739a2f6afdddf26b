//! Reads rows of `sessions`, and begins the transactions that change which sessions exist.

use chatalog_domain::{
    Envelope, Generation, PayloadHash, Revision, SessionUri, StorageId, Timestamp,
};
use chatalog_ports::CatalogEntry;
use tokio_postgres::Row;

use crate::codec::{Result, from_name, parse};
use crate::connection::{Connection, Server, get};

/// The lock that a transaction holds alone while it applies the ledger.
pub(super) const DELETIONS: &str = "deletions";

/// What [`decode`] reads.
pub(super) const COLUMNS: &str = "sessions.session_uri, start_time, sessions.modified_time, external, registration, \
    storage, generation, revision, payload, payload_hash, dirty_epoch <> clean_epoch";
pub(super) const COLUMN_COUNT: usize = 11;

pub(super) fn decode(row: &Row) -> Result<CatalogEntry> {
    Ok(CatalogEntry {
        envelope: Envelope {
            session: parse(&get::<String>(row, 0)?)?,
            started_at: Timestamp::from_millis(get(row, 1)?),
            modified_at: Timestamp::from_millis(get(row, 2)?),
            external: get(row, 3)?,
            registration: from_name("a session's registration", &get::<String>(row, 4)?)?,
        },
        storage: StorageId::new(get::<String>(row, 5)?),
        generation: Generation::new(get::<String>(row, 6)?),
        revision: Revision(get(row, 7)?),
        payload: get(row, 8)?,
        hash: get::<Option<String>>(row, 9)?
            .as_deref()
            .map(PayloadHash::stored),
        dirty: get(row, 10)?,
    })
}

/// A session's entry, if it meets the condition that `rest` starts with.
pub(super) async fn find(
    connection: &Connection,
    session: &SessionUri,
    rest: &str,
) -> Result<Option<CatalogEntry>> {
    let sql = format!("SELECT {COLUMNS} FROM sessions WHERE session_uri = $1 AND {rest}");
    connection
        .query(&sql, &[&session.to_string()])
        .await?
        .first()
        .map(decode)
        .transpose()
}

/// Begins a transaction during which no deletion is applied. Any number of these run at once.
pub(super) async fn begin_without_deletions(server: &Server) -> Result<Connection> {
    let transaction = server.write().await?;
    transaction
        .execute(
            "SELECT pg_advisory_xact_lock_shared($1)",
            &[&server.lock_key(DELETIONS)],
        )
        .await?;
    Ok(transaction)
}
