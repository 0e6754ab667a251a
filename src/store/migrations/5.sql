-- The record whose conversation an entry holds a part of. The entry is erased with it.
ALTER TABLE memos ADD COLUMN record INTEGER;
CREATE INDEX memos_by_record ON memos (record) WHERE record NOT NULL;
