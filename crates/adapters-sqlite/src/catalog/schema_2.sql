-- The recent uses of each rate limit. A use is removed once it no longer counts.
CREATE TABLE quota_uses (quota TEXT NOT NULL, used_at INTEGER NOT NULL) STRICT;
