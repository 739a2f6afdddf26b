//! The `import_sources` table and the import lock, behind the import ledger port.

use std::fs::TryLockError;

use async_trait::async_trait;
use chatalog_domain::ProviderId;
use chatalog_ports::{
    Fingerprint, ImportGuard, ImportLedger, Patience, SourceRecord, StoreError, StoreErrorKind,
};
use rusqlite::params;

use super::SqliteCatalog;
use crate::codec::{parse, text};
use crate::failure::{Failure, blocking};
use crate::platform;

#[async_trait]
impl ImportLedger for SqliteCatalog {
    async fn lock(&self, patience: Patience) -> Result<ImportGuard, StoreError> {
        blocking(self.0.layout.import_lock(), move |path| {
            let file = platform::private_file().create(true).open(path)?;
            match patience {
                Patience::Full => file.lock()?,
                Patience::Brief => file.try_lock().map_err(|error| match error {
                    TryLockError::WouldBlock => Failure::Refused(StoreErrorKind::Busy),
                    TryLockError::Error(error) => error.into(),
                })?,
            }
            Ok(Box::new(file) as ImportGuard)
        })
        .await
    }

    async fn sources(&self, provider: &ProviderId) -> Result<Vec<SourceRecord>, StoreError> {
        let provider = provider.clone();
        self.read(move |view| {
            let mut select = view.prepare_cached(
                "SELECT native_id, fingerprint, is_session, memo
                 FROM import_sources WHERE provider = ?",
            )?;
            let records = select.query_and_then([provider.as_str()], |row| {
                Ok(SourceRecord {
                    id: parse("a conversation's id", text(row, 0)?)?,
                    fingerprint: Fingerprint(row.get(1)?),
                    is_session: row.get(2)?,
                    memo: row.get(3)?,
                })
            })?;
            records.collect()
        })
        .await
    }

    async fn record(
        &self,
        provider: &ProviderId,
        records: Vec<SourceRecord>,
    ) -> Result<(), StoreError> {
        let provider = provider.clone();
        self.write(move |transaction| {
            let mut replace =
                transaction.prepare_cached("REPLACE INTO import_sources VALUES (?, ?, ?, ?, ?)")?;
            for record in records {
                replace.execute(params![
                    provider.as_str(),
                    record.id.as_str(),
                    record.fingerprint.0,
                    record.is_session,
                    record.memo,
                ])?;
            }
            Ok(())
        })
        .await
    }
}
