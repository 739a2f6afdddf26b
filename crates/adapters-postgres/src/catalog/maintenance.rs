//! Implements `CatalogMaintenance`. The server keeps its own files sound, so the catalog is never replaced.

use async_trait::async_trait;
use chatalog_domain::{SessionPayload, SessionUri};
use chatalog_ports::{CatalogMaintenance, OldCatalog, StoreErrorKind};

use super::filters::Columns;
use crate::codec::{Result, parse};
use crate::connection::{Server, get};

#[async_trait]
impl CatalogMaintenance for Server {
    async fn check(&self) -> Result<Vec<SessionUri>> {
        let sql = "SELECT session_uri, payload, activity, ARRAY[archived, unread, has_changes, has_pull_request], models, terms,
                       cardinality(terms) = (
                           SELECT count(*) FROM session_terms AS stored WHERE term = ANY (terms)
                           AND stored.modified_time = sessions.modified_time AND stored.session_uri = sessions.session_uri)
                   FROM sessions WHERE session_uri > $1 ORDER BY session_uri LIMIT 1024";
        let mut misindexed = Vec::new();
        let mut after = String::new();
        loop {
            let rows = self.connect().await?.query(sql, &[&after]).await?;
            if rows.is_empty() {
                return Ok(misindexed);
            }
            for row in &rows {
                after = get(row, 0)?;
                let stored = Columns {
                    activity: get(row, 2)?,
                    flags: get(row, 3)?,
                    models: get(row, 4)?,
                    terms: get(row, 5)?,
                };
                let has_term_rows: bool = get(row, 6)?;
                // An invalid payload is a finding of its own.
                let payload =
                    get::<Option<String>>(row, 1)?.and_then(|it| SessionPayload::decode(&it).ok());
                if payload.is_some_and(|it| Columns::of(&it) != stored || !has_term_rows) {
                    misindexed.push(parse(&after)?);
                }
            }
        }
    }

    async fn start_over(&self) -> Result<OldCatalog> {
        Err(self
            .error(StoreErrorKind::Damaged)
            .because("its catalog must be restored from a backup"))
    }

    async fn finish_rebuild(&self) -> Result<()> {
        Ok(())
    }
}
