//! The made-up sessions of `pitlane demo`. Every state shows within one lap.

use pitlane_shared::Exit;

use self::Act::{
    Allow, Ask, Compact, Delegate, Fail, Finish, Hang, Leave, Prompt, Recall, Stream, Tool,
    ToolDone,
};

#[derive(Clone, Copy)]
pub enum Act {
    Prompt,
    /// Bytes a second.
    Stream(u64),
    Tool(&'static str, &'static str),
    ToolDone,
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
    pub project: &'static str,
    pub branch: &'static str,
    pub title: &'static str,
    pub model: &'static str,
    pub window: Option<u64>,
    pub tokens: u64,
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

pub const CAST: &[Role] = &[
    Role {
        agent: "claude",
        project: "billing-api",
        branch: "fix/refunds",
        title: "Refund partial payments",
        model: "claude-opus-5-6",
        window: Some(1_000_000),
        tokens: 455_000,
        script: &[
            (0, Prompt),
            (1, Stream(1500)),
            (3, Tool("Bash", "cargo sqlx migrate run")),
            (3, Ask),
            (22, Allow),
            (27, ToolDone),
            (28, Stream(2500)),
            (
                34,
                Finish("Partial refunds now work. The migration ran, and all 212 tests pass."),
            ),
        ],
    },
    Role {
        agent: "claude",
        project: "web-app",
        branch: "main",
        title: "Move checkout to the new router",
        model: "claude-sonnet-4-5",
        window: Some(200_000),
        tokens: 118_000,
        script: &[
            (0, Prompt),
            (1, Delegate("Find the old routes")),
            (2, Delegate("Review the tests")),
            (3, Tool("Edit", "src/routes/checkout.tsx")),
            (15, ToolDone),
            (16, Recall("Find the old routes")),
            (20, Recall("Review the tests")),
            (21, Stream(4000)),
            (30, Tool("Bash", "npm test")),
            (44, ToolDone),
            (45, Stream(1200)),
        ],
    },
    Role {
        agent: "codex",
        project: "search-index",
        branch: "perf/rerank",
        title: "Speed up the reranker",
        model: "gpt-5.5",
        window: Some(258_000),
        tokens: 219_000,
        script: &[
            (0, Prompt),
            (1, Stream(8000)),
            (18, Compact),
            (22, Stream(2000)),
            (36, Tool("exec_command", "cargo bench")),
            (50, ToolDone),
            (51, Stream(500)),
        ],
    },
    Role {
        agent: "gemini",
        project: "docs-site",
        branch: "main",
        title: "Rewrite the install guide",
        model: "gemini-2.5-pro",
        window: Some(1_048_576),
        tokens: 147_000,
        script: &[
            (0, Finish("The guide has a new section on upgrading.")),
            (5, Prompt),
            (14, Stream(700)),
            (20, Hang),
            (36, Stream(1500)),
            (
                44,
                Finish(
                    "The guide still covers version 1.\n\nShall I drop that part, or move it to an archive page?",
                ),
            ),
        ],
    },
    Role {
        agent: "pi",
        project: "infra",
        branch: "main",
        title: "Plan the database upgrade",
        model: "claude-sonnet-4-5",
        window: Some(200_000),
        tokens: 64_000,
        script: &[
            (0, Prompt),
            (1, Tool("bash", "terraform plan")),
            (38, Leave(Exit::Crashed)),
        ],
    },
    Role {
        agent: "opencode",
        project: "mobile",
        branch: "release/4.2",
        title: "Fix the launch crash",
        model: "gpt-5.5",
        window: Some(200_000),
        tokens: 53_000,
        script: &[
            (0, Prompt),
            (1, Stream(900)),
            (4, Fail),
            (30, Prompt),
            (34, Stream(2000)),
            (
                48,
                Finish("The crash came from a missing font. It is bundled now."),
            ),
        ],
    },
    Role {
        agent: "claude",
        project: "scratch",
        branch: "main",
        title: "Explain a regex",
        model: "claude-haiku-4-5",
        window: Some(200_000),
        tokens: 18_000,
        script: &[(26, Leave(Exit::Clean))],
    },
    Role {
        agent: "pi",
        project: "web-app",
        branch: "spike/<canvas>",
        title: "נסיון ראשון 🏁",
        model: "local-coder",
        window: None,
        tokens: 31_000,
        script: &[
            (40, Prompt),
            (43, Stream(300)),
            (50, Finish("The sketch draws at 60 frames a second.")),
        ],
    },
];
