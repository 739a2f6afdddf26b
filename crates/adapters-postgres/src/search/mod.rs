//! The full-text index, and the tokens that turns spent.

mod ranking;
mod usage;
mod words;
mod writing;

use std::collections::HashMap;

use async_trait::async_trait;
use chatalog_domain::search::{Document, Term};
use chatalog_domain::usage::UsageSum;
use chatalog_domain::{SessionUri, StorageId, TurnOffset};
use chatalog_ports::{
    ChangePosition, DocumentId, IndexProgress, IndexUpdate, IndexedChat, Ranked, SearchIndex,
    UsageSelection, WantedHits,
};

use crate::codec::{Result, from_frame, parse, texts};
use crate::connection::{Connection, Server, retry};

const POSITION: &str = "SELECT catalog, sequence FROM search_progress";

async fn position(connection: &Connection, sql: &str) -> Result<Option<ChangePosition>> {
    let (catalog, sequence): (Option<String>, i64) =
        connection.row(sql, &[]).await?.unwrap_or_default();
    Ok(catalog.map(|catalog| ChangePosition { catalog, sequence }))
}

/// Takes the index's write lock, and returns its position.
async fn lock(transaction: &Connection) -> Result<Option<ChangePosition>> {
    position(transaction, &format!("{POSITION} FOR UPDATE")).await
}

async fn commit_at(transaction: Connection, position: &ChangePosition) -> Result<()> {
    let sql = "UPDATE search_progress SET catalog = $1, sequence = $2";
    transaction
        .execute(sql, &[&position.catalog, &position.sequence])
        .await?;
    transaction.commit().await
}

#[async_trait]
impl SearchIndex for Server {
    async fn position(&self) -> Result<Option<ChangePosition>> {
        position(&self.connect().await?, POSITION).await
    }

    async fn reset(&self, position: ChangePosition) -> Result<()> {
        retry(|| async {
            let transaction = self.write().await?;
            lock(&transaction).await?;
            let sql =
                "DELETE FROM search_chats; DELETE FROM search_documents; DELETE FROM search_links;
                       DELETE FROM search_segments; DELETE FROM spendings";
            transaction.batch(sql).await?;
            commit_at(transaction, &position).await
        })
        .await
    }

    async fn progress(
        &self,
        sessions: Vec<SessionUri>,
    ) -> Result<Vec<HashMap<StorageId, IndexProgress>>> {
        let known = writing::progress(&self.connect().await?, &texts(&sessions)).await?;
        Ok(sessions
            .iter()
            .map(|it| known.get(&it.to_string()).cloned().unwrap_or_default())
            .collect())
    }

    async fn document_start(&self, chat: IndexedChat, offset: TurnOffset) -> Result<TurnOffset> {
        let sql = "SELECT coalesce(max(start), 0) FROM search_links WHERE start BETWEEN 0 AND $3
                   AND chat = (SELECT id FROM search_chats WHERE session_uri = $1 AND storage = $2)";
        let uri = chat.session.to_string();
        let place = writing::place(offset);
        self.connect()
            .await?
            .value(sql, &[&uri, &chat.storage.as_str(), &place])
            .await
            .map(writing::offset)
    }

    async fn advance(
        &self,
        from: ChangePosition,
        to: ChangePosition,
        update: IndexUpdate,
    ) -> Result<bool> {
        retry(|| async {
            let transaction = self.write_unsynced().await?;
            if lock(&transaction).await?.as_ref() != Some(&from)
                || !writing::apply(&transaction, &update).await?
            {
                return Ok(false);
            }
            commit_at(transaction, &to).await.map(|()| true)
        })
        .await
    }

    async fn purge(&self, databases: Vec<StorageId>) -> Result<()> {
        retry(|| async {
            let transaction = self.write().await?;
            lock(&transaction).await?;
            let sql = "DELETE FROM search_chats WHERE storage = ANY ($1) RETURNING id";
            let chats = transaction.column(sql, &[&texts(&databases)]).await?;
            writing::remove_chats(&transaction, &chats).await?;
            transaction.commit().await
        })
        .await
    }

    async fn present(&self, terms: Vec<Term>) -> Result<Vec<Term>> {
        ranking::present(&self.connect().await?, terms).await
    }

    async fn rank(&self, terms: Vec<Term>, wanted: Option<WantedHits>) -> Result<Vec<Ranked>> {
        ranking::rank(&self.connect().await?, &terms, wanted.as_ref()).await
    }

    async fn documents(&self, groups: Vec<Vec<DocumentId>>) -> Result<Vec<Vec<Document>>> {
        // A document counts as that of the chat that was indexed first, rather than of a fork.
        let sql = "SELECT DISTINCT ON (id) id, chat_id, body FROM search_documents JOIN search_links ON document = id
                   WHERE id = ANY ($1) ORDER BY id, chat";
        let ids: Vec<_> = groups.iter().flatten().map(|it| it.0).collect();
        let mut found = HashMap::new();
        for (id, chat, body) in self
            .connect()
            .await?
            .rows::<(i64, String, Vec<u8>)>(sql, &[&ids])
            .await?
        {
            let (start, passages) = from_frame("a document", &body)?;
            found.insert(
                id,
                Document {
                    chat: parse(&chat)?,
                    start,
                    passages,
                },
            );
        }
        Ok(groups
            .iter()
            .map(|ids| {
                ids.iter()
                    .filter_map(|id| found.get(&id.0).cloned())
                    .collect()
            })
            .collect())
    }

    async fn usage(&self, selection: UsageSelection) -> Result<Vec<UsageSum>> {
        usage::sums(&self.connect().await?, &selection).await
    }

    async fn release(&self) -> Result<()> {
        Ok(())
    }
}
