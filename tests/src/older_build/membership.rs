//! Peer chats: the `peerChats` value, and the catalog build's central rows with their merge.

use rusqlite::OptionalExtension;
use serde_json::{Value, json};

use crate::disk::mark;
use crate::host::Host;
use crate::{Result, names};

#[derive(Clone, PartialEq)]
pub(crate) struct Peer {
    pub(crate) uri: String,
    pub(crate) provider_data: Option<String>,
    origin: Option<String>,
    inherited_turn: Option<String>,
}

impl Host {
    pub(crate) fn add_peer(&self, session: &str, id: &str) -> Result {
        let uri = names::chat(session, id);
        let data = self.back(&uri, id)?;
        let mut peers = self.peers(session)?;
        peers.retain(|it| it.uri != uri);
        peers.push(Peer {
            uri,
            provider_data: Some(data),
            origin: None,
            inherited_turn: None,
        });
        self.replace_peers(session, &peers)
    }

    pub(crate) fn move_peer(&self, session: &str, id: &str, place: usize) -> Result {
        let (uri, mut peers) = (names::chat(session, id), self.peers(session)?);
        let found = peers.iter().position(|it| it.uri == uri);
        let peer = peers.remove(found.ok_or("no such peer")?);
        peers.insert(place, peer);
        self.replace_peers(session, &peers)
    }

    pub(crate) fn remove_peer(&self, session: &str, id: &str) -> Result {
        let (uri, mut peers) = (names::chat(session, id), self.peers(session)?);
        peers.retain(|it| it.uri != uri);
        self.replace_peers(session, &peers)?;
        self.title_peer(session, id, "", "")?;
        self.disk.remove(&uri)
    }

    pub(crate) fn title_peer(&self, session: &str, id: &str, title: &str, source: &str) -> Result {
        let uri = names::chat(session, id);
        if self.has_catalog() {
            let own = [("customTitle", title), ("customTitleSource", source)];
            self.disk.store(&uri, &own)?;
        }
        let keys = ["Title", "TitleSource"].map(|it| format!("customChat{it}:{uri}"));
        self.write(session, &[(&keys[0], title), (&keys[1], source)])
    }

    /// The peers on restoring a session, when the catalog build takes in an older build's edits.
    pub(crate) fn peers(&self, session: &str) -> Result<Vec<Peer>> {
        let written = self.disk.values(session)?.remove("peerChats");
        let mirror = written.as_deref().and_then(|it| parse(session, it));
        if !self.has_catalog() {
            return Ok(mirror.unwrap_or_default());
        }
        let query = "SELECT revision = legacy_mirrored_revision FROM session_chat_catalogs
                     WHERE session_uri = ?";
        let header = (self.disk.central()?).query_row(query, [session], |row| row.get(0));
        let central = self.central_peers(session)?;
        let base = self.disk.markers()?.remove(&base_key(session));
        let peers = match (header.optional()?, mirror, &base) {
            (None, None, _) => return Ok(Vec::new()),
            (Some(true), Some(_), Some(_)) if written == base => return Ok(central),
            (None, Some(mirror), _) | (Some(true), Some(mirror), None) => mirror,
            (Some(_), Some(mirror), Some(text)) if written != base => {
                merge(&parse(session, text).unwrap_or_default(), &mirror, &central)
            }
            (Some(_), ..) => central,
        };
        self.commit_peers(session, &peers, written.as_deref())?;
        self.publish(session, &peers)?;
        Ok(peers)
    }

    pub(crate) fn central_peers(&self, session: &str) -> Result<Vec<Peer>> {
        let central = self.disk.central()?;
        let mut query = central.prepare(
            "SELECT chat_uri, provider_data, origin, inherited_turn_id FROM session_chats
             WHERE session_uri = ? ORDER BY chat_order",
        )?;
        let rows = query.query_map([session], |row| {
            let (uri, provider_data, origin, inherited_turn) = row.try_into()?;
            Ok(Peer {
                uri,
                provider_data,
                origin,
                inherited_turn,
            })
        })?;
        Ok(rows.collect::<rusqlite::Result<_>>()?)
    }

    fn replace_peers(&self, session: &str, peers: &[Peer]) -> Result {
        if !self.has_catalog() {
            return self.write(session, &[("peerChats", &render(peers)?)]);
        }
        self.commit_peers(session, peers, None)?;
        self.publish(session, peers)?;
        self.write(session, &[])
    }

    /// `merged` is the mirror that these rows account for, which becomes the base.
    fn commit_peers(&self, session: &str, peers: &[Peer], merged: Option<&str>) -> Result {
        self.disk.commit(self.disk.central()?, |db| {
            let raise = "INSERT INTO session_chat_catalogs (session_uri, revision) VALUES (?, 1)
                         ON CONFLICT DO UPDATE SET revision = revision + 1";
            db.execute(raise, [session])?;
            db.execute("DELETE FROM session_chats WHERE session_uri = ?", [session])?;
            for (order, peer) in (0..).zip(peers) {
                let (data, turn) = (&peer.provider_data, &peer.inherited_turn);
                let row = (session, &peer.uri, order, data, &peer.origin, turn);
                db.execute("INSERT INTO session_chats VALUES (?, ?, ?, ?, ?, ?)", row)?;
            }
            merged.map_or(Ok(()), |it| mark(db, &base_key(session), it))
        })
    }

    fn publish(&self, session: &str, peers: &[Peer]) -> Result {
        let text = render(peers)?;
        self.disk.store(session, &[("peerChats", &text)])?;
        self.disk.commit(self.disk.central()?, |db| {
            let confirm = "UPDATE session_chat_catalogs SET legacy_mirrored_revision = revision
                           WHERE session_uri = ?";
            db.execute(confirm, [session])?;
            mark(db, &base_key(session), &text)
        })
    }
}

fn base_key(session: &str) -> String {
    format!("sessionChatCatalogLegacyMirror:{session}")
}

/// Whole entries, in the mirror's order, with what only the central rows gained at the end.
fn merge(base: &[Peer], mirror: &[Peer], central: &[Peer]) -> Vec<Peer> {
    let find = |list: &[Peer], peer: &Peer| list.iter().find(|it| it.uri == peer.uri).cloned();
    let kept = mirror.iter().filter_map(|peer| {
        let is_unchanged = base.contains(peer);
        find(if is_unchanged { central } else { mirror }, peer)
    });
    let is_new = |it: &&Peer| find(base, it).or(find(mirror, it)).is_none();
    kept.chain(central.iter().filter(is_new).cloned()).collect()
}

fn parse(session: &str, text: &str) -> Option<Vec<Peer>> {
    let entry = |it: &Value| {
        let member = |name: &str| match it.get(name) {
            None => Some(None),
            Some(value) => value.as_str().map(|text| Some(text.to_owned())),
        };
        Some(Peer {
            uri: member("uri")?.filter(|uri| names::peer_id(session, uri).is_some())?,
            provider_data: member("providerData")?,
            origin: it.get("origin").map(Value::to_string),
            inherited_turn: member("inheritedTurnId")?,
        })
    };
    let entries: Vec<Value> = serde_json::from_str(text).ok()?;
    Some(entries.iter().filter_map(entry).collect())
}

fn render(peers: &[Peer]) -> Result<String> {
    let mut entries = Vec::new();
    for peer in peers {
        let mut entry = json!({"uri": peer.uri});
        if let Some(data) = &peer.provider_data {
            entry["providerData"] = data.as_str().into();
        }
        if let Some(origin) = &peer.origin {
            entry["origin"] = serde_json::from_str(origin)?;
        }
        if let Some(turn) = &peer.inherited_turn {
            entry["inheritedTurnId"] = turn.as_str().into();
        }
        entries.push(entry);
    }
    Ok(Value::from(entries).to_string())
}
