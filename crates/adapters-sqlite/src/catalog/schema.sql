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
    -- The fingerprint of the session's databases when the row was last compared with them.
    verified_fingerprint INTEGER,
    -- Whether `exclusions` has the session.
    excluded INTEGER NOT NULL,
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
-- By the number of digits in a session's duration, to find those that were going on at some time.
CREATE INDEX sessions_by_span
    ON sessions_v2 (length(modified_time - start_time), modified_time, start_time);
CREATE INDEX sessions_archived ON sessions_v2 (modified_time, session_uri) WHERE archived;
CREATE INDEX sessions_unread ON sessions_v2 (modified_time, session_uri) WHERE unread;
CREATE INDEX sessions_changed ON sessions_v2 (modified_time, session_uri) WHERE has_changes;
CREATE INDEX sessions_with_pr ON sessions_v2 (modified_time, session_uri) WHERE has_pull_request;
CREATE INDEX sessions_dirty ON sessions_v2 (session_uri) WHERE dirty_epoch <> clean_epoch;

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

-- The tombstone of a default chat is that of its session.
CREATE TABLE tombstones (
    session_uri TEXT NOT NULL,
    chat_id TEXT NOT NULL,
    deleted_at INTEGER NOT NULL,
    PRIMARY KEY (session_uri, chat_id)
) STRICT, WITHOUT ROWID;

CREATE TABLE tombstoned_backings (
    provider TEXT NOT NULL,
    native_id TEXT NOT NULL,
    session_uri TEXT NOT NULL,
    chat_id TEXT NOT NULL,
    PRIMARY KEY (provider, native_id),
    FOREIGN KEY (session_uri, chat_id) REFERENCES tombstones ON DELETE CASCADE
) STRICT, WITHOUT ROWID;
CREATE INDEX backings_by_tombstone ON tombstoned_backings (session_uri, chat_id);

CREATE TABLE pending_removals (storage TEXT PRIMARY KEY) STRICT, WITHOUT ROWID;

CREATE TABLE exclusions (
    session_uri TEXT PRIMARY KEY,
    reason TEXT NOT NULL,
    excluded_at INTEGER NOT NULL,
    -- JSON, unless a host asked for the exclusion.
    source TEXT
) STRICT, WITHOUT ROWID;

-- One row for each session, which moves to the end whenever the session is written.
CREATE TABLE session_changes (
    sequence INTEGER PRIMARY KEY,
    session_uri TEXT NOT NULL UNIQUE,
    -- The sequence at which the session last entered the list.
    added_sequence INTEGER NOT NULL,
    -- The sequence at which its row in the list last changed.
    shown_sequence INTEGER NOT NULL
) STRICT;

CREATE TABLE catalog_state (identity TEXT NOT NULL, ledger_position INTEGER NOT NULL) STRICT;
INSERT INTO catalog_state VALUES (hex(randomblob(16)), 0);
