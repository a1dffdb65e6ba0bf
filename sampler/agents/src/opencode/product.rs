//! What differs between opencode and a fork of it.

use std::ops::Range;

use pitlane_core::agent::Role;
use pitlane_core::process::Invocation;
use pitlane_core::text::last_part;

const NOT_SESSIONS: &[&str] = &[
    "agent",
    "auth",
    "completion",
    "console",
    "db",
    "debug",
    "export",
    "generate",
    "github",
    "import",
    "mcp",
    "models",
    "plug",
    "plugin",
    "pr",
    "providers",
    "session",
    "stats",
    "uninstall",
    "upgrade",
    "x",
    "--help",
    "--version",
    "-h",
    "-v",
];

pub struct Product {
    /// Its agent's id, which its program, its folders, its database and its settings are named
    /// after.
    pub name: &'static str,
    pub package: &'static str,
    /// Its further subcommands that start no session.
    pub not_sessions: &'static [&'static str],
    pub database_variable: &'static str,
    pub config_variable: &'static str,
    /// Nothing but the first number of its version tells whose an exported session is.
    pub major_versions: Range<u32>,
    /// The sources of `plugin.js` and `answers.js`, each with `AGENT` set before it.
    pub plugin: &'static str,
    pub answers: &'static str,
}

impl Product {
    pub fn role(&self, command: &Invocation) -> Option<Role> {
        let command = command.after(&["--mdns", "--print-logs", "--pure"]);
        // npm's launcher runs a copy with a dot before its name.
        let undotted = Invocation {
            path: last_part(command.path).trim_start_matches('.'),
            ..command
        };
        let is_it = command.runs(self.name, self.package) || undotted.runs(self.name, self.package);
        if !is_it || command.has_any(NOT_SESSIONS) || command.has_any(self.not_sessions) {
            None
        } else if command.has_any(&["serve", "web", "acp"]) {
            Some(Role::Server)
        } else if command.has_any(&["attach", "--attach"]) {
            Some(Role::Viewer)
        } else {
            Some(Role::Session)
        }
    }
}
