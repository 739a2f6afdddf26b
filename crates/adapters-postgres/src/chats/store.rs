//! Implements `ChatStore`.

use async_trait::async_trait;
use chatalog_domain::search::Scan;
use chatalog_domain::{
    ChatId, ChatRecord, Item, ItemKey, ItemKind, Journal, StorageId, StoredTurn, Totals,
    TurnChanges, TurnEntry, TurnId,
};
use chatalog_ports::{ChatEdit, ChatStore, StoredChat, Topic, TurnScope};

use super::records::{self, record, record_or_default};
use super::turns::Turns;
use super::{edit, items};
use crate::codec::{Result, parse, texts};
use crate::connection::{Connection, Server, retry};

/// A view in which the database exists.
async fn view(server: &Server, storage: &StorageId) -> Result<Connection> {
    let view = server.view().await?;
    records::select(&view, storage, "1", "").await?;
    Ok(view)
}

#[async_trait]
impl ChatStore for Server {
    async fn read(&self, storage: &StorageId, scope: TurnScope) -> Result<StoredChat> {
        let view = self.view().await?;
        let record = records::read_chat(&view, storage).await?;
        Ok(StoredChat {
            record,
            turns: Turns::new(&view, storage).read(scope).await?,
        })
    }

    async fn entries(
        &self,
        storage: &StorageId,
        from: Option<Vec<TurnId>>,
    ) -> Result<Vec<TurnEntry>> {
        Turns::new(&view(self, storage).await?, storage)
            .entries(from.as_deref())
            .await
    }

    async fn turns(&self, storage: &StorageId, ids: Vec<TurnId>) -> Result<Vec<StoredTurn>> {
        Turns::new(&view(self, storage).await?, storage)
            .by_id(&ids)
            .await
    }

    async fn changes(&self, storage: &StorageId) -> Result<(ChatRecord, TurnChanges)> {
        let row = records::select(&self.connect().await?, storage, "chat, changes", "").await?;
        Ok((record(&row, 0)?, record_or_default(&row, 1)?))
    }

    async fn totals(&self, storage: &StorageId) -> Result<Option<Totals>> {
        record(
            &records::select(&self.connect().await?, storage, "totals", "").await?,
            0,
        )
    }

    async fn scan(&self, storage: &StorageId, chat: ChatId, mut scan: Scan) -> Result<Scan> {
        let view = view(self, storage).await?;
        let turns = Turns::new(&view, storage);
        let mut cursor = turns.cursor(0..i64::MAX);
        while !scan.is_done()
            && let Some(row) = cursor.next().await?
        {
            scan.add_turn(&chat, &turns.decode(&row).await?);
        }
        Ok(scan)
    }

    async fn journal(&self, storage: &StorageId, after: i64) -> Result<Option<Journal>> {
        Turns::new(&view(self, storage).await?, storage)
            .running(after)
            .await
    }

    async fn position(&self, storage: &StorageId, turn: &TurnId) -> Result<Option<u32>> {
        Turns::new(&view(self, storage).await?, storage)
            .position(turn)
            .await
    }

    async fn items(&self, storage: &StorageId, kind: ItemKind) -> Result<Vec<String>> {
        items::list(&view(self, storage).await?, storage, kind).await
    }

    async fn whole_items(&self, storage: &StorageId, kind: ItemKind) -> Result<Vec<Item>> {
        items::of_kind(&view(self, storage).await?, storage, kind).await
    }

    async fn item(&self, storage: &StorageId, key: &ItemKey) -> Result<Option<Item>> {
        items::read(&view(self, storage).await?, storage, key).await
    }

    async fn write(
        &self,
        storage: &StorageId,
        record: Option<ChatRecord>,
        edit: ChatEdit,
    ) -> Result<()> {
        retry(|| async {
            let transaction = Self::write(self).await?;
            let (session, _) = edit::apply(&transaction, storage, &edit).await?;
            if let Some(record) = &record {
                records::write_chat(&transaction, storage, record).await?;
            }
            self.fences.check_lock(&transaction, &session).await?;
            self.fences.check_chat(&transaction, storage).await?;
            transaction.commit().await
        })
        .await
    }

    async fn remove(&self, databases: Vec<StorageId>) -> Result<()> {
        let names = texts(databases);
        retry(|| async {
            let transaction = Self::write(self).await?;
            remove(&transaction, &names).await?;
            transaction.commit().await
        })
        .await
    }
}

pub(super) async fn remove(transaction: &Connection, databases: &[String]) -> Result<()> {
    // This waits for the writers, so that the next statement sees all their rows.
    let sql = "DELETE FROM databases WHERE storage = ANY ($1) AND state <> 'set aside' RETURNING storage, session_uri";
    let (removed, sessions): (Vec<String>, Vec<Option<String>>) = transaction
        .rows(sql, &[&databases])
        .await?
        .into_iter()
        .unzip();
    for session in sessions.iter().flatten() {
        transaction.notify(Topic::Session(parse(session)?));
    }
    let sql = "WITH turns AS (DELETE FROM turns WHERE storage = ANY ($1)),
                    parts AS (DELETE FROM turn_parts WHERE storage = ANY ($1)),
                    items AS (DELETE FROM items WHERE storage = ANY ($1))
               DELETE FROM journals WHERE storage = ANY ($1)";
    transaction.execute(sql, &[&removed]).await.map(drop)
}
