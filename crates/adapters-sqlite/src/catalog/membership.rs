//! Implements `Membership` on the chat and backing tables.

use std::collections::{HashMap, HashSet};

use async_trait::async_trait;
use chatalog_domain::{
    Backing, ChatEntry, ChatId, ChatList, NativeId, ProviderId, Revision, SessionUri, StorageId,
    TurnId,
};
use chatalog_ports::{BackedChat, Membership, MembershipOutcome, StoreError};
use chatalog_sqlite_support::Result;
use chatalog_sqlite_support::codec::{from_json, from_name, parse, text, to_json, to_name};
use chatalog_sqlite_support::sql::{execute, select};
use rusqlite::{Connection, Row, params};

use super::rows::{backing, session_uri, sql_limit};
use super::{SqliteCatalog, tombstones};

#[async_trait]
impl Membership for SqliteCatalog {
    async fn chats(&self, session: &SessionUri) -> Result<ChatList, StoreError> {
        let uri = session.to_string();
        self.read(move |view| chats(view, &uri)).await
    }

    async fn revision(&self, session: &SessionUri) -> Result<Revision, StoreError> {
        let uri = session.to_string();
        self.read(move |view| Ok(revision(view, &uri)?.unwrap_or_default()))
            .await
    }

    async fn find_chats(&self, suffix: &str, limit: usize) -> Result<Vec<BackedChat>, StoreError> {
        let sql = "SELECT session_uri, chat_id FROM session_chats CROSS JOIN sessions_v2 USING (session_uri)
                   WHERE substr(chat_id, -length(?1)) = ?1 AND NOT excluded ORDER BY session_uri LIMIT ?2";
        let values = (suffix.to_owned(), sql_limit(limit));
        self.read(move |view| select(view, sql, values, decode_names))
            .await
    }

    async fn replace(
        &self,
        session: &SessionUri,
        expected: Revision,
        entries: Vec<ChatEntry>,
    ) -> Result<MembershipOutcome, StoreError> {
        let session = session.clone();
        self.write(move |transaction| {
            let uri = session.to_string();
            let backings = entries.iter().filter_map(|chat| chat.backing.as_ref());
            Ok(match revision(transaction, &uri)? {
                None => MembershipOutcome::MissingSession,
                Some(current) if current != expected => MembershipOutcome::Conflict,
                Some(_)
                    if tombstones::is_deleted(transaction, &uri, backings.clone())?
                        || !are_free(transaction, backings, Some(&session))? =>
                {
                    MembershipOutcome::BackingTaken
                }
                Some(current) => {
                    let revision = current.next();
                    write_list(transaction, &uri, &ChatList { revision, entries })?;
                    MembershipOutcome::Applied(revision)
                }
            })
        })
        .await
    }

    async fn default_backing(&self, session: &SessionUri) -> Result<Option<Backing>, StoreError> {
        let sql = "SELECT provider, native_id FROM chat_backings
                   WHERE session_uri = ? AND chat_id = 'default'";
        let uri = session.to_string();
        self.read(move |view| Ok(select(view, sql, [uri], backing)?.pop()))
            .await
    }

    async fn set_default_backing(
        &self,
        session: &SessionUri,
        backing: Backing,
    ) -> Result<bool, StoreError> {
        let session = session.clone();
        let chat = ChatId::default_chat();
        self.write(move |transaction| {
            if let Some(owner) = backed_chat(transaction, &backing.provider, &backing.id)? {
                return Ok(owner == BackedChat { session, chat });
            }
            let uri = session.to_string();
            if tombstones::is_deleted(transaction, &uri, [&backing])? {
                return Ok(false);
            }
            let sql = "DELETE FROM chat_backings WHERE session_uri = ? AND chat_id = 'default'";
            execute(transaction, sql, [&uri])?;
            insert_backing(transaction, &uri, &chat, &backing).map(|()| true)
        })
        .await
    }

    async fn backed_chats(
        &self,
        provider: &ProviderId,
        ids: Vec<NativeId>,
    ) -> Result<HashMap<NativeId, BackedChat>, StoreError> {
        let provider = provider.clone();
        self.read(move |view| {
            let mut found = HashMap::new();
            for id in ids {
                found.extend(backed_chat(view, &provider, &id)?.map(|chat| (id, chat)));
            }
            Ok(found)
        })
        .await
    }
}

pub(super) fn chats(connection: &Connection, uri: &str) -> Result<ChatList> {
    let sql = "SELECT provider, native_id, chat_id, kind, storage, origin, inherited_turn_id
               FROM session_chats LEFT JOIN chat_backings USING (session_uri, chat_id)
               WHERE session_uri = ? ORDER BY chat_order";
    Ok(ChatList {
        entries: select(connection, sql, [uri], decode)?,
        revision: revision(connection, uri)?.unwrap_or_default(),
    })
}

/// The revision of a session's chat list, or `None` if there is no such session.
fn revision(connection: &Connection, uri: &str) -> Result<Option<Revision>> {
    let sql = "SELECT coalesce(revision, 0)
         FROM sessions_v2 LEFT JOIN session_chat_catalogs USING (session_uri)
         WHERE session_uri = ?";
    Ok(select(connection, sql, [uri], |row| Ok(Revision(row.get(0)?)))?.pop())
}

fn decode(row: &Row<'_>) -> Result<ChatEntry> {
    let optional = |column| row.get::<_, Option<String>>(column);
    let origin = optional(5)?.map(|json| from_json("a chat's origin", &json));
    Ok(ChatEntry {
        id: parse("a chat's id", text(row, 2)?)?,
        kind: from_name("a chat's kind", text(row, 3)?)?,
        storage: StorageId::new(text(row, 4)?),
        origin: origin.transpose()?,
        inherited_turn: optional(6)?.map(TurnId::new),
        backing: optional(0)?.map(|_| backing(row)).transpose()?,
    })
}

fn backed_chat(
    connection: &Connection,
    provider: &ProviderId,
    id: &NativeId,
) -> Result<Option<BackedChat>> {
    let sql = "SELECT session_uri, chat_id FROM chat_backings WHERE provider = ? AND native_id = ?";
    Ok(select(
        connection,
        sql,
        [provider.as_str(), id.as_str()],
        decode_names,
    )?
    .pop())
}

fn decode_names(row: &Row<'_>) -> Result<BackedChat> {
    Ok(BackedChat {
        session: session_uri(row)?,
        chat: parse("a chat's id", text(row, 1)?)?,
    })
}

/// Whether the backings are distinct and unused. The chats of the session `replaced` do not count
/// as users, except for its default chat.
pub(super) fn are_free<'a>(
    connection: &Connection,
    backings: impl Iterator<Item = &'a Backing>,
    replaced: Option<&SessionUri>,
) -> Result<bool> {
    let mut seen = HashSet::new();
    for backing in backings {
        let owner = backed_chat(connection, &backing.provider, &backing.id)?;
        let stays = |owner: BackedChat| owner.chat.is_default() || Some(&owner.session) != replaced;
        if !seen.insert(backing) || owner.is_some_and(stays) {
            return Ok(false);
        }
    }
    Ok(true)
}

pub(super) fn write_list(connection: &Connection, uri: &str, list: &ChatList) -> Result<()> {
    let sql =
        "INSERT INTO session_chat_catalogs VALUES (?1, ?2) ON CONFLICT DO UPDATE SET revision = ?2";
    execute(connection, sql, (uri, list.revision.0))?;
    let sql = "DELETE FROM chat_backings WHERE session_uri = ? AND chat_id <> 'default'";
    execute(connection, sql, [uri])?;
    let sql = "DELETE FROM session_chats WHERE session_uri = ?";
    execute(connection, sql, [uri])?;

    for (order, chat) in (0_u32..).zip(&list.entries) {
        let sql = "INSERT INTO session_chats VALUES (?, ?, ?, ?, ?, ?, ?)";
        let values = params![
            uri,
            chat.id.as_str(),
            order,
            to_name(&chat.kind)?,
            chat.storage.as_str(),
            chat.origin.as_ref().map(to_json).transpose()?,
            chat.inherited_turn.as_ref().map(TurnId::as_str)
        ];
        execute(connection, sql, values)?;
        if let Some(backing) = &chat.backing {
            insert_backing(connection, uri, &chat.id, backing)?;
        }
    }
    Ok(())
}

pub(super) fn insert_backing(
    connection: &Connection,
    uri: &str,
    chat: &ChatId,
    Backing { provider, id }: &Backing,
) -> Result<()> {
    let sql = "INSERT INTO chat_backings VALUES (?, ?, ?, ?)";
    let values = [provider.as_str(), id.as_str(), uri, chat.as_str()];
    execute(connection, sql, values).map(drop)
}
