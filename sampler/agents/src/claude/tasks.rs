//! The tool calls in a transcript, and the background tasks that they start and end.

use pitlane_core::event::{Event, Sink, TaskKind};
use pitlane_core::todos::TodoChange;

use super::tools;
use crate::agent::StandIn;
use crate::kit::calls;
use crate::log::json::Object;

const TASK_NOTIFICATION: &str = "<task-notification>";

pub fn start_call(block: &Object, out: &mut dyn Sink) {
    let name = block.text("name");
    let input = block.object("input");
    if matches!(name.as_ref(), "TaskStop" | "KillShell" | "KillBash") {
        let task_id = input.get("task_id").text();
        let id = task_id.unwrap_or_else(|| input.text("shell_id"));
        out.push(Event::TaskEnded { id: &id });
    }
    calls::start(&block.text("id"), &name, tools::kind(&name), &input, out);
}

/// Ends a tool call, and starts the background task that it left running, if any.
pub fn end_call(record: &Object, block: &Object, out: &mut dyn Sink) {
    let id = block.text("tool_use_id");
    out.push(Event::ToolEnded {
        id: &id,
        failed: block.is_true("is_error"),
    });
    let result = record.object("toolUseResult");
    read_todo_change(&result, out);
    if let Some(alias) = result.get("backgroundTaskId").text() {
        out.push(Event::TaskStarted {
            id: &id,
            alias: &alias,
            kind: TaskKind::Shell,
            title: "",
        });
    } else if result.text("taskType") == "local_workflow" {
        out.push(Event::TaskStarted {
            id: &result.text("runId"),
            alias: &result.text("taskId"),
            kind: TaskKind::Workflow,
            title: &result.text("summary"),
        });
    } else if result.text("status") == "teammate_spawned" {
        // A teammate stays on when it is idle, so only its own log tells whether it is at work.
        out.push(Event::TaskStarted {
            id: &id,
            alias: &result.text("agent_id"),
            kind: if result.is_true("is_splitpane") {
                TaskKind::Teammate
            } else {
                TaskKind::Subagent
            },
            title: &result.text("name"),
        });
    } else if result.is_true("isAsync") {
        out.push(Event::TaskStarted {
            id: &id,
            alias: &result.text("agentId"),
            kind: TaskKind::Subagent,
            title: &result.text("description"),
        });
    }
}

/// Only the result of `TaskCreate` has the id that `TaskUpdate` goes by.
fn read_todo_change(result: &Object, out: &mut dyn Sink) {
    let task = result.object("task");
    // `TaskGet` gives a task too, with its status.
    if task.has("subject") && !task.has("status") {
        out.push(Event::Todo(TodoChange::Added {
            id: &task.text("id"),
            text: &task.text("subject"),
            status: "pending",
        }));
    } else if let Some(status) = result.object("statusChange").get("to").text() {
        out.push(Event::Todo(TodoChange::Moved {
            id: &result.text("taskId"),
            status: &status,
        }));
    }
}

/// Ends each background task that `text` names, if it is a task notification.
pub fn end_notified_tasks(text: &str, out: &mut dyn Sink) {
    if text.starts_with(TASK_NOTIFICATION) {
        for id in notified_tasks(text) {
            out.push(Event::TaskEnded { id });
        }
    }
}

fn notified_tasks(text: &str) -> impl Iterator<Item = &str> {
    let after_tags = text.split("<task-id>").skip(1);
    after_tags.filter_map(|after_tag| Some(after_tag.split_once('<')?.0))
}

/// Of a task notification, only the ids must be left.
pub fn redact_notification(text: &str, stand_in: StandIn) -> Option<String> {
    if !text.starts_with(TASK_NOTIFICATION) {
        return None;
    }
    let tag = |id| format!("<task-id>{}</task-id>", stand_in(id));
    let tags: String = notified_tasks(text).map(tag).collect();
    Some(format!("{TASK_NOTIFICATION}{tags}"))
}
