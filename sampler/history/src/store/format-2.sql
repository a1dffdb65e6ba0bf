-- Format 2 only adds tables, so the step to it is one small transaction whatever the store's size.
--
-- Nothing more is put in `usage` and `turns`. A row of theirs goes when its log is read again, and
-- stays if that log has gone.

-- From logs: one row for each model call in each session that has it.
CREATE TABLE calls (
    session INTEGER NOT NULL,
    -- See `RowKey` in key.rs.
    key INTEGER NOT NULL,
    at INTEGER NOT NULL,
    model TEXT NOT NULL,
    is_subagent INTEGER NOT NULL,
    -- Its log says that it came from another session.
    is_copied INTEGER NOT NULL,
    -- Of all the rows for one call, only one has this.
    is_counted INTEGER NOT NULL,
    input INTEGER NOT NULL,
    output INTEGER NOT NULL,
    cache_read INTEGER NOT NULL,
    cache_write INTEGER NOT NULL,
    hour_cache_write INTEGER NOT NULL,
    prompt_tokens INTEGER NOT NULL,
    web_searches INTEGER NOT NULL,
    tier INTEGER NOT NULL,
    is_kept_in_us INTEGER NOT NULL,
    cost REAL,
    PRIMARY KEY (session, key)
) WITHOUT ROWID;
CREATE INDEX calls_by_key ON calls (key);

-- From logs: turns, as in `turns`, with the subagents' too. For `course`, see packed.rs.
CREATE TABLE courses (
    key INTEGER NOT NULL UNIQUE,
    session INTEGER NOT NULL,
    started_at INTEGER NOT NULL,
    ended_at INTEGER NOT NULL,
    is_continued INTEGER NOT NULL,
    is_subagent INTEGER NOT NULL,
    is_copied INTEGER NOT NULL,
    course BLOB NOT NULL
);
CREATE INDEX courses_by_session ON courses (session, ended_at);

-- What the sampler saw of a car besides its state, as JSON. See `Look` in rows.rs.
CREATE TABLE looks (
    session INTEGER NOT NULL,
    at INTEGER NOT NULL,
    look TEXT NOT NULL,
    PRIMARY KEY (session, at)
) WITHOUT ROWID;

CREATE TABLE main_logs (
    session INTEGER PRIMARY KEY,
    path TEXT NOT NULL,
    -- The weight of the tokens that the session's `own_cost` is for, if its agent tells.
    own_cost_weight REAL
);

CREATE TABLE folders (
    cwd TEXT PRIMARY KEY,
    -- A path that all its repository's worktrees share, and that ends in its name.
    repository TEXT
) WITHOUT ROWID;
