//! Implements `ImportCache`. Each importer has its own records, since it has its own files.

use async_trait::async_trait;
use chatalog_domain::{NativeId, ProviderId, SessionUri};
use chatalog_ports::{Fingerprint, ImportCache, ImportGuard, LockWait, SourceRecord, SourceUpdate};

use super::entries;
use crate::codec::{Result, parse, utf8};
use crate::connection::{Connection, Server, retry};

#[async_trait]
impl ImportCache for Server {
    async fn lock(&self, lock_wait: LockWait) -> Result<ImportGuard> {
        hold(
            self,
            lock_wait,
            &format!("SELECT pg_advisory_lock({})", self.lock_key("import")),
        )
        .await
    }

    async fn lock_own_files(&self, lock_wait: LockWait) -> Result<ImportGuard> {
        let (own, all) = (
            self.lock_key(&format!("import {:?}", self.importer)),
            self.lock_key("import"),
        );
        hold(
            self,
            lock_wait,
            &format!("SELECT pg_advisory_lock({own}); SELECT pg_advisory_lock_shared({all})"),
        )
        .await
    }

    async fn sources(&self, provider: &ProviderId) -> Result<Vec<SourceRecord>> {
        let sql = "SELECT native_id, fingerprint, is_session, reader_state FROM import_sources
                   WHERE importer = $1 AND provider = $2";
        let rows = self
            .connect()
            .await?
            .rows(sql, &[&self.importer, &provider.as_str()])
            .await?;
        let record = |(id, fingerprint, is_session, state): (String, _, _, _)| {
            Ok(SourceRecord {
                id: parse(&id)?,
                fingerprint: Fingerprint(fingerprint),
                is_session,
                reader_state: utf8(state)?,
            })
        };
        rows.into_iter().map(record).collect()
    }

    /// Leaves out what another machine has stored or has read, whose files are not missing but elsewhere.
    async fn unrecorded(&self, provider: &ProviderId) -> Result<Vec<NativeId>> {
        let sql = "SELECT native_id FROM chat_backings AS backing
                   WHERE importer = $1 AND provider = $2 AND chat_id NOT LIKE 'subagent/%' AND NOT EXISTS (
                       SELECT 1 FROM import_sources WHERE provider = $2 AND native_id = backing.native_id
                   ) ORDER BY native_id";
        self.connect()
            .await?
            .ids(sql, &[&self.importer, &provider.as_str()])
            .await
    }

    async fn forget(&self, session: &SessionUri) -> Result<()> {
        retry(|| async { forget(&self.connect().await?, &session.to_string()).await }).await
    }

    async fn record(&self, provider: &ProviderId, update: SourceUpdate) -> Result<()> {
        retry(|| async {
            let transaction = entries::begin_without_deletions(self).await?;
            record(&transaction, &self.importer, provider.as_str(), &update).await?;
            transaction.commit().await
        })
        .await
    }
}

/// Takes locks that end with their connection.
async fn hold(server: &Server, lock_wait: LockWait, sql: &str) -> Result<ImportGuard> {
    let connection = server.dedicated().await?;
    if lock_wait == LockWait::Brief {
        connection.send("SET lock_timeout = '250ms'");
    }
    connection.batch(sql).await?;
    Ok(Box::new(connection))
}

async fn record(
    transaction: &Connection,
    importer: &[u8],
    provider: &str,
    update: &SourceUpdate,
) -> Result<()> {
    let sql = "INSERT INTO import_sources SELECT $1::text, $2::text, $3, $4, $5, $6
               WHERE NOT EXISTS (SELECT 1 FROM tombstoned_backings WHERE provider = $1 AND native_id = $2)
               ON CONFLICT (provider, native_id, importer) DO UPDATE SET fingerprint = $4, is_session = $5, reader_state = $6";
    for SourceRecord {
        id,
        fingerprint,
        reader_state,
        is_session,
    } in &update.records
    {
        let id = id.as_str();
        let state = reader_state.as_bytes();
        transaction
            .execute(
                sql,
                &[
                    &provider,
                    &id,
                    &importer,
                    &fingerprint.0,
                    is_session,
                    &state,
                ],
            )
            .await?;
    }
    let signed = |digests: &[u32]| {
        digests
            .iter()
            .map(|it| it.cast_signed())
            .collect::<Vec<_>>()
    };
    let sql = "WITH later AS (DELETE FROM import_keys WHERE provider = $1 AND native_id = $2 AND importer = $3 AND start > $4)
               INSERT INTO import_keys SELECT provider, native_id, importer, $4, $5 FROM import_sources
               WHERE provider = $1 AND native_id = $2 AND importer = $3
               ON CONFLICT (provider, native_id, importer, start) DO UPDATE SET digests = $5";
    for (id, keys) in &update.keys {
        transaction
            .execute(
                sql,
                &[
                    &provider,
                    &id.as_str(),
                    &importer,
                    &keys.start.cast_signed(),
                    &signed(&keys.digests),
                ],
            )
            .await?;
    }
    if !update.mentions.is_empty() {
        // The operator `&&` would compare each digest with each mention.
        let sql = "UPDATE import_sources SET fingerprint = $4 WHERE provider = $1 AND importer = $2 AND native_id IN (
                       SELECT native_id FROM import_keys, unnest(digests) AS digest
                       WHERE provider = $1 AND importer = $2 AND digest IN (SELECT unnest($3::integer[])))";
        transaction
            .execute(
                sql,
                &[
                    &provider,
                    &importer,
                    &signed(&update.mentions),
                    &SourceRecord::STALE.0,
                ],
            )
            .await?;
    }
    Ok(())
}

/// Makes each machine's next import read a session's transcripts, even if they have not changed.
pub(super) async fn forget(connection: &Connection, uri: &str) -> Result<()> {
    let sql = "DELETE FROM import_sources
               WHERE (provider, native_id) IN (SELECT provider, native_id FROM chat_backings WHERE session_uri = $1)";
    connection.execute(sql, &[&uri]).await.map(drop)
}
