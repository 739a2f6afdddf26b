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
use chatalog_sqlite_support::foreign::{self, Reader};
use chatalog_sqlite_support::{Failure, Result};
use rusqlite::Connection;
use serde_json::Value;

use crate::items::ItemReader;
use crate::metadata;
use crate::names::{self, Profile};
use crate::peers::{self, Peer};
use crate::registry::Central;
use crate::tables::{self, Keys};

pub(crate) const MARKER: &str = "chatalog.mirror";
pub(crate) const BACKING_OF: &str = "peerChatBacking";
pub(crate) const DEFAULT_DATA: &str = "defaultChatProviderData";
pub(crate) const CHAT_DATA: &str = "agentHost.chatProviderData";

/// The contents of a session's own database, apart from its items.
#[derive(Default)]
pub(crate) struct SessionDatabase {
    /// Whether the database has a `session_metadata` table.
    pub(crate) exists: bool,
    keys: Keys,
    receipt: Value,
    has_turns: bool,
}

/// A session's sources, and the result of resolving their conflicts.
pub(crate) struct Sources<'a> {
    profile: Profile<'a>,
    session: &'a SessionUri,
    central: &'a Central,
    keys: Keys,
    payload: Value,
    is_pending: bool,
    pub(crate) peers: Vec<Peer>,
    pub(crate) found: ForeignSession,
}

pub(crate) fn read(
    profile: Profile<'_>,
    reader: &mut Reader,
    session: &SessionUri,
    seen: &BTreeMap<String, String>,
) -> Result<ForeignSession> {
    let central = reader.read(&profile.central(), |view| Central::read(view, session))?;
    let central = central.ok_or(Failure::Refused(StoreErrorKind::Missing))?;
    let path = profile.database(&central.uri)?;
    let mut found = ForeignSession::default();
    let read = foreign::read(&path, SessionDatabase::read);
    let own = skip_if_unreadable(&mut found, &path, read)?;
    let Sources {
        peers, mut found, ..
    } = Sources::resolve(profile, session, &central, own, found)?;

    let mut items = ItemReader::new(seen, &peers);
    for peer in &peers {
        let path = profile.database(peer.storage())?;
        let read = foreign::read(&path, |view| items.read(view, &path, &peer.id, &mut found));
        skip_if_unreadable(&mut found, &path, read)?;
    }
    let default = ChatId::default_chat();
    let read = foreign::read(&path, |view| items.read(view, &path, &default, &mut found));
    skip_if_unreadable(&mut found, &path, read)?;
    found.problems.dedup();
    Ok(found)
}

/// Reports an unreadable database as a problem, and continues without it. A locked database fails
/// the whole read, so that the session is retried later.
fn skip_if_unreadable<T: Default>(
    found: &mut ForeignSession,
    path: &Path,
    read: Result<Option<T>>,
) -> Result<T> {
    match read {
        Err(failure) if failure.kind() != StoreErrorKind::Busy => {
            let cause = format!("it {}: {failure}", failure.kind());
            found.problems.push(Problem::new(path, cause));
            found.is_incomplete = true;
            Ok(T::default())
        }
        read => Ok(read?.unwrap_or_default()),
    }
}

impl SessionDatabase {
    pub(crate) fn read(view: &Connection) -> Result<Self> {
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
    pub(crate) fn resolve(
        profile: Profile<'a>,
        session: &'a SessionUri,
        central: &'a Central,
        own: SessionDatabase,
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
        let marker = keys.get(MARKER);
        found.marker = marker.and_then(|it| serde_json::from_str(it).ok());
        found.summary = payload["summary"].as_str().and_then(Title::shortened);
        let mut sources = Self {
            profile,
            session,
            central,
            keys,
            payload,
            is_pending,
            peers: peers.unwrap_or_default(),
            found,
        };
        sources.found.standing = sources.standing(own.has_turns);
        sources.found.state = sources.state()?;
        sources.read_metadata()?;
        Ok(sources)
    }

    fn key(&self, name: &str) -> Option<&str> {
        self.keys.get(name).map(String::as_str)
    }

    fn is_external(&self) -> bool {
        self.found.identity.map(|it| it.registration) == Some(Registration::Discovery)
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
            stored.map_or(self.payload[cached].as_bool(), |it| Some(it == "true"))
        };
        let read = flag(self.key("isRead"), "isRead").unwrap_or(self.is_external());
        let archived = flag(self.key("isArchived").or(self.key("isDone")), "isArchived");
        let title = match self.key("customTitle") {
            Some(text) => parse_title(Some(text), self.key("customTitleSource")),
            // A title source without a title means that the title was cleared, even if an older
            // payload has one.
            None if self.keys.contains_key("customTitleSource") && !self.is_pending => None,
            None => cached_title(&self.payload),
        };
        let peers = (0..self.peers.len()).map(|at| self.peer(at));
        let peers = peers.collect::<Result<_>>()?;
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
        let row = self.central.chats.iter().find(is_default);
        let row = row.unwrap_or(&Value::Null);
        let thread = self.key("codex.threadId").and_then(|it| it.parse().ok());
        let stored =
            conversation_id(row["provider_data"].as_str().or(self.key(DEFAULT_DATA))).or(thread);
        let backing = match stored {
            None => conversation_id(self.keys_of(&uri)?.get(CHAT_DATA).map(String::as_str)),
            stored => stored,
        };
        let title = self.chat_title(&uri, row, &Keys::new());
        Ok(SharedChat {
            id,
            title: title.filter(|it| it.source != TitleSource::Auto),
            backing: backing.filter(|it| it != self.session.id()),
        })
    }

    fn peer(&mut self, at: usize) -> Result<SharedChat> {
        let storage = self.peers[at].storage().to_owned();
        let own = self.keys_of(&storage)?;
        let peer = &self.peers[at];
        let own_key = |name| Some(own.get(name)?.as_str()).filter(|it| !it.is_empty());
        let json = |key, member| match tables::parse(own_key(key)) {
            Value::Null => peer.entry[member].clone(),
            value => value,
        };
        let inherited =
            own_key("agentHost.chatInheritedTurnId").or(peer.entry["inheritedTurnId"].as_str());
        let folders = json("agentHost.chatWorkingDirectories", "workingDirectories");
        let lineage = Lineage {
            origin: serde_json::from_value(json("agentHost.chatOrigin", "origin")).ok(),
            inherited_turn: inherited.map(TurnId::new),
            folders: serde_json::from_value(folders).unwrap_or_default(),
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
            backing: conversation_id(own_key(CHAT_DATA).or(peer.entry["providerData"].as_str())),
        })
    }

    fn chat_title(&self, uri: &str, row: &Value, own: &Keys) -> Option<NamedTitle> {
        if let Some(title) = cached_title(&tables::parse(row["metadata"].as_str())["data"]) {
            return Some(title);
        }
        let copy = self.key(&format!("customChatTitle:{uri}"));
        let own = |name| own.get(name).map(String::as_str);
        let cached = || {
            let chats = self.payload["chats"].as_array()?;
            cached_title(chats.iter().find(|it| it["uri"] == uri)?)
        };
        parse_title(copy, self.key(&format!("customChatTitleSource:{uri}")))
            .or_else(|| parse_title(own("customTitle"), own("customTitleSource")))
            .or_else(|| cached().filter(|_| copy.is_none()))
    }

    fn keys_of(&mut self, uri: &str) -> Result<Keys> {
        let path = self.profile.database(uri)?;
        skip_if_unreadable(&mut self.found, &path, tables::read_metadata(&path))
    }

    fn read_metadata(&mut self) -> Result<()> {
        let (mut facts, rejected) = metadata::read(&self.keys, &self.payload);
        // An external session's title comes from its agent, so the transcript is the better source.
        let is_automatic = cached_title(&self.payload).is_none() && !self.is_external();
        if let Some(title) = self.found.summary.as_ref().filter(|_| is_automatic) {
            let set = facts.set(Layer::Migrated, &keys::TITLE, title);
            set.and_then(|()| facts.set(Layer::Migrated, &keys::TITLE_SOURCE, &TitleSource::Auto))
                .map_err(|_| Failure::Undecodable("a title"))?;
        }
        let path = self.profile.database(&self.central.uri)?;
        self.found.facts = facts;
        let problems = rejected.into_iter().map(|it| Problem::new(&path, it));
        self.found.problems.extend(problems);
        Ok(())
    }
}

fn parse_title(text: Option<&str>, source: Option<&str>) -> Option<NamedTitle> {
    let text = text?;
    let source = source.and_then(|it| TitleSource::decode(it).ok());
    Some(NamedTitle {
        // Shorten only if necessary: a title that Chatalog wrote must read back unchanged.
        text: text.parse().ok().or_else(|| Title::shortened(text))?,
        source: source.unwrap_or_default(),
    })
}

/// The title of a cached session or chat, unless it is automatic.
fn cached_title(cached: &Value) -> Option<NamedTitle> {
    parse_title(cached["summary"].as_str(), cached["titleSource"].as_str())
        .filter(|it| it.source != TitleSource::Auto)
}

/// The id of the agent's conversation in a `providerData` value.
fn conversation_id(provider_data: Option<&str>) -> Option<NativeId> {
    let data = tables::parse(provider_data);
    let id = data["sdkSessionId"].as_str().or(data["sessionId"].as_str());
    id?.parse().ok()
}
