-- The same tables as on PostgreSQL, where they are explained. Times are
-- microseconds since the Unix epoch.
CREATE TABLE jobs (
    id                INTEGER PRIMARY KEY,
    always            INTEGER NOT NULL,
    remote            INTEGER NOT NULL DEFAULT FALSE,
    cancel_requested  INTEGER NOT NULL DEFAULT FALSE,
    lease_expires     INTEGER,
    holder            INTEGER,
    token             INTEGER NOT NULL DEFAULT 0,
    run_id            INTEGER,
    decided_through   INTEGER,
    ended_at          INTEGER,
    last_kickoff      INTEGER,
    last_success_tick INTEGER,
    last_success_at   INTEGER,
    paused_until      INTEGER,
    restart_at        INTEGER,
    schedule_since    INTEGER NOT NULL,
    quick_exits       INTEGER NOT NULL DEFAULT 0,
    follow_up         INTEGER NOT NULL,
    paused_by_file    INTEGER NOT NULL,
    retired           INTEGER NOT NULL DEFAULT FALSE,
    last_state        TEXT,
    absorbed_ticks    INTEGER NOT NULL DEFAULT 0,
    paused_ticks      INTEGER NOT NULL DEFAULT 0,
    missed_ticks      INTEGER NOT NULL DEFAULT 0,
    failed_runs       INTEGER NOT NULL DEFAULT 0,
    longest_success   INTEGER NOT NULL DEFAULT 0,
    missed_at         INTEGER,
    lost_at           INTEGER,
    on_lost           TEXT NOT NULL,
    pause_reason      TEXT NOT NULL DEFAULT '',
    name              TEXT NOT NULL UNIQUE,
    kind              TEXT NOT NULL,
    schedule          TEXT NOT NULL,
    program           TEXT NOT NULL,
    config            TEXT NOT NULL,
    description       TEXT NOT NULL
) STRICT;
CREATE INDEX jobs_to_watch ON jobs (id) WHERE holder IS NOT NULL OR always;

CREATE TABLE schedules (
    fingerprint TEXT PRIMARY KEY,
    spec        TEXT NOT NULL
) STRICT;

CREATE TABLE followers (
    job_id   INTEGER NOT NULL,
    upstream TEXT NOT NULL,
    PRIMARY KEY (job_id, upstream)
) STRICT;
CREATE INDEX followers_by_upstream ON followers (upstream);

CREATE TABLE ledger (
    id          INTEGER PRIMARY KEY AUTOINCREMENT,
    at          INTEGER NOT NULL,
    count       INTEGER NOT NULL DEFAULT 1,
    last_at     INTEGER,
    for_tick    INTEGER,
    decided_at  INTEGER,
    run_id      INTEGER,
    token       INTEGER,
    job_id      INTEGER NOT NULL,
    source      TEXT NOT NULL,
    outcome     TEXT NOT NULL,
    key         TEXT,
    replica     TEXT,
    absorbed    INTEGER,
    state       TEXT,
    attempts    INTEGER,
    exit_code   INTEGER,
    finished_at INTEGER,
    swept       INTEGER,
    error       TEXT
) STRICT;
CREATE UNIQUE INDEX ledger_once_a_tick ON ledger (job_id, at) WHERE source = 'schedule';
CREATE UNIQUE INDEX ledger_once_a_key ON ledger (job_id, key) WHERE key IS NOT NULL;
CREATE INDEX ledger_by_job ON ledger (job_id, at);
CREATE INDEX ledger_by_time ON ledger (at);
CREATE INDEX ledger_skipped ON ledger (outcome, at) WHERE outcome <> 'ran';
CREATE INDEX ledger_skipped_by_job ON ledger (job_id, outcome, at) WHERE outcome <> 'ran';

CREATE TABLE output (
    run_id     INTEGER NOT NULL,
    position   INTEGER NOT NULL,
    written_at INTEGER NOT NULL,
    data       BLOB NOT NULL,
    PRIMARY KEY (run_id, position)
) STRICT;
CREATE INDEX output_by_time ON output (written_at);

CREATE TABLE replicas (
    holder     INTEGER PRIMARY KEY,
    started_at INTEGER NOT NULL,
    joined_at  INTEGER NOT NULL,
    last_seen  INTEGER NOT NULL,
    draining   INTEGER NOT NULL DEFAULT FALSE,
    stopped    INTEGER NOT NULL DEFAULT FALSE,
    name       TEXT NOT NULL,
    program    TEXT NOT NULL,
    config     TEXT NOT NULL,
    version    TEXT NOT NULL
) STRICT;

CREATE VIEW live_replicas AS
    SELECT holder, program, config, draining FROM replicas
    WHERE NOT stopped AND last_seen > (unixepoch() - 20) * 1000000;

-- verdicts is what the claim decided, as JSON. Only the process that wrote it reads it.
CREATE TABLE receipts (
    holder   INTEGER PRIMARY KEY,
    claim    INTEGER NOT NULL,
    verdicts TEXT NOT NULL DEFAULT '{}'
) STRICT;

CREATE TABLE audit (
    id     INTEGER PRIMARY KEY AUTOINCREMENT,
    at     INTEGER NOT NULL,
    actor  TEXT NOT NULL,
    action TEXT NOT NULL,
    job    TEXT NOT NULL,
    detail TEXT NOT NULL
) STRICT;
CREATE INDEX audit_by_time ON audit (at);
