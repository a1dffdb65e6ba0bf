//! Kilo CLI, as observed on 7.7.7. It is a fork of opencode, with the same store and plugins.

use pitlane_core::agent::{AnsweringLimits, Description};
use pitlane_shared::Livery;

use crate::agent::KnownAgent;
use crate::opencode::Product;
use crate::opencode::folders::{CACHE, CONFIG, DATA};

pub static AGENT: KnownAgent = KnownAgent {
    description: &DESCRIPTION,
    source: &KILO,
    archive: &KILO,
    hooks: &KILO,
    answering: Some(&KILO),
};

static KILO: Product = Product {
    name: "kilo",
    package: "@kilocode",
    not_sessions: &[
        "cloud",
        "config",
        "daemon",
        "help",
        "profile",
        "remote",
        "roll-call",
        "worktree",
    ],
    database_variable: "KILO_DB",
    config_variable: "KILO_CONFIG",
    major_versions: 7..u32::MAX,
    plugin: concat!(
        "const AGENT = \"kilo\";\n",
        include_str!("../opencode/plugin.js")
    ),
    answers: concat!(
        "const AGENT = \"kilo\";\n",
        include_str!("../opencode/answers.js")
    ),
};

static DESCRIPTION: Description = Description {
    id: "kilo",
    title: "Kilo",
    livery: Livery::new(0xd9b38c, 0x8f6a43, 0b0000_0000_0010_1010),
    tested_version: "7.7.7",
    role: |command| KILO.role(command),
    resume: Some("kilo --session"),
    home_variable: Some(DATA.variable),
    home: |user_home, variables| Some(DATA.path(&KILO, user_home, variables)),
    watched: &[("", 0)],
    variables: &[
        DATA.variable,
        CONFIG.variable,
        CACHE.variable,
        KILO.database_variable,
        KILO.config_variable,
    ],
    next_turn_ms: 300,
    interrupts_as_it_leaves: true,
    answering: Some(AnsweringLimits {
        without_line: "This session has not loaded Pitlane's plugin for answers, or has had no \
            turn since. It loads at Kilo's next start.",
        without_offer: "Kilo takes this only in its terminal.",
    }),
    ..Description::PLAIN
};
