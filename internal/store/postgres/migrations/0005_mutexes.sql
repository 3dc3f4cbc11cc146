-- A mutex's row orders those who join its line, and keeps its fencing token.
CREATE TABLE singletond.mutexes (
    name    text COLLATE "C" PRIMARY KEY,
    token   bigint NOT NULL DEFAULT 0,
    used_at timestamptz NOT NULL
);

-- A place in a mutex's line. The one with a token is the holder's.
CREATE TABLE singletond.turns (
    id      bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    ticket  bigint NOT NULL UNIQUE, -- chosen by the client, so that it can ask twice
    holder  bigint NOT NULL,
    token   bigint,
    since   timestamptz NOT NULL,
    expires timestamptz NOT NULL,
    term    interval NOT NULL,
    leased  boolean NOT NULL, -- the turn is itself the stick; otherwise it only orders waiters
    remote  boolean NOT NULL,
    mutex   text COLLATE "C" NOT NULL,
    label   text NOT NULL
) WITH (fillfactor = 50);
CREATE INDEX turns_in_line ON singletond.turns (mutex, id);

-- The rows that row mutexes lock when they have no query of their own.
CREATE TABLE singletond.sticks (name text PRIMARY KEY);
