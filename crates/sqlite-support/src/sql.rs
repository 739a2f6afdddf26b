//! Shorthands for transactions and cached statements.

use rusqlite::{Connection, Params, Row, Transaction, TransactionBehavior};

use crate::failure::Result;

/// Begins a transaction that takes the write lock at once. SQLite does not wait for the lock when
/// it upgrades a read transaction.
pub fn begin_write(connection: &mut Connection) -> Result<Transaction<'_>> {
    Ok(connection.transaction_with_behavior(TransactionBehavior::Immediate)?)
}

/// Runs a statement, and returns the number of rows that it changed.
pub fn execute(connection: &Connection, sql: &str, parameters: impl Params) -> Result<usize> {
    Ok(connection.prepare_cached(sql)?.execute(parameters)?)
}

/// Runs a query, and decodes every row.
pub fn select<T>(
    connection: &Connection,
    sql: &str,
    parameters: impl Params,
    decode: impl FnMut(&Row<'_>) -> Result<T>,
) -> Result<Vec<T>> {
    let mut statement = connection.prepare_cached(sql)?;
    statement.query_and_then(parameters, decode)?.collect()
}

/// Whether a query returns any row.
pub fn exists(connection: &Connection, sql: &str, parameters: impl Params) -> Result<bool> {
    Ok(connection.prepare_cached(sql)?.exists(parameters)?)
}
