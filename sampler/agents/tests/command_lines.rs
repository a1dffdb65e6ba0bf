//! What each of the agents' command lines is for, from their own `--help`.

use pitlane_agents::all;
use pitlane_core::agent::Role;
use pitlane_core::process::Invocation;

fn role_of(line: &str) -> Option<Role> {
    let words: Vec<String> = line.split(' ').map(String::from).collect();
    all::descriptions().find_map(|agent| (agent.role)(&Invocation::of(&words)))
}

#[test]
fn no_subcommand_is_a_session() {
    let subcommands = [
        (
            "claude",
            "accept-program agents auth auto-mode doctor gateway import install kill logs mcp \
             plugin plugins purge remote-control respawn rm setup-token stop ultrareview update \
             upgrade",
        ),
        (
            "codex",
            "agents app-server archive completion debug delete doctor exec-server features help \
             login logout mcp migrate-nfs-db migrate-rollouts plugin queue remote-control \
             sandbox unarchive update",
        ),
        (
            "gemini",
            "extension extensions gemma hook hooks mcp models skill skills --list-sessions \
             --list-models",
        ),
        (
            "pi",
            "auth config install list mcp remove uninstall update --export --list-models",
        ),
        (
            "opencode",
            "agent auth completion db debug export github import mcp models plug plugin pr \
             providers session stats uninstall upgrade",
        ),
        (
            "copilot",
            "completion config help init login mcp plugin sessions update version deploy svc",
        ),
        (
            "qwen",
            "auth channel extensions hooks mcp serve sessions update",
        ),
        (
            "kilo",
            "auth cloud config daemon db export mcp models remote session stats upgrade",
        ),
        (
            "cline",
            "auth config doctor history hub kanban mcp schedule update --cline-hub-daemon",
        ),
    ];
    for (program, words) in subcommands {
        assert_eq!(role_of(program), Some(Role::Session));
        for word in words.split(' ').chain(["--help", "--version"]) {
            for line in [
                format!("{program} {word} x"),
                format!("{program} --flag value {word}"),
            ] {
                assert_eq!(role_of(&line), None, "{line}");
            }
        }
    }
}

#[test]
fn the_other_command_lines_have_their_roles() {
    let roles = [
        ("claude --name doctor", Role::Session),
        ("claude -p -- --help", Role::Session),
        ("claude --remote-control", Role::Session),
        ("claude attach 12921b24", Role::Viewer),
        ("/bin/claude.exe --agent-id reader@crew", Role::Helper),
        (
            "/me/.local/share/claude/versions/2.1.358 --agent-id reader@crew",
            Role::Helper,
        ),
        ("codex -p debug", Role::Session),
        ("codex exec review", Role::Session),
        ("codex fork --last", Role::Session),
        ("node /bin/gemini -p mcp", Role::Session),
        ("/pnpm/opencode-ai/bin/opencode.exe", Role::Session),
        ("opencode run hello", Role::Session),
        (
            "opencode run --attach http://localhost:4096 hello",
            Role::Viewer,
        ),
        ("opencode attach http://localhost:4096", Role::Viewer),
        ("opencode serve", Role::Server),
        ("kilo serve", Role::Server),
        ("/npm/@kilocode/cli/bin/.kilo run hello", Role::Session),
        ("copilot -p update", Role::Session),
        (
            "node --expose-gc /npm/@qwen-code/qwen-code/cli.js -y",
            Role::Session,
        ),
        ("cline -i --id 1_a", Role::Session),
        ("/bin/python3.12 /bin/vibe-app-server", Role::Session),
        ("opencode --print-logs --pure serve", Role::Server),
        ("opencode --port 4096 web", Role::Server),
    ];
    for (line, role) in roles {
        assert_eq!(role_of(line), Some(role), "{line}");
    }
}
