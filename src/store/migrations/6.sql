-- The clients' projects that a conversation's calls reached into, its subagents' included.
CREATE TABLE reached (
    origin INTEGER NOT NULL,
    folder TEXT NOT NULL,
    PRIMARY KEY (origin, folder)
) WITHOUT ROWID;
