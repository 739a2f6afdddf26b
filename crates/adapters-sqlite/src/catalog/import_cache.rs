//! Implements `ImportCache` on the tables `import_sources` and `import_keys`, and the import lock.

use std::collections::HashSet;

use async_trait::async_trait;
use chatalog_domain::{NativeId, ProviderId, SessionUri};
use chatalog_ports::{
    Fingerprint, ImportCache, ImportGuard, LockWait, RecordKeys, SourceRecord, SourceUpdate,
    StoreError,
};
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
            let any = "SELECT 1 FROM import_sources INDEXED BY import_sources_by_provider WHERE provider = ? LIMIT 1";
            if select(view, any, [provider.as_str()], |_| Ok(()))?.is_empty() {
                return Ok(Vec::new());
            }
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

    async fn unrecorded(&self, provider: &ProviderId) -> Result<Vec<NativeId>, StoreError> {
        let provider = provider.clone();
        self.read(move |view| {
            let sql = "SELECT native_id FROM chat_backings WHERE provider = ?1 AND chat_id NOT LIKE 'subagent/%'
                 EXCEPT SELECT native_id FROM import_sources INDEXED BY import_sources_by_provider WHERE provider = ?1";
            select(view, sql, [provider.as_str()], |row| parse("a conversation's id", text(row, 0)?))
        })
        .await
    }

    async fn forget(&self, session: &SessionUri) -> Result<(), StoreError> {
        let uri = session.to_string();
        self.write(move |transaction| forget(transaction, &uri))
            .await
    }

    async fn record(&self, provider: &ProviderId, update: SourceUpdate) -> Result<(), StoreError> {
        let provider = provider.clone();
        self.write(move |transaction| {
            let sql = "REPLACE INTO import_sources SELECT ?1, ?2, ?3, ?4, ?5 WHERE NOT EXISTS (
                     SELECT 1 FROM tombstoned_backings WHERE provider = ?1 AND native_id = ?2
            )";
            let mut replace = transaction.prepare_cached(sql)?;
            for record in update.records {
                replace.execute(params![
                    provider.as_str(),
                    record.id.as_str(),
                    record.fingerprint.0,
                    record.is_session,
                    record.reader_state,
                ])?;
            }
            for (id, keys) in &update.keys {
                put_keys(transaction, &provider, id, keys)?;
            }
            mark_stale(transaction, &provider, &update.mentions)
        })
        .await
    }
}

fn put_keys(
    connection: &Connection,
    provider: &ProviderId,
    id: &NativeId,
    keys: &RecordKeys,
) -> Result<()> {
    let (provider, id, start) = (provider.as_str(), id.as_str(), keys.start.cast_signed());
    let sql = "DELETE FROM import_keys WHERE provider = ? AND native_id = ? AND start >= ?";
    execute(connection, sql, (provider, id, start))?;
    let digests: Vec<_> = keys
        .digests
        .iter()
        .flat_map(|it| it.to_le_bytes())
        .collect();
    let sql = "INSERT INTO import_keys SELECT provider, native_id, ?3, ?4 FROM import_sources
               WHERE provider = ?1 AND native_id = ?2";
    execute(connection, sql, (provider, id, start, digests)).map(drop)
}

fn mark_stale(connection: &Connection, provider: &ProviderId, mentions: &[u32]) -> Result<()> {
    if mentions.is_empty() {
        return Ok(());
    }
    let mentions: HashSet<_> = mentions.iter().map(|it| it.to_le_bytes()).collect();
    let sql = "SELECT native_id, digests FROM import_keys WHERE provider = ?";
    let mentioned = select(connection, sql, [provider.as_str()], |row| {
        let digests: Vec<u8> = row.get(1)?;
        let is_mentioned = digests.as_chunks().0.iter().any(|it| mentions.contains(it));
        Ok(is_mentioned.then(|| row.get::<_, String>(0)).transpose()?)
    })?;
    let sql = "UPDATE import_sources SET fingerprint = ? WHERE provider = ? AND native_id = ?";
    for id in mentioned.into_iter().flatten() {
        execute(
            connection,
            sql,
            (SourceRecord::STALE.0, provider.as_str(), id),
        )?;
    }
    Ok(())
}

/// Makes the next import read a session's transcripts, even if they have not changed.
pub(super) fn forget(connection: &Connection, uri: &str) -> Result<()> {
    for table in ["import_sources", "import_keys"] {
        let sql = format!(
            "DELETE FROM {table} WHERE (provider, native_id) IN (
                 SELECT provider, native_id FROM chat_backings WHERE session_uri = ?
             )"
        );
        execute(connection, &sql, [uri])?;
    }
    Ok(())
}
