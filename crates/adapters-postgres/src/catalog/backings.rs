//! The table `chat_backings`, and the checks before a conversation gets a chat.

use std::collections::HashSet;

use chatalog_domain::{Backing, ChatId};

use crate::codec::{Result, parse, texts};
use crate::connection::{Connection, Server};

pub(super) fn decode((provider, id): &(String, String)) -> Result<Backing> {
    Ok(Backing {
        provider: parse(provider)?,
        id: parse(id)?,
    })
}

/// The providers and the ids, as two arrays for `unnest`.
pub(super) fn arrays<'a>(
    backings: impl IntoIterator<Item = &'a Backing>,
) -> (Vec<&'a str>, Vec<&'a str>) {
    backings
        .into_iter()
        .map(|it| (it.provider.as_str(), it.id.as_str()))
        .unzip()
}

/// What keeps a session from having some backings.
pub(super) struct Conflicts {
    /// The session or one of the backings has a tombstone.
    pub(super) is_deleted: bool,
    /// A backing is listed twice, or backs any chat other than a further chat of this session.
    pub(super) is_taken: bool,
    /// Whether the session exists. It is read here so that all three fields come from one snapshot.
    pub(super) has_session: bool,
}

pub(super) async fn conflicts(
    transaction: &Connection,
    uri: &str,
    backings: &[(&ChatId, &Backing)],
) -> Result<Conflicts> {
    let (providers, ids) = arrays(backings.iter().map(|it| it.1));
    let sql = "WITH wanted (provider, native_id) AS (SELECT * FROM unnest($2::text[], $3::text[]))
               SELECT EXISTS (SELECT 1 FROM tombstones WHERE session_uri = $1::text AND chat_id = 'default')
                   OR EXISTS (SELECT 1 FROM wanted JOIN tombstoned_backings USING (provider, native_id)),
                   EXISTS (SELECT 1 FROM wanted JOIN chat_backings USING (provider, native_id)
                           WHERE session_uri <> $1 OR chat_id = 'default'),
                   EXISTS (SELECT 1 FROM sessions WHERE session_uri = $1)";
    let (is_deleted, is_taken, has_session): (_, bool, _) = transaction
        .row(sql, &[&uri, &providers, &ids])
        .await?
        .unwrap_or_default();
    let distinct: HashSet<_> = backings.iter().map(|it| it.1).collect();
    Ok(Conflicts {
        is_deleted,
        is_taken: is_taken || distinct.len() < backings.len(),
        has_session,
    })
}

/// Adds the backings that the session lacks. The others keep their importer.
pub(super) async fn insert(
    server: &Server,
    transaction: &Connection,
    uri: &str,
    backings: &[(&ChatId, &Backing)],
) -> Result<()> {
    if backings.is_empty() {
        return Ok(());
    }
    let (providers, ids) = arrays(backings.iter().map(|it| it.1));
    let chats = texts(backings.iter().map(|it| it.0));
    let sql = "INSERT INTO chat_backings SELECT provider, native_id, $1::text, chat_id, $5 FROM (
                   SELECT * FROM unnest($2::text[], $3::text[], $4::text[]) AS new (provider, native_id, chat_id)
                   EXCEPT SELECT provider, native_id, chat_id FROM chat_backings WHERE session_uri = $1
               ) AS missing";
    transaction
        .execute(sql, &[&uri, &providers, &ids, &chats, &server.importer])
        .await
        .map(drop)
}
