//! The requests that every build answers.

use std::cell::Cell;
use std::path::PathBuf;

use serde_json::{Map, Value, json};

use crate::disk::{Disk, Values, mark, pairs};
use crate::provider::{NOW, Provider, conversation};
use crate::schema::Build;
use crate::{Result, names};

pub(crate) struct Host {
    pub(crate) disk: Disk,
    provider: Provider,
}

impl Host {
    pub(crate) fn new(build: Build, profile: PathBuf, home: PathBuf) -> Self {
        let stall_after = Cell::new(None);
        Self {
            disk: Disk {
                build,
                profile,
                stall_after,
            },
            provider: Provider::at(home),
        }
    }

    pub(crate) fn answer(&self, request: &[&str]) -> Result<Value> {
        match *request {
            ["list"] => return self.list(),
            ["open", session] => return self.open(session),
            ["stall-after", points] => self.disk.stall_after.set(Some(points.parse()?)),
            ["start"] => self.start()?,
            ["verify"] => self.verify()?,
            ["create", session] => self.create(session)?,
            ["rename", session, title] => {
                let values = [("customTitle", title), ("customTitleSource", "user")];
                self.write(session, &values)?;
            }
            ["flag", session, key, value] => self.write(session, &[(key, value)])?,
            ["delete", session] => self.delete(session)?,
            ["add-peer", session, id] => self.add_peer(session, id)?,
            ["rename-peer", session, id, title] => self.title_peer(session, id, title, "user")?,
            ["move-peer", session, id, place] => self.move_peer(session, id, place.parse()?)?,
            ["remove-peer", session, id] => self.remove_peer(session, id)?,
            _ => return Err(format!("unknown request {request:?}").into()),
        }
        Ok("ok".into())
    }

    pub(crate) fn has_catalog(&self) -> bool {
        self.disk.build == Build::Catalog
    }

    /// Registers the provider's conversations that nothing accounts for.
    fn start(&self) -> Result {
        let (known, markers) = (self.registered("sessions")?, self.disk.markers()?);
        for id in self.provider.conversations() {
            let session = format!("claude:/{id}");
            if !known.contains(&session)
                && !is_deleted(&markers, &session)
                && !self.disk.values(&session)?.contains_key("peerChatBacking")
            {
                self.disk.store(&session, &[("isRead", "true")])?;
                self.register(&session, true)?;
            }
        }
        self.reconcile()
    }

    /// The sessions of a registry that have no tombstone.
    pub(crate) fn registered(&self, table: &str) -> Result<Vec<String>> {
        let query = format!("SELECT session_uri, provider FROM {table}");
        let all = pairs(&self.disk.central()?, &query)?.into_keys();
        let markers = self.disk.markers()?;
        Ok(all.filter(|it| !is_deleted(&markers, it)).collect())
    }

    fn register(&self, session: &str, external: bool) -> Result {
        let source = if external { "discovery" } else { "explicit" };
        let tables: &[_] = match self.disk.build {
            Build::Early => &[],
            Build::Late => &["sessions"],
            Build::Catalog => &["sessions", "sessions_v2"],
        };
        self.disk.commit(self.disk.central()?, |db| {
            let bare = "REPLACE INTO sessions (session_uri, provider, start_time)
                        VALUES (?, 'claude', ?)";
            db.execute(bare, (session, NOW))?;
            for table in tables {
                let full = format!(
                    "REPLACE INTO {table} (session_uri, provider, start_time, modified_time,
                     external, registration_source) VALUES (?1, 'claude', ?2, ?2, ?3, ?4)"
                );
                db.execute(&full, (session, NOW, external, source))?;
            }
            let lift = "DELETE FROM metadata WHERE key = 'sessionTombstone:' || ?";
            db.execute(lift, [session])?;
            Ok(())
        })
    }

    fn create(&self, session: &str) -> Result {
        let data = self.back(&names::chat(session, "default"), &names::directory(session))?;
        let values = [
            ("agentHost.workspaceless", "false"),
            ("defaultChatProviderData", &data),
        ];
        self.disk.store(session, &values)?;
        self.register(session, false)?;
        self.write(session, &[("customTitleSource", "auto")])
    }

    /// Starts a conversation for a chat, and returns its provider data.
    pub(crate) fn back(&self, chat: &str, name: &str) -> Result<String> {
        let id = format!("backing-{name}-sdk");
        let marker = [("peerChatBacking", chat)];
        self.disk.store(&format!("claude:/{id}"), &marker)?;
        self.provider.converse(&id, &format!("About {name}"))?;
        Ok(json!({"sdkSessionId": id}).to_string())
    }

    pub(crate) fn write(&self, session: &str, values: &[(&str, &str)]) -> Result {
        if !self.registered("sessions")?.iter().any(|it| it == session) {
            return Err(format!("{session} is not registered").into());
        }
        if self.has_catalog() {
            self.mark_dirty(session)?;
            self.sync(session, values)?;
            self.mark_dirty(session)
        } else {
            self.disk.store(session, values)
        }
    }

    /// A build removes only the rows that it knows of. Transcripts and their markers stay.
    fn delete(&self, session: &str) -> Result {
        let peers = self.peers(session)?;
        self.disk.commit(self.disk.central()?, |db| {
            mark(db, &format!("sessionTombstone:{session}"), "true")?;
            db.execute("DELETE FROM sessions WHERE session_uri = ?", [session])?;
            if self.has_catalog() {
                for table in ["sessions_v2", "session_chat_catalogs"] {
                    let rows = format!("DELETE FROM {table} WHERE session_uri = ?");
                    db.execute(&rows, [session])?;
                }
                let markers = "DELETE FROM metadata WHERE key IN
                    ('sessionsV2PayloadDirty:' || ?1, 'sessionChatCatalogLegacyMirror:' || ?1)";
                db.execute(markers, [session])?;
            }
            Ok(())
        })?;
        peers.iter().try_for_each(|it| self.disk.remove(&it.uri))?;
        self.disk.remove(session)
    }

    fn list(&self) -> Result<Value> {
        self.reconcile()?;
        let mut rows = Map::new();
        let registry = if self.has_catalog() {
            "sessions_v2"
        } else {
            "sessions"
        };
        for session in self.registered(registry)? {
            let data = match self.cached(&session)? {
                Some(cached) => cached,
                None => self.summary(&session, &self.disk.values(&session)?),
            };
            let row = json!({
                "title": data["summary"], "read": data["isRead"], "archived": data["isArchived"],
            });
            rows.insert(session, row);
        }
        Ok(rows.into())
    }

    /// What the list shows, from a session's own values and its provider.
    pub(crate) fn summary(&self, session: &str, values: &Values) -> Value {
        let flag = |key: &str| values.get(key).is_some_and(|it| it == "true");
        let data = values.get("defaultChatProviderData");
        let id = data.and_then(|it| conversation(it));
        let id = id.unwrap_or_else(|| names::directory(session));
        let title = text(values, "customTitle").or_else(|| self.provider.first_prompt(&id));
        json!({
            "summary": title.as_deref().unwrap_or("Session"),
            "titleSource": text(values, "customTitleSource").as_deref().unwrap_or("auto"),
            "isRead": flag("isRead"), "isArchived": flag("isArchived"),
        })
    }

    /// The peers in order, each with its title and the first prompt of its conversation.
    fn open(&self, session: &str) -> Result<Value> {
        let values = self.disk.values(session)?;
        let mut opened = Vec::new();
        for peer in self.peers(session)? {
            let title = text(&values, &format!("customChatTitle:{}", peer.uri));
            let id = peer.provider_data.as_deref().and_then(conversation);
            opened.push(json!({
                "id": names::peer_id(session, &peer.uri),
                "title": title.or(text(&self.disk.values(&peer.uri)?, "customTitle")),
                "prompt": id.and_then(|it| self.provider.first_prompt(&it)),
            }));
        }
        Ok(opened.into())
    }
}

fn is_deleted(markers: &Values, session: &str) -> bool {
    let tombstone = markers.get(&format!("sessionTombstone:{session}"));
    tombstone.is_some_and(|it| it == "true")
}

pub(crate) fn text(values: &Values, key: &str) -> Option<String> {
    values.get(key).filter(|it| !it.is_empty()).cloned()
}
