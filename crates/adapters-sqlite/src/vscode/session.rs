//! Reads one session from all the places that hold a part of it.
//!
//! A key in the session's database takes precedence, then a pending receipt, then the cached
//! payload.

use std::collections::BTreeMap;
use std::path::Path;

use chatalog_domain::legacy::{
    ForeignSession, Lineage, NamedTitle, SharedChat, SharedState, Standing,
};
use chatalog_domain::{
    ChatId, Layer, MetadataValue, NativeId, Problem, Registration, SessionUri, Title, TitleSource,
    TurnId, keys,
};
use chatalog_ports::StoreErrorKind;
use rusqlite::Connection;
use serde_json::Value;

use super::facts;
use super::items::ItemReader;
use super::names::{self, Profile};
use super::peers::{self, Peer};
use super::registry::Central;
use super::snapshot::{self, Snapshots};
use super::tables::{self, Keys};
use crate::failure::{Failure, Result};

pub(super) const MARKER: &str = "chatalog.mirror";
pub(super) const BACKING_OF: &str = "peerChatBacking";
pub(super) const DEFAULT_DATA: &str = "defaultChatProviderData";
pub(super) const CHAT_DATA: &str = "agentHost.chatProviderData";

/// The contents of a session's own database, apart from its items.
#[derive(Default)]
pub(super) struct Own {
    /// Whether the database has a `session_metadata` table.
    pub(super) exists: bool,
    keys: Keys,
    receipt: Value,
    has_turns: bool,
}

/// A session's sources, and the result of resolving their conflicts.
pub(super) struct Sources<'a> {
    profile: Profile<'a>,
    session: &'a SessionUri,
    central: &'a Central,
    keys: Keys,
    payload: Value,
    is_pending: bool,
    pub(super) peers: Vec<Peer>,
    pub(super) found: ForeignSession,
}

pub(super) fn read(
    profile: Profile<'_>,
    snapshots: &mut Snapshots,
    session: &SessionUri,
    seen: &BTreeMap<String, String>,
) -> Result<ForeignSession> {
    let central = snapshots.read(&profile.central(), |view| Central::read(view, session))?;
    let central = central.ok_or(Failure::Refused(StoreErrorKind::Missing))?;
    let (path, mut found) = (profile.database(&central.uri)?, ForeignSession::default());
    let own = tolerate(&mut found, &path, snapshot::read(&path, Own::read))?;
    let Sources {
        peers, mut found, ..
    } = Sources::weigh(profile, session, &central, own, found)?;

    let mut reader = ItemReader::new(seen, &peers);
    for peer in &peers {
        let path = profile.database(peer.storage())?;
        let read = snapshot::read(&path, |view| reader.read(view, &path, &peer.id, &mut found));
        tolerate(&mut found, &path, read)?;
    }
    let default = ChatId::default_chat();
    let read = snapshot::read(&path, |view| reader.read(view, &path, &default, &mut found));
    tolerate(&mut found, &path, read)?;
    found.problems.dedup();
    Ok(found)
}

/// Reports an unreadable database as a problem, and continues without it. A locked database fails
/// the whole read, so that the session is retried later.
fn tolerate<T: Default>(
    found: &mut ForeignSession,
    path: &Path,
    read: Result<Option<T>>,
) -> Result<T> {
    match read {
        Err(failure) if failure.kind() != StoreErrorKind::Busy => {
            found.problems.push(Problem::new(
                path,
                format!("it {}: {failure}", failure.kind()),
            ));
            found.is_incomplete = true;
            Ok(T::default())
        }
        read => Ok(read?.unwrap_or_default()),
    }
}

impl Own {
    pub(super) fn read(view: &Connection) -> Result<Self> {
        let first = |table| Ok::<_, Failure>(tables::rows(view, table, "LIMIT 1", [])?.pop());
        Ok(Self {
            exists: tables::has_table(view, "session_metadata")?,
            keys: tables::keys(view, "session_metadata")?,
            receipt: first("catalog_sync_snapshot")?.unwrap_or_default(),
            has_turns: first("turns")?.or(first("local_turns")?).is_some(),
        })
    }
}

impl<'a> Sources<'a> {
    /// Fills in `found` with everything but the items.
    pub(super) fn weigh(
        profile: Profile<'a>,
        session: &'a SessionUri,
        central: &'a Central,
        own: Own,
        mut found: ForeignSession,
    ) -> Result<Self> {
        let mut keys = own.keys;
        for row in &central.state {
            let key = row["key"].as_str().unwrap_or_default().to_owned();
            match row["value"].as_str() {
                Some(value) => keys.insert(key, value.to_owned()),
                None => keys.remove(&key),
            };
        }
        let pending = central.pending(&own.receipt);
        let is_pending = pending.is_some();
        let payload = pending.or_else(|| central.payload()).unwrap_or_default();
        let peers = peers::resolve(central, &keys, &payload);

        found.identity = central.identity(&keys, &payload);
        found.is_deleted = central.is_deleted;
        found.is_in_old_registry = !central.old.is_null();
        found.has_database = own.exists || !central.state.is_empty();
        found.has_peer_list = peers.is_some();
        found.marker = keys
            .get(MARKER)
            .and_then(|it| serde_json::from_str(it).ok());
        found.summary = payload["summary"].as_str().and_then(Title::shortened);
        let peers = peers.unwrap_or_default();
        let mut sources = Self {
            profile,
            session,
            central,
            keys,
            payload,
            is_pending,
            peers,
            found,
        };
        sources.found.standing = sources.standing(own.has_turns);
        sources.found.state = sources.state()?;
        sources.read_facts()?;
        Ok(sources)
    }

    fn key(&self, name: &str) -> Option<&str> {
        self.keys.get(name).map(String::as_str)
    }

    fn is_external(&self) -> bool {
        self.found
            .identity
            .is_some_and(|it| it.registration == Registration::Discovery)
    }

    fn standing(&self, has_turns: bool) -> Standing {
        // VS Code also marks a session as provisional when its transcript is gone. Such a session
        // stays listed in Chatalog.
        let was_used = has_turns
            || !self.peers.is_empty()
            || self.is_external()
            || self.found.summary.is_some();
        if self.central.is_backing
            || self.payload["isChatBacking"] == true
            || self.key(BACKING_OF).is_some_and(|it| !it.is_empty())
        {
            Standing::Backing
        } else if self.found.identity.is_none() {
            Standing::Unknown
        } else if self.central.is_provisional && !was_used {
            Standing::Unused
        } else {
            Standing::Listed
        }
    }

    fn state(&mut self) -> Result<SharedState> {
        let flag = |stored: Option<&str>, cached: &str| {
            stored
                .map(|it| it == "true")
                .or(self.payload[cached].as_bool())
        };
        let read = flag(self.key("isRead"), "isRead").unwrap_or(self.is_external());
        let archived = flag(self.key("isArchived").or(self.key("isDone")), "isArchived");
        let title = match self.key("customTitle") {
            Some(text) => named(Some(text), self.key("customTitleSource")),
            // A title source without a title means that the title was cleared, even if an older
            // payload has one.
            None if self.keys.contains_key("customTitleSource") && !self.is_pending => None,
            None => given(&self.payload),
        };
        let peers = (0..self.peers.len())
            .map(|at| self.peer(at))
            .collect::<Result<_>>()?;
        Ok(SharedState {
            title,
            read,
            archived: archived.unwrap_or_default(),
            default_chat: self.default_chat()?,
            peers,
        })
    }

    fn default_chat(&mut self) -> Result<SharedChat> {
        let id = ChatId::default_chat();
        let uri = names::chat_uri(&self.central.uri, &id);
        let is_default = |row: &&Value| row["chat_uri"] == self.central.header["default_chat_uri"];
        let row = self
            .central
            .chats
            .iter()
            .find(is_default)
            .unwrap_or(&Value::Null);
        let thread = self.key("codex.threadId").and_then(|it| it.parse().ok());
        let stored =
            conversation(row["provider_data"].as_str().or(self.key(DEFAULT_DATA))).or(thread);
        let backing = match stored {
            None => conversation(self.keys_of(&uri)?.get(CHAT_DATA).map(String::as_str)),
            stored => stored,
        };
        Ok(SharedChat {
            id,
            title: self
                .chat_title(&uri, row, &Keys::new())
                .filter(|it| it.source != TitleSource::Auto),
            backing: backing.filter(|it| it != self.session.id()),
        })
    }

    fn peer(&mut self, at: usize) -> Result<SharedChat> {
        let storage = self.peers[at].storage().to_owned();
        let (own, peer) = (self.keys_of(&storage)?, &self.peers[at]);
        let own_key = |name| {
            own.get(name)
                .map(String::as_str)
                .filter(|it| !it.is_empty())
        };
        let json = |key, member| match tables::parse(own_key(key)) {
            Value::Null => peer.entry[member].clone(),
            value => value,
        };
        let inherited =
            own_key("agentHost.chatInheritedTurnId").or(peer.entry["inheritedTurnId"].as_str());
        let lineage = Lineage {
            origin: serde_json::from_value(json("agentHost.chatOrigin", "origin")).ok(),
            inherited_turn: inherited.map(TurnId::new),
            folders: serde_json::from_value(json(
                "agentHost.chatWorkingDirectories",
                "workingDirectories",
            ))
            .unwrap_or_default(),
        };
        let mut title = self.chat_title(peer.uri(), &peer.row, &own);
        // Keep an automatic title that VS Code stored, such as a fork's, instead of deriving a new
        // one.
        if let Some(title) = title.as_mut().filter(|it| it.source == TitleSource::Auto) {
            title.source = TitleSource::Agent;
        }
        self.found.lineage.insert(peer.id.clone(), lineage);
        Ok(SharedChat {
            id: peer.id.clone(),
            title,
            backing: conversation(own_key(CHAT_DATA).or(peer.entry["providerData"].as_str())),
        })
    }

    fn chat_title(&self, uri: &str, row: &Value, own: &Keys) -> Option<NamedTitle> {
        if let Some(title) = given(&tables::parse(row["metadata"].as_str())["data"]) {
            return Some(title);
        }
        let copy = self.key(&format!("customChatTitle:{uri}"));
        let own = |name| own.get(name).map(String::as_str);
        let cached = || {
            given(
                self.payload["chats"]
                    .as_array()?
                    .iter()
                    .find(|it| it["uri"] == uri)?,
            )
        };
        named(copy, self.key(&format!("customChatTitleSource:{uri}")))
            .or_else(|| named(own("customTitle"), own("customTitleSource")))
            .or_else(|| cached().filter(|_| copy.is_none()))
    }

    fn keys_of(&mut self, uri: &str) -> Result<Keys> {
        let path = self.profile.database(uri)?;
        let keys = snapshot::read(&path, |view| tables::keys(view, "session_metadata"));
        tolerate(&mut self.found, &path, keys)
    }

    fn read_facts(&mut self) -> Result<()> {
        let (mut facts, rejected) = facts::read(&self.keys, &self.payload);
        // An external session's title comes from its agent, so the transcript is the better source.
        let is_automatic = given(&self.payload).is_none() && !self.is_external();
        if let Some(title) = self.found.summary.as_ref().filter(|_| is_automatic) {
            let set = facts.set(Layer::Migrated, &keys::TITLE, title);
            set.and_then(|()| facts.set(Layer::Migrated, &keys::TITLE_SOURCE, &TitleSource::Auto))
                .map_err(|_| Failure::Undecodable("a title"))?;
        }
        let path = self.profile.database(&self.central.uri)?;
        self.found.facts = facts;
        self.found
            .problems
            .extend(rejected.into_iter().map(|it| Problem::new(&path, it)));
        Ok(())
    }
}

fn named(text: Option<&str>, source: Option<&str>) -> Option<NamedTitle> {
    let text = text?;
    Some(NamedTitle {
        // Shorten only if necessary: a title that Chatalog wrote must read back unchanged.
        text: text.parse().ok().or_else(|| Title::shortened(text))?,
        source: source
            .and_then(|it| TitleSource::decode(it).ok())
            .unwrap_or_default(),
    })
}

/// The title of a cached session or chat, unless it is automatic.
fn given(cached: &Value) -> Option<NamedTitle> {
    named(cached["summary"].as_str(), cached["titleSource"].as_str())
        .filter(|it| it.source != TitleSource::Auto)
}

/// The id of the agent's conversation in a `providerData` value.
fn conversation(provider_data: Option<&str>) -> Option<NativeId> {
    let data = tables::parse(provider_data);
    data["sdkSessionId"]
        .as_str()
        .or(data["sessionId"].as_str())?
        .parse()
        .ok()
}
