//! The builds, and the migrations that each knows.

use crate::Result;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Build {
    /// The first registry: three columns, and little more than metadata for a session.
    Early,
    /// The last build before the catalog.
    Late,
    /// Lists from cached payloads and keeps peers in central rows.
    Catalog,
}

/// The version that a step leads to, and its statements.
pub(crate) type Migration = (u32, &'static str);

impl Build {
    pub(crate) fn named(name: &str) -> Result<Self> {
        match name {
            "early" => Ok(Self::Early),
            "late" => Ok(Self::Late),
            "catalog" => Ok(Self::Catalog),
            _ => Err(format!("no build is called {name}").into()),
        }
    }

    pub(crate) fn central(self) -> &'static [Migration] {
        &CENTRAL[..=self as usize]
    }

    pub(crate) fn session(self) -> &'static [Migration] {
        &SESSION[..=self as usize]
    }
}

const CENTRAL: [Migration; 3] = [
    (
        1,
        "CREATE TABLE sessions (
             session_uri TEXT PRIMARY KEY NOT NULL, provider TEXT NOT NULL, start_time INTEGER NOT NULL);
         CREATE TABLE metadata (key TEXT PRIMARY KEY NOT NULL, value TEXT NOT NULL);",
    ),
    (
        4,
        "ALTER TABLE sessions ADD external INTEGER;
         ALTER TABLE sessions ADD registration_source TEXT NOT NULL DEFAULT 'explicit';
         ALTER TABLE sessions ADD modified_time INTEGER NOT NULL DEFAULT 0;
         UPDATE sessions SET modified_time = start_time;",
    ),
    (
        5,
        "CREATE TABLE sessions_v2 (
             session_uri TEXT PRIMARY KEY NOT NULL, provider TEXT NOT NULL, start_time INTEGER NOT NULL,
             external INTEGER, registration_source TEXT NOT NULL, session_generation TEXT,
             source_revision INTEGER CHECK (source_revision >= 0), payload_version INTEGER,
             payload_hash TEXT, verified INTEGER NOT NULL DEFAULT 0, payload TEXT,
             is_chat_backing INTEGER NOT NULL DEFAULT 0, modified_time INTEGER NOT NULL DEFAULT 0);
         CREATE TABLE session_chat_catalogs (
             session_uri TEXT PRIMARY KEY NOT NULL, revision INTEGER NOT NULL DEFAULT 0,
             legacy_mirrored_revision INTEGER NOT NULL DEFAULT 0);
         CREATE TABLE session_chats (
             session_uri TEXT NOT NULL REFERENCES session_chat_catalogs ON DELETE CASCADE,
             chat_uri TEXT NOT NULL, chat_order INTEGER NOT NULL CHECK (chat_order >= 0),
             provider_data TEXT, origin TEXT, inherited_turn_id TEXT,
             PRIMARY KEY (session_uri, chat_uri), UNIQUE (session_uri, chat_order));",
    ),
];

const SESSION: [Migration; 3] = [
    (
        2,
        "CREATE TABLE turns (id TEXT PRIMARY KEY NOT NULL);
         CREATE TABLE file_edits (
             turn_id TEXT NOT NULL REFERENCES turns ON DELETE CASCADE, tool_call_id TEXT NOT NULL,
             file_path TEXT NOT NULL, before_content BLOB NOT NULL, after_content BLOB NOT NULL,
             added_lines INTEGER, removed_lines INTEGER, PRIMARY KEY (tool_call_id, file_path));
         CREATE TABLE session_metadata (key TEXT PRIMARY KEY NOT NULL, value TEXT NOT NULL);",
    ),
    (
        9,
        "ALTER TABLE file_edits ADD edit_type TEXT NOT NULL DEFAULT 'edit';
         ALTER TABLE file_edits ADD original_path TEXT;
         ALTER TABLE turns ADD event_id TEXT;
         ALTER TABLE turns ADD checkpoint_ref TEXT;
         CREATE TABLE chat_drafts (chat_uri TEXT PRIMARY KEY NOT NULL, draft TEXT NOT NULL);
         CREATE TABLE reviewed_files (uri TEXT NOT NULL, nonce TEXT NOT NULL, PRIMARY KEY (uri, nonce));
         CREATE TABLE local_turns (
             turn_id TEXT PRIMARY KEY NOT NULL, chat_uri TEXT NOT NULL, anchor_turn_id TEXT,
             seq INTEGER NOT NULL, payload TEXT NOT NULL);
         CREATE TABLE turn_usage (
             turn_id TEXT PRIMARY KEY NOT NULL REFERENCES turns ON DELETE CASCADE, usage TEXT NOT NULL);",
    ),
    (
        13,
        "CREATE TABLE catalog_sync_snapshot (
             singleton_id INTEGER PRIMARY KEY NOT NULL CHECK (singleton_id = 1),
             session_generation TEXT NOT NULL, source_revision INTEGER NOT NULL,
             projection_version INTEGER NOT NULL, acknowledged_hash TEXT, pending_hash TEXT,
             pending_payload TEXT, CHECK ((pending_hash IS NULL) = (pending_payload IS NULL)));",
    ),
];
