-- Version 2 also indexes the parts of identifiers, and symbols. Without a position, the index is
-- built again.
DELETE FROM progress;
DELETE FROM documents;
DELETE FROM texts;
INSERT INTO words (words) VALUES ('delete-all');
