//! The change log, in commit order.
//!
//! A number that a writer took from a sequence could be committed after a higher one, and a reader would
//! skip it. A counter would make all writers commit one at a time. So a writer only marks its row as
//! pending, and the next reader numbers the marks that are committed, holding the counter's lock.

use async_trait::async_trait;
use chatalog_domain::SessionUri;
use chatalog_ports::{ChangeLog, ChangePosition, RowChange, Topic};

use super::entries::{self, COLUMN_COUNT, COLUMNS};
use crate::codec::{Result, bigint, damaged, parse};
use crate::connection::{Connection, Server, get, retry};

/// What a write did to a session's row in the list. Each implies those before it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Effect {
    /// The write changed nothing that the list shows.
    Invisible = 1,
    /// The row changed visibly, or left the list.
    Visible = 2,
    Added = 3,
}

pub(super) async fn append(
    transaction: &Connection,
    session: &SessionUri,
    effect: Effect,
) -> Result<()> {
    let sql = "INSERT INTO session_changes VALUES ($1, $2) ON CONFLICT (session_uri)
               DO UPDATE SET pending = greatest(session_changes.pending, $2), arrival = excluded.arrival";
    transaction
        .execute(sql, &[&session.to_string(), &(effect as i16)])
        .await?;
    transaction.notify(Topic::Session(session.clone()));
    if effect != Effect::Invisible {
        transaction.notify(Topic::List);
    }
    Ok(())
}

#[async_trait]
impl ChangeLog for Server {
    async fn latest(&self) -> Result<ChangePosition> {
        number_pending(self).await?;
        latest(&self.connect().await?).await
    }

    async fn since(
        &self,
        position: &ChangePosition,
    ) -> Result<Option<(Vec<RowChange>, ChangePosition)>> {
        changes_after(self, position, position.sequence, usize::MAX).await
    }

    async fn written(
        &self,
        position: &ChangePosition,
        limit: usize,
    ) -> Result<Option<(Vec<RowChange>, ChangePosition)>> {
        changes_after(self, position, 0, limit).await
    }
}

async fn number_pending(server: &Server) -> Result<()> {
    let sql = "SELECT 1 FROM session_changes WHERE pending > 0 LIMIT 1";
    if !server.connect().await?.exists(sql, &[]).await? {
        return Ok(());
    }
    retry(|| async {
        let transaction = entries::begin_without_deletions(server).await?;
        let last: i64 = transaction
            .value("SELECT last_sequence FROM catalog_state FOR UPDATE", &[])
            .await?;
        let sql = "UPDATE session_changes SET pending = 0, sequence = next,
                       shown_sequence = CASE WHEN pending >= 2 THEN next ELSE shown_sequence END,
                       added_sequence = CASE WHEN pending = 3 THEN next ELSE added_sequence END
                   FROM (
                       SELECT session_uri, $1 + row_number() OVER (ORDER BY arrival) AS next
                       FROM session_changes WHERE pending > 0
                   ) AS numbered WHERE session_changes.session_uri = numbered.session_uri";
        let count = transaction.execute(sql, &[&last]).await?.cast_signed();
        if count == 0 {
            return Ok(());
        }
        transaction
            .execute(
                "UPDATE catalog_state SET last_sequence = $1",
                &[&(last + count)],
            )
            .await?;
        transaction.commit().await
    })
    .await
}

async fn latest(connection: &Connection) -> Result<ChangePosition> {
    let state = connection
        .row("SELECT identity, last_sequence FROM catalog_state", &[])
        .await?;
    let (catalog, sequence) = state.ok_or_else(|| damaged("the catalog"))?;
    Ok(ChangePosition { catalog, sequence })
}

/// The sessions that were written after `position`, and whose rows changed after `shown_after`.
async fn changes_after(
    server: &Server,
    position: &ChangePosition,
    shown_after: i64,
    limit: usize,
) -> Result<Option<(Vec<RowChange>, ChangePosition)>> {
    number_pending(server).await?;
    let view = server.view().await?;
    let mut end = latest(&view).await?;
    if end.catalog != position.catalog || end.sequence < position.sequence {
        return Ok(None);
    }
    let sql = format!(
        "SELECT {COLUMNS}, changes.session_uri, sequence, added_sequence > $1 FROM session_changes AS changes
         LEFT JOIN sessions ON sessions.session_uri = changes.session_uri AND NOT excluded
         WHERE sequence > $1 AND shown_sequence > $2 ORDER BY sequence LIMIT $3"
    );
    let rows = view
        .query(&sql, &[&position.sequence, &shown_after, &bigint(limit)])
        .await?;
    if let Some(last) = rows.last().filter(|_| rows.len() == limit) {
        end.sequence = get(last, COLUMN_COUNT + 1)?;
    }
    let change = |row| {
        Ok(if get::<Option<String>>(row, 0)?.is_none() {
            RowChange::Removed(parse(&get::<String>(row, COLUMN_COUNT)?)?)
        } else if get(row, COLUMN_COUNT + 2)? {
            RowChange::Added(entries::decode(row)?)
        } else {
            RowChange::Changed(entries::decode(row)?)
        })
    };
    Ok(Some((rows.iter().map(change).collect::<Result<_>>()?, end)))
}
