-- How far into the catalog's change log the index has got. It has one row.
CREATE TABLE progress (catalog TEXT NOT NULL, sequence INTEGER NOT NULL) STRICT;

-- Narrow, because ranking visits the row of every document that matches.
CREATE TABLE documents (
    id INTEGER PRIMARY KEY,
    session_uri TEXT NOT NULL,
    modified_time INTEGER NOT NULL,
    storage TEXT NOT NULL,
    part INTEGER NOT NULL,
    digest INTEGER NOT NULL
) STRICT;

CREATE INDEX documents_by_session ON documents (session_uri);

-- Each document as JSON in a Zstandard frame: for snippets, and to take its words out again.
CREATE TABLE texts (id INTEGER PRIMARY KEY, body BLOB NOT NULL) STRICT;

-- Words arrive folded and cut, so the simplest tokenizer will do.
CREATE VIRTUAL TABLE words USING fts5 (text, content = '', tokenize = 'ascii');

-- Takes deleted words out at once, instead of hiding them until a merge.
INSERT INTO words (words, rank) VALUES ('secure-delete', 1);

-- Holds a whole batch in memory, so that it is written as one segment.
INSERT INTO words (words, rank) VALUES ('hashsize', 16777216);

-- Merges less often than by default. A few more segments cost a query little.
INSERT INTO words (words, rank) VALUES ('automerge', 16), ('crisismerge', 32);
