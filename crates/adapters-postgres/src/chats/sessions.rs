//! Implements `SessionStore`. A session's lock is an advisory lock in an open transaction.

use std::collections::HashMap;

use async_trait::async_trait;
use chatalog_domain::{Receipt, SessionRecord, StorageId, Totals};
use chatalog_ports::{
    ChatEdit, Fingerprint, LockWait, LockedSession, SessionChange, SessionStore, SessionWriter,
    StoreErrorKind,
};

use super::{edit, records};
use crate::codec::{Result, hash, random, texts, to_json};
use crate::connection::{Connection, Fence, Server};
use crate::spawned::spawn;

struct Writer {
    server: Server,
    storage: StorageId,
    old: SessionRecord,
    /// The fence outlives a failure, so that the session's other chats cannot be written either.
    fence: Option<Fence>,
    /// `None` after the commit or a failure.
    transaction: Option<Connection>,
    committed: Option<Receipt>,
}

#[async_trait]
impl SessionStore for Server {
    async fn lock(&self, storage: &StorageId, lock_wait: LockWait) -> Result<LockedSession> {
        let transaction = self.begin_lock(lock_wait).await?;
        let token = random();
        let sql = "SELECT pg_advisory_xact_lock($1), pg_advisory_xact_lock($2)";
        transaction
            .execute(
                sql,
                &[&self.lock_key(&format!("session {storage}")), &token],
            )
            .await?;
        let (record, receipt) = records::read_session(&transaction, storage).await?;
        let writer = Writer {
            server: self.clone(),
            storage: storage.clone(),
            old: record.clone(),
            transaction: Some(transaction),
            fence: Some(
                self.fences
                    .add(&record.envelope.session.to_string(), Fence::LOCK, token),
            ),
            committed: None,
        };
        Ok(LockedSession {
            record,
            receipt,
            writer: Box::new(writer),
        })
    }

    async fn read(&self, storage: &StorageId) -> Result<(SessionRecord, Receipt)> {
        records::read_session(&self.connect().await?, storage).await
    }

    async fn fingerprints(&self, groups: Vec<Vec<StorageId>>) -> Result<Vec<Fingerprint>> {
        let sql = "SELECT storage, version FROM databases WHERE storage = ANY ($1) AND state = 'published'";
        let names = texts(groups.iter().flatten());
        let versions: HashMap<String, i64> = self
            .connect()
            .await?
            .rows(sql, &[&names])
            .await?
            .into_iter()
            .collect();
        let state = |storage: &StorageId| {
            format!(
                "{storage} {} ",
                versions.get(storage.as_str()).unwrap_or(&-1)
            )
        };
        Ok(groups
            .iter()
            .map(|group| Fingerprint(hash(&group.iter().map(state).collect::<String>())))
            .collect())
    }
}

impl Writer {
    fn take_transaction(&mut self) -> Result<Connection> {
        let ended = || {
            self.server
                .error(StoreErrorKind::Unreachable)
                .because("the write has failed already")
        };
        self.transaction.take().ok_or_else(ended)
    }
}

#[async_trait]
impl SessionWriter for Writer {
    async fn prepare(&mut self, edit: ChatEdit) -> Result<Totals> {
        let transaction = self.take_transaction()?;
        let (_, totals) = edit::apply(&transaction, &self.storage, &edit).await?;
        self.transaction = Some(transaction);
        Ok(totals)
    }

    async fn commit(&mut self, change: SessionChange) -> Result<()> {
        let transaction = self.take_transaction()?;
        edit::apply(&transaction, &self.storage, &change.edit).await?;
        records::write_session(&transaction, &self.storage, &change, Some(&self.old)).await?;
        self.server
            .fences
            .check_chat(&transaction, &self.storage)
            .await?;
        self.fence = None;
        transaction.commit().await?;
        self.committed = Some(change.receipt);
        Ok(())
    }

    async fn acknowledge(&mut self) -> Result<()> {
        let Some(receipt) = self.committed.take() else {
            return Ok(());
        };
        let (pending, acknowledged) = (
            to_json(&receipt)?,
            to_json(&Receipt {
                pending: None,
                ..receipt
            })?,
        );
        let server = self.server.clone();
        let storage = self.storage.clone();
        // A pending receipt does no harm, so it is not worth waiting for the next writer.
        let sql = "UPDATE databases SET receipt = $3 WHERE storage = (
                       SELECT storage FROM databases WHERE storage = $1 AND receipt = $2 FOR NO KEY UPDATE SKIP LOCKED)";
        spawn(async move {
            let transaction = server.write_unsynced().await?;
            transaction
                .execute(sql, &[&storage.as_str(), &pending, &acknowledged])
                .await?;
            transaction.commit().await
        })
        .await
    }
}
