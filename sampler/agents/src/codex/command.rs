//! Which command lines are Codex sessions.

use pitlane_core::process::Invocation;
use pitlane_core::text::last_part;

const NOT_SESSIONS: &[&str] = &[
    "a",
    "agents",
    "app",
    "app-server",
    "apply",
    "archive",
    "cloud",
    "completion",
    "debug",
    "delete",
    "doctor",
    "exec-server",
    "execpolicy",
    "features",
    "help",
    "login",
    "logout",
    "mcp",
    "mcp-server",
    "migrate-nfs-db",
    "migrate-rollouts",
    "plugin",
    "queue",
    "remote-control",
    "responses-api-proxy",
    "sandbox",
    "stdio-to-uds",
    "unarchive",
    "update",
    "--cloud",
    "--codex-run-as-apply-patch",
    "--help",
    "--version",
    "-V",
    "-h",
];
const SWITCHES: &[&str] = &[
    "--dangerously-bypass-approvals-and-sandbox",
    "--no-daemon",
    "--oss",
    "--search",
    "--yolo",
];
/// Versions of 2025 named the program after its platform.
const OLD_NAME_STARTS: [&str; 2] = ["codex-x86_64-", "codex-aarch64-"];

pub fn is_session(command: &Invocation) -> bool {
    let command = command.after(SWITCHES);
    let has_old_name = OLD_NAME_STARTS
        .iter()
        .any(|start| last_part(command.path).starts_with(start));
    let is_daemon = command.arguments.iter().any(|word| word == "app-server");
    let is_helper = is_daemon || command.has_any(NOT_SESSIONS);
    (command.runs("codex", "codex") || has_old_name) && !is_helper
}
