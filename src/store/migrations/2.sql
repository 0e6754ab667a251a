-- Ids that share their first byte share a row, because a row for each call costs more than reading it.
ALTER TABLE tallies RENAME TO tallies_by_row;
CREATE TABLE tallies (
    bucket INTEGER PRIMARY KEY,
    ids    BLOB NOT NULL -- eight bytes each, big-endian
);
INSERT INTO tallies
SELECT (id >> 56) & 255, unhex(group_concat(printf('%016x', id), '')) FROM tallies_by_row GROUP BY 1;
DROP TABLE tallies_by_row;

-- The `settled` setting is derived from these tables, so any change to them ends it.
CREATE TRIGGER record_added   AFTER INSERT ON records BEGIN DELETE FROM settings WHERE key = 'settled'; END;
CREATE TRIGGER record_changed AFTER UPDATE ON records BEGIN DELETE FROM settings WHERE key = 'settled'; END;
CREATE TRIGGER record_removed AFTER DELETE ON records BEGIN DELETE FROM settings WHERE key = 'settled'; END;
CREATE TRIGGER answer_added   AFTER INSERT ON answers BEGIN DELETE FROM settings WHERE key = 'settled'; END;
CREATE TRIGGER answer_removed AFTER DELETE ON answers BEGIN DELETE FROM settings WHERE key = 'settled'; END;
