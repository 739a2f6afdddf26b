-- Single JSON documents: `chat`, and for a session also `envelope`, `chats`, `peers` and
-- `receipt`.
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
    -- Whether a host wrote it, rather than an import.
    recorded INTEGER NOT NULL,
    -- JSON in a Zstandard frame with a checksum.
    body BLOB NOT NULL
) STRICT;

-- Drafts, attachments, annotations, reviewed files, file edits, changesets, queued messages and the
-- running turn's journal, in one table because each further one would cost every file a page. The
-- contents come last, so listing skips them.
CREATE TABLE items (
    id INTEGER PRIMARY KEY,
    kind TEXT NOT NULL,
    name TEXT NOT NULL,
    json TEXT NOT NULL,
    content BLOB,
    second_content BLOB,
    UNIQUE (kind, name)
) STRICT;
