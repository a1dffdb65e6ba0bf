//! A stand-in for any agent, which makes the posts of its hooks.

use std::path::PathBuf;

use pitlane_shared::{Request, Session, State};
use pitlane_tests::lab::Lab;
use pitlane_tests::process::Running;
use pitlane_tests::sampler::Sampler;
use serde_json::{Value, json};

use super::{THREAD, merged, wait_for_approval};

/// The shapes in which hook posts come.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Dialect {
    Claude,
    Codex,
    Gemini,
    Pi,
    Opencode,
    ShortForm,
}

/// Those that tell of each call, and name the one that they ask about.
pub const NAMING_DIALECTS: [Dialect; 4] = [
    Dialect::Claude,
    Dialect::Codex,
    Dialect::Gemini,
    Dialect::ShortForm,
];

impl Dialect {
    fn program(self) -> &'static str {
        match self {
            Self::Claude => "claude",
            Self::Codex => "codex",
            Self::Gemini => "gemini",
            Self::Pi => "pi",
            Self::Opencode => "opencode",
            Self::ShortForm => "trainer",
        }
    }

    fn shell_tool(self) -> &'static str {
        match self {
            Self::Gemini => "run_shell_command",
            Self::Pi | Self::Opencode => "bash",
            _ => "Bash",
        }
    }

    /// Its own name for one of Claude Code's events.
    fn event(self, event: &str) -> &str {
        match (self, event) {
            (Self::Gemini, "UserPromptSubmit") => "BeforeAgent",
            (Self::Gemini, "PreToolUse") => "BeforeTool",
            (Self::Gemini, "PostToolUse") => "AfterTool",
            (Self::Gemini, "Stop") => "AfterAgent",
            (Self::Opencode, "UserPromptSubmit") => "SessionSwitch",
            _ => event,
        }
    }
}

/// A stand-in in the project `app`, and the posts of its hooks. Each post returns the mascot's
/// state once the sampler has taken it in.
pub struct Hooked {
    pub dialect: Dialect,
    pub sampler: Sampler,
    pub process: Running,
    pub session_id: String,
    pub log: Option<PathBuf>,
    pub lab: Lab,
}

impl Hooked {
    pub fn start(dialect: Dialect) -> Self {
        Self::start_in(Lab::default(), dialect)
    }

    pub fn start_in(lab: Lab, dialect: Dialect) -> Self {
        // A failing test's output then says which dialect it had come to.
        println!("{dialect:?}");
        Self {
            dialect,
            process: lab.agent(dialect.program(), "app"),
            sampler: lab.serve(),
            session_id: THREAD.into(),
            log: None,
            lab,
        }
    }

    pub fn post(&self, event: &str, fields: Value) -> Value {
        let mut post = match self.dialect {
            Dialect::ShortForm => json!({"event": event}),
            dialect => json!({
                "hook_event_name": dialect.event(event),
                "agent": dialect.program(),
                "session_id": self.session_id,
                "transcript_path": self.log,
                "cwd": self.lab.path("app"),
            }),
        };
        post["pid"] = self.process.pid().into();
        self.sampler.hook(merged(post, fields))
    }

    pub fn prompt(&self) -> Value {
        self.post("UserPromptSubmit", json!({}))
    }

    /// The fields that describe a call, as far as the dialect gives them.
    pub fn call(&self, id: &str, tool: &str, input: Value) -> Value {
        let mut call = json!({"tool_name": tool, "tool_input": input});
        if self.dialect != Dialect::Gemini {
            call["tool_use_id"] = id.into();
        }
        call
    }

    pub fn command(&self, id: &str, command: &str) -> Value {
        self.call(id, self.dialect.shell_tool(), json!({"command": command}))
    }

    pub fn start_call(&self, call: &Value) -> Value {
        self.post("PreToolUse", call.clone())
    }

    pub fn end_call(&self, call: &Value) -> Value {
        self.post("PostToolUse", call.clone())
    }

    pub fn ask_about(&self, call: &Value) -> Value {
        let mut fields = call.clone();
        match self.dialect {
            Dialect::Gemini => {
                let details = json!({"type": "exec", "command": call["tool_input"]["command"]});
                let dialog = json!({"notification_type": "ToolPermission", "details": details});
                return self.post("Notification", dialog);
            }
            Dialect::Pi => return self.post("Notification", json!({})),
            Dialect::Opencode => fields["request_id"] = request_id_of(call),
            _ => fields["tool_use_id"] = Value::Null,
        }
        self.post("PermissionRequest", fields)
    }

    /// Starts a call and asks about it. opencode's plugin tells only of the asking.
    pub fn start_and_ask(&self, call: &Value) -> Value {
        if self.dialect != Dialect::Opencode {
            self.start_call(call);
        }
        self.ask_about(call)
    }

    /// The first post that follows the user's yes.
    pub fn approve(&self, call: &Value) -> Value {
        match self.dialect {
            Dialect::Opencode => self.post("Answered", json!({"request_id": request_id_of(call)})),
            Dialect::Pi => self.post("Answered", json!({})),
            _ => self.end_call(call),
        }
    }

    #[track_caller]
    pub fn wait_for_state(&self, state: State) -> Session {
        self.sampler.wait_for_state(self.process.pid(), state)
    }

    #[track_caller]
    pub fn wait_for_approval(&self, command: &str) -> Request {
        wait_for_approval(&self.sampler, self.dialect.shell_tool(), command)
    }
}

fn request_id_of(call: &Value) -> Value {
    format!("per_{}", call["tool_use_id"].as_str().unwrap()).into()
}
