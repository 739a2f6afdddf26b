//! Implements `ChangeLog` on the `session_changes` table.

use async_trait::async_trait;
use chatalog_ports::{ChangeLog, ChangePosition, RowChange, StoreError};
use chatalog_sqlite_support::Result;
use chatalog_sqlite_support::sql::{execute, select};
use rusqlite::Connection;

use super::rows::{session_uri, sql_limit};
use super::{SqliteCatalog, listing};

#[async_trait]
impl ChangeLog for SqliteCatalog {
    async fn latest(&self) -> Result<ChangePosition, StoreError> {
        self.read(latest).await
    }

    async fn since(
        &self,
        position: &ChangePosition,
    ) -> Result<Option<(Vec<RowChange>, ChangePosition)>, StoreError> {
        let position = position.clone();
        self.read(move |view| changes_after(view, &position, position.sequence, usize::MAX))
            .await
    }

    async fn written(
        &self,
        position: &ChangePosition,
        limit: usize,
    ) -> Result<Option<(Vec<RowChange>, ChangePosition)>, StoreError> {
        let position = position.clone();
        self.read(move |view| changes_after(view, &position, 0, limit))
            .await
    }
}

/// What a write did to a session's row in the list.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Effect {
    Added,
    /// The row changed visibly, or left the list.
    Visible,
    /// The write changed nothing that the list shows.
    Invisible,
}

/// The sessions that were written after `position`, and whose rows changed after `shown_after`.
fn changes_after(
    view: &Connection,
    position: &ChangePosition,
    shown_after: i64,
    limit: usize,
) -> Result<Option<(Vec<RowChange>, ChangePosition)>> {
    let mut end = latest(view)?;
    if end.catalog != position.catalog || end.sequence < position.sequence {
        return Ok(None);
    }
    let sql = "SELECT session_uri, added_sequence > ?1, sequence FROM session_changes
               WHERE sequence > ?1 AND shown_sequence > ?2 ORDER BY sequence LIMIT ?3";
    let bounds = (position.sequence, shown_after, sql_limit(limit));
    let mut last = 0;
    let changes = select(view, sql, bounds, |row| {
        let session = session_uri(row)?;
        last = row.get(2)?;
        Ok(match listing::entry(view, &session)? {
            None => RowChange::Removed(session),
            Some(entry) if row.get(1)? => RowChange::Added(entry),
            Some(entry) => RowChange::Changed(entry),
        })
    })?;
    if changes.len() == limit {
        end.sequence = last;
    }
    Ok(Some((changes, end)))
}

const LATEST: &str =
    "SELECT identity, (SELECT coalesce(max(sequence), 0) FROM session_changes) FROM catalog_state";

fn latest(connection: &Connection) -> Result<ChangePosition> {
    let mut select = connection.prepare_cached(LATEST)?;
    let (catalog, sequence) = select.query_one([], |row| row.try_into())?;
    Ok(ChangePosition { catalog, sequence })
}

/// Avoids `max(sequence)`, for which SQLite would scan the table in this statement.
const APPEND: &str = "
    INSERT INTO session_changes
    SELECT next, ?1, iif(?2, next, 0), iif(?3, next, 0) FROM (
        SELECT 1 + coalesce(
            (SELECT sequence FROM session_changes ORDER BY sequence DESC LIMIT 1), 0
        ) AS next
    ) WHERE true
    ON CONFLICT (session_uri) DO UPDATE
    SET sequence = excluded.sequence, added_sequence = max(added_sequence, excluded.added_sequence),
        shown_sequence = max(shown_sequence, excluded.shown_sequence)";

/// Moves a session to the end of the log.
pub(super) fn append(connection: &Connection, uri: &str, effect: Effect) -> Result<()> {
    let values = (uri, effect == Effect::Added, effect != Effect::Invisible);
    execute(connection, APPEND, values).map(drop)
}

#[cfg(test)]
mod tests {
    use rusqlite::StatementStatus;

    use super::*;

    #[test]
    fn a_long_log_takes_no_more_steps_than_a_short_one() {
        let connection = Connection::open_in_memory().unwrap();
        connection
            .execute_batch(include_str!("schema.sql"))
            .unwrap();
        let steps = |session: u32| {
            append(&connection, &format!("a:/{session}"), Effect::Added).unwrap();
            latest(&connection).unwrap();
            [APPEND, LATEST].map(|sql| {
                let statement = connection.prepare_cached(sql).unwrap();
                statement.reset_status(StatementStatus::VmStep)
            })
        };
        let steps: Vec<_> = (0..100).map(steps).collect();
        assert!(
            !steps[99].contains(&0) && steps[99] == steps[1],
            "{steps:?}"
        );
    }
}
