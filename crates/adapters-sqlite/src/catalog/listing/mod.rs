//! The queries that read catalog entries.

mod columns;
mod pages;
#[cfg(test)]
mod tests;

use chatalog_domain::{ListFilter, ListQuery, SessionUri, StorageId};
use chatalog_ports::{CatalogEntry, Fingerprint, ScannedEntry};
use chatalog_sqlite_support::codec::text;
use chatalog_sqlite_support::{Result, sql};
use rusqlite::types::Value as SqlValue;
use rusqlite::{Connection, Row, params_from_iter};
use sea_query::{Expr, ExprTrait, Order, SelectStatement, SqliteQueryBuilder, Value};

use self::columns::{Column, Table, decode, select_entries, session};
use self::pages::{conditions, has_terms, page_statements, terms};

pub(super) fn page(connection: &Connection, query: &ListQuery) -> Result<Vec<CatalogEntry>> {
    let mut entries = Vec::new();
    for select in page_statements(query) {
        if query.limit.is_none_or(|limit| entries.len() < limit) {
            entries.append(&mut run(connection, &select, decode)?);
        }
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
        .cond_where(conditions(filter).add(has_terms(terms(filter))))
        .and_where(session(Column::SessionUri).eq(""));
    let (sql, mut parameters) = build(&select)?;
    let mut entries = Vec::new();
    for uri in sessions {
        parameters.pop();
        parameters.push(SqlValue::Text(uri.to_string()));
        let values = params_from_iter(&parameters);
        entries.extend(sql::select(connection, &sql, values, decode)?);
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
            peers: sql::select(connection, peers, [text(row, 0)?], storage)?,
            verified: row.get::<_, Option<i64>>(11)?.map(Fingerprint),
            excluded: row.get(12)?,
        })
    })
}

fn run<T>(
    connection: &Connection,
    select: &SelectStatement,
    decode: impl FnMut(&Row<'_>) -> Result<T>,
) -> Result<Vec<T>> {
    let (sql, parameters) = build(select)?;
    sql::select(connection, &sql, params_from_iter(parameters), decode)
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
