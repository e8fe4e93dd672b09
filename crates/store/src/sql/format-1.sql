CREATE TABLE workers (
    id TEXT PRIMARY KEY,
    alive_until BIGINT NOT NULL
);

CREATE TABLE sessions (
    number INTEGER PRIMARY KEY,
    key TEXT NOT NULL UNIQUE,
    root TEXT NOT NULL,
    scope TEXT NOT NULL,
    needs TEXT NOT NULL,
    is_child BIGINT NOT NULL,
    owner TEXT,
    -- The only worker that may claim it next.
    keeper TEXT,
    epoch BIGINT NOT NULL DEFAULT 0,
    last_commit BIGINT NOT NULL DEFAULT 0,
    last_commit_closed BIGINT NOT NULL DEFAULT 0,
    journal_length BIGINT NOT NULL,
    last_letter BIGINT NOT NULL DEFAULT 0,
    crashes BIGINT NOT NULL DEFAULT 0,
    touched_at BIGINT NOT NULL,
    ready_at BIGINT,
    -- A timer. 0 means that the session is stopping.
    wake_at BIGINT,
    archive_at BIGINT,
    archived BIGINT NOT NULL DEFAULT 0,
    record TEXT NOT NULL
);
CREATE INDEX sessions_ready ON sessions (is_child, ready_at, number) WHERE ready_at IS NOT NULL AND owner IS NULL;
CREATE INDEX sessions_timed ON sessions (wake_at) WHERE wake_at IS NOT NULL;
CREATE INDEX sessions_owned ON sessions (owner) WHERE owner IS NOT NULL;
CREATE INDEX sessions_kept ON sessions (keeper) WHERE keeper IS NOT NULL;
CREATE INDEX sessions_to_archive ON sessions (archive_at) WHERE archive_at IS NOT NULL;

CREATE TABLE journal (
    session BIGINT NOT NULL,
    position BIGINT NOT NULL,
    entry TEXT NOT NULL,
    PRIMARY KEY (session, position)
);

CREATE TABLE inbox (
    session BIGINT NOT NULL,
    id BIGINT NOT NULL,
    run TEXT,
    body TEXT NOT NULL,
    PRIMARY KEY (session, id)
);
CREATE INDEX inbox_by_run ON inbox (run);

CREATE TABLE runs (
    number INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    session BIGINT NOT NULL,
    root TEXT NOT NULL,
    is_child BIGINT NOT NULL,
    is_background BIGINT NOT NULL,
    requester TEXT,
    -- The requester, until that is gone or stopping.
    report_to TEXT,
    run_group TEXT,
    status TEXT NOT NULL,
    stopping BIGINT NOT NULL DEFAULT 0,
    created_at BIGINT NOT NULL,
    started_at BIGINT,
    ended_at BIGINT,
    record TEXT NOT NULL,
    result TEXT NOT NULL
);
CREATE INDEX runs_by_session ON runs (session);
CREATE INDEX runs_by_requester ON runs (requester, ended_at) WHERE requester IS NOT NULL;
CREATE INDEX runs_by_group ON runs (run_group, number) WHERE run_group IS NOT NULL;
CREATE INDEX runs_by_root ON runs (root, ended_at);
-- An expression, so that no planner reads all live runs to find those of one requester or tree.
CREATE INDEX runs_by_end ON runs ((COALESCE(ended_at, 0)));
CREATE INDEX runs_reporting ON runs (report_to) WHERE report_to IS NOT NULL;
CREATE INDEX runs_stopping ON runs (session) WHERE stopping = 1;
-- For the audit's filters. A child that succeeds touches neither.
CREATE INDEX runs_failed ON runs (status, number) WHERE status <> 'success' AND ended_at IS NOT NULL;
CREATE INDEX runs_turns ON runs (number) WHERE is_child = 0;

-- What a run and all below it have spent. A run that can have no children and has no budget has no row.
CREATE TABLE accounts (
    run TEXT PRIMARY KEY,
    runs BIGINT NOT NULL,
    input_tokens BIGINT NOT NULL,
    output_tokens BIGINT NOT NULL,
    cache_read_tokens BIGINT NOT NULL,
    cache_write_tokens BIGINT NOT NULL,
    nano_dollars BIGINT NOT NULL,
    estimates BIGINT NOT NULL
);

CREATE TABLE outbox (
    number INTEGER PRIMARY KEY,
    key TEXT NOT NULL UNIQUE,
    scope TEXT NOT NULL,
    channel TEXT NOT NULL,
    route TEXT NOT NULL,
    owner TEXT,
    attempts BIGINT NOT NULL DEFAULT 0,
    -- NULL once the message is dead.
    due_at BIGINT,
    error TEXT,
    message TEXT NOT NULL
);
CREATE INDEX outbox_pending ON outbox (route, number) WHERE due_at IS NOT NULL;
CREATE INDEX outbox_owned ON outbox (owner) WHERE owner IS NOT NULL;

CREATE TABLE documents (
    collection TEXT NOT NULL,
    key TEXT NOT NULL,
    body TEXT NOT NULL,
    PRIMARY KEY (collection, key)
);
