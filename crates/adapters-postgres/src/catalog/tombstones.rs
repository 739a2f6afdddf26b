//! Implements `Tombstones` on the tables of tombstones, exclusions and pending removals.

use std::collections::HashSet;

use async_trait::async_trait;
use chatalog_domain::{
    ChatId, DeletedResources, Generation, LedgerEntry, NativeId, ProviderId, SessionUri, StorageId,
    Timestamp,
};
use chatalog_ports::{LedgerPosition, LedgerTail, Tombstones};

use super::change_log::{self, Effect};
use super::{backings, entries, import_cache};
use crate::codec::{Result, from_json, parse, texts, to_json};
use crate::connection::{Connection, Server, retry};

const REPLACE_BACKING: &str = "ON CONFLICT (provider, native_id) DO UPDATE SET session_uri = excluded.session_uri, chat_id = excluded.chat_id";

#[async_trait]
impl Tombstones for Server {
    async fn position(&self) -> Result<LedgerPosition> {
        let position = self
            .connect()
            .await?
            .value("SELECT ledger_position FROM catalog_state", &[])
            .await?;
        Ok(LedgerPosition(i64::cast_unsigned(position)))
    }

    async fn apply(&self, from: LedgerPosition, tail: LedgerTail) -> Result<bool> {
        retry(|| async {
            let transaction = self.write_exclusively(entries::DELETIONS).await?;
            let sql = "UPDATE catalog_state SET ledger_position = $1 WHERE ledger_position = $2";
            if !transaction
                .exists(sql, &[&tail.end.0.cast_signed(), &from.0.cast_signed()])
                .await?
            {
                return Ok(false);
            }
            for entry in &tail.entries {
                apply(&transaction, entry).await?;
            }
            transaction.commit().await.map(|()| true)
        })
        .await
    }

    async fn pending_removals(&self) -> Result<Vec<StorageId>> {
        let sql = "SELECT storage FROM pending_removals ORDER BY storage";
        self.connect().await?.storage_ids(sql, &[]).await
    }

    async fn removed(&self, databases: Vec<StorageId>) -> Result<()> {
        let sql = "DELETE FROM pending_removals WHERE storage = ANY ($1)";
        let names = texts(databases);
        retry(|| async {
            self.connect()
                .await?
                .execute(sql, &[&names])
                .await
                .map(drop)
        })
        .await
    }

    async fn standing(&self, of: Option<SessionUri>) -> Result<Vec<LedgerEntry>> {
        // With a range, one statement uses the primary key both for one session and for all.
        let one = of.map(|it| it.to_string());
        let [first, last] = one.as_deref().map_or(["", "\u{10ffff}"], |uri| [uri, uri]);
        let view = self.view().await?;
        let sql = "SELECT session_uri, chat_id, deleted_at, array_remove(array_agg(provider ORDER BY provider, native_id), NULL),
                       array_remove(array_agg(native_id ORDER BY provider, native_id), NULL)
                   FROM tombstones LEFT JOIN tombstoned_backings USING (session_uri, chat_id)
                   WHERE session_uri BETWEEN $1 AND $2 GROUP BY 1, 2, 3 ORDER BY 1, 2";
        let tombstones = view.rows(sql, &[&first, &last]).await?;
        let sql =
            "SELECT entry FROM exclusions WHERE session_uri BETWEEN $1 AND $2 ORDER BY session_uri";
        let exclusions = view.column::<String>(sql, &[&first, &last]).await?;
        let exclusions = exclusions.iter().map(|it| from_json("an exclusion", it));
        tombstones
            .into_iter()
            .map(deletion)
            .chain(exclusions)
            .collect()
    }

    async fn blocked_ids(
        &self,
        provider: &ProviderId,
        ids: Vec<NativeId>,
    ) -> Result<HashSet<NativeId>> {
        let uris = texts(
            ids.iter()
                .map(|id| SessionUri::new(provider.clone(), id.clone())),
        );
        let sql = "SELECT id FROM unnest($2::text[], $3::text[]) AS given (id, uri)
                   WHERE EXISTS (SELECT 1 FROM tombstoned_backings WHERE provider = $1 AND native_id = id)
                      OR EXISTS (SELECT 1 FROM tombstones WHERE session_uri = uri AND chat_id = 'default')
                      OR EXISTS (SELECT 1 FROM exclusions WHERE session_uri = coalesce(
                          (SELECT session_uri FROM chat_backings WHERE provider = $1 AND native_id = id), uri))";
        let blocked = self
            .connect()
            .await?
            .column::<String>(sql, &[&provider.as_str(), &texts(ids), &uris])
            .await?;
        blocked.iter().map(|it| parse(it)).collect()
    }

    async fn deleted_chats(&self, session: &SessionUri) -> Result<Vec<ChatId>> {
        let sql = "SELECT chat_id FROM tombstones WHERE session_uri = $1 ORDER BY chat_id";
        self.connect()
            .await?
            .ids(sql, &[&session.to_string()])
            .await
    }
}

/// The entry that recreates a tombstone.
fn deletion(
    (session, chat, at, providers, ids): (String, String, i64, Vec<String>, Vec<String>),
) -> Result<LedgerEntry> {
    let session = parse(&session)?;
    let chat = parse::<ChatId>(&chat)?;
    let remains = DeletedResources {
        at: Timestamp::from_millis(at),
        databases: Vec::new(),
        backings: providers
            .into_iter()
            .zip(ids)
            .map(|it| backings::decode(&it))
            .collect::<Result<_>>()?,
    };
    Ok(LedgerEntry::of_tombstone(session, chat, remains))
}

async fn apply(transaction: &Connection, entry: &LedgerEntry) -> Result<()> {
    let session = entry.session();
    let uri = entry.session().to_string();
    match entry {
        LedgerEntry::DeleteSession {
            generation,
            remains,
            ..
        } => {
            write_tombstone(transaction, &uri, &ChatId::default_chat(), remains).await?;
            delete_session(transaction, session, generation.as_ref()).await
        }
        LedgerEntry::DeleteChat { chat, remains, .. } => {
            write_tombstone(transaction, &uri, chat, remains).await?;
            // The database must match too, so that replaying the ledger spares a later chat with the same id.
            let sql = "WITH chat AS (
                           DELETE FROM session_chats WHERE session_uri = $1 AND chat_id = $2 AND storage = ANY ($3) RETURNING 1
                       ), backing AS (DELETE FROM chat_backings USING chat WHERE session_uri = $1 AND chat_id = $2)
                       UPDATE sessions SET chats_revision = chats_revision + 1, dirty_epoch = dirty_epoch + 1
                       FROM chat WHERE session_uri = $1";
            transaction
                .execute(sql, &[&uri, &chat.as_str(), &texts(&remains.databases)])
                .await
                .map(drop)
        }
        LedgerEntry::Restore { .. } => {
            import_cache::forget(transaction, &uri).await?;
            transaction
                .execute("DELETE FROM tombstones WHERE session_uri = $1", &[&uri])
                .await
                .map(drop)
        }
        LedgerEntry::Exclude(_) => {
            let sql = "INSERT INTO exclusions VALUES ($1, $2) ON CONFLICT (session_uri) DO UPDATE SET entry = $2";
            transaction.execute(sql, &[&uri, &to_json(entry)?]).await?;
            import_cache::forget(transaction, &uri).await?;
            set_excluded(transaction, session, true).await
        }
        LedgerEntry::Include { .. } => {
            transaction
                .execute("DELETE FROM exclusions WHERE session_uri = $1", &[&uri])
                .await?;
            set_excluded(transaction, session, false).await
        }
    }
}

async fn write_tombstone(
    transaction: &Connection,
    uri: &str,
    chat: &ChatId,
    remains: &DeletedResources,
) -> Result<()> {
    let (providers, ids) = backings::arrays(&remains.backings);
    let sql = format!(
        "WITH tombstone AS (INSERT INTO tombstones VALUES ($1, $2, $3) ON CONFLICT DO NOTHING),
              removals AS (INSERT INTO pending_removals SELECT unnest($4::text[]) ON CONFLICT DO NOTHING)
         INSERT INTO tombstoned_backings SELECT DISTINCT *, $1, $2 FROM unnest($5::text[], $6::text[]) {REPLACE_BACKING}"
    );
    let at = remains.at.as_millis();
    let databases = texts(&remains.databases);
    transaction
        .execute(
            &sql,
            &[&uri, &chat.as_str(), &at, &databases, &providers, &ids],
        )
        .await
        .map(drop)
}

/// Deletes the session's current chats, since one may have been added after the ledger entry was written.
async fn delete_session(
    transaction: &Connection,
    session: &SessionUri,
    generation: Option<&Generation>,
) -> Result<()> {
    let uri = session.to_string();
    let sql = "SELECT 1 FROM sessions WHERE session_uri = $1 AND generation = $2 FOR UPDATE";
    if !transaction
        .exists(sql, &[&uri, &generation.map(Generation::as_str)])
        .await?
    {
        return Ok(());
    }
    import_cache::forget(transaction, &uri).await?;
    let sql = format!(
        "WITH gone AS (DELETE FROM sessions WHERE session_uri = $1 RETURNING storage, modified_time, terms),
         unindexed AS (
             DELETE FROM session_terms AS old USING gone
             WHERE term = ANY (terms) AND old.modified_time = gone.modified_time AND session_uri = $1
         ), removals AS (
             INSERT INTO pending_removals SELECT storage FROM gone
             UNION SELECT storage FROM session_chats WHERE session_uri = $1 ON CONFLICT DO NOTHING
         ) INSERT INTO tombstoned_backings
         SELECT provider, native_id, session_uri, 'default' FROM chat_backings WHERE session_uri = $1 {REPLACE_BACKING}"
    );
    transaction.execute(&sql, &[&uri]).await?;
    change_log::append(transaction, session, Effect::Visible).await
}

async fn set_excluded(
    transaction: &Connection,
    session: &SessionUri,
    excluded: bool,
) -> Result<()> {
    let sql = "UPDATE sessions SET excluded = $2 WHERE session_uri = $1 AND excluded <> $2";
    if transaction
        .exists(sql, &[&session.to_string(), &excluded])
        .await?
    {
        change_log::append(
            transaction,
            session,
            if excluded {
                Effect::Visible
            } else {
                Effect::Added
            },
        )
        .await?;
    }
    Ok(())
}
