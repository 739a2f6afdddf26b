//! The catalog build's cached payloads, receipts and dirty counters. Other builds have none.

use std::fmt::Write;

use rusqlite::OptionalExtension;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::disk::{Values, put};
use crate::host::{Host, text};
use crate::provider::NOW;
use crate::{Result, names};

const DIRTY: &str = "sessionsV2PayloadDirty:";

impl Host {
    /// The payload as it is stored, however stale.
    pub(crate) fn cached(&self, session: &str) -> Result<Option<Value>> {
        if !self.has_catalog() {
            return Ok(None);
        }
        let query = "SELECT payload FROM sessions_v2 WHERE session_uri = ? AND verified";
        let central = self.disk.central()?;
        let found = central.query_row(query, [session], |row| row.get::<_, String>(0));
        let Some(payload) = found.optional()? else {
            return Ok(None);
        };
        let mut payload: Value = serde_json::from_str(&payload)?;
        Ok(Some(payload["data"].take()))
    }

    pub(crate) fn mark_dirty(&self, session: &str) -> Result {
        self.disk.commit(self.disk.central()?, |db| {
            let raise = "INSERT INTO metadata SELECT ? || session_uri, '1' FROM sessions_v2
                         WHERE session_uri = ? ON CONFLICT DO UPDATE SET value = value + 1";
            db.execute(raise, [DIRTY, session])?;
            Ok(())
        })
    }

    /// The hourly safety sample, which alone finds edits that raised no counter.
    pub(crate) fn verify(&self) -> Result {
        let all = self.registered("sessions_v2")?;
        all.iter().try_for_each(|it| self.mark_dirty(it))
    }

    /// Adopts the rows of older builds, then repairs what is dirty or has no payload.
    pub(crate) fn reconcile(&self) -> Result {
        if !self.has_catalog() {
            return Ok(());
        }
        self.disk.commit(self.disk.central()?, |db| {
            Ok(db.execute_batch(
                "INSERT OR IGNORE INTO sessions_v2
                     (session_uri, provider, start_time, external, registration_source, modified_time)
                 SELECT session_uri, provider, start_time, external, registration_source, modified_time
                 FROM sessions",
            )?)
        })?;
        let markers = self.disk.markers()?;
        for session in self.registered("sessions_v2")? {
            let key = format!("{DIRTY}{session}");
            let seen = markers.get(&key);
            if seen.is_some() || self.cached(&session)?.is_none() {
                self.sync(&session, &[])?;
                self.disk.commit(self.disk.central()?, |db| {
                    let clear = "DELETE FROM metadata WHERE key = ? AND value = ?";
                    db.execute(clear, (&key, seen))?;
                    Ok(())
                })?;
            }
        }
        Ok(())
    }

    /// Commits the values with a pending receipt, stores the payload, and acknowledges it.
    pub(crate) fn sync(&self, session: &str, changes: &[(&str, &str)]) -> Result {
        let mut values = self.disk.values(session)?;
        values.extend(changes.iter().map(|&(key, it)| (key.into(), it.into())));
        let payload = self.payload(session, &values)?;
        let mut hash = String::new();
        for byte in Sha256::digest(&payload) {
            write!(hash, "{byte:02x}")?;
        }
        let (generation, mut revision): (String, i64) = self.disk.central()?.query_row(
            "SELECT coalesce(session_generation, 'generation-' || session_uri),
                    coalesce(source_revision + 1, 0) FROM sessions_v2 WHERE session_uri = ?",
            [session],
            |row| row.try_into(),
        )?;

        // Repair never creates a database.
        let has_receipt = !changes.is_empty() || self.disk.has_database(session);
        if has_receipt {
            self.disk.commit(self.disk.database(session)?, |db| {
                put(db, changes)?;
                revision = db.query_row(
                    "INSERT INTO catalog_sync_snapshot VALUES (1, ?1, ?2, 1, NULL, ?3, ?4)
                     ON CONFLICT DO UPDATE SET session_generation = ?1, pending_hash = ?3,
                         pending_payload = ?4, source_revision = max(?2, source_revision + 1)
                     RETURNING source_revision",
                    (&generation, revision, &hash, &payload),
                    |row| row.get(0),
                )?;
                Ok(())
            })?;
        }
        self.disk.commit(self.disk.central()?, |db| {
            db.execute(
                "UPDATE sessions_v2 SET session_generation = ?, source_revision = ?, verified = 1,
                     payload_version = 1, payload_hash = ?, payload = ? WHERE session_uri = ?",
                (&generation, revision, &hash, &payload, session),
            )?;
            Ok(())
        })?;
        if !has_receipt {
            return Ok(());
        }
        self.disk.commit(self.disk.database(session)?, |db| {
            Ok(db.execute_batch(
                "UPDATE catalog_sync_snapshot
                 SET acknowledged_hash = pending_hash, pending_hash = NULL, pending_payload = NULL",
            )?)
        })
    }

    fn payload(&self, session: &str, values: &Values) -> Result<String> {
        let default = names::chat(session, "default");
        let mut chats = vec![json!({"kind": "default", "order": 0, "uri": default})];
        for peer in self.central_peers(session)? {
            let mut chat = json!({"kind": "peer", "order": chats.len(), "uri": peer.uri});
            for (field, key) in [("summary", "Title"), ("titleSource", "TitleSource")] {
                if let Some(value) = text(values, &format!("customChat{key}:{}", peer.uri)) {
                    chat[field] = value.into();
                }
            }
            chats.push(chat);
        }
        let mut data = self.summary(session, values);
        data["chats"] = chats.into();
        data["isChatBacking"] = false.into();
        data["modifiedTime"] = NOW.into();
        data["workingDirectories"] = json!(["file:///srv/shop"]);
        let mut payload = json!({"data": data, "payloadVersion": 1});
        payload.sort_all_objects();
        Ok(payload.to_string())
    }
}
