//! Implements `Quotas` on the `quota_uses` table.

use async_trait::async_trait;
use chatalog_domain::Timestamp;
use chatalog_ports::{Quota, Quotas, StoreError};
use chatalog_sqlite_support::sql::execute;
use rusqlite::params;

use super::SqliteCatalog;

#[async_trait]
impl Quotas for SqliteCatalog {
    async fn reserve(&self, quota: Quota, now: Timestamp) -> Result<bool, StoreError> {
        let window = i64::try_from(quota.window.as_millis()).unwrap_or(i64::MAX);
        self.write(move |catalog| {
            // Uses far in the future expire too, so that a wrong clock cannot block the quota.
            let sql = "DELETE FROM quota_uses WHERE quota = ?1 AND abs(used_at - ?2) >= ?3";
            execute(catalog, sql, params![quota.name, now.as_millis(), window])?;
            let sql = "INSERT INTO quota_uses SELECT ?1, ?2
                 WHERE (SELECT count(*) FROM quota_uses WHERE quota = ?1) < ?3";
            let values = params![quota.name, now.as_millis(), quota.limit];
            Ok(execute(catalog, sql, values)? > 0)
        })
        .await
    }

    async fn release(&self, quota: Quota, reserved_at: Timestamp) -> Result<(), StoreError> {
        self.write(move |catalog| {
            let sql = "DELETE FROM quota_uses WHERE rowid =
                       (SELECT rowid FROM quota_uses WHERE quota = ? AND used_at = ?)";
            execute(catalog, sql, params![quota.name, reserved_at.as_millis()]).map(drop)
        })
        .await
    }
}
