-- Text that may hold NUL is `bytea`, or JSON in a `text` column, where it is escaped. A key that may be
-- too long for an index is stored as a digest. Keys sort by their bytes, whatever the server's locale.

-- Numbers whatever only needs an order or a name.
CREATE SEQUENCE ids;

CREATE TABLE catalog_state (
    identity text NOT NULL,
    ledger_position bigint NOT NULL,
    last_sequence bigint NOT NULL
);
INSERT INTO catalog_state VALUES (gen_random_uuid(), 0, 0);

CREATE TABLE sessions (
    session_uri text COLLATE "C" PRIMARY KEY,
    provider text COLLATE "C" NOT NULL,
    encoded_id text COLLATE "C" NOT NULL,
    start_time bigint NOT NULL,
    modified_time bigint NOT NULL,
    external boolean NOT NULL,
    registration text NOT NULL,
    storage text COLLATE "C" NOT NULL,
    generation text NOT NULL,
    -- The row is dirty while these differ.
    dirty_epoch bigint NOT NULL DEFAULT 0,
    clean_epoch bigint NOT NULL DEFAULT 0,
    verified_fingerprint bigint,
    excluded boolean NOT NULL,
    chats_revision bigint NOT NULL DEFAULT 0,
    -- Copied out of the payload, for the filters.
    activity text NOT NULL,
    archived boolean NOT NULL,
    unread boolean NOT NULL,
    has_changes boolean NOT NULL,
    has_pull_request boolean NOT NULL,
    models bytea,
    terms bytea[] NOT NULL,
    -- The cache.
    revision bigint NOT NULL,
    payload_hash text,
    payload text
);

-- Each index is in list order, so that a page is a short walk whatever the filter.
CREATE INDEX ON sessions (modified_time, session_uri);
CREATE INDEX ON sessions (provider, modified_time, session_uri);
CREATE INDEX ON sessions (activity, modified_time, session_uri);
CREATE INDEX ON sessions (modified_time, session_uri) WHERE archived;
CREATE INDEX ON sessions (modified_time, session_uri) WHERE unread;
CREATE INDEX ON sessions (modified_time, session_uri) WHERE has_changes;
CREATE INDEX ON sessions (modified_time, session_uri) WHERE has_pull_request;
CREATE INDEX ON sessions (start_time);
CREATE INDEX ON sessions (session_uri) WHERE dirty_epoch <> clean_epoch;
CREATE INDEX ON sessions (storage);

-- A row for each of `sessions.terms`, so that a folder, a tag or a name can be walked in list order.
CREATE TABLE session_terms (
    term bytea,
    modified_time bigint,
    session_uri text COLLATE "C",
    PRIMARY KEY (term, modified_time, session_uri)
);

CREATE TABLE session_chats (
    session_uri text COLLATE "C" REFERENCES sessions ON DELETE CASCADE,
    chat_id text COLLATE "C",
    chat_order bigint NOT NULL,
    is_peer boolean NOT NULL,
    storage text COLLATE "C" NOT NULL,
    entry text NOT NULL,
    PRIMARY KEY (session_uri, chat_id)
);
CREATE INDEX ON session_chats (storage);

CREATE TABLE chat_backings (
    provider text COLLATE "C",
    native_id text COLLATE "C",
    session_uri text COLLATE "C" NOT NULL REFERENCES sessions ON DELETE CASCADE,
    chat_id text COLLATE "C" NOT NULL,
    -- The importer of the process that stored the row, whose agent should have the conversation.
    importer bytea NOT NULL,
    PRIMARY KEY (provider, native_id)
);
CREATE INDEX ON chat_backings (session_uri);
CREATE INDEX ON chat_backings (importer, provider);

-- One row for each session. Writers only set `pending`, and readers turn that into a sequence number.
CREATE TABLE session_changes (
    session_uri text COLLATE "C" PRIMARY KEY,
    -- The strongest effect since the row was numbered, or 0.
    pending smallint NOT NULL,
    arrival bigint NOT NULL DEFAULT nextval('ids'),
    sequence bigint NOT NULL DEFAULT 0,
    -- When the session last entered the list, and when its row in the list last changed.
    added_sequence bigint NOT NULL DEFAULT 0,
    shown_sequence bigint NOT NULL DEFAULT 0
);
CREATE INDEX ON session_changes (sequence);
CREATE INDEX ON session_changes (arrival) WHERE pending > 0;

-- A repair moves a damaged entry to `set_aside`.
CREATE TABLE ledger (position bigint PRIMARY KEY, entry text, set_aside text);

-- The tombstone of a default chat is that of its session.
CREATE TABLE tombstones (
    session_uri text COLLATE "C",
    chat_id text COLLATE "C",
    deleted_at bigint NOT NULL,
    PRIMARY KEY (session_uri, chat_id)
);

CREATE TABLE tombstoned_backings (
    provider text COLLATE "C",
    native_id text COLLATE "C",
    session_uri text COLLATE "C" NOT NULL,
    chat_id text COLLATE "C" NOT NULL,
    PRIMARY KEY (provider, native_id),
    FOREIGN KEY (session_uri, chat_id) REFERENCES tombstones ON DELETE CASCADE
);
CREATE INDEX ON tombstoned_backings (session_uri, chat_id);

CREATE TABLE pending_removals (storage text COLLATE "C" PRIMARY KEY);

CREATE TABLE exclusions (session_uri text COLLATE "C" PRIMARY KEY, entry text NOT NULL);

CREATE TABLE quota_uses (quota text NOT NULL, used_at bigint NOT NULL);

CREATE TABLE import_sources (
    provider text COLLATE "C",
    native_id text COLLATE "C",
    importer bytea,
    fingerprint bigint NOT NULL,
    is_session boolean NOT NULL,
    reader_state bytea NOT NULL,
    PRIMARY KEY (provider, native_id, importer)
);
CREATE INDEX ON import_sources (importer, provider);

CREATE TABLE import_keys (
    provider text COLLATE "C",
    native_id text COLLATE "C",
    importer bytea,
    start bigint,
    digests integer[] NOT NULL,
    PRIMARY KEY (provider, native_id, importer, start),
    FOREIGN KEY (provider, native_id, importer) REFERENCES import_sources ON DELETE CASCADE
);

-- One row for each chat. Its records are JSON. Only a default chat has those from `session` on.
CREATE TABLE databases (
    storage text COLLATE "C" PRIMARY KEY,
    state text NOT NULL DEFAULT 'staged' CHECK (state IN ('staged', 'published', 'set aside')),
    -- Counts the writes.
    version bigint NOT NULL DEFAULT 0,
    session_uri text COLLATE "C",
    chat text,
    totals text NOT NULL,
    changes text,
    session text,
    chats text,
    metadata text,
    receipt text
) WITH (fillfactor = 80);

-- A body is JSON in a Zstandard frame with a checksum.
CREATE TABLE turns (
    storage text COLLATE "C",
    turn bytea,
    id bytea NOT NULL,
    -- From 2³² on, the turn is superseded.
    position bigint NOT NULL,
    recorded boolean NOT NULL,
    -- How many of its first parts are in `turn_parts` instead of the body.
    chunked bigint NOT NULL,
    body bytea NOT NULL,
    PRIMARY KEY (storage, turn),
    -- Deferrable, so that one statement can shift the positions.
    UNIQUE (storage, position) DEFERRABLE
) PARTITION BY HASH (storage);

-- The parts of a long turn from `first` to before `past`, so that its end can be read and written alone.
CREATE TABLE turn_parts (
    storage text COLLATE "C",
    turn bytea,
    first bigint NOT NULL,
    past bigint,
    body bytea NOT NULL,
    PRIMARY KEY (storage, turn, past)
) PARTITION BY HASH (storage);

CREATE TABLE items (
    storage text COLLATE "C",
    kind text,
    digest bytea,
    id bigint NOT NULL DEFAULT nextval('ids'),
    name bytea NOT NULL,
    json bytea NOT NULL,
    content bytea,
    second_content bytea,
    PRIMARY KEY (storage, kind, digest)
) PARTITION BY HASH (storage);
CREATE INDEX ON items (storage) WHERE kind = 'queuedMessage';

-- The server need not try to compress these again.
ALTER TABLE turns ALTER body SET STORAGE EXTERNAL;
ALTER TABLE turn_parts ALTER body SET STORAGE EXTERNAL;

DO $$
DECLARE
    parent text;
BEGIN
    FOREACH parent IN ARRAY ARRAY['turns', 'turn_parts', 'items'] LOOP
        FOR n IN 0..7 LOOP
            EXECUTE format(
                'CREATE TABLE %I PARTITION OF %I FOR VALUES WITH (MODULUS 8, REMAINDER %s)',
                parent || '_' || n, parent, n
            );
        END LOOP;
    END LOOP;
END $$;

-- The actions that extend a running turn, by the version of the database that added them.
CREATE TABLE journals (
    storage text COLLATE "C",
    version bigint,
    turn bytea NOT NULL,
    actions text NOT NULL,
    PRIMARY KEY (storage, version)
);

-- The subject is a chat's database or a batch. `holder` is null once the lease is released.
CREATE TABLE leases (
    subject text COLLATE "C",
    claim text COLLATE "C",
    holder bigint,
    token bigint NOT NULL,
    taken_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (subject, claim)
);
CREATE INDEX ON leases (token);

-- Whether another connection holds this advisory lock, as each holder does while it is connected.
CREATE FUNCTION is_connected(holder bigint) RETURNS boolean LANGUAGE sql
AS 'SELECT holder IS NOT NULL AND NOT pg_try_advisory_xact_lock_shared(holder)';

-- A holder can take 10 s to notice that the server has restarted, and its agent runs until then.
CREATE FUNCTION is_held(lease leases) RETURNS boolean LANGUAGE sql AS $$
    SELECT is_connected(lease.holder) OR lease.holder IS NOT NULL AND lease.claim = 'holder'
        AND pg_postmaster_start_time() BETWEEN greatest(lease.taken_at, now() - interval '10 s') AND now()
$$;

-- How far into the change log the index has got. Its one row is also the index's write lock.
CREATE TABLE search_progress (catalog text, sequence bigint NOT NULL);
INSERT INTO search_progress VALUES (NULL, 0);

-- How much of each chat is indexed. A place in a chat is a turn's position × 2³² + a part's index.
CREATE TABLE search_chats (
    id bigint PRIMARY KEY DEFAULT nextval('ids'),
    session_uri text COLLATE "C" NOT NULL,
    storage text COLLATE "C" NOT NULL,
    revision bigint NOT NULL,
    fingerprint bigint,
    rest bigint,
    project bytea,
    UNIQUE (session_uri, storage)
);
CREATE INDEX ON search_chats (storage);

-- A session's chats share the documents that they have in common, as forks do.
CREATE TABLE search_documents (
    id bigint PRIMARY KEY DEFAULT nextval('ids'),
    session_uri text COLLATE "C" NOT NULL,
    digest bytea NOT NULL,
    modified_time bigint NOT NULL,
    is_title boolean NOT NULL,
    body bytea NOT NULL,
    UNIQUE (session_uri, digest)
);

-- The documents of each chat. Titles start at -1.
CREATE TABLE search_links (
    chat bigint,
    start bigint,
    document bigint NOT NULL,
    chat_id text NOT NULL,
    PRIMARY KEY (chat, start)
);
CREATE INDEX ON search_links (document);

-- The words of a document, as a set for the index and in order for phrases.
CREATE TABLE search_segments (document bigint NOT NULL, words tsvector NOT NULL, text text NOT NULL);
CREATE INDEX ON search_segments (document);
CREATE INDEX ON search_segments USING gin (words);

-- What each turn spent. A rewound turn is at -1. Of the rows with one call, only one counts.
CREATE TABLE spendings (
    chat bigint,
    position bigint,
    call bigint,
    counts boolean NOT NULL DEFAULT true,
    quarter bigint NOT NULL,
    model bytea NOT NULL,
    tokens bigint[] NOT NULL,
    PRIMARY KEY (chat, position, call)
);
CREATE INDEX ON spendings (call);
CREATE INDEX ON spendings (quarter);
