//! Implements `DeletionLedger` on the table `ledger`.

use async_trait::async_trait;
use chatalog_domain::LedgerEntry;
use chatalog_ports::{DeletionLedger, LedgerPosition, LedgerTail};

use crate::codec::{Result, from_json, to_json};
use crate::connection::{Connection, Server, retry};

const END: &str = "SELECT coalesce(max(position), 0) FROM ledger";

#[async_trait]
impl DeletionLedger for Server {
    async fn append(&self, entries: Vec<LedgerEntry>) -> Result<()> {
        retry(|| async {
            let (transaction, end) = lock(self).await?;
            append(&transaction, end, &entries).await?;
            transaction.commit().await
        })
        .await
    }

    async fn read(&self, from: LedgerPosition) -> Result<LedgerTail> {
        let view = self.view().await?;
        let end = view.value::<i64>(END, &[]).await?.cast_unsigned();
        let (entries, damaged) = read(
            &view,
            if from.0 > end {
                0
            } else {
                from.0.cast_signed()
            },
        )
        .await?;
        Ok(LedgerTail {
            entries,
            damaged: damaged.len(),
            is_torn: false,
            end: LedgerPosition(end),
        })
    }

    async fn mend(&self, end: LedgerPosition, entries: Vec<LedgerEntry>) -> Result<Option<String>> {
        retry(|| async {
            let (transaction, current) = lock(self).await?;
            if current.cast_unsigned() != end.0 {
                return Ok(None);
            }
            let (_, damaged) = read(&transaction, 0).await?;
            let sql = "UPDATE ledger SET set_aside = entry, entry = NULL WHERE position = ANY ($1)";
            transaction.execute(sql, &[&damaged]).await?;
            append(&transaction, current, &entries).await?;
            transaction.commit().await?;
            Ok(Some("in the column ledger.set_aside".to_owned()))
        })
        .await
    }
}

/// Begins the only transaction that may append, so that positions are in commit order. Returns the last.
async fn lock(server: &Server) -> Result<(Connection, i64)> {
    let transaction = server.write_exclusively("ledger").await?;
    let end = transaction.value(END, &[]).await?;
    Ok((transaction, end))
}

async fn append(transaction: &Connection, end: i64, entries: &[LedgerEntry]) -> Result<()> {
    let entries = entries.iter().map(to_json).collect::<Result<Vec<_>>>()?;
    let sql = "INSERT INTO ledger SELECT $1 + place, entry FROM unnest($2::text[]) WITH ORDINALITY AS new (entry, place)";
    transaction.execute(sql, &[&end, &entries]).await.map(drop)
}

/// The entries after a position, and the positions of those that are damaged.
async fn read(connection: &Connection, after: i64) -> Result<(Vec<LedgerEntry>, Vec<i64>)> {
    let sql = "SELECT position, entry FROM ledger WHERE position > $1 AND entry IS NOT NULL ORDER BY position";
    let (mut entries, mut damaged) = (Vec::new(), Vec::new());
    for (position, json) in connection.rows::<(i64, String)>(sql, &[&after]).await? {
        match from_json("the ledger", json) {
            Ok(entry) => entries.push(entry),
            Err(_) => damaged.push(position),
        }
    }
    Ok((entries, damaged))
}
