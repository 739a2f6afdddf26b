//! Implements `ImportCache` on the `import_sources` table and the import lock.

use async_trait::async_trait;
use chatalog_domain::{ProviderId, SessionUri};
use chatalog_ports::{Fingerprint, ImportCache, ImportGuard, LockWait, SourceRecord, StoreError};
use chatalog_sqlite_support::codec::{parse, text};
use chatalog_sqlite_support::sql::{execute, select};
use chatalog_sqlite_support::{Result, blocking, platform};
use rusqlite::{Connection, params};

use super::SqliteCatalog;
use crate::fs::locks::LockFile;

#[async_trait]
impl ImportCache for SqliteCatalog {
    async fn lock(&self, lock_wait: LockWait) -> Result<ImportGuard, StoreError> {
        blocking(self.0.layout.import_lock(), move |path| {
            platform::create_private_parent(path)?;
            let file = LockFile::new(platform::private_file().create(true).open(path)?);
            match lock_wait {
                LockWait::Full => file.lock()?,
                LockWait::Brief => file.try_lock()?,
            }
            Ok(Box::new(file) as ImportGuard)
        })
        .await
    }

    async fn sources(&self, provider: &ProviderId) -> Result<Vec<SourceRecord>, StoreError> {
        let provider = provider.clone();
        self.read(move |view| {
            let sql = "SELECT native_id, fingerprint, is_session, memo
                 FROM import_sources WHERE provider = ?";
            select(view, sql, [provider.as_str()], |row| {
                Ok(SourceRecord {
                    id: parse("a conversation's id", text(row, 0)?)?,
                    fingerprint: Fingerprint(row.get(1)?),
                    is_session: row.get(2)?,
                    reader_state: row.get(3)?,
                })
            })
        })
        .await
    }

    async fn forget(&self, session: &SessionUri) -> Result<(), StoreError> {
        let uri = session.to_string();
        self.write(move |transaction| forget(transaction, &uri))
            .await
    }

    async fn record(
        &self,
        provider: &ProviderId,
        records: Vec<SourceRecord>,
    ) -> Result<(), StoreError> {
        let provider = provider.clone();
        self.write(move |transaction| {
            let sql = "REPLACE INTO import_sources SELECT ?1, ?2, ?3, ?4, ?5 WHERE NOT EXISTS (
                     SELECT 1 FROM tombstoned_backings WHERE provider = ?1 AND native_id = ?2
            )";
            let mut replace = transaction.prepare_cached(sql)?;
            for record in records {
                replace.execute(params![
                    provider.as_str(),
                    record.id.as_str(),
                    record.fingerprint.0,
                    record.is_session,
                    record.reader_state,
                ])?;
            }
            Ok(())
        })
        .await
    }
}

/// Makes the next import read a session's transcripts, even if they have not changed.
pub(super) fn forget(connection: &Connection, uri: &str) -> Result<()> {
    let sql = "DELETE FROM import_sources WHERE (provider, native_id) IN (
                   SELECT provider, native_id FROM chat_backings WHERE session_uri = ?
               )";
    execute(connection, sql, [uri]).map(drop)
}
