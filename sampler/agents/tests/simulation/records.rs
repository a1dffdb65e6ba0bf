//! What each agent writes in its log and posts to its hooks when something happens.

use serde_json::{Value, json};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Claude,
    Codex,
    Gemini,
}

#[derive(Clone, Debug)]
pub struct Call {
    pub id: String,
    /// A shell command, or else the path of a file to edit.
    pub text: String,
    pub is_command: bool,
}

#[derive(Clone, Copy, Debug)]
pub enum Happening<'a> {
    SessionStarted,
    Prompted,
    CallBegan(&'a Call),
    Asked(&'a Call),
    CallEnded(&'a Call),
    /// The user said no to a subagent, which goes on.
    CallRefused(&'a Call),
    SubagentStarted(&'a str),
    SubagentEnded(&'a str),
    Finished,
    Interrupted,
}

/// Where something happens.
pub struct Place<'a> {
    pub session: &'a str,
    pub cwd: &'a str,
    pub subagent: Option<&'a str>,
    /// No two happenings have the same.
    pub serial: u64,
}

impl Kind {
    pub fn id(self) -> &'static str {
        match self {
            Self::Claude => "claude",
            Self::Codex => "codex",
            Self::Gemini => "gemini",
        }
    }

    /// The records that a log starts with.
    pub fn header(self, place: &Place) -> Vec<Value> {
        match (self, place.subagent) {
            (Self::Claude, _) => Vec::new(),
            (Self::Codex, None) => vec![
                json!({"type": "session_meta", "payload": {"id": place.session, "cwd": place.cwd}}),
            ],
            (Self::Codex, Some(id)) => vec![json!({
                "type": "session_meta",
                "payload": {"id": id, "parent_thread_id": place.session},
            })],
            (Self::Gemini, _) => vec![json!({"sessionId": place.session, "projectHash": "h"})],
        }
    }

    pub fn record(self, happening: Happening, place: &Place) -> Option<Value> {
        match self {
            Self::Claude => claude_record(happening, place),
            Self::Codex => codex_record(happening),
            Self::Gemini => gemini_record(happening, place),
        }
    }

    pub fn post(self, happening: Happening, place: &Place) -> Option<Value> {
        let mut post = match self {
            Self::Claude | Self::Codex => usual_post(happening)?,
            Self::Gemini => gemini_post(happening)?,
        };
        if let Some(id) = place.subagent {
            // A subagent's own prompt and stop fire no hook.
            if matches!(
                happening,
                Happening::Prompted | Happening::Finished | Happening::Interrupted
            ) {
                return None;
            }
            post["agent_id"] = id.into();
        }
        post["session_id"] = place.session.into();
        post["cwd"] = place.cwd.into();
        Some(post)
    }
}

impl Call {
    fn tool(&self) -> &'static str {
        if self.is_command { "Bash" } else { "Edit" }
    }

    fn gemini_tool(&self) -> &'static str {
        if self.is_command {
            "run_shell_command"
        } else {
            "replace"
        }
    }

    fn arguments(&self) -> Value {
        if self.is_command {
            json!({"command": self.text})
        } else {
            json!({"file_path": self.text})
        }
    }
}

fn claude_record(happening: Happening, place: &Place) -> Option<Value> {
    let user = |content: Value| json!({"type": "user", "message": {"content": content}});
    let reply = |block: Value, stop_reason: &str| {
        json!({
            "type": "assistant",
            "message": {"content": [block], "stop_reason": stop_reason},
        })
    };
    let result = |id: &str| user(json!([{"type": "tool_result", "tool_use_id": id}]));
    let mut record = match happening {
        Happening::SessionStarted | Happening::Asked(_) => return None,
        Happening::Prompted => user("go".into()),
        Happening::CallBegan(call) => reply(
            json!({
                "type": "tool_use",
                "id": call.id,
                "name": call.tool(),
                "input": call.arguments(),
            }),
            "tool_use",
        ),
        Happening::CallEnded(call) | Happening::CallRefused(call) => result(&call.id),
        Happening::SubagentStarted(id) => reply(
            json!({"type": "tool_use", "id": id, "name": "Agent"}),
            "tool_use",
        ),
        Happening::SubagentEnded(id) => result(id),
        Happening::Finished => reply(json!({"type": "text"}), "end_turn"),
        Happening::Interrupted => user("[Request interrupted by user]".into()),
    };
    record["sessionId"] = place.session.into();
    record["cwd"] = place.cwd.into();
    if let Some(id) = place.subagent {
        record["isSidechain"] = true.into();
        record["agentId"] = id.into();
    }
    Some(record)
}

fn codex_record(happening: Happening) -> Option<Value> {
    let event = |payload: Value| json!({"type": "event_msg", "payload": payload});
    let item = |payload: Value| json!({"type": "response_item", "payload": payload});
    let subagent = |id: &str, kind: &str| {
        event(json!({
            "type": "item_completed",
            "item": {"type": "SubAgentActivity", "agent_thread_id": id, "kind": kind},
        }))
    };
    Some(match happening {
        Happening::SessionStarted | Happening::Asked(_) => return None,
        Happening::Prompted => event(json!({"type": "task_started"})),
        Happening::CallBegan(call) => item(json!({
            "type": "function_call",
            "call_id": call.id,
            "name": "exec_command",
            "arguments": call.arguments().to_string(),
        })),
        Happening::CallEnded(call) | Happening::CallRefused(call) => {
            item(json!({"type": "function_call_output", "call_id": call.id}))
        }
        Happening::SubagentStarted(id) => subagent(id, "started"),
        Happening::SubagentEnded(id) => subagent(id, "completed"),
        Happening::Finished => event(json!({"type": "task_complete"})),
        Happening::Interrupted => event(json!({"type": "turn_aborted"})),
    })
}

/// A call is `scheduled` both while it waits and while it runs.
fn gemini_record(happening: Happening, place: &Place) -> Option<Value> {
    let message = |kind: &str, content: &str| {
        json!({
            "id": place.serial.to_string(),
            "type": kind,
            "content": content,
        })
    };
    let with_call = |call: &Call, status: &str| {
        let mut reply = message("gemini", "");
        reply["toolCalls"] = json!([{
            "id": call.id,
            "name": call.gemini_tool(),
            "args": call.arguments(),
            "status": status,
        }]);
        reply
    };
    Some(match happening {
        Happening::Prompted => message("user", "go"),
        Happening::CallBegan(call) => with_call(call, "scheduled"),
        Happening::CallEnded(call) => with_call(call, "success"),
        Happening::Finished => message("gemini", "Done."),
        Happening::Interrupted => message("info", "Request cancelled."),
        _ => return None,
    })
}

fn usual_post(happening: Happening) -> Option<Value> {
    let event = |name: &str| json!({"hook_event_name": name});
    let about = |name: &str, call: &Call, id: Option<&str>| {
        json!({
            "hook_event_name": name,
            "tool_name": call.tool(),
            "tool_input": call.arguments(),
            "tool_use_id": id,
        })
    };
    Some(match happening {
        Happening::SessionStarted => event("SessionStart"),
        Happening::Prompted => event("UserPromptSubmit"),
        Happening::CallBegan(call) => about("PreToolUse", call, Some(&call.id)),
        Happening::Asked(call) => about("PermissionRequest", call, None),
        Happening::CallEnded(call) => about("PostToolUse", call, Some(&call.id)),
        Happening::CallRefused(_) => return None,
        Happening::SubagentStarted(id) => {
            json!({"hook_event_name": "SubagentStart", "agent_id": id})
        }
        Happening::SubagentEnded(id) => json!({"hook_event_name": "SubagentStop", "agent_id": id}),
        Happening::Finished => event("Stop"),
        Happening::Interrupted => event("Interrupt"),
    })
}

fn gemini_post(happening: Happening) -> Option<Value> {
    let event = |name: &str| json!({"hook_event_name": name});
    let about = |name: &str, call: &Call| {
        json!({
            "hook_event_name": name,
            "tool_name": call.gemini_tool(),
            "tool_input": call.arguments(),
        })
    };
    Some(match happening {
        Happening::SessionStarted => event("SessionStart"),
        Happening::Prompted => event("BeforeAgent"),
        Happening::CallBegan(call) => about("BeforeTool", call),
        Happening::Asked(call) => {
            let details = if call.is_command {
                json!({"type": "exec", "command": call.text})
            } else {
                json!({"type": "edit", "filePath": call.text})
            };
            json!({
                "hook_event_name": "Notification",
                "notification_type": "ToolPermission",
                "details": details,
            })
        }
        Happening::CallEnded(call) => about("AfterTool", call),
        Happening::Finished => event("AfterAgent"),
        _ => return None,
    })
}
