//! How each CLI is pointed at the scripted API, and worked.

use pitlane_shared::Agent;
use pitlane_tests::lab::{Lab, fetched};
use serde_json::{Value, json};

const KEY: &str = "made-up-key-for-the-scripted-api";
/// Two scripts that do the same. Each agent is set up to run the first unasked, and to ask about the second.
pub const SAFE: &str = "./safe";
pub const RISKY: &str = "./risky";

pub struct Manner {
    pub command: &'static [&'static str],
    /// What the screen shows when it takes a prompt, and when it asks for approval.
    pub ready: &'static str,
    pub asking: &'static str,
    pub approve: &'static str,
    pub interrupt: &'static [&'static str],
    pub shell_tool: fn(&str) -> (&'static str, Value),
}

pub fn set_up(agent: Agent, lab: &mut Lab, url: &str, project: &str) -> Manner {
    let usual = Manner {
        command: &[],
        ready: "",
        asking: "",
        approve: "Enter",
        interrupt: &["Escape"],
        shell_tool: |command| ("bash", json!({"command": command})),
    };
    match agent {
        Agent::Claude => {
            let state = json!({"hasCompletedOnboarding": true, "theme": "dark", "projects": {project: {"hasTrustDialogAccepted": true}},
                "customApiKeyResponses": {"approved": [&KEY[KEY.len() - 20..]], "rejected": []}});
            lab.write(".claude.json", state.to_string());
            lab.write(
                ".claude/settings.json",
                json!({"permissions": {"allow": [format!("Bash({SAFE})")]}}).to_string(),
            );
            let scratch = lab.folder("tmp").display().to_string();
            let variables = [
                ("ANTHROPIC_BASE_URL", url),
                ("ANTHROPIC_API_KEY", KEY),
                ("TMPDIR", &scratch),
                ("CLAUDE_CODE_TMPDIR", &scratch),
                ("XDG_RUNTIME_DIR", &scratch),
            ];
            let off = [
                "DISABLE_AUTOUPDATER",
                "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC",
                "CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL",
            ];
            variables
                .into_iter()
                .chain(off.map(|name| (name, "1")))
                .for_each(|(name, value)| lab.set(name, value));
            let shell_tool = |command: &str| ("Bash", json!({"command": command}));
            Manner {
                command: &["claude", "--permission-mode", "default"],
                ready: "for shortcuts",
                asking: "Do you want to",
                shell_tool,
                ..usual
            }
        }
        Agent::Codex => {
            lab.set("SCRIPTED_KEY", KEY);
            lab.write(".codex/config.toml", format!(
                "model = 'scripted'\nmodel_provider = 'here'\nmodel_context_window = 200000\napproval_policy = 'on-request'\nsandbox_mode = 'workspace-write'\n\
                 check_for_update_on_startup = false\nanalytics.enabled = false\n\
                 model_providers.here = {{ name = 'here', base_url = '{url}/v1', env_key = 'SCRIPTED_KEY', wire_api = 'responses' }}\n\
                 [projects.'{project}']\ntrust_level = 'trusted'\n"
            ));
            let shell_tool = |command: &str| {
                let permissions = if command == RISKY {
                    "require_escalated"
                } else {
                    "use_default"
                };
                (
                    "exec_command",
                    json!({"cmd": command, "yield_time_ms": 30_000, "sandbox_permissions": permissions, "justification": (command == RISKY).then_some("May I?")}),
                )
            };
            Manner {
                command: &["codex"],
                ready: "scripted",
                asking: "Would you like to run",
                approve: "y",
                shell_tool,
                ..usual
            }
        }
        Agent::Gemini => {
            [("GEMINI_API_KEY", KEY), ("GOOGLE_GEMINI_BASE_URL", url)]
                .into_iter()
                .for_each(|(name, value)| lab.set(name, value));
            lab.write(
                ".gemini/trustedFolders.json",
                json!({project: "TRUST_FOLDER"}).to_string(),
            );
            let settings = json!({"security": {"auth": {"selectedType": "gemini-api-key"}}, "model": {"name": "gemini-2.5-pro"}, "general": {"enableAutoUpdate": false},
                "privacy": {"usageStatisticsEnabled": false}});
            // `tools.allowed` would deny every other command, where this leaves it to be asked about.
            let rule = format!(
                "[[rule]]\ntoolName = 'run_shell_command'\ncommandPrefix = '{SAFE}'\ndecision = 'allow'\npriority = 100\n"
            );
            lab.write(".gemini/policies/safe.toml", rule);
            lab.write(".gemini/settings.json", settings.to_string());
            let shell_tool = |command: &str| ("run_shell_command", json!({"command": command}));
            Manner {
                command: &["gemini"],
                ready: "Type your message",
                asking: "Allow once",
                shell_tool,
                ..usual
            }
        }
        Agent::Pi => {
            lab.set("PI_OFFLINE", 1);
            let provider = json!({"baseUrl": format!("{url}/v1"), "api": "openai-completions", "apiKey": KEY, "models": [{"id": "scripted", "contextWindow": 200_000}]});
            lab.write(
                ".pi/agent/models.json",
                json!({"providers": {"here": provider}}).to_string(),
            );
            lab.write(".pi/agent/settings.json", json!({"defaultProvider": "here", "defaultModel": "scripted", "backgroundNotify": {"thresholdMs": 100}}).to_string());
            // pi asks nothing by itself.
            let guard = format!(
                "export default pi => pi.on('tool_call', async (call, context) => {{ if (call.input.command == '{RISKY}') await context.ui.confirm('Really?', '') }})"
            );
            lab.write(".pi/agent/extensions/guard.js", guard);
            Manner {
                command: &["pi"],
                ready: "scripted",
                asking: "Really?",
                ..usual
            }
        }
        Agent::Opencode | Agent::Other => {
            [
                "OPENCODE_DISABLE_AUTOUPDATE",
                "OPENCODE_DISABLE_MODELS_FETCH",
            ]
            .into_iter()
            .for_each(|name| lab.set(name, 1));
            let provider = json!({"npm": "@ai-sdk/openai-compatible", "options": {"baseURL": format!("{url}/v1"), "apiKey": KEY},
                "models": {"scripted": {"limit": {"context": 200_000, "output": 8000}}}});
            let settings = json!({"model": "here/scripted", "enabled_providers": ["here"], "permission": {"bash": {"*": "ask", SAFE: "allow"}}, "provider": {"here": provider}});
            lab.write(".config/opencode/opencode.json", settings.to_string());
            // With a plugin present, it would wait for this to download.
            std::os::unix::fs::symlink(
                fetched("opencode-plugins/node_modules"),
                lab.path(".config/opencode/node_modules"),
            )
            .unwrap();
            for name in ["package.json", "package-lock.json"] {
                std::fs::copy(
                    fetched("opencode-plugins").join(name),
                    lab.path(".config/opencode").join(name),
                )
                .unwrap();
            }
            Manner {
                command: &["opencode"],
                ready: "ctrl+p",
                asking: "Permission required",
                interrupt: &["Escape", "Escape"],
                ..usual
            }
        }
    }
}
