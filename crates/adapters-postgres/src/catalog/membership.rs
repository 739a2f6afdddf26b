//! Implements `Membership` on the tables `session_chats` and `chat_backings`.

use std::collections::HashMap;

use async_trait::async_trait;
use chatalog_domain::{
    Backing, ChatEntry, ChatId, ChatKind, ChatList, NativeId, ProviderId, Revision, SessionUri,
};
use chatalog_ports::{BackedChat, Membership, MembershipOutcome};

use super::{backings, entries};
use crate::codec::{Result, bigint, from_json, parse, texts, to_json};
use crate::connection::{Connection, Server, retry};

const REVISION: &str = "SELECT chats_revision FROM sessions WHERE session_uri = $1";

#[async_trait]
impl Membership for Server {
    async fn chats(&self, session: &SessionUri) -> Result<ChatList> {
        let sql = "SELECT chats_revision, ARRAY(SELECT entry FROM session_chats WHERE session_uri = $1 ORDER BY chat_order)
                   FROM sessions WHERE session_uri = $1";
        let row = self
            .connect()
            .await?
            .row(sql, &[&session.to_string()])
            .await?;
        let (revision, entries): (i64, Vec<String>) = row.unwrap_or_default();
        Ok(ChatList {
            revision: Revision(revision),
            entries: entries
                .iter()
                .map(|it| from_json("a chat's entry", it))
                .collect::<Result<_>>()?,
        })
    }

    async fn revision(&self, session: &SessionUri) -> Result<Revision> {
        let mut found = self
            .connect()
            .await?
            .column(REVISION, &[&session.to_string()])
            .await?;
        Ok(Revision(found.pop().unwrap_or_default()))
    }

    async fn find_chats(&self, suffix: &str, limit: usize) -> Result<Vec<BackedChat>> {
        if suffix.contains('\0') {
            return Ok(Vec::new());
        }
        let sql = "SELECT session_uri, chat_id FROM session_chats JOIN sessions USING (session_uri)
                   WHERE right(chat_id, length($1)) = $1 AND NOT excluded ORDER BY session_uri, chat_id LIMIT $2";
        let rows: Vec<(String, String)> = self
            .connect()
            .await?
            .rows(sql, &[&suffix, &bigint(limit)])
            .await?;
        rows.iter()
            .map(|(session, chat)| backed_chat(session, chat))
            .collect()
    }

    async fn replace(
        &self,
        session: &SessionUri,
        expected: Revision,
        entries: Vec<ChatEntry>,
    ) -> Result<MembershipOutcome> {
        let uri = session.to_string();
        let list = ChatList {
            revision: expected.next(),
            entries,
        };
        retry(|| async {
            let transaction = entries::begin_without_deletions(self).await?;
            match lock_session(&transaction, &uri).await? {
                None => return Ok(MembershipOutcome::MissingSession),
                Some(current) if current != expected => return Ok(MembershipOutcome::Conflict),
                Some(_) => {}
            }
            let conflicts = backings::conflicts(&transaction, &uri, &backings_of(&list)).await?;
            if conflicts.is_deleted || conflicts.is_taken {
                return Ok(MembershipOutcome::BackingTaken);
            }
            write_list(self, &transaction, &uri, &list).await?;
            transaction.commit().await?;
            Ok(MembershipOutcome::Applied(list.revision))
        })
        .await
    }

    async fn default_backing(&self, session: &SessionUri) -> Result<Option<Backing>> {
        let sql = "SELECT provider, native_id FROM chat_backings WHERE session_uri = $1 AND chat_id = 'default'";
        let row = self
            .connect()
            .await?
            .row(sql, &[&session.to_string()])
            .await?;
        row.as_ref().map(backings::decode).transpose()
    }

    async fn set_default_backing(&self, session: &SessionUri, backing: Backing) -> Result<bool> {
        let uri = session.to_string();
        let chat = ChatId::default_chat();
        retry(|| async {
            let transaction = entries::begin_without_deletions(self).await?;
            lock_session(&transaction, &uri).await?;
            let ids = std::slice::from_ref(&backing.id);
            if let Some(owner) = backed_chats(&transaction, &backing.provider, ids)
                .await?
                .values()
                .next()
            {
                return Ok(owner.session == *session && owner.chat == chat);
            }
            let new = [(&chat, &backing)];
            if backings::conflicts(&transaction, &uri, &new)
                .await?
                .is_deleted
            {
                return Ok(false);
            }
            let sql = "DELETE FROM chat_backings WHERE session_uri = $1 AND chat_id = 'default'";
            transaction.execute(sql, &[&uri]).await?;
            backings::insert(self, &transaction, &uri, &new).await?;
            transaction.commit().await.map(|()| true)
        })
        .await
    }

    async fn backed_chats(
        &self,
        provider: &ProviderId,
        ids: Vec<NativeId>,
    ) -> Result<HashMap<NativeId, BackedChat>> {
        backed_chats(&self.connect().await?, provider, &ids).await
    }
}

/// Locks a session's row, and returns the revision of its chats.
async fn lock_session(transaction: &Connection, uri: &str) -> Result<Option<Revision>> {
    let sql = format!("{REVISION} FOR NO KEY UPDATE");
    Ok(transaction.column(&sql, &[&uri]).await?.pop().map(Revision))
}

async fn backed_chats(
    connection: &Connection,
    provider: &ProviderId,
    ids: &[NativeId],
) -> Result<HashMap<NativeId, BackedChat>> {
    let sql = "SELECT native_id, session_uri, chat_id FROM chat_backings WHERE provider = $1 AND native_id = ANY ($2)";
    let rows: Vec<(String, String, String)> = connection
        .rows(sql, &[&provider.as_str(), &texts(ids)])
        .await?;
    rows.iter()
        .map(|(id, session, chat)| Ok((parse(id)?, backed_chat(session, chat)?)))
        .collect()
}

fn backed_chat(session: &str, chat: &str) -> Result<BackedChat> {
    Ok(BackedChat {
        session: parse(session)?,
        chat: parse(chat)?,
    })
}

pub(super) fn backings_of(list: &ChatList) -> Vec<(&ChatId, &Backing)> {
    list.entries
        .iter()
        .filter_map(|chat| Some((&chat.id, chat.backing.as_ref()?)))
        .collect()
}

pub(super) async fn write_list(
    server: &Server,
    transaction: &Connection,
    uri: &str,
    list: &ChatList,
) -> Result<()> {
    let chats = &list.entries;
    let backed = backings_of(list);
    let databases = texts(chats.iter().map(|it| &it.storage));
    server.fences.check_batches(transaction, &databases).await?;

    let (providers, ids) = backings::arrays(backed.iter().map(|it| it.1));
    let sql = "WITH revised AS (UPDATE sessions SET chats_revision = $2 WHERE session_uri = $1),
                    removed AS (DELETE FROM session_chats WHERE session_uri = $1)
               DELETE FROM chat_backings WHERE session_uri = $1 AND chat_id <> 'default'
                   AND (provider, native_id, chat_id) NOT IN (SELECT * FROM unnest($3::text[], $4::text[], $5::text[]))";
    let backed_ids = texts(backed.iter().map(|it| it.0));
    transaction
        .execute(
            sql,
            &[&uri, &list.revision.0, &providers, &ids, &backed_ids],
        )
        .await?;

    let ids = texts(chats.iter().map(|it| &it.id));
    let are_peers: Vec<_> = chats.iter().map(|it| it.kind == ChatKind::Peer).collect();
    let entries = chats.iter().map(to_json).collect::<Result<Vec<_>>>()?;
    let sql = "INSERT INTO session_chats (session_uri, chat_id, is_peer, storage, entry, chat_order)
               SELECT $1::text, * FROM unnest($2::text[], $3::boolean[], $4::text[], $5::text[]) WITH ORDINALITY";
    transaction
        .execute(sql, &[&uri, &ids, &are_peers, &databases, &entries])
        .await?;
    backings::insert(server, transaction, uri, &backed).await
}
