-- Single JSON documents: `chat`, and for a session also `envelope`, `chats` and `receipt`.
CREATE TABLE records (
    name TEXT PRIMARY KEY,
    json TEXT NOT NULL
) STRICT, WITHOUT ROWID;

CREATE TABLE metadata (
    layer TEXT NOT NULL,
    key TEXT NOT NULL,
    value TEXT NOT NULL,
    PRIMARY KEY (layer, key)
) STRICT, WITHOUT ROWID;

CREATE TABLE turns (
    id TEXT NOT NULL UNIQUE,
    -- Null once the turn is superseded.
    position INTEGER UNIQUE,
    -- JSON in a Zstandard frame with a checksum.
    body BLOB NOT NULL
) STRICT;
