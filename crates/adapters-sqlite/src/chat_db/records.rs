//! The `records` and `metadata` tables.

use std::marker::PhantomData;

use chatalog_domain::{
    ChatId, ChatKind, ChatList, ChatRecord, ChatSummary, ChatTotals, Envelope, Metadata, Receipt,
    SessionRecord, SessionTotals, Totals, TurnChanges,
};
use chatalog_sqlite_support::codec::{from_json, from_name, text, to_json, to_name};
use chatalog_sqlite_support::sql::execute;
use chatalog_sqlite_support::{Failure, Result};
use rusqlite::Connection;
use serde::Serialize;
use serde::de::DeserializeOwned;

pub(super) const CHAT: Record<ChatRecord> = Record("chat", PhantomData);
pub(super) const RECEIPT: Record<Receipt> = Record("receipt", PhantomData);
/// Absent until the first edit of the turns.
pub(super) const CHANGES: Record<TurnChanges> = Record("changes", PhantomData);
/// Absent until the first write since version 0.1.0.
pub(super) const TOTALS: Record<Totals> = Record("totals", PhantomData);
/// The session's copies of totals. Those of its further chats can be many, and change less often.
const OWN_TOTALS: Record<Option<ChatTotals>> = Record("ownTotals", PhantomData);
const OTHER_TOTALS: Record<SessionTotals> = Record("otherTotals", PhantomData);
const OTHER_WRITES: Record<u32> = Record("otherWrites", PhantomData);
const ENVELOPE: Record<Envelope> = Record("envelope", PhantomData);
const CHATS: Record<ChatList> = Record("chats", PhantomData);
/// The summaries of the peers, followed by those of the subagent chats.
const PEERS: Record<Vec<ChatSummary>> = Record("peers", PhantomData);

/// The name of a row of `records`, and the type of its JSON.
pub(super) struct Record<T>(&'static str, PhantomData<T>);

impl<T: Serialize + DeserializeOwned> Record<T> {
    pub(super) fn read(&self, connection: &Connection) -> Result<T> {
        self.find(connection)?
            .ok_or(Failure::Undecodable("a record"))
    }

    pub(super) fn read_or_default(&self, connection: &Connection) -> Result<T>
    where
        T: Default,
    {
        Ok(self.find(connection)?.unwrap_or_default())
    }

    pub(super) fn find(&self, connection: &Connection) -> Result<Option<T>> {
        let mut select = connection.prepare_cached("SELECT json FROM records WHERE name = ?")?;
        let mut rows = select.query([self.0])?;
        rows.next()?
            .map(|row| from_json("a record", text(row, 0)?))
            .transpose()
    }

    pub(super) fn write(&self, connection: &Connection, value: &T) -> Result<()> {
        let json = to_json(value)?;
        let sql = "UPDATE records SET json = ?2 WHERE name = ?1 AND json <> ?2";
        if execute(connection, sql, (self.0, &json))? == 0 {
            let sql =
                "INSERT INTO records SELECT ?1, ?2 WHERE ?1 NOT IN (SELECT name FROM records)";
            execute(connection, sql, (self.0, &json))?;
        }
        Ok(())
    }
}

pub(super) fn read_metadata(connection: &Connection) -> Result<Metadata> {
    let mut metadata = Metadata::default();
    let mut select = connection.prepare_cached("SELECT layer, key, value FROM metadata")?;
    let mut rows = select.query([])?;
    while let Some(row) = rows.next()? {
        let layer = from_name("a metadata layer", text(row, 0)?)?;
        metadata.insert_unchecked(layer, row.get(1)?, row.get(2)?);
    }
    Ok(metadata)
}

pub(super) fn read_session(connection: &Connection) -> Result<SessionRecord> {
    let summaries = PEERS.read(connection)?.into_iter();
    let (subagents, peers) = summaries.partition(|it| it.kind == ChatKind::Subagent);
    let mut totals = OTHER_TOTALS.read_or_default(connection)?;
    totals.extend(
        OWN_TOTALS
            .read_or_default(connection)?
            .map(|it| (ChatId::default_chat(), it)),
    );
    Ok(SessionRecord {
        envelope: ENVELOPE.read(connection)?,
        metadata: read_metadata(connection)?,
        default_chat: CHAT.read(connection)?,
        chats: CHATS.read(connection)?,
        peers,
        subagents,
        totals,
        other_writes: OTHER_WRITES.read_or_default(connection)?,
    })
}

/// Writes `record`. `old` is the one that the database holds now.
pub(super) fn write_session(
    connection: &Connection,
    record: &SessionRecord,
    old: Option<&SessionRecord>,
) -> Result<()> {
    ENVELOPE.write(connection, &record.envelope)?;
    CHAT.write(connection, &record.default_chat)?;
    if old.is_none_or(|it| it.chats != record.chats) {
        CHATS.write(connection, &record.chats)?;
    }
    OWN_TOTALS.write(
        connection,
        &record.totals.get(&ChatId::default_chat()).cloned(),
    )?;
    if !other_totals(record).eq(old.into_iter().flat_map(other_totals)) {
        let others = other_totals(record).map(|(id, totals)| (id.clone(), totals.clone()));
        OTHER_TOTALS.write(connection, &others.collect())?;
    }
    if old.map_or(0, |it| it.other_writes) != record.other_writes {
        OTHER_WRITES.write(connection, &record.other_writes)?;
    }
    PEERS.write(connection, &[&record.peers[..], &record.subagents].concat())?;

    // A value can be a megabyte long, so only changed values are written.
    let stored = old.map(|it| &it.metadata);
    for (layer, key, _) in stored.into_iter().flat_map(Metadata::iter) {
        if record.metadata.text(layer, key).is_none() {
            let sql = "DELETE FROM metadata WHERE layer = ? AND key = ?";
            execute(connection, sql, (to_name(&layer)?, key))?;
        }
    }
    for (layer, key, value) in record.metadata.iter() {
        if stored.and_then(|it| it.text(layer, key)) != Some(value) {
            let sql = "REPLACE INTO metadata VALUES (?, ?, ?)";
            execute(connection, sql, (to_name(&layer)?, key, value))?;
        }
    }
    Ok(())
}

fn other_totals(record: &SessionRecord) -> impl Iterator<Item = (&ChatId, &ChatTotals)> {
    record.totals.iter().filter(|(id, _)| !id.is_default())
}
