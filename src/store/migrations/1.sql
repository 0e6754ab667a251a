CREATE TABLE settings (
    key   TEXT PRIMARY KEY,
    value TEXT NOT NULL
);

-- The watermark: one row per source.
CREATE TABLE sources (
    id     INTEGER PRIMARY KEY,
    path   TEXT NOT NULL,
    stamp  INTEGER, -- of the file's size, times and inode when it was last read
    cursor TEXT     -- JSON, owned by the format's reader
);

-- Tool calls and failed results that were counted, so that a fork counts nothing again.
CREATE TABLE tallies (id INTEGER PRIMARY KEY);

-- Other projects, by the names that model output must not hold.
CREATE TABLE projects (
    id     INTEGER PRIMARY KEY,
    root   TEXT NOT NULL,
    remote TEXT
);

-- Where each admitted conversation worked, to judge it again under a new profile.
CREATE TABLE places (
    origin INTEGER NOT NULL,
    place  TEXT NOT NULL,
    PRIMARY KEY (origin, place)
) WITHOUT ROWID;

-- Conversations that are refused whole.
CREATE TABLE barred (
    origin INTEGER PRIMARY KEY,
    reason TEXT NOT NULL
);

-- Of a refused record, every column from `signature` on is null.
CREATE TABLE records (
    seq       INTEGER PRIMARY KEY AUTOINCREMENT,
    id        INTEGER NOT NULL UNIQUE,
    source    INTEGER,
    position  INTEGER NOT NULL,
    size      INTEGER NOT NULL, -- before clipping; of two copies the fuller one is kept
    origin    INTEGER NOT NULL,
    refused   TEXT,
    cited     INTEGER NOT NULL DEFAULT 0,
    signature INTEGER,
    signal    TEXT,
    strength  INTEGER,
    kind      TEXT,
    project   INTEGER,
    at        INTEGER,
    agent     TEXT,
    model     TEXT,
    items     TEXT,
    label     TEXT,
    text      TEXT
);
CREATE INDEX records_by_source ON records (source, position);
-- Ranking reads every head and no text, so this index holds all that it needs.
CREATE INDEX heads ON records (seq, refused, id, signature, signal, strength, kind, origin, project, at, agent, model, items);

-- Every firing of an item: transcripts expire, and rates need a denominator.
CREATE TABLE uses (
    id      INTEGER PRIMARY KEY,
    origin  INTEGER NOT NULL,
    item    TEXT NOT NULL,
    version INTEGER,
    at      INTEGER NOT NULL
);

-- Validated maintainer answers, applied again wherever the wiki lacks them.
CREATE TABLE answers (
    id    INTEGER PRIMARY KEY,
    shown TEXT NOT NULL, -- JSON: the ids of the records behind it
    patch TEXT NOT NULL
);

-- Runs in which a signature was part of a packet that got no usable answer.
CREATE TABLE strikes (
    signature INTEGER PRIMARY KEY,
    count     INTEGER NOT NULL,
    at        INTEGER NOT NULL
);

-- Results that cost model calls, by what they depend on.
CREATE TABLE memos (
    kind  TEXT NOT NULL,
    key   TEXT NOT NULL,
    at    INTEGER NOT NULL,
    value TEXT NOT NULL,
    PRIMARY KEY (kind, key)
);

CREATE TABLE spend (
    at      INTEGER NOT NULL,
    command TEXT NOT NULL,
    calls   INTEGER NOT NULL,
    cost    REAL NOT NULL
);
