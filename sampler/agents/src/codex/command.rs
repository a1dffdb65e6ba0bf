//! Which command lines are Codex sessions.

use pitlane_core::process::Invocation;
use pitlane_core::text::last_part;

const NOT_SESSIONS: &[&str] = &[
    "a",
    "app",
    "app-server",
    "apply",
    "cloud",
    "completion",
    "debug",
    "doctor",
    "exec-server",
    "features",
    "help",
    "login",
    "logout",
    "mcp",
    "mcp-server",
    "plugin",
    "responses-api-proxy",
    "sandbox",
    "stdio-to-uds",
    "update",
    "--codex-run-as-apply-patch",
    "--help",
    "--version",
    "-V",
    "-h",
];
/// Versions of 2025 named the program after its platform.
const OLD_NAME_STARTS: [&str; 2] = ["codex-x86_64-", "codex-aarch64-"];

pub fn is_session(command: &Invocation) -> bool {
    let has_old_name = OLD_NAME_STARTS
        .iter()
        .any(|start| last_part(command.path).starts_with(start));
    let is_daemon = command.arguments.iter().any(|word| word == "app-server");
    let is_helper = is_daemon || command.starts_with_any(NOT_SESSIONS);
    (command.runs("codex", "codex") || has_old_name) && !is_helper
}
