-- Version 2 keeps the earlier parts of a long turn and the raw log in `items`, and has the records
-- `changes` and `totals`. An older build would neither find those parts nor update those
-- records, and would drop the `_meta` of a turn that it writes.

-- A lookup in a table without row ids reads every row that it passes in full, and the list of chats can
-- be long. The few records need no index.
ALTER TABLE records RENAME TO old_records;
CREATE TABLE records (name TEXT NOT NULL, json TEXT NOT NULL) STRICT;
INSERT INTO records SELECT name, json FROM old_records;
DROP TABLE old_records;
