//! Batches of new databases. A batch is a lease, and its databases are named `<batch>/<number>`.

use std::sync::atomic::{AtomicU64, Ordering};

use async_trait::async_trait;
use chatalog_domain::{Item, StorageId, StoredTurn, Totals};
use chatalog_ports::{Batch, NewDatabase, Staging, StoreErrorKind};

use super::turns::Turns;
use super::{items, records, store};
use crate::codec::{Result, from_json, texts, to_json};
use crate::connection::{Connection, Fence, Server, retry};
use crate::leases::{self, RowLease};
use crate::spawned::Spawned;

/// Selects the databases of the batch `$1`. `0` is the character after `/`.
const IN_BATCH: &str = "storage > $1 || '/' AND storage < $1 || '0'";

struct RowBatch {
    server: Server,
    name: String,
    allocated: AtomicU64,
    lease: RowLease,
}

async fn take(server: &Server, name: String) -> Result<Option<Box<dyn Batch>>> {
    let lease = leases::take(server, &name, Fence::BATCH).await?;
    Ok(lease.map(|lease| {
        Box::new(Spawned(
            RowBatch {
                server: server.clone(),
                name,
                allocated: 0.into(),
                lease,
            }
            .into(),
        )) as _
    }))
}

#[async_trait]
impl Staging for Server {
    async fn begin(&self) -> Result<Box<dyn Batch>> {
        let batch = take(self, uuid::Uuid::new_v4().simple().to_string()).await?;
        batch.ok_or_else(|| self.error(StoreErrorKind::Busy))
    }

    async fn abandoned(&self) -> Result<Vec<Box<dyn Batch>>> {
        let sql = "SELECT subject FROM leases WHERE claim = 'batch' AND NOT is_held(leases)";
        let mut batches = Vec::new();
        for name in self.control().await?.connection.column(sql, &[]).await? {
            batches.extend(take(self, name).await?);
        }
        Ok(batches)
    }
}

impl RowBatch {
    /// Commits, unless the batch has been lost.
    async fn commit(&self, transaction: Connection) -> Result<()> {
        self.server
            .fences
            .check_batches(&transaction, std::slice::from_ref(&self.name))
            .await?;
        transaction.commit().await
    }
}

/// Adds to a staged database, which need not exist yet.
async fn add(
    transaction: &Connection,
    storage: &StorageId,
    turns: &[StoredTurn],
    new_items: &[Item],
) -> Result<()> {
    let stored = transaction
        .column::<String>(
            "SELECT totals FROM databases WHERE storage = $1",
            &[&storage.as_str()],
        )
        .await?;
    let mut totals = stored
        .first()
        .map_or_else(|| Ok(Totals::default()), |it| from_json("a record", it))?;
    totals.add(turns);
    let sql = "INSERT INTO databases (storage, totals) VALUES ($1, $2) ON CONFLICT (storage) DO UPDATE SET totals = $2";
    transaction
        .execute(sql, &[&storage.as_str(), &to_json(&totals)?])
        .await?;
    Turns::new(transaction, storage).insert(turns, 0).await?;
    items::put(transaction, storage, new_items).await
}

#[async_trait]
impl Batch for RowBatch {
    fn allocate(&self) -> StorageId {
        StorageId::new(format!(
            "{}/{}",
            self.name,
            self.allocated.fetch_add(1, Ordering::Relaxed)
        ))
    }

    async fn prepare(
        &self,
        storage: &StorageId,
        turns: Vec<StoredTurn>,
        items: Vec<Item>,
    ) -> Result<()> {
        retry(|| async {
            let transaction = self.server.write_unsynced().await?;
            add(&transaction, storage, &turns, &items).await?;
            self.commit(transaction).await
        })
        .await
    }

    async fn create(&self, databases: Vec<NewDatabase>) -> Result<()> {
        retry(|| async {
            let transaction = self.server.write_unsynced().await?;
            for database in &databases {
                let storage = database.storage();
                match database {
                    NewDatabase::Session(session) => {
                        add(
                            &transaction,
                            storage,
                            &session.edit.turns,
                            &session.edit.put,
                        )
                        .await?;
                        records::write_session(&transaction, storage, session, None).await?;
                    }
                    NewDatabase::Chat(chat) => {
                        add(&transaction, storage, &chat.turns, &[]).await?;
                        records::write_chat(&transaction, storage, &chat.record).await?;
                    }
                }
            }
            self.commit(transaction).await
        })
        .await
    }

    async fn publish(&self) -> Result<()> {
        let sql = format!(
            "UPDATE databases SET state = 'published' WHERE {IN_BATCH} AND state = 'staged' AND chat IS NOT NULL"
        );
        retry(|| async {
            let transaction = self.server.write().await?;
            transaction.execute(&sql, &[&self.name]).await?;
            self.commit(transaction).await
        })
        .await
    }

    async fn published(&self) -> Result<Vec<StorageId>> {
        let sql = format!("SELECT storage FROM databases WHERE {IN_BATCH} AND state = 'published'");
        self.server
            .connect()
            .await?
            .storage_ids(&sql, &[&self.name])
            .await
    }

    async fn settle(&self, unwanted: Vec<StorageId>) -> Result<()> {
        let sql = format!(
            "WITH ended AS (DELETE FROM leases WHERE subject = $1 AND claim = 'batch')
             SELECT storage FROM databases WHERE {IN_BATCH} AND state = 'staged'"
        );
        retry(|| async {
            // After a crash the batch is merely settled again.
            let transaction = self.server.write_unsynced().await?;
            let mut names = transaction.column(&sql, &[&self.name]).await?;
            names.extend(texts(&unwanted));
            if !names.is_empty() {
                store::remove(&transaction, &names).await?;
            }
            transaction.commit().await
        })
        .await?;
        // A settled batch cannot be lost, so it must not fence the writes that name its databases.
        self.lease.end_fence();
        Ok(())
    }
}
