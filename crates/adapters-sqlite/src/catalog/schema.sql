CREATE TABLE sessions_v2 (
    id INTEGER PRIMARY KEY,
    -- The envelope.
    session_uri TEXT NOT NULL UNIQUE,
    provider TEXT NOT NULL,
    start_time INTEGER NOT NULL,
    modified_time INTEGER NOT NULL,
    external INTEGER NOT NULL,
    registration_source TEXT NOT NULL,
    storage TEXT NOT NULL,
    session_generation TEXT NOT NULL,
    -- The row is dirty while these differ.
    dirty_epoch INTEGER NOT NULL DEFAULT 0,
    clean_epoch INTEGER NOT NULL DEFAULT 0,
    -- Copied out of the payload, for the filters.
    activity TEXT NOT NULL,
    archived INTEGER NOT NULL,
    unread INTEGER NOT NULL,
    has_changes INTEGER NOT NULL,
    has_pull_request INTEGER NOT NULL,
    -- The cache.
    source_revision INTEGER NOT NULL,
    payload_version INTEGER,
    payload_hash TEXT,
    payload TEXT
) STRICT;

-- Each index is in list order, so that a page is a short walk whatever the filter.
CREATE INDEX sessions_by_time ON sessions_v2 (modified_time, session_uri, archived, start_time);
CREATE INDEX sessions_by_provider ON sessions_v2 (provider, modified_time, session_uri);
CREATE INDEX sessions_by_activity ON sessions_v2 (activity, modified_time, session_uri);
CREATE INDEX sessions_archived ON sessions_v2 (modified_time, session_uri) WHERE archived;
CREATE INDEX sessions_unread ON sessions_v2 (modified_time, session_uri) WHERE unread;
CREATE INDEX sessions_changed ON sessions_v2 (modified_time, session_uri) WHERE has_changes;
CREATE INDEX sessions_with_pr ON sessions_v2 (modified_time, session_uri) WHERE has_pull_request;

-- A row for each working directory and each folder around it, which turns "this folder or below"
-- into an equality that can be walked in list order.
CREATE TABLE session_folders (
    folder TEXT NOT NULL,
    modified_time INTEGER NOT NULL,
    session_uri TEXT NOT NULL,
    PRIMARY KEY (folder, modified_time, session_uri)
) STRICT, WITHOUT ROWID;
CREATE INDEX folders_by_time ON session_folders (modified_time);

CREATE TABLE session_chat_catalogs (
    session_uri TEXT PRIMARY KEY REFERENCES sessions_v2 (session_uri) ON DELETE CASCADE,
    revision INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

CREATE TABLE session_chats (
    session_uri TEXT NOT NULL REFERENCES session_chat_catalogs ON DELETE CASCADE,
    chat_id TEXT NOT NULL,
    chat_order INTEGER NOT NULL,
    kind TEXT NOT NULL,
    storage TEXT NOT NULL,
    origin TEXT,
    inherited_turn_id TEXT,
    PRIMARY KEY (session_uri, chat_id)
) STRICT, WITHOUT ROWID;

CREATE TABLE chat_backings (
    provider TEXT NOT NULL,
    native_id TEXT NOT NULL,
    session_uri TEXT NOT NULL REFERENCES sessions_v2 (session_uri) ON DELETE CASCADE,
    chat_id TEXT NOT NULL,
    PRIMARY KEY (provider, native_id),
    UNIQUE (session_uri, chat_id)
) STRICT, WITHOUT ROWID;

CREATE TABLE import_sources (
    provider TEXT NOT NULL,
    native_id TEXT NOT NULL,
    fingerprint INTEGER NOT NULL,
    is_session INTEGER NOT NULL,
    memo TEXT NOT NULL,
    PRIMARY KEY (provider, native_id)
) STRICT, WITHOUT ROWID;
