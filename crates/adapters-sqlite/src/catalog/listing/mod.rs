//! The queries that read catalog entries.

mod pages;
#[cfg(test)]
mod tests;

use chatalog_domain::{
    Envelope, Generation, ListFilter, ListQuery, PayloadHash, Revision, SessionUri, StorageId,
    Timestamp,
};
use chatalog_ports::{CatalogEntry, Fingerprint, ScannedEntry};
use rusqlite::types::Value as SqlValue;
use rusqlite::{Connection, Row, params_from_iter};
use sea_query::{Expr, ExprTrait, Iden, Order, Query, SelectStatement, SqliteQueryBuilder, Value};

use self::pages::{conditions, is_in_workspace, page_statements};
use crate::codec::{from_name, parse, text};
use crate::failure::Result;

#[derive(Iden, Clone, Copy)]
enum Table {
    #[iden = "sessions_v2"]
    Sessions,
    #[iden = "session_folders"]
    Folders,
}

#[derive(Iden, Clone, Copy)]
enum Column {
    Id,
    SessionUri,
    Provider,
    StartTime,
    ModifiedTime,
    External,
    RegistrationSource,
    Storage,
    SessionGeneration,
    DirtyEpoch,
    CleanEpoch,
    Activity,
    Archived,
    Unread,
    HasChanges,
    HasPullRequest,
    SourceRevision,
    Payload,
    PayloadHash,
    VerifiedFingerprint,
    Excluded,
    Folder,
}

fn session(column: Column) -> Expr {
    Expr::col((Table::Sessions, column))
}

pub(super) fn page(connection: &Connection, query: &ListQuery) -> Result<Vec<CatalogEntry>> {
    let mut entries = Vec::new();
    for select in page_statements(query) {
        entries.append(&mut run(connection, &select, decode)?);
    }
    entries.truncate(query.limit.unwrap_or(usize::MAX));
    Ok(entries)
}

pub(super) fn entry(connection: &Connection, uri: &SessionUri) -> Result<Option<CatalogEntry>> {
    entry_if(connection, uri, session(Column::Excluded).not())
}

pub(super) fn excluded(connection: &Connection, uri: &SessionUri) -> Result<Option<CatalogEntry>> {
    entry_if(connection, uri, session(Column::Excluded))
}

fn entry_if(
    connection: &Connection,
    uri: &SessionUri,
    condition: Expr,
) -> Result<Option<CatalogEntry>> {
    let mut select = select_entries();
    select.from(Table::Sessions);
    select.and_where(session(Column::SessionUri).eq(uri.to_string()));
    select.and_where(condition);
    Ok(run(connection, &select, decode)?.pop())
}

/// Returns the `sessions` that pass `filter`. Looks each up separately, so that the query planner
/// cannot choose to scan a filter's index.
pub(super) fn among(
    connection: &Connection,
    sessions: &[SessionUri],
    filter: &ListFilter,
) -> Result<Vec<CatalogEntry>> {
    let mut select = select_entries();
    select
        .from(Table::Sessions)
        .cond_where(conditions(filter).add_option(is_in_workspace(filter)))
        .and_where(session(Column::SessionUri).eq(""));
    let (sql, mut parameters) = build(&select)?;
    let mut entries = Vec::new();
    for uri in sessions {
        parameters.pop();
        parameters.push(SqlValue::Text(uri.to_string()));
        entries.extend(super::select(
            connection,
            &sql,
            params_from_iter(&parameters),
            decode,
        )?);
    }
    Ok(entries)
}

pub(super) fn scan(
    connection: &Connection,
    after: &str,
    limit: usize,
) -> Result<Vec<ScannedEntry>> {
    let mut select = select_entries();
    select
        .exprs([Column::VerifiedFingerprint, Column::Excluded].map(session))
        .from(Table::Sessions)
        .and_where(session(Column::SessionUri).gt(after))
        .order_by(Column::SessionUri, Order::Asc)
        .limit(limit as u64);
    run(connection, &select, |row| {
        let peers = "SELECT storage FROM session_chats WHERE session_uri = ? AND kind = 'peer'";
        let storage = |row: &Row<'_>| Ok(StorageId::new(text(row, 0)?));
        Ok(ScannedEntry {
            entry: decode(row)?,
            peers: super::select(connection, peers, [text(row, 0)?], storage)?,
            verified: row.get::<_, Option<i64>>(11)?.map(Fingerprint),
            excluded: row.get(12)?,
        })
    })
}

/// Selects what [`decode`] reads, in its order.
fn select_entries() -> SelectStatement {
    let columns = [
        Column::SessionUri,
        Column::StartTime,
        Column::ModifiedTime,
        Column::External,
        Column::RegistrationSource,
        Column::Storage,
        Column::SessionGeneration,
        Column::SourceRevision,
        Column::Payload,
        Column::PayloadHash,
    ];
    let dirty = session(Column::DirtyEpoch).ne(session(Column::CleanEpoch));
    Query::select()
        .exprs(columns.map(session))
        .expr(dirty)
        .take()
}

fn decode(row: &Row<'_>) -> Result<CatalogEntry> {
    Ok(CatalogEntry {
        envelope: Envelope {
            session: parse("a session's URI", text(row, 0)?)?,
            started_at: Timestamp::from_millis(row.get(1)?),
            modified_at: Timestamp::from_millis(row.get(2)?),
            external: row.get(3)?,
            registration: from_name("a session's registration", text(row, 4)?)?,
        },
        storage: StorageId::new(text(row, 5)?),
        generation: Generation::new(text(row, 6)?),
        revision: Revision(row.get(7)?),
        // A payload that is not valid text is repaired like a missing one.
        payload: text(row, 8).ok().map(str::to_owned),
        hash: text(row, 9).ok().map(PayloadHash::stored),
        dirty: row.get(10)?,
    })
}

fn run<T>(
    connection: &Connection,
    select: &SelectStatement,
    decode: impl FnMut(&Row<'_>) -> Result<T>,
) -> Result<Vec<T>> {
    let (sql, parameters) = build(select)?;
    super::select(connection, &sql, params_from_iter(parameters), decode)
}

/// Builds the SQL and its parameters. The values are converted by hand, because `sea-query`'s
/// `rusqlite` binder pins an SQLite version with a WAL bug.
fn build(select: &SelectStatement) -> Result<(String, Vec<SqlValue>)> {
    let bind = |value| match value {
        Value::String(Some(text)) => Ok(SqlValue::Text(text)),
        Value::BigInt(Some(number)) => Ok(SqlValue::Integer(number)),
        Value::BigUnsigned(Some(number)) => Ok(SqlValue::Integer(number.cast_signed())),
        _ => Err(rusqlite::Error::InvalidQuery.into()),
    };
    let (sql, values) = select.build(SqliteQueryBuilder);
    Ok((sql, values.into_iter().map(bind).collect::<Result<_>>()?))
}
