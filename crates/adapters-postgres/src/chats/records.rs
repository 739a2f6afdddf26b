//! The records in a row of `databases`.

use chatalog_domain::{
    ChatRecord, ChatSummary, Envelope, Layer, Metadata, Receipt, SessionRecord, SessionTotals,
    StorageId,
};
use chatalog_ports::{SessionChange, StoreError, StoreErrorKind};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio_postgres::Row;

use crate::codec::{Result, from_json, to_json};
use crate::connection::{Connection, get};

/// The column `session`. The rest of a session's record can be large and seldom changes, so it is stored apart.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Summaries {
    envelope: Envelope,
    peers: Vec<ChatSummary>,
    subagents: Vec<ChatSummary>,
    totals: SessionTotals,
    other_writes: u32,
}

/// Reads columns of a published database. `lock` is a locking clause, or empty.
pub(super) async fn select(
    connection: &Connection,
    storage: &StorageId,
    columns: &str,
    lock: &str,
) -> Result<Row> {
    let sql = format!(
        "SELECT {columns} FROM databases WHERE storage = $1 AND state = 'published' {lock}"
    );
    let row = connection.query(&sql, &[&storage.as_str()]).await?.pop();
    row.ok_or_else(|| {
        StoreError::new(
            StoreErrorKind::Missing,
            format!("the chat {storage} in PostgreSQL"),
        )
    })
}

pub(super) fn record<T: DeserializeOwned>(row: &Row, column: usize) -> Result<T> {
    from_json("a record", get::<String>(row, column)?)
}

/// A record whose column is null until it is first needed.
pub(super) fn record_or_default<T: DeserializeOwned + Default>(
    row: &Row,
    column: usize,
) -> Result<T> {
    get::<Option<String>>(row, column)?
        .map_or_else(|| Ok(T::default()), |it| from_json("a record", it))
}

pub(super) async fn read_chat(connection: &Connection, storage: &StorageId) -> Result<ChatRecord> {
    record(&select(connection, storage, "chat", "").await?, 0)
}

pub(super) async fn read_metadata(
    connection: &Connection,
    storage: &StorageId,
) -> Result<Metadata> {
    metadata(&select(connection, storage, "metadata", "").await?)
}

fn metadata(row: &Row) -> Result<Metadata> {
    let mut metadata = Metadata::default();
    for (layer, key, value) in record::<Vec<(Layer, String, String)>>(row, 0)? {
        metadata.insert_unchecked(layer, key, value);
    }
    Ok(metadata)
}

pub(super) async fn read_session(
    connection: &Connection,
    storage: &StorageId,
) -> Result<(SessionRecord, Receipt)> {
    let row = select(
        connection,
        storage,
        "metadata, session, chat, chats, receipt",
        "",
    )
    .await?;
    let Summaries {
        envelope,
        peers,
        subagents,
        totals,
        other_writes,
    } = record(&row, 1)?;
    let session = SessionRecord {
        envelope,
        metadata: metadata(&row)?,
        default_chat: record(&row, 2)?,
        chats: record(&row, 3)?,
        peers,
        subagents,
        totals,
        other_writes,
    };
    Ok((session, record(&row, 4)?))
}

pub(super) async fn write_chat(
    transaction: &Connection,
    storage: &StorageId,
    chat: &ChatRecord,
) -> Result<()> {
    let sql = "UPDATE databases SET session_uri = $2, chat = $3 WHERE storage = $1";
    transaction
        .execute(
            sql,
            &[
                &storage.as_str(),
                &chat.session.to_string(),
                &to_json(chat)?,
            ],
        )
        .await
        .map(drop)
}

/// Writes a session's record and receipt. `old` is the record that the database holds now.
pub(super) async fn write_session(
    transaction: &Connection,
    storage: &StorageId,
    SessionChange {
        record, receipt, ..
    }: &SessionChange,
    old: Option<&SessionRecord>,
) -> Result<()> {
    let summaries = to_json(&Summaries {
        envelope: record.envelope.clone(),
        peers: record.peers.clone(),
        subagents: record.subagents.clone(),
        totals: record.totals.clone(),
        other_writes: record.other_writes,
    })?;
    let chats = old
        .is_none_or(|it| it.chats != record.chats)
        .then(|| to_json(&record.chats))
        .transpose()?;
    let metadata = old.is_none_or(|it| it.metadata != record.metadata);
    let metadata = metadata
        .then(|| to_json(&record.metadata.iter().collect::<Vec<_>>()))
        .transpose()?;
    let sql = "UPDATE databases SET session_uri = $2, chat = $3, receipt = $4, session = $5,
               chats = coalesce($6, chats), metadata = coalesce($7, metadata) WHERE storage = $1";
    let uri = record.envelope.session.to_string();
    let chat = to_json(&record.default_chat)?;
    let receipt = to_json(receipt)?;
    transaction
        .execute(
            sql,
            &[
                &storage.as_str(),
                &uri,
                &chat,
                &receipt,
                &summaries,
                &chats,
                &metadata,
            ],
        )
        .await
        .map(drop)
}
