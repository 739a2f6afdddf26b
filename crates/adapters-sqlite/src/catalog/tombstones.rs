//! Implements `Tombstones` on the tables of tombstones, exclusions and pending removals.

use std::collections::HashSet;

use async_trait::async_trait;
use chatalog_domain::{
    Backing, ChatId, DeletedResources, Exclusion, Generation, LedgerEntry, NativeId, ProviderId,
    SessionUri, StorageId, Timestamp,
};
use chatalog_ports::{LedgerPosition, LedgerTail, StoreError, Tombstones};
use chatalog_sqlite_support::Result;
use chatalog_sqlite_support::codec::{from_json, parse, text, to_json};
use chatalog_sqlite_support::sql::{execute, exists, select};
use rusqlite::{Connection, params};

use super::change_log::Effect;
use super::rows::{backing, session_uri};
use super::{SqliteCatalog, change_log, import_cache, terms};
use crate::connection::open::{Access, truncate_wal};

#[async_trait]
impl Tombstones for SqliteCatalog {
    async fn position(&self) -> Result<LedgerPosition, StoreError> {
        self.read(|view| {
            let mut select = view.prepare_cached("SELECT ledger_position FROM catalog_state")?;
            let position: i64 = select.query_one([], |row| row.get(0))?;
            Ok(LedgerPosition(position.cast_unsigned()))
        })
        .await
    }

    async fn apply(&self, from: LedgerPosition, tail: LedgerTail) -> Result<bool, StoreError> {
        self.write(move |transaction| {
            let advance = "UPDATE catalog_state SET ledger_position = ? WHERE ledger_position = ?";
            let positions = [tail.end.0, from.0].map(u64::cast_signed);
            if execute(transaction, advance, positions)? == 0 {
                return Ok(false);
            }
            (tail.entries.iter()).try_for_each(|entry| apply(transaction, entry))?;
            Ok(true)
        })
        .await
    }

    async fn pending_removals(&self) -> Result<Vec<StorageId>, StoreError> {
        let sql = "SELECT storage FROM pending_removals";
        self.read(move |view| select(view, sql, [], |row| Ok(StorageId::new(text(row, 0)?))))
            .await
    }

    async fn removed(&self, databases: Vec<StorageId>) -> Result<(), StoreError> {
        self.with(Access::Write, |connection| truncate_wal(connection))
            .await?;
        self.write(move |transaction| {
            let sql = "DELETE FROM pending_removals WHERE storage = ?";
            (databases.iter()).try_for_each(|it| execute(transaction, sql, [it.as_str()]).map(drop))
        })
        .await
    }

    async fn standing(&self, of: Option<SessionUri>) -> Result<Vec<LedgerEntry>, StoreError> {
        self.read(move |view| standing(view, of.as_ref())).await
    }

    async fn blocked_ids(
        &self,
        provider: &ProviderId,
        ids: Vec<NativeId>,
    ) -> Result<HashSet<NativeId>, StoreError> {
        let provider = provider.clone();
        self.read(move |view| {
            let sql = "SELECT 1 FROM exclusions WHERE session_uri = coalesce(
                (SELECT session_uri FROM chat_backings WHERE provider = ?2 AND native_id = ?3), ?1
            )";
            let mut is_excluded = view.prepare_cached(sql)?;
            let mut blocked = HashSet::new();
            for id in ids {
                let session = SessionUri::new(provider.clone(), id);
                let uri = session.to_string();
                let backing = Backing::of(&session);
                if is_excluded.exists([&uri, provider.as_str(), backing.id.as_str()])?
                    || is_deleted(view, &uri, [&backing])?
                {
                    blocked.insert(backing.id);
                }
            }
            Ok(blocked)
        })
        .await
    }

    async fn deleted_chats(&self, session: &SessionUri) -> Result<Vec<ChatId>, StoreError> {
        let sql = "SELECT chat_id FROM tombstones WHERE session_uri = ?";
        let uri = session.to_string();
        self.read(move |view| select(view, sql, [uri], |row| parse("a chat's id", text(row, 0)?)))
            .await
    }
}

/// Whether the session or one of the backings has a tombstone.
pub(super) fn is_deleted<'a>(
    connection: &Connection,
    uri: &str,
    backings: impl IntoIterator<Item = &'a Backing>,
) -> Result<bool> {
    let mut of_backing = connection
        .prepare_cached("SELECT 1 FROM tombstoned_backings WHERE provider = ? AND native_id = ?")?;
    for Backing { provider, id } in backings {
        if of_backing.exists([provider.as_str(), id.as_str()])? {
            return Ok(true);
        }
    }
    let sql = "SELECT 1 FROM tombstones WHERE session_uri = ? AND chat_id = 'default'";
    exists(connection, sql, [uri])
}

pub(super) fn standing(
    connection: &Connection,
    of: Option<&SessionUri>,
) -> Result<Vec<LedgerEntry>> {
    // With a range, one statement uses the primary key both for one session and for all.
    let one = of.map(SessionUri::to_string);
    let range = one.as_deref().map_or(["", "\u{10ffff}"], |uri| [uri, uri]);

    let sql =
        "SELECT session_uri, chat_id, deleted_at FROM tombstones WHERE session_uri BETWEEN ? AND ?";
    let mut entries = select(connection, sql, range, |row| {
        let sql = "SELECT provider, native_id FROM tombstoned_backings WHERE session_uri = ? AND chat_id = ?";
        let remains = DeletedResources {
            at: Timestamp::from_millis(row.get(2)?),
            databases: Vec::new(),
            backings: select(connection, sql, [text(row, 0)?, text(row, 1)?], backing)?,
        };
        let session = session_uri(row)?;
        let chat: ChatId = parse("a chat's id", text(row, 1)?)?;
        Ok(LedgerEntry::of_tombstone(session, chat, remains))
    })?;
    let sql = "SELECT session_uri, reason, excluded_at, source
               FROM exclusions WHERE session_uri BETWEEN ? AND ?";
    entries.extend(select(connection, sql, range, |row| {
        let at = Timestamp::from_millis(row.get(2)?);
        let source: Option<String> = row.get(3)?;
        let mut exclusion = Exclusion::new(session_uri(row)?, row.get(1)?, at);
        exclusion.source =
            (source.map(|it| from_json("an exclusion's source", &it))).transpose()?;
        Ok(LedgerEntry::Exclude(exclusion))
    })?);
    Ok(entries)
}

fn apply(connection: &Connection, entry: &LedgerEntry) -> Result<()> {
    let uri = &entry.session().to_string();
    match entry {
        LedgerEntry::DeleteSession {
            generation,
            remains,
            ..
        } => {
            write_tombstone(connection, uri, &ChatId::default_chat(), remains)?;
            delete_session(connection, uri, generation.as_ref())
        }
        LedgerEntry::DeleteChat { chat, remains, .. } => {
            write_tombstone(connection, uri, chat, remains)?;
            (remains.databases.iter()).try_for_each(|it| delete_chat(connection, uri, chat, it))
        }
        LedgerEntry::Restore { .. } => {
            import_cache::forget(connection, uri)?;
            let sql = "DELETE FROM tombstones WHERE session_uri = ?";
            execute(connection, sql, [uri]).map(drop)
        }
        LedgerEntry::Exclude(exclusion) => {
            let source = exclusion.source.as_ref().map(to_json).transpose()?;
            let values = params![uri, exclusion.reason, exclusion.at.as_millis(), source];
            let sql = "REPLACE INTO exclusions VALUES (?, ?, ?, ?)";
            execute(connection, sql, values)?;
            import_cache::forget(connection, uri)?;
            set_excluded(connection, uri, true)
        }
        LedgerEntry::Include { .. } => {
            let sql = "DELETE FROM exclusions WHERE session_uri = ?";
            execute(connection, sql, [uri])?;
            set_excluded(connection, uri, false)
        }
    }
}

fn write_tombstone(
    connection: &Connection,
    uri: &str,
    chat: &ChatId,
    remains: &DeletedResources,
) -> Result<()> {
    let values = params![uri, chat.as_str(), remains.at.as_millis()];
    let sql = "INSERT OR IGNORE INTO tombstones VALUES (?, ?, ?)";
    execute(connection, sql, values)?;
    for Backing { provider, id } in &remains.backings {
        let values = [provider.as_str(), id.as_str(), uri, chat.as_str()];
        let sql = "REPLACE INTO tombstoned_backings VALUES (?, ?, ?, ?)";
        execute(connection, sql, values)?;
    }
    for storage in &remains.databases {
        let sql = "REPLACE INTO pending_removals VALUES (?)";
        execute(connection, sql, [storage.as_str()])?;
    }
    Ok(())
}

/// Deletes the session's current chats, since one may have been added after the ledger entry was
/// written.
fn delete_session(
    connection: &Connection,
    uri: &str,
    generation: Option<&Generation>,
) -> Result<()> {
    let sql = "SELECT 1 FROM sessions_v2 WHERE session_uri = ? AND session_generation = ?";
    if !exists(connection, sql, (uri, generation.map(Generation::as_str)))? {
        return Ok(());
    }
    import_cache::forget(connection, uri)?;
    terms::remove(connection, uri)?;
    for sql in [
        "REPLACE INTO tombstoned_backings
         SELECT provider, native_id, session_uri, 'default' FROM chat_backings WHERE session_uri = ?1",
        "REPLACE INTO pending_removals
         SELECT storage FROM sessions_v2 WHERE session_uri = ?1
         UNION SELECT storage FROM session_chats WHERE session_uri = ?1",
        "DELETE FROM sessions_v2 WHERE session_uri = ?1",
    ] {
        execute(connection, sql, [uri])?;
    }
    change_log::append(connection, uri, Effect::Visible)
}

/// Also matches the storage id, so that replaying the ledger spares a later chat with the same id.
fn delete_chat(
    connection: &Connection,
    uri: &str,
    chat: &ChatId,
    storage: &StorageId,
) -> Result<()> {
    let sql = "DELETE FROM session_chats WHERE session_uri = ? AND chat_id = ? AND storage = ?";
    if execute(connection, sql, [uri, chat.as_str(), storage.as_str()])? > 0 {
        let sql = "DELETE FROM chat_backings WHERE session_uri = ? AND chat_id = ?";
        execute(connection, sql, [uri, chat.as_str()])?;
        let sql = "UPDATE session_chat_catalogs SET revision = revision + 1 WHERE session_uri = ?";
        execute(connection, sql, [uri])?;
        let sql = "UPDATE sessions_v2 SET dirty_epoch = dirty_epoch + 1 WHERE session_uri = ?";
        execute(connection, sql, [uri])?;
    }
    Ok(())
}

fn set_excluded(connection: &Connection, uri: &str, excluded: bool) -> Result<()> {
    let sql = "UPDATE sessions_v2 SET excluded = ?2 WHERE session_uri = ?1 AND excluded <> ?2";
    match execute(connection, sql, (uri, excluded))? {
        0 => Ok(()),
        _ if excluded => change_log::append(connection, uri, Effect::Visible),
        _ => change_log::append(connection, uri, Effect::Added),
    }
}
