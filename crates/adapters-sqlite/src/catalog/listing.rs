//! The queries that read catalog entries.

use chatalog_domain::{
    Envelope, Generation, ListFilter, ListQuery, PayloadHash, Revision, SessionUri, StatusName,
    StorageId, Timestamp,
};
use chatalog_ports::{CatalogEntry, Fingerprint, ScannedEntry};
use rusqlite::types::Value as SqlValue;
use rusqlite::{Connection, Row, params_from_iter};
use sea_query::{
    Cond, Expr, ExprTrait, Iden, Order, Query, SelectStatement, SqliteQueryBuilder, Value,
};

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
    run(connection, &page_statement(query), decode)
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

/// One statement, run for each session, so that no index of a filter is walked instead.
pub(super) fn among(
    connection: &Connection,
    sessions: &[SessionUri],
    filter: &ListFilter,
) -> Result<Vec<CatalogEntry>> {
    let mut query = ListQuery::new().all();
    query.filter.clone_from(filter);
    let folder = query.filter.workspace.take();
    let mut select = page_statement(&query);
    if let Some(folder) = &folder {
        let is_there = "EXISTS (SELECT 1 FROM session_folders AS f WHERE folder = ?
            AND f.modified_time = sessions_v2.modified_time AND f.session_uri = sessions_v2.session_uri)";
        select.and_where(Expr::cust_with_values(is_there, folder.ancestors().take(1)));
    }
    select
        .clear_order_by()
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

fn page_statement(query: &ListQuery) -> SelectStatement {
    let (filter, mut select) = (&query.filter, select_entries());

    // The table whose index is walked supplies the order and the bounds.
    let walked = if let Some(folder) = &filter.workspace {
        let same = session(Column::SessionUri).equals((Table::Folders, Column::SessionUri));
        let folder = folder.ancestors().next().unwrap_or_default();
        select
            .from(Table::Folders)
            .cross_join(Table::Sessions)
            .and_where(same)
            .and_where(Expr::col(Column::Folder).eq(folder));
        Table::Folders
    } else {
        select.from(Table::Sessions);
        Table::Sessions
    };
    let (modified, uri) = ((walked, Column::ModifiedTime), (walked, Column::SessionUri));

    // No session is modified before it begins, so `created_after` bounds the walk as well.
    if let Some(earliest) = filter.modified_since.max(filter.created_after) {
        select.and_where(Expr::col(modified).gte(earliest.as_millis()));
    }
    if let Some((time, last)) = query.after.as_ref().map(chatalog_domain::Cursor::position) {
        let cursor = Expr::tuple([Expr::val(time.as_millis()), Expr::val(last.to_string())]);
        select.and_where(Expr::tuple([Expr::col(modified), Expr::col(uri)]).lt(cursor));
    }
    if let Some(limit) = query.limit.and_then(|limit| i64::try_from(limit).ok()) {
        select.limit(limit.cast_unsigned());
    }
    select
        .cond_where(conditions(filter))
        .order_by(modified, Order::Desc)
        .order_by(uri, Order::Desc);
    select
}

/// Flags are tested bare, exactly as the partial indexes spell them.
fn conditions(filter: &ListFilter) -> Cond {
    let flag = |wanted: bool, column| wanted.then(|| session(column));
    let started = || session(Column::StartTime);
    let providers = filter
        .providers
        .iter()
        .map(chatalog_domain::ProviderId::as_str);
    let statuses = filter.statuses.iter().map(|status| match status {
        StatusName::Activity(activity) => session(Column::Activity).eq(activity.name()),
        StatusName::Archived => session(Column::Archived),
    });
    Cond::all()
        .add(session(Column::Excluded).not())
        .add_option(flag(!filter.include_archived, Column::Archived).map(ExprTrait::not))
        .add_option(flag(filter.unread, Column::Unread))
        .add_option(flag(filter.with_changes, Column::HasChanges))
        .add_option(flag(filter.with_pull_request, Column::HasPullRequest))
        .add_option((providers.len() > 0).then(|| session(Column::Provider).is_in(providers)))
        .add_option((statuses.len() > 0).then(|| statuses.fold(Cond::any(), Cond::add)))
        .add_option((filter.created_after).map(|time| started().gte(time.as_millis())))
        .add_option((filter.created_before).map(|time| started().lte(time.as_millis())))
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
        // A payload that is not even text is repaired like a missing one.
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

/// Converts the values here, because the ready-made binder pins an SQLite with a WAL bug.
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

#[cfg(test)]
mod tests {
    use chatalog_domain::Cursor;
    use chatalog_ports::contract::samples::{at, filters};

    use super::*;
    use crate::catalog::{SCHEMA, select};

    #[test]
    fn every_page_walks_an_index_and_never_sorts() {
        let connection = SCHEMA.create_in_memory().unwrap();
        let plan = |query: &ListQuery| -> Vec<String> {
            let (sql, parameters) = build(&page_statement(query)).unwrap();
            let explain = format!("EXPLAIN QUERY PLAN {sql}");
            select(&connection, &explain, params_from_iter(parameters), |row| {
                Ok(row.get(3)?)
            })
            .unwrap()
        };
        for (query, _, fact) in filters() {
            let cursor = Cursor::new(at(20), "codex:/b".parse().unwrap());
            let (first, deep) = (plan(&query), plan(&query.after(cursor)));
            assert!(deep[0].starts_with("SEARCH"), "{deep:?}");
            for plan in [first, deep] {
                assert!(plan[0].contains(&format!("_{fact}")), "{fact}: {plan:?}");
                assert!(!plan.concat().contains("TEMP B-TREE"), "{plan:?}");
            }
        }
    }
}
