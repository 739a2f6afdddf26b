//! Determines a session's peers, which a profile lists in up to four places.

use std::collections::HashSet;

use chatalog_domain::ChatId;
use serde_json::{Value, json};

use crate::names;
use crate::registry::Central;
use crate::tables::{self, Keys, json_object};

pub(crate) const PEER_CHATS: &str = "peerChats";

/// VS Code ignores the whole list if it is longer.
pub(crate) const MAX_PEERS: usize = 999;

/// One peer.
pub(crate) struct Peer {
    pub(crate) id: ChatId,
    /// The peer as an entry of `peerChats`, including any unknown members.
    pub(crate) entry: Value,
    /// The peer's row in `chats_v2`, or null.
    pub(crate) row: Value,
}

impl Peer {
    pub(crate) fn uri(&self) -> &str {
        self.entry["uri"].as_str().unwrap_or_default()
    }

    /// The URI whose folder holds the peer's database.
    pub(crate) fn storage(&self) -> &str {
        self.row["storage_resource"].as_str().unwrap_or(self.uri())
    }
}

/// The peers that VS Code would show, in order. Returns `None` if no list is usable.
pub(crate) fn resolve(central: &Central, keys: &Keys, payload: &Value) -> Option<Vec<Peer>> {
    let header = &central.header;
    if header["authority_version"] == 2 {
        let is_peer = |row: &&Value| row["chat_uri"] != header["default_chat_uri"];
        let peers = central.chats.iter().filter(is_peer);
        return Some(peers.filter_map(from_chats_v2).collect());
    }
    let text = keys.get(PEER_CHATS).map(String::as_str);
    let entries = if header.is_null() {
        // Fall back only if `peerChats` is absent, not if it is unreadable.
        let fallback = || from_payload(payload).or_else(|| from_copilot_chats(central, keys));
        text.map_or_else(fallback, |text| list(Some(text)))?
    } else {
        let rows = central.chats.iter().map(entry).collect();
        let is_published = header["revision"] == header["legacy_mirrored_revision"];
        match (list(text), central.peer_base.as_deref()) {
            (Some(mirror), None) if is_published => mirror,
            (Some(mirror), Some(base)) if text != Some(base) => {
                merge(&list(Some(base)).unwrap_or_default(), rows, &mirror)
            }
            _ => rows,
        }
    };
    let mut seen = HashSet::from([ChatId::default_chat()]);
    let peer = |entry: Value| {
        let (id, owner) = names::chat(entry["uri"].as_str()?)?;
        let is_peer = owner == central.uri && id.as_str() != "subagent" && seen.insert(id.clone());
        is_peer.then_some(Peer {
            id,
            entry,
            row: Value::Null,
        })
    };
    Some(entries.into_iter().filter_map(peer).collect())
}

/// Reproduces VS Code's three-way merge of an older build's edits, which compares whole entries.
fn merge(base: &[Value], rows: Vec<Value>, mirror: &[Value]) -> Vec<Value> {
    let find =
        |list: &[Value], entry: &Value| list.iter().find(|it| it["uri"] == entry["uri"]).cloned();
    let current = |entry: &Value| {
        if base.contains(entry) {
            find(&rows, entry)
        } else {
            Some(entry.clone())
        }
    };
    let mut merged: Vec<_> = mirror.iter().filter_map(current).collect();
    let known = [base, mirror].concat();
    merged.extend(rows.into_iter().filter(|it| find(&known, it).is_none()));
    merged
}

fn list(text: Option<&str>) -> Option<Vec<Value>> {
    let entries: Vec<_> = serde_json::from_str(text?).ok()?;
    (entries.len() <= MAX_PEERS).then_some(entries)
}

/// The peers in a payload. These entries have no `providerData`.
fn from_payload(payload: &Value) -> Option<Vec<Value>> {
    let chats = payload["chats"].as_array()?.iter();
    let members = ["uri", "origin", "inheritedTurnId"];
    let entry = |chat: &Value| json_object(members.map(|name| (name, chat[name].clone())));
    let peers: Vec<_> = chats.filter(|it| it["kind"] == "peer").map(entry).collect();
    (!peers.is_empty()).then_some(peers)
}

/// Copilot's own list, from before `peerChats`.
fn from_copilot_chats(central: &Central, keys: &Keys) -> Option<Vec<Value>> {
    let chats = tables::parse(keys.get("copilot.chats").map(String::as_str));
    let entry = |(id, data): (&String, &Value)| {
        let uri = names::chat_uri(&central.uri, &id.parse().ok()?);
        Some(json!({"uri": uri, "providerData": data.to_string()}))
    };
    Some(chats.as_object()?.iter().filter_map(entry).collect())
}

/// Converts a row of `chats_v2`. From era C on, a chat's URI may name neither its session nor a
/// distinct chat id.
fn from_chats_v2(row: &Value) -> Option<Peer> {
    let uri = row["chat_uri"].as_str()?;
    let named = names::chat(uri).and_then(|(id, _)| (!id.is_default()).then_some(id));
    Some(Peer {
        id: named.or_else(|| names::folder_name(uri).parse().ok())?,
        entry: entry(row),
        row: row.clone(),
    })
}

fn entry(row: &Value) -> Value {
    let folders = tables::parse(row["working_directories"].as_str());
    json_object([
        ("uri", row["chat_uri"].clone()),
        ("isRead", row["is_read"].as_i64().map(|it| it == 1).into()),
        ("archived", (row["archived"] == 1).then_some(true).into()),
        ("providerData", row["provider_data"].clone()),
        ("origin", tables::parse(row["origin"].as_str())),
        ("inheritedTurnId", row["inherited_turn_id"].clone()),
        ("workingDirectories", folders),
    ])
}
