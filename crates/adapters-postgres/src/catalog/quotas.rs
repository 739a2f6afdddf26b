//! Implements `Quotas` on the table `quota_uses`.

use async_trait::async_trait;
use chatalog_domain::Timestamp;
use chatalog_ports::{Quota, Quotas};

use crate::codec::Result;
use crate::connection::{Server, retry};

#[async_trait]
impl Quotas for Server {
    async fn reserve(&self, quota: Quota, now: Timestamp) -> Result<bool> {
        let now = now.as_millis();
        let window = i64::try_from(quota.window.as_millis()).unwrap_or(i64::MAX);
        retry(|| async {
            let transaction = self.write_exclusively("quotas").await?;
            // Uses far in the future expire too, so that a wrong clock cannot block the quota.
            let sql = "DELETE FROM quota_uses WHERE quota = $1 AND abs(used_at - $2) >= $3";
            transaction.execute(sql, &[&quota.name, &now, &window]).await?;
            let sql = "INSERT INTO quota_uses SELECT $1::text, $2 WHERE (SELECT count(*) FROM quota_uses WHERE quota = $1) < $3";
            let has_room = transaction.exists(sql, &[&quota.name, &now, &i64::from(quota.limit)]).await?;
            transaction.commit().await.map(|()| has_room)
        })
        .await
    }

    async fn release(&self, quota: Quota, reserved_at: Timestamp) -> Result<()> {
        retry(|| async {
            let transaction = self.write_exclusively("quotas").await?;
            let sql = "DELETE FROM quota_uses WHERE ctid = (SELECT ctid FROM quota_uses WHERE quota = $1 AND used_at = $2 LIMIT 1)";
            transaction.execute(sql, &[&quota.name, &reserved_at.as_millis()]).await?;
            transaction.commit().await
        })
        .await
    }
}
