-- A token is 130 random bits, so its plain SHA-256 gives nothing away.
CREATE TABLE singletond.tokens (
    id         bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    created_at timestamptz NOT NULL,
    name       text NOT NULL UNIQUE,
    role       text NOT NULL,
    hash       bytea NOT NULL UNIQUE
);
