-- Times are milliseconds since the Unix epoch. No prompt, reply or tool output is kept.

CREATE TABLE sessions (
    key INTEGER PRIMARY KEY,
    agent TEXT NOT NULL,
    session_id TEXT NOT NULL,
    cwd TEXT,
    title TEXT,
    branch TEXT,
    model TEXT,
    context_window INTEGER,
    started_at INTEGER NOT NULL,
    ended_at INTEGER NOT NULL,
    -- The agent's own total in US dollars, for all that it used up to `own_cost_at`.
    own_cost REAL,
    own_cost_at INTEGER,
    UNIQUE (agent, session_id)
);
CREATE INDEX sessions_by_end ON sessions (ended_at);

-- From logs. A long turn goes on in further rows, which have `is_continued` set.
CREATE TABLE turns (
    -- A hash of what a fork copies with the turn, so that it counts once.
    id INTEGER NOT NULL UNIQUE,
    session INTEGER NOT NULL,
    started_at INTEGER NOT NULL,
    ended_at INTEGER NOT NULL,
    is_continued INTEGER NOT NULL,
    -- JSON: {"spans": [[start, end, activity]], "tools": [[start, duration, name]], "context": [[time, tokens]]}
    course TEXT NOT NULL
);
CREATE INDEX turns_by_session ON turns (session, ended_at);

-- From logs: one row for each model call.
CREATE TABLE usage (
    -- A hash of the call's own id.
    id INTEGER PRIMARY KEY,
    session INTEGER NOT NULL,
    at INTEGER NOT NULL,
    model TEXT NOT NULL,
    is_subagent INTEGER NOT NULL,
    input INTEGER NOT NULL,
    output INTEGER NOT NULL,
    cache_read INTEGER NOT NULL,
    cache_write INTEGER NOT NULL,
    cost REAL
);
CREATE INDEX usage_by_session ON usage (session, at);

-- What the sampler saw. Where these and a turn's spans overlap, these are right.
CREATE TABLE spans (
    session INTEGER NOT NULL,
    started_at INTEGER NOT NULL,
    ended_at INTEGER NOT NULL,
    activity TEXT NOT NULL,
    PRIMARY KEY (session, started_at)
) WITHOUT ROWID;

-- The latest of those, as they came, because appending is cheap. They move to `spans` when logs are read in.
CREATE TABLE unfiled_spans (
    session INTEGER NOT NULL,
    started_at INTEGER NOT NULL,
    ended_at INTEGER NOT NULL,
    activity TEXT NOT NULL
);

-- How far each log has been read.
CREATE TABLE sources (
    name TEXT PRIMARY KEY,
    -- Differs when the log has changed. Null while it is only partly read.
    stamp TEXT,
    -- JSON: where its last turn starts, and what the lines before that said.
    bookmark TEXT
) WITHOUT ROWID;

-- About the store as a whole: see `Fact` in database.rs.
CREATE TABLE facts (name TEXT PRIMARY KEY, value INTEGER NOT NULL) WITHOUT ROWID;
