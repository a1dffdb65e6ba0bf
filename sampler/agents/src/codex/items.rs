//! The items of a rollout that tell of tool calls and subagents.

use pitlane_core::event::{Event, Sink, ToolKind};

use super::tools;
use crate::kit::events::start_subagent;
use crate::kit::{calls, jsonc};
use crate::log::json::{Json, Object};

pub fn read_subagent_activity(item: &Object, out: &mut dyn Sink) {
    let id = item.text("agent_thread_id");
    if matches!(item.text("kind").as_ref(), "started" | "interacted") {
        start_subagent(&id, &item.text("agent_path"), out);
    } else {
        out.push(Event::TaskEnded { id: &id });
    }
}

/// Reads a call of a tool that manages subagents, which lists the state of each.
pub fn read_subagent_states(call: &Object, out: &mut dyn Sink) {
    let is_closing = call.text("tool") == "close_agent";
    let receivers: Vec<Object> = call
        .get("receiver_agents")
        .items()
        .map(Json::object)
        .collect();
    for (id, state) in call.object("agents_states").members() {
        let is_running = matches!(state.text().as_deref(), Some("pending_init" | "running"));
        if is_running && !is_closing {
            let receiver = receivers.iter().find(|agent| agent.text("thread_id") == id);
            let nickname = receiver.map(|agent| agent.text("agent_nickname"));
            start_subagent(&id, &nickname.unwrap_or_default(), out);
        } else {
            out.push(Event::TaskEnded { id: &id });
        }
    }
}

pub fn read_item(item: &Object, out: &mut dyn Sink) {
    match item.text("type").as_ref() {
        "function_call" | "custom_tool_call" | "local_shell_call" => start_call(item, out),
        "function_call_output" | "custom_tool_call_output" => out.push(Event::ToolEnded {
            id: &item.text("call_id"),
            failed: false,
        }),
        _ => {}
    }
}

fn start_call(call: &Object, out: &mut dyn Sink) {
    let name = call.get("name").text().unwrap_or("shell".into());
    let arguments_json = call.text("arguments");
    let arguments = Object::parse(&arguments_json).unwrap_or_else(|_| call.object("action"));
    let id = call.text("call_id");
    let script = call.text("input");
    if !script.is_empty() {
        return start_script(&id, &name, &script, out);
    }
    calls::start(&id, &name, tools::kind(&name), &arguments, out);
}

/// A call whose input is a patch, or in code mode a script that calls the real tools.
fn start_script(id: &str, name: &str, script: &str, out: &mut dyn Sink) {
    let (name, summary, kind) = match (command_in_script(script), calls::patched_files(script)) {
        (Some(command), _) => (name, Some(command), ToolKind::Command),
        (None, Some(files)) => ("apply_patch", Some(files), ToolKind::Plain),
        (None, None) => (name, None, ToolKind::Plain),
    };
    out.push(Event::ToolStarted {
        id,
        name,
        summary: summary.as_deref(),
        kind,
    });
    if let Some(plan) = plan_in_script(script)
        && let Ok(arguments) = Object::parse(&plan)
    {
        calls::read_todos(&arguments, out);
    }
}

/// The argument of its last `update_plan`, as JSON, if that is written out in full.
fn plan_in_script(script: &str) -> Option<String> {
    const MAX_TRIES: usize = 16;
    let (_, rest) = script.rsplit_once("update_plan(")?;
    // A step's own text can hold a bracket.
    let brackets = rest
        .match_indices(')')
        .map(|(end, _)| rest[..end].trim_end());
    let candidates = brackets.filter(|argument| argument.ends_with('}'));
    candidates.take(MAX_TRIES).find_map(jsonc::without_comments)
}

/// In code mode a command is a string inside a script.
pub fn command_in_script(script: &str) -> Option<String> {
    let (_, after_key) = script
        .split_once("cmd\":")
        .or_else(|| script.split_once("cmd:"))?;
    let mut values = serde_json::Deserializer::from_str(after_key).into_iter();
    values.next()?.ok()
}
