//! The made-up sessions of `pitlane demo`. Every state shows within one lap.

use pitlane_shared::Exit;

use self::Act::{
    Allow, Ask, Compact, Delegate, Fail, Finish, Hang, Leave, Prompt, Recall, Stream, TaskDone,
    Tool, ToolDone,
};

#[derive(Clone, Copy)]
pub enum Act {
    Prompt,
    /// Bytes a second.
    Stream(u64),
    Tool(&'static str, &'static str),
    ToolDone,
    /// The task in hand, of its list.
    TaskDone,
    /// For approval of the open call.
    Ask,
    Allow,
    Delegate(&'static str),
    Recall(&'static str),
    Compact,
    Hang,
    /// With its last words.
    Finish(&'static str),
    Fail,
    Leave(Exit),
}

pub struct Role {
    /// The agent's id.
    pub agent: &'static str,
    pub repository: &'static str,
    pub branch: &'static str,
    /// Empty for an agent that makes none.
    pub title: &'static str,
    pub prompt: &'static str,
    pub model: &'static str,
    pub window: Option<u64>,
    pub tokens: u64,
    pub tasks: &'static [&'static str],
    /// How many of them are done when a lap begins.
    pub tasks_done: usize,
    /// Each with the lines added and removed.
    pub files: &'static [(&'static str, u64, u64)],
    pub commits: u32,
    /// Each act with its second in the lap.
    pub script: &'static [(u32, Act)],
}

/// The script of the cars that fill up a larger field.
pub const BUSY: &[(u32, Act)] = &[
    (0, Prompt),
    (2, Stream(3000)),
    (14, Tool("Bash", "make test")),
    (24, ToolDone),
    (25, Stream(900)),
    (40, Tool("Edit", "src/main.rs")),
    (46, ToolDone),
    (47, Stream(6000)),
];

const USUAL: Role = Role {
    agent: "claude",
    repository: "shop",
    branch: "main",
    title: "",
    prompt: "",
    model: "claude-opus-5-6",
    window: Some(1_000_000),
    tokens: 0,
    tasks: &[],
    tasks_done: 0,
    files: &[],
    commits: 0,
    script: &[],
};

pub const CAST: &[Role] = &[
    Role {
        branch: "fix/refunds",
        title: "Partial refunds",
        prompt: "Customers can only get a whole order refunded. Let support refund single items.",
        tokens: 142_000,
        tasks: &[
            "Read the payment code",
            "Add a refund for each item",
            "Keep the tax right",
            "Migrate the refunds table",
            "Run the tests",
        ],
        tasks_done: 3,
        files: &[
            ("src/payments/refund.rs", 96, 12),
            ("tests/refunds.rs", 31, 0),
            ("db/migrations/0042_item_refunds.sql", 13, 0),
        ],
        script: &[
            (0, Prompt),
            (0, Tool("Read", "src/payments/refund.rs")),
            (1, ToolDone),
            (1, Tool("Write", "db/migrations/0042_item_refunds.sql")),
            (2, ToolDone),
            (
                3,
                Tool("Bash", "cargo sqlx migrate run --source db/migrations"),
            ),
            (3, Ask),
            (22, Allow),
            (27, ToolDone),
            (27, TaskDone),
            (28, Stream(2500)),
            (33, TaskDone),
            (
                34,
                Finish("Partial refunds now work. The migration ran, and all 212 tests pass."),
            ),
        ],
        ..USUAL
    },
    Role {
        branch: "fix/auth-timeout",
        title: "Session time-outs",
        prompt: "People get signed out in the middle of checkout. Find out why.",
        tokens: 34_000,
        script: &[
            (0, Prompt),
            (
                1,
                Finish(
                    "The token lasts 15 minutes, and nothing renews it. I have changed nothing \
                     yet.\n\nShould I extend the token, or refresh it in the background?",
                ),
            ),
            (26, Prompt),
            (29, Stream(1500)),
            (36, Hang),
            (50, Stream(1500)),
        ],
        ..USUAL
    },
    Role {
        branch: "perf/search",
        title: "Faster search",
        prompt: "Search takes two seconds on the big catalogue. Get it under 200 ms.",
        tokens: 318_000,
        tasks: &[
            "Profile a slow query",
            "Add a benchmark",
            "Index the titles",
            "Drop the second pass",
            "Cache the tokeniser",
            "Measure again",
            "Update the docs",
        ],
        tasks_done: 4,
        files: &[
            ("src/search/index.rs", 244, 81),
            ("src/search/tokens.rs", 66, 14),
        ],
        commits: 2,
        script: &[
            (0, Prompt),
            (1, Delegate("Find the tokeniser's callers")),
            (2, Delegate("Review the benchmark")),
            (3, Tool("Edit", "src/search/index.rs")),
            (15, ToolDone),
            (16, Recall("Find the tokeniser's callers")),
            (20, Recall("Review the benchmark")),
            (21, Stream(4000)),
            (29, TaskDone),
            (30, Tool("Bash", "cargo bench search")),
            (44, ToolDone),
            (45, Stream(1200)),
        ],
        ..USUAL
    },
    Role {
        agent: "pi",
        repository: "reports",
        prompt: "Export any report as CSV",
        model: "claude-sonnet-4-5",
        window: Some(200_000),
        tokens: 17_000,
        files: &[("src/export.ts", 52, 3), ("src/export.test.ts", 36, 0)],
        script: &[
            (0, Prompt),
            (2, Finish("Added the export, with 6 tests. All 148 pass.")),
            (24, Prompt),
            (26, Tool("bash", "npm run build")),
            (38, Leave(Exit::Crashed)),
        ],
        ..USUAL
    },
    Role {
        agent: "codex",
        repository: "reports",
        branch: "deps/charts",
        title: "Upgrade the charts",
        prompt: "Move to version 5 of the chart library.",
        model: "gpt-5.5",
        window: Some(258_000),
        tokens: 221_000,
        tasks: &[
            "Bump the package",
            "Port the axes",
            "Port the legends",
            "Fix the snapshot tests",
        ],
        tasks_done: 3,
        files: &[
            ("package-lock.json", 1012, 861),
            ("src/charts/axes.ts", 192, 119),
        ],
        script: &[
            (0, Prompt),
            (1, Tool("exec_command", "npm test")),
            (16, ToolDone),
            (18, Compact),
            (22, Stream(8000)),
            (36, Tool("exec_command", "npm test -- --update")),
            (50, ToolDone),
            (51, Stream(500)),
        ],
        ..USUAL
    },
    Role {
        agent: "gemini",
        repository: "mobile",
        branch: "release/4.2",
        title: "Release notes",
        prompt: "Write the notes for 4.2 from the merged changes",
        model: "gemini-2.5-pro",
        window: Some(1_048_576),
        tokens: 21_000,
        script: &[
            (2, Prompt),
            (14, Stream(700)),
            (
                30,
                Finish("The notes are in RELEASE.md, with 14 changes under three headings."),
            ),
            (40, Leave(Exit::Clean)),
        ],
        ..USUAL
    },
    Role {
        agent: "opencode",
        repository: "mobile",
        branch: "feat/offline",
        title: "Offline queue",
        prompt: "Keep orders that are placed offline, and send them when the network is back.",
        model: "gpt-5.5",
        window: Some(200_000),
        tokens: 53_000,
        tasks: &[
            "Sketch the queue",
            "Store the queue on disk",
            "Send it on reconnecting",
            "Test with no network",
        ],
        tasks_done: 1,
        files: &[("lib/orders/queue.dart", 62, 0)],
        script: &[
            (0, Prompt),
            (1, Stream(900)),
            (12, Fail),
            (30, Prompt),
            (34, Stream(2000)),
            (46, TaskDone),
        ],
        ..USUAL
    },
];

pub struct Limit {
    pub agent: &'static str,
    pub window_minutes: u64,
    pub used_percent: f64,
    pub hours_left: i64,
}

pub const LIMITS: [Limit; 3] = [
    Limit {
        agent: "claude",
        window_minutes: 300,
        used_percent: 58.0,
        hours_left: 2,
    },
    Limit {
        agent: "claude",
        window_minutes: 10_080,
        used_percent: 31.0,
        hours_left: 70,
    },
    Limit {
        agent: "codex",
        window_minutes: 300,
        used_percent: 17.0,
        hours_left: 4,
    },
];
