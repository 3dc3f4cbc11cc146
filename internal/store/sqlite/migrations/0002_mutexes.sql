CREATE TABLE mutexes (
    name    TEXT PRIMARY KEY,
    token   INTEGER NOT NULL DEFAULT 0,
    used_at INTEGER NOT NULL
) STRICT;

CREATE TABLE turns (
    id      INTEGER PRIMARY KEY AUTOINCREMENT,
    ticket  INTEGER NOT NULL UNIQUE,
    holder  INTEGER NOT NULL,
    token   INTEGER,
    since   INTEGER NOT NULL,
    expires INTEGER NOT NULL,
    term    INTEGER NOT NULL,
    leased  INTEGER NOT NULL,
    remote  INTEGER NOT NULL,
    mutex   TEXT NOT NULL,
    label   TEXT NOT NULL
) STRICT;
CREATE INDEX turns_in_line ON turns (mutex, id);
