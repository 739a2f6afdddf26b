//! Conversions that the queries of several tables share.

use chatalog_domain::{Backing, SessionUri};
use chatalog_sqlite_support::Result;
use chatalog_sqlite_support::codec::{parse, text};
use rusqlite::Row;

/// Decodes a row that starts with a session's URI.
pub(super) fn session_uri(row: &Row<'_>) -> Result<SessionUri> {
    parse("a session's URI", text(row, 0)?)
}

/// Decodes a row that starts with a provider and a native id.
pub(super) fn backing(row: &Row<'_>) -> Result<Backing> {
    Ok(Backing {
        provider: parse("a backing", text(row, 0)?)?,
        id: parse("a backing", text(row, 1)?)?,
    })
}

/// A row count as the parameter of a `LIMIT` clause.
pub(super) fn sql_limit(limit: usize) -> i64 {
    i64::try_from(limit).unwrap_or(i64::MAX)
}
