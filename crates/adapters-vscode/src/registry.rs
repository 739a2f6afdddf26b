//! Reads one session's rows from a profile's central database.

use chatalog_domain::legacy::{Era, Identity};
use chatalog_domain::{PayloadHash, Registration, SessionUri, Timestamp};
use chatalog_sqlite_support::{Failure, Result};
use rusqlite::Connection;
use serde_json::Value;

use crate::names;
use crate::tables::{self, Keys, has_table};

pub(crate) const TOMBSTONE: &str = "sessionTombstone:";
pub(crate) const EXCLUSION: &str = "sessionsV2Excluded:";
pub(crate) const PROVISIONAL: &str = "sessionProvisional:";
pub(crate) const PEER_BASE: &str = "sessionChatCatalogLegacyMirror:";
pub(crate) const DIRTY: &str = "sessionsV2PayloadDirty:";
/// Chatalog's own key, which saves the `sessions` row of a session that was deleted in Chatalog.
pub(crate) const SAVED_ROW: &str = "chatalog.buried:";

/// One session's rows. A missing row is null.
pub(crate) struct Central {
    /// The session's URI as the profile writes it.
    pub(crate) uri: String,
    /// The row in `sessions`, the older registry.
    pub(crate) old: Value,
    /// The `sessions` row that was saved when Chatalog deleted the session, for restoring it.
    saved_row: Value,
    /// The row in `sessions_v2`, the newer registry.
    pub(crate) new: Value,
    /// The row in `session_chat_catalogs`.
    pub(crate) header: Value,
    /// The session's chats in order, from whichever table is authoritative.
    pub(crate) chats: Vec<Value>,
    /// The `peerChats` text that VS Code last wrote or merged.
    pub(crate) peer_base: Option<String>,
    /// The metadata keys that era D stores in the central database.
    pub(crate) state: Vec<Value>,
    pub(crate) is_deleted: bool,
    pub(crate) is_provisional: bool,
    pub(crate) is_backing: bool,
}

pub(crate) fn era(central: &Connection) -> Result<Era> {
    for (table, era) in [
        ("session_state", Era::D),
        ("chats_v2", Era::C),
        ("sessions_v2", Era::B),
        ("sessions", Era::A),
    ] {
        if has_table(central, table)? {
            return Ok(era);
        }
    }
    Err(Failure::Undecodable("its registry of sessions"))
}

/// Whether a conversation is excluded for being part of another session, and not merely for being
/// old or unreachable.
pub(crate) fn is_permanent_exclusion(exclusion: Option<&str>) -> bool {
    let reason = &tables::parse(exclusion)["reason"];
    reason == "backing" || reason == "subagent"
}

impl Central {
    pub(crate) fn read(central: &Connection, session: &SessionUri) -> Result<Self> {
        let [usual, neutral] = names::uri_forms(session);
        let provider = session.provider().as_str();
        let row = |table| {
            let clause = "WHERE session_uri = ? OR session_uri = ? AND provider = ?";
            let mut rows = tables::rows(central, table, clause, [&usual, &neutral, provider])?;
            Ok::<_, Failure>(rows.pop().unwrap_or_default())
        };
        let (old, new) = (row("sessions")?, row("sessions_v2")?);
        let uri = new["session_uri"].as_str().or(old["session_uri"].as_str());
        let uri = uri.unwrap_or(&usual).to_owned();

        let rows = |table, clause| tables::rows(central, table, clause, [&uri]);
        let key = |prefix: &str| -> Result<_> {
            let name = format!("{prefix}{uri}");
            let row = tables::rows(central, "metadata", "WHERE key = ?", [name])?.pop();
            Ok(row.and_then(|it| it["value"].as_str().map(str::to_owned)))
        };
        let header = rows("session_chat_catalogs", "WHERE session_uri = ?")?.pop();
        let header = header.unwrap_or_default();
        let chats = if header["authority_version"] == 2 {
            let visible = "WHERE owner_session_uri = ? AND NOT tombstoned AND chat_order IS NOT NULL ORDER BY chat_order";
            rows("chats_v2", visible)?
        } else {
            rows("session_chats", "WHERE session_uri = ? ORDER BY chat_order")?
        };
        let is_deleted = key(TOMBSTONE)?.is_some_and(|it| it == "true");
        Ok(Self {
            saved_row: tables::parse(key(SAVED_ROW)?.as_deref().filter(|_| is_deleted)),
            peer_base: key(PEER_BASE)?,
            state: rows("session_state_values", "WHERE session_uri = ?")?,
            is_deleted,
            is_provisional: key(PROVISIONAL)?.is_some_and(|it| it == "true"),
            is_backing: new["is_chat_backing"] == 1
                || is_permanent_exclusion(key(&format!("{EXCLUSION}{provider}:"))?.as_deref()),
            uri,
            old,
            new,
            header,
            chats,
        })
    }

    /// The data of the cached payload, if the row is verified and the hash matches.
    pub(crate) fn payload(&self) -> Option<Value> {
        let row = Some(&self.new).filter(|row| row["verified"] == 1)?;
        payload(&row["payload"], &row["payload_hash"])
    }

    /// The data of a receipt's payload, if it is newer than the cached payload.
    pub(crate) fn pending(&self, receipt: &Value) -> Option<Value> {
        let revision = |row: &Value| row["source_revision"].as_i64();
        let is_ahead = self.payload().is_none()
            || receipt["session_generation"] == self.new["session_generation"]
                && revision(receipt) > revision(&self.new);
        payload(&receipt["pending_payload"], &receipt["pending_hash"]).filter(|_| is_ahead)
    }

    /// The session's times and registration. If the registries disagree, the older one normally
    /// wins, since an older build must have changed it later.
    pub(crate) fn identity(&self, keys: &Keys, payload: &Value) -> Option<Identity> {
        let old = if self.old.is_null() {
            &self.saved_row
        } else {
            &self.old
        };
        let start = |row: &Value| row["start_time"].as_i64();
        let is_recreated =
            self.new["registration_source"] == "explicit" && start(&self.new) > start(old);
        let prefers_old = self.new.is_null() || !old["external"].is_null() && !is_recreated;
        let row = Some(if prefers_old { old } else { &self.new }).filter(|it| !it.is_null())?;

        let is_hosted = keys.contains_key("agentHost.workspaceless");
        let registration = match row["external"].as_i64().map_or(!is_hosted, |it| it != 0) {
            true => Registration::Discovery,
            false if row["registration_source"] == "restore" => Registration::Restore,
            false => Registration::Explicit,
        };
        let time = |cell: &Value| Timestamp::from_millis(cell.as_i64().unwrap_or(0));
        let started_at = time(&row["start_time"]);
        let modified = [old, &self.new].map(|row| time(&row["modified_time"]));
        let active_at = modified.into_iter().fold(started_at, Timestamp::max);
        Some(Identity {
            started_at,
            active_at,
            modified_at: active_at.max(time(&payload["modifiedTime"])),
            registration,
        })
    }
}

/// Parses a payload. The hash is checked against the stored bytes, since encoding the payload again
/// could give different bytes.
fn payload(text: &Value, hash: &Value) -> Option<Value> {
    let has_hash = |text: &&str| hash == PayloadHash::of(text).as_str();
    let payload = tables::parse(Some(text.as_str().filter(has_hash)?));
    let is_known = matches!(payload["payloadVersion"].as_u64(), Some(1 | 2));
    (is_known && payload["data"].is_object()).then(|| payload["data"].clone())
}
