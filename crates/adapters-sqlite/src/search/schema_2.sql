-- Version 2 also indexes the parts of identifiers, and symbols, and is updated a page at a time.
-- Without a position, the index is built again.
DELETE FROM progress;
DELETE FROM texts;
INSERT INTO words (words) VALUES ('delete-all');
DROP TABLE documents;

-- Whether `words` still holds removed words, until its segments are merged.
ALTER TABLE progress ADD COLUMN needs_merge INTEGER NOT NULL DEFAULT 0;

-- How much of each chat is indexed. A place in a chat is a turn's position × 2³² + a part's index.
CREATE TABLE chats (
    id INTEGER PRIMARY KEY,
    session_uri TEXT NOT NULL,
    storage TEXT NOT NULL,
    revision INTEGER NOT NULL,
    fingerprint INTEGER,
    rest INTEGER,
    -- The name of the session's main folder.
    project TEXT,
    UNIQUE (session_uri, storage)
) STRICT;

-- Narrow, because ranking visits the row of every document that matches. A session's chats share
-- the documents that they have in common, as forks do.
CREATE TABLE documents (
    id INTEGER PRIMARY KEY,
    session_uri TEXT NOT NULL,
    modified_time INTEGER NOT NULL,
    is_title INTEGER NOT NULL,
    digest INTEGER NOT NULL,
    UNIQUE (session_uri, digest)
) STRICT;

-- The documents of each chat. Titles start at -1.
CREATE TABLE chat_documents (
    chat INTEGER NOT NULL,
    start INTEGER NOT NULL,
    document INTEGER NOT NULL,
    chat_id TEXT NOT NULL,
    PRIMARY KEY (chat, start)
) STRICT, WITHOUT ROWID;

CREATE INDEX chats_by_document ON chat_documents (document);

-- The documents of removed chats. They are found no more, but are still in `texts` and `words`.
CREATE TABLE erasures (id INTEGER PRIMARY KEY) STRICT;

-- What each turn spent. A rewound turn is at -1. Copies of a turn have the same keys.
CREATE TABLE spendings (
    chat INTEGER NOT NULL,
    position INTEGER NOT NULL,
    key INTEGER NOT NULL,
    quarter INTEGER NOT NULL,
    model TEXT NOT NULL,
    input INTEGER NOT NULL,
    output INTEGER NOT NULL,
    cache_read INTEGER NOT NULL,
    cache_write INTEGER NOT NULL,
    cache_write_hour INTEGER NOT NULL,
    PRIMARY KEY (chat, position, key)
) STRICT, WITHOUT ROWID;

-- Of the spendings with one key, the first in this index counts.
CREATE INDEX spendings_by_key ON spendings (key, quarter);

-- The sums of the spendings that count.
CREATE TABLE usage (
    quarter INTEGER NOT NULL,
    model TEXT NOT NULL,
    chat INTEGER NOT NULL,
    input INTEGER NOT NULL,
    output INTEGER NOT NULL,
    cache_read INTEGER NOT NULL,
    cache_write INTEGER NOT NULL,
    cache_write_hour INTEGER NOT NULL,
    PRIMARY KEY (quarter, model, chat)
) STRICT, WITHOUT ROWID;
