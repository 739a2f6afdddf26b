-- The recent uses of each rate limit. A use is removed once it no longer counts.
CREATE TABLE quota_uses (quota TEXT NOT NULL, used_at INTEGER NOT NULL) STRICT;

-- The keys by which one transcript can mention another's records, as 32-bit little-endian numbers.
-- Each reading of a transcript's end adds a row.
CREATE TABLE import_keys (
    provider TEXT NOT NULL,
    native_id TEXT NOT NULL,
    start INTEGER NOT NULL,
    digests BLOB NOT NULL,
    PRIMARY KEY (provider, native_id, start)
) STRICT;

-- A row for each of a session's tags, its pin, and each value of a host's own key, which can be
-- walked in list order.
CREATE TABLE session_values (
    term TEXT NOT NULL,
    modified_time INTEGER NOT NULL,
    session_uri TEXT NOT NULL,
    PRIMARY KEY (term, modified_time, session_uri)
) STRICT, WITHOUT ROWID;
CREATE INDEX values_by_time ON session_values (modified_time);

-- A search in the table itself reads each memo that it passes, and most providers have no row.
CREATE INDEX import_sources_by_provider ON import_sources (provider);
