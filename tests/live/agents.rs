//! How each CLI is pointed at the scripted API, and worked.

use pitlane_shared::Session;
use pitlane_tests::lab::{Lab, fetched};
use serde_json::{Value, json};

const KEY: &str = "made-up-key-for-the-scripted-api";
/// Two scripts that do the same. Each agent is set up to run the first unasked, and to ask about
/// the second.
pub const SAFE: &str = "./safe";
pub const RISKY: &str = "./risky";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Agent {
    Claude,
    Codex,
    Gemini,
    Pi,
    Opencode,
    Copilot,
    Qwen,
    Kilo,
    Cline,
    Vibe,
}

impl Agent {
    pub fn id(self) -> String {
        format!("{self:?}").to_lowercase()
    }

    pub fn is_agent_of(self, session: &Session) -> bool {
        session.agent_id == self.id()
    }
}

/// How to work an agent's terminal, and how its model runs a command.
pub struct Manner {
    pub command: &'static [&'static str],
    /// What the screen shows when it takes a prompt, and when it asks for approval.
    pub ready: &'static str,
    pub asking: &'static str,
    pub approve: &'static str,
    pub interrupt: &'static [&'static str],
    pub shell_tool: fn(&str) -> (&'static str, Value),
}

const USUAL: Manner = Manner {
    command: &[],
    ready: "",
    asking: "",
    approve: "Enter",
    interrupt: &["Escape"],
    shell_tool: |command| ("bash", json!({"command": command})),
};

/// `project` is the folder that it is to trust.
pub fn set_up(agent: Agent, lab: &mut Lab, url: &str, project: &str) -> Manner {
    let v1 = format!("{url}/v1");
    match agent {
        Agent::Claude => claude(lab, url, project),
        Agent::Codex => codex(lab, url, project),
        Agent::Gemini => gemini(lab, url, project),
        Agent::Pi => pi(lab, url),
        Agent::Opencode => opencode_or_fork(&["opencode"], lab, &v1),
        Agent::Copilot => copilot(lab, &v1, project),
        Agent::Qwen => qwen(lab, &v1),
        Agent::Kilo => opencode_or_fork(&["kilo"], lab, &v1),
        Agent::Cline => cline(lab, &v1),
        Agent::Vibe => vibe(lab, &v1),
    }
}

fn claude(lab: &mut Lab, url: &str, project: &str) -> Manner {
    let state = json!({
        "hasCompletedOnboarding": true,
        "theme": "dark",
        "projects": {project: {"hasTrustDialogAccepted": true}},
        "customApiKeyResponses": {"approved": [&KEY[KEY.len() - 20..]], "rejected": []},
    });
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
    for (name, value) in variables {
        lab.set(name, value);
    }
    for name in off {
        lab.set(name, 1);
    }
    let shell_tool = |command: &str| ("Bash", json!({"command": command}));
    Manner {
        command: &["claude", "--permission-mode", "default"],
        ready: "for shortcuts",
        asking: "Do you want to",
        shell_tool,
        ..USUAL
    }
}

fn codex(lab: &mut Lab, url: &str, project: &str) -> Manner {
    lab.set("SCRIPTED_KEY", KEY);
    let settings = format!(
        "model = 'scripted'\n\
         model_provider = 'here'\n\
         model_context_window = 200000\n\
         approval_policy = 'on-request'\n\
         sandbox_mode = 'workspace-write'\n\
         check_for_update_on_startup = false\n\
         analytics.enabled = false\n\
         model_providers.here = {{ name = 'here', base_url = '{url}/v1', \
             env_key = 'SCRIPTED_KEY', wire_api = 'responses' }}\n\
         [projects.'{project}']\n\
         trust_level = 'trusted'\n"
    );
    lab.write(".codex/config.toml", settings);
    let shell_tool = |command: &str| {
        let permissions = if command == RISKY {
            "require_escalated"
        } else {
            "use_default"
        };
        (
            "exec_command",
            json!({
                "cmd": command,
                "yield_time_ms": 30_000,
                "sandbox_permissions": permissions,
                "justification": (command == RISKY).then_some("May I?"),
            }),
        )
    };
    Manner {
        command: &["codex"],
        ready: "scripted",
        asking: "Would you like to run",
        approve: "y",
        shell_tool,
        ..USUAL
    }
}

fn gemini(lab: &mut Lab, url: &str, project: &str) -> Manner {
    lab.set("GEMINI_API_KEY", KEY);
    lab.set("GOOGLE_GEMINI_BASE_URL", url);
    lab.write(
        ".gemini/trustedFolders.json",
        json!({project: "TRUST_FOLDER"}).to_string(),
    );
    let settings = json!({
        "security": {"auth": {"selectedType": "gemini-api-key"}},
        "model": {"name": "gemini-2.5-pro"},
        "general": {"enableAutoUpdate": false},
        "privacy": {"usageStatisticsEnabled": false},
    });
    // `tools.allowed` would deny every other command, where this leaves it to be asked about.
    let rule = format!(
        "[[rule]]\ntoolName = 'run_shell_command'\ncommandPrefix = '{SAFE}'\ndecision = 'allow'\n\
         priority = 100\n"
    );
    lab.write(".gemini/policies/safe.toml", rule);
    lab.write(".gemini/settings.json", settings.to_string());
    let shell_tool = |command: &str| ("run_shell_command", json!({"command": command}));
    Manner {
        command: &["gemini"],
        ready: "Type your message",
        asking: "Allow once",
        shell_tool,
        ..USUAL
    }
}

fn pi(lab: &mut Lab, url: &str) -> Manner {
    lab.set("PI_OFFLINE", 1);
    let provider = json!({
        "baseUrl": format!("{url}/v1"),
        "api": "openai-completions",
        "apiKey": KEY,
        "models": [{"id": "scripted", "contextWindow": 200_000}],
    });
    lab.write(
        ".pi/agent/models.json",
        json!({"providers": {"here": provider}}).to_string(),
    );
    lab.write(
        ".pi/agent/settings.json",
        json!({
            "defaultProvider": "here",
            "defaultModel": "scripted",
            "backgroundNotify": {"thresholdMs": 100},
        })
        .to_string(),
    );
    // pi asks nothing by itself.
    let guard = format!(
        "export default pi => pi.on('tool_call', async (call, context) => \
         {{ if (call.input.command == '{RISKY}') await context.ui.confirm('Really?', '') }})"
    );
    lab.write(".pi/agent/extensions/guard.js", guard);
    Manner {
        command: &["pi"],
        ready: "scripted",
        asking: "Really?",
        ..USUAL
    }
}

fn opencode_or_fork(command: &'static [&'static str], lab: &mut Lab, url: &str) -> Manner {
    let name = command[0];
    for feature in ["AUTOUPDATE", "MODELS_FETCH"] {
        lab.set(&format!("{}_DISABLE_{feature}", name.to_uppercase()), 1);
    }
    let provider = json!({
        "npm": "@ai-sdk/openai-compatible",
        "options": {"baseURL": url, "apiKey": KEY},
        "models": {"scripted": {"limit": {"context": 200_000, "output": 8000}}},
    });
    let settings = json!({
        "model": "here/scripted",
        "enabled_providers": ["here"],
        "permission": {"bash": {"*": "ask", SAFE: "allow"}},
        "provider": {"here": provider},
    });
    let folder = lab.path(".config").join(name);
    lab.write(folder.join(format!("{name}.json")), settings.to_string());
    // With a plugin present, it would wait for this to download.
    let packages = fetched(&format!("{name}-plugins"));
    std::os::unix::fs::symlink(packages.join("node_modules"), folder.join("node_modules")).unwrap();
    for file in ["package.json", "package-lock.json"] {
        std::fs::copy(packages.join(file), folder.join(file)).unwrap();
    }
    Manner {
        command,
        ready: "ctrl+p",
        asking: "Permission required",
        interrupt: &["Escape", "Escape"],
        ..USUAL
    }
}

fn copilot(lab: &mut Lab, url: &str, project: &str) -> Manner {
    lab.write(
        ".copilot/config.json",
        json!({"trustedFolders": [project]}).to_string(),
    );
    lab.set("COPILOT_OFFLINE", true);
    lab.set("COPILOT_PROVIDER_BASE_URL", url);
    lab.set("COPILOT_PROVIDER_MAX_PROMPT_TOKENS", 200_000);
    lab.set("COPILOT_MODEL", "scripted");
    Manner {
        command: &["copilot", "--allow-tool", "shell(./safe)"],
        ready: "scripted",
        asking: "Do you want to",
        interrupt: &["C-c"],
        shell_tool: |command| ("bash", json!({"command": command, "description": "Run it"})),
        ..USUAL
    }
}

fn qwen(lab: &mut Lab, url: &str) -> Manner {
    let settings = json!({
        "security": {"auth": {"selectedType": "openai"}},
        "tools": {"approvalMode": "default"},
        "permissions": {"allow": [format!("Bash({SAFE})")]},
        "general": {"enableAutoUpdate": false},
        "privacy": {"usageStatisticsEnabled": false},
    });
    lab.write(".qwen/settings.json", settings.to_string());
    lab.set("OPENAI_API_KEY", KEY);
    lab.set("OPENAI_BASE_URL", url);
    lab.set("OPENAI_MODEL", "qwen3-coder-plus");
    Manner {
        command: &["qwen"],
        ready: "Type your message",
        asking: "allow once",
        shell_tool: |command| {
            (
                "run_shell_command",
                json!({"command": command, "is_background": false}),
            )
        },
        ..USUAL
    }
}

fn cline(lab: &mut Lab, url: &str) -> Manner {
    lab.set("CLINE_NO_AUTO_UPDATE", 1);
    let sign_in = [
        "auth",
        "-p",
        "openai-compatible",
        "-k",
        KEY,
        "-m",
        "scripted",
        "-b",
        url,
    ];
    lab.run(lab.command("cline").args(sign_in)).succeeded();
    Manner {
        command: &["cline", "-i", "--auto-approve", "false"],
        ready: "Auto-approve all",
        asking: "pprove tool",
        approve: "y",
        shell_tool: |command| ("run_commands", json!({"commands": [command]})),
        ..USUAL
    }
}

fn vibe(lab: &mut Lab, url: &str) -> Manner {
    lab.set("SCRIPTED_KEY", KEY);
    let settings = format!(
        "active_model = 'scripted'\n\
         enable_telemetry = false\n\
         enable_update_checks = false\n\
         enable_auto_update = false\n\
         [tools.bash]\n\
         allowlist = ['{SAFE}']\n\
         [[providers]]\n\
         name = 'here'\n\
         api_base = '{url}'\n\
         api_key_env_var = 'SCRIPTED_KEY'\n\
         [[models]]\n\
         name = 'scripted'\n\
         provider = 'here'\n\
         alias = 'scripted'\n"
    );
    lab.write(".vibe/config.toml", settings);
    Manner {
        command: &["vibe", "--trust"],
        ready: "200k",
        asking: "Allow once",
        ..USUAL
    }
}
