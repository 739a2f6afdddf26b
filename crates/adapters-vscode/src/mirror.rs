//! Writes into a profile in the way that VS Code did before it had a catalog (`sessions_v2`).
//!
//! The chats' databases are written first, then the session's database with the marker, then the
//! central database. No existing table's schema is ever altered.

use std::fs;
use std::io;
use std::path::Path;

use chatalog_domain::legacy::{ForeignSession, NamedTitle, SharedChat};
use chatalog_domain::{MetadataValue, NativeId, ProviderId, SessionUri, keys};
use chatalog_ports::legacy::MirrorWrite;
use chatalog_sqlite_support::codec::to_json;
use chatalog_sqlite_support::foreign::BUSY_TIMEOUT;
use chatalog_sqlite_support::sql::{begin_write, exists};
use chatalog_sqlite_support::{Result, platform};
use rusqlite::types::Value as Cell;
use rusqlite::{Connection, OpenFlags, params_from_iter};
use serde_json::{Value, json};

use crate::names::{self, Profile};
use crate::peers::{self, PEER_CHATS};
use crate::registry::{self, Central, DIRTY, SAVED_ROW, TOMBSTONE};
use crate::session::{BACKING_OF, CHAT_DATA, DEFAULT_DATA, MARKER, SessionDatabase, Sources};
use crate::tables::{self, json_object};

/// The oldest schema that has `session_metadata`. Every build of VS Code migrates it on opening.
const SESSION_SCHEMA: &str = "
    CREATE TABLE turns (id TEXT PRIMARY KEY NOT NULL);
    CREATE TABLE file_edits (
        turn_id TEXT NOT NULL REFERENCES turns(id) ON DELETE CASCADE,
        tool_call_id TEXT NOT NULL,
        file_path TEXT NOT NULL,
        before_content BLOB NOT NULL,
        after_content BLOB NOT NULL,
        added_lines INTEGER,
        removed_lines INTEGER,
        PRIMARY KEY (tool_call_id, file_path)
    );
    CREATE TABLE session_metadata (key TEXT PRIMARY KEY NOT NULL, value TEXT NOT NULL);
    PRAGMA user_version = 2";

/// Metadata keys to set, or to remove if the value is `None`.
type Edits = Vec<(String, Option<String>)>;

struct Writer<'a> {
    profile: Profile<'a>,
    write: &'a MirrorWrite,
    central: &'a Central,
    theirs: Sources<'a>,
    edits: Edits,
}

pub(crate) fn write(profile: Profile<'_>, write: &MirrorWrite) -> Result<bool> {
    let session = &write.record.envelope.session;
    let mut registries = open_central(profile)?;
    let central = Central::read(&*registries.transaction()?, session)?;
    if central.is_deleted != write.revives {
        return Ok(false);
    }
    let is_written = edit(&profile.database(&central.uri)?, |own, is_new| {
        let mut own = SessionDatabase::read(own)?;
        own.exists &= !is_new;
        let theirs = Sources::resolve(profile, session, &central, own, ForeignSession::default())?;
        let is_expected = theirs.found.state == write.expected;
        let writer = Writer {
            profile,
            write,
            central: &central,
            theirs,
            edits: Vec::new(),
        };
        is_expected.then(|| writer.edits()).transpose()
    })?;
    if is_written {
        let transaction = begin_write(&mut registries)?;
        update_central(&transaction, write)?;
        transaction.commit()?;
    }
    Ok(is_written)
}

pub(crate) fn write_tombstone(profile: Profile<'_>, session: &SessionUri) -> Result<()> {
    let mut registries = open_central(profile)?;
    let transaction = begin_write(&mut registries)?;
    let Central { uri, old, new, .. } = Central::read(&transaction, session)?;
    let sql = "REPLACE INTO metadata (key, value) VALUES (?, ?)";
    if !old.is_null() || !new.is_null() {
        transaction.execute(sql, (format!("{TOMBSTONE}{uri}"), "true"))?;
    }
    if !old.is_null() {
        transaction.execute(sql, (format!("{SAVED_ROW}{uri}"), old.to_string()))?;
        transaction.execute("DELETE FROM sessions WHERE session_uri = ?", [uri])?;
    }
    Ok(transaction.commit()?)
}

impl Writer<'_> {
    /// Writes the chats' databases, and returns the edits for the session's database.
    fn edits(mut self) -> Result<Edits> {
        let MirrorWrite { marker, record, .. } = self.write;
        let (old, new) = (&self.write.expected, &marker.state);
        let is_new = self.theirs.found.identity.is_none();
        let is_blank = is_new || !self.theirs.found.has_database;
        if new.peers != old.peers || is_blank && !new.peers.is_empty() {
            self.set(PEER_CHATS, self.peer_list(&new.peers)?);
        }
        if new.title != old.title || is_blank && new.title.is_some() {
            self.edits
                .extend(title_edits("customTitle", "", new.title.as_ref()));
        }
        for (key, new, old) in [
            ("isRead", new.read, old.read),
            ("isArchived", new.archived, old.archived),
        ] {
            if new != old || is_blank {
                self.set(key, if new { "true" } else { "" });
            }
        }
        // The mere presence of this key tells VS Code that a session is not an external one.
        if is_new && !record.envelope.external {
            let is_workspaceless = record.metadata.get(&keys::WORKSPACELESS) == Some(true);
            self.set("agentHost.workspaceless", is_workspaceless.to_string());
        }
        let is_changed = |chat: &&SharedChat| is_blank || old.chat(&chat.id) != Some(chat);
        for chat in new.chats().filter(is_changed) {
            self.chat(chat, old.chat(&chat.id).filter(|_| !is_blank))?;
        }
        self.set(MARKER, to_json(marker)?);
        Ok(self.edits)
    }

    fn set(&mut self, key: &str, value: impl Into<String>) {
        self.edits.push((key.to_owned(), Some(value.into())));
    }

    fn chat(&mut self, new: &SharedChat, old: Option<&SharedChat>) -> Result<()> {
        let uri = names::chat_uri(&self.central.uri, &new.id);
        let mut own = Edits::new();
        if new.title.as_ref() != old.and_then(|it| it.title.as_ref()) {
            let edits = title_edits("customChatTitle", &format!(":{uri}"), new.title.as_ref());
            self.edits.extend(edits);
            own.extend(title_edits("customTitle", "", new.title.as_ref()));
        }
        if let Some(backing) = self.new_backing(new) {
            // Without this key, VS Code would also list the conversation as a separate session.
            let folder =
                names::uri_forms(&SessionUri::new(self.provider().clone(), backing.clone()));
            let claim = vec![(BACKING_OF.to_owned(), Some(uri.clone()))];
            edit(&self.profile.database(&folder[0])?, |_, _| Ok(Some(claim)))?;
            own.push((CHAT_DATA.to_owned(), Some(self.provider_data(backing))));
        }
        let must_write_backing = self.new_backing(new).is_some() || !self.theirs.found.has_database;
        if let Some(backing) = &new.backing
            && new.id.is_default()
            && must_write_backing
        {
            self.set(DEFAULT_DATA, self.provider_data(backing));
        }
        if !own.is_empty() && !new.id.is_default() {
            edit(&self.profile.database(&uri)?, |_, _| Ok(Some(own)))?;
        }
        Ok(())
    }

    /// Encodes `peerChats`. Fails if VS Code would not show this list, since the next import would
    /// mistake the difference for a change made in VS Code.
    fn peer_list(&self, peers: &[SharedChat]) -> Result<String> {
        let entries: Vec<_> = peers.iter().map(|peer| self.entry(peer)).collect();
        let text = to_json(&entries)?;
        let keys = [(PEER_CHATS.to_owned(), text.clone())].into();
        let shown = peers::resolve(self.central, &keys, &Value::Null).unwrap_or_default();
        if (shown.iter().map(|it| &it.id)).eq(peers.iter().map(|it| &it.id)) {
            return Ok(text);
        }
        let cause = if peers.len() > peers::MAX_PEERS {
            "the session has more chats than VS Code takes"
        } else {
            "VS Code has not finished its own change to the session's chats; open it there"
        };
        Err(io::Error::other(cause).into())
    }

    /// A peer's entry in `peerChats`. An existing entry keeps all its members.
    fn entry(&self, peer: &SharedChat) -> Value {
        let known = self.theirs.peers.iter().find(|it| it.id == peer.id);
        let ours = self.write.record.chats.get(&peer.id);
        let new = || {
            json_object([
                ("uri", names::chat_uri(&self.central.uri, &peer.id).into()),
                ("origin", json!(ours.map(|it| &it.origin))),
                ("inheritedTurnId", json!(ours.map(|it| &it.inherited_turn))),
            ])
        };
        let mut entry = known.map_or_else(new, |it| it.entry.clone());
        if let Some(backing) = self.new_backing(peer) {
            entry["providerData"] = self.provider_data(backing).into();
        }
        entry
    }

    fn new_backing<'c>(&self, chat: &'c SharedChat) -> Option<&'c NativeId> {
        let expected = self.write.expected.chat(&chat.id);
        let known = expected.and_then(|it| it.backing.as_ref());
        chat.backing.as_ref().filter(|_| known.is_none())
    }

    fn provider(&self) -> &ProviderId {
        self.write.record.envelope.session.provider()
    }

    fn provider_data(&self, backing: &NativeId) -> String {
        let member = if *self.provider() == ProviderId::codex() {
            "sessionId"
        } else {
            "sdkSessionId"
        };
        json!({member: backing}).to_string()
    }
}

/// The edits that set or clear a title. A chat's title is cleared with an empty string. A session's
/// key is removed instead, since an empty string would hide its automatic title.
fn title_edits(key: &str, suffix: &str, title: Option<&NamedTitle>) -> Edits {
    let cleared = (!suffix.is_empty()).then(String::new);
    let source = title.map(|it| it.source).unwrap_or_default();
    let text = title.map(|it| it.text.to_string()).or(cleared);
    vec![
        (format!("{key}{suffix}"), text),
        (format!("{key}Source{suffix}"), source.encode().ok()),
    ]
}

/// Registers the session if it is new, and marks its row in VS Code's catalog as dirty.
fn update_central(registries: &Connection, write: &MirrorWrite) -> Result<()> {
    let envelope = &write.record.envelope;
    let central = Central::read(registries, &envelope.session)?;
    let Central { uri, old, new, .. } = central;
    if central.is_deleted && !write.revives {
        return Ok(());
    }
    let keys = [TOMBSTONE, SAVED_ROW].map(|prefix| format!("{prefix}{uri}"));
    registries.execute("DELETE FROM metadata WHERE key IN (?, ?)", keys)?;
    if old.is_null() {
        let ours = json!({
            "session_uri": uri,
            "provider": envelope.session.provider(),
            "start_time": envelope.started_at.as_millis(),
            "external": i64::from(envelope.external),
            "registration_source": envelope.registration,
            "modified_time": envelope.modified_at.as_millis(),
        });
        // `sessions` and `sessions_v2` must agree, or VS Code takes the difference for an edit.
        let row = if new.is_null() { &ours } else { &new };
        let mut columns = tables::columns(registries, "sessions")?;
        columns.retain(|column| ours.get(column).is_some() && !row[column].is_null());
        let cell = |column: &String| match &row[column] {
            Value::String(text) => Cell::Text(text.clone()),
            number => number.as_i64().into(),
        };
        let names = columns.join(", ");
        let placeholders = vec!["?"; columns.len()].join(", ");
        let sql = format!("INSERT INTO sessions ({names}) VALUES ({placeholders})");
        registries.execute(&sql, params_from_iter(columns.iter().map(cell)))?;
    }
    if !new.is_null() {
        let sql = "INSERT INTO metadata (key, value) VALUES (?, '1')
                   ON CONFLICT (key) DO UPDATE SET value = CAST(value + 1 AS TEXT)";
        registries.execute(sql, [format!("{DIRTY}{uri}")])?;
    }
    Ok(())
}

/// Changes the keys of a session's or chat's database in one transaction, and creates the database
/// if it is missing. `decide` runs under the write lock and is told whether the database is new.
/// Returns whether `decide` returned edits.
fn edit(
    path: &Path,
    decide: impl FnOnce(&Connection, bool) -> Result<Option<Edits>>,
) -> Result<bool> {
    path.parent().map(fs::create_dir_all).transpose()?;
    let mut connection = open(path, OpenFlags::SQLITE_OPEN_CREATE)?;
    let transaction = begin_write(&mut connection)?;
    let is_new = !exists(&transaction, "SELECT 1 FROM sqlite_schema", [])?;
    if is_new {
        transaction.execute_batch(SESSION_SCHEMA)?;
    }
    let Some(edits) = decide(&transaction, is_new)? else {
        return Ok(false);
    };
    let replace = "REPLACE INTO session_metadata (key, value) VALUES (?, ?)";
    for (key, value) in edits {
        match value {
            Some(value) => transaction.execute(replace, [key, value]),
            None => transaction.execute("DELETE FROM session_metadata WHERE key = ?", [key]),
        }?;
    }
    transaction.commit()?;
    if is_new {
        let mut folders = path.ancestors().skip(1).take(3);
        folders.try_for_each(platform::sync_dir)?;
    }
    Ok(true)
}

/// Opens the central database for writing. Checks the era again, since VS Code may have been
/// upgraded after the profile was attached.
fn open_central(profile: Profile<'_>) -> Result<Connection> {
    let connection = open(&profile.central(), OpenFlags::empty())?;
    let era = registry::era(&connection)?;
    if !era.is_supported() {
        let cause = format!("its layout is now of era {era}, which is not mirrored into");
        return Err(io::Error::other(cause).into());
    }
    Ok(connection)
}

fn open(path: &Path, flags: OpenFlags) -> Result<Connection> {
    let connection = Connection::open_with_flags(path, flags | OpenFlags::SQLITE_OPEN_READ_WRITE)?;
    connection.busy_timeout(BUSY_TIMEOUT)?;
    // With a rollback journal, only this level makes the commit itself survive a power loss.
    connection.pragma_update(None, "synchronous", "EXTRA")?;
    connection.pragma_update(None, "fullfsync", true)?;
    Ok(connection)
}
