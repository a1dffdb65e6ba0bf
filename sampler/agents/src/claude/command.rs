//! What each command line of Claude Code is for.

use pitlane_core::agent::Role;
use pitlane_core::process::Invocation;

const NOT_SESSIONS: &[&str] = &[
    "accept-program",
    "agents",
    "auth",
    "auto-mode",
    "bridge",
    "config",
    "daemon",
    "doctor",
    "gateway",
    "import",
    "install",
    "kill",
    "logs",
    "mcp",
    "migrate-installer",
    "plugin",
    "plugins",
    "purge",
    "rc",
    "remote-control",
    "respawn",
    "rm",
    "setup-token",
    "stop",
    "ultrareview",
    "update",
    "upgrade",
    "--background",
    "--bg",
    "--chrome-native-host",
    "--claude-in-chrome-mcp",
    "--cloud",
    "--desktop",
    "--help",
    "--ripgrep",
    "--version",
    "-h",
    "-v",
];
/// The name that a process takes which waits to be given a background session, and keeps
/// afterwards.
const SPARE: &str = "claude bg-spare";

pub fn role(command: &Invocation) -> Option<Role> {
    let command = &command.after(&["--dangerously-skip-permissions", "--verbose"]);
    // On Windows the desktop app has the same name.
    let is_desktop_app = ["AnthropicClaude", "WindowsApps"]
        .iter()
        .any(|folder| command.path.contains(folder));
    if command.path == SPARE {
        Some(Role::Standby)
    } else if is_desktop_app || !is_claude(command) || command.has_any(NOT_SESSIONS) {
        None
    } else if command.has_any(&["--agent-id"]) {
        Some(Role::Helper)
    } else if command.has_any(&["attach"]) {
        Some(Role::Viewer)
    } else {
        Some(Role::Session)
    }
}

/// The native installer names each program by its version, and a teammate is started by that name.
fn is_claude(command: &Invocation) -> bool {
    command.runs("claude", "claude-code") || command.path.contains("/claude/versions/")
}

/// Whether its start can be slow with no dialog up.
pub fn makes_a_worktree(command: &Invocation) -> bool {
    command.has_any(&["-w", "--worktree"])
}
