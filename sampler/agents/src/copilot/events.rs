//! Parses Copilot CLI's log, `events.jsonl`. It holds the subagents' records too, each with an
//! `agentId`.

use std::collections::BTreeMap;

use pitlane_core::event::{Detour, Event, Failure, Outcome, Sink, ToolKind};

use super::usage::Meter;
use crate::kit::calls;
use crate::kit::events::{set_model, set_time, start_subagent};
use crate::log::Parser;
use crate::log::json::Object;

/// Records of these families are known, whether or not they hold anything that is shown.
const FAMILIES: &[&str] = &[
    "assistant",
    "hook",
    "human_response",
    "model",
    "permission",
    "session",
    "skill",
    "subagent",
    "system",
    "tool",
    "user",
];
/// Past so many open requests, or subagents, further ones are not remembered.
const MAX_REMEMBERED: usize = 128;

/// It reads one thread: the main one, or a subagent's.
#[derive(Default)]
pub struct Events {
    /// Empty for the main thread.
    subagent: String,
    meter: Meter,
    /// The last reply called no tool, so the end of its model call is the end of the turn.
    has_last_word: bool,
    /// The call that each open request is about.
    requests: BTreeMap<String, String>,
    /// For each subagent at work, whether the turn waits for it.
    subagents: BTreeMap<String, bool>,
}

impl Parser for Events {
    fn parse(&mut self, record: &Object, out: &mut dyn Sink) -> bool {
        let kind = record.text("type");
        let is_known = kind == "abort"
            || kind
                .split_once('.')
                .is_some_and(|(family, _)| FAMILIES.contains(&family));
        if !is_known || !record.has("data") {
            return false;
        }
        set_time(record.get("timestamp"), out);
        let thread = record.text("agentId");
        let data = record.object("data");
        if thread == self.subagent {
            self.read_session(&kind, &data, out);
            self.read_turn(&kind, &data, out);
            self.meter.read_own(&kind, record, out);
        } else if self.subagent.is_empty() {
            self.read_subagent(&kind, &thread, &data, out);
            self.meter.read_subagent_call(&kind, record, out);
        }
        true
    }

    fn memo(&self) -> serde_json::Value {
        serde_json::json!(self.meter)
    }

    fn recall(&mut self, memo: &serde_json::Value) {
        self.meter = serde_json::from_value(memo.clone()).unwrap_or_default();
    }
}

impl Events {
    pub fn of_subagent(id: &str) -> Self {
        Self {
            subagent: id.to_owned(),
            ..Self::default()
        }
    }

    fn read_session(&mut self, kind: &str, data: &Object, out: &mut dyn Sink) {
        match kind {
            "session.model_change" => set_model(&data.text("newModel"), out),
            "session.start" | "session.resume" => {
                set_model(&data.text("selectedModel"), out);
                let context = data.object("context");
                out.push(Event::SessionId(&data.text("sessionId")));
                out.push(Event::Version(&data.text("copilotVersion")));
                out.push(Event::Folder(&context.text("cwd")));
                out.push(Event::Branch(&context.text("branch")));
                out.push(Event::AllTasksEnded);
                out.push(Event::Ready);
                self.subagents.clear();
            }
            // An automatic one runs beside the conversation.
            "session.compaction_start" if data.text("trigger") == "manual" => {
                out.push(Event::Retry);
                out.push(Event::Detour(Detour::Compacting));
            }
            "session.compaction_complete" => {
                if data.is_true("success") {
                    out.push(Event::Compacted);
                    out.push(Event::Context(data.get("postCompactionTokens").count()));
                }
                if data.text("trigger") == "manual" {
                    out.push(Event::Ready);
                }
            }
            _ => {}
        }
    }

    fn read_turn(&mut self, kind: &str, data: &Object, out: &mut dyn Sink) {
        match kind {
            "user.message" => {
                out.push(Event::Prompt);
                if !data.is_true("isAutopilotContinuation") {
                    out.push_prompt(&|| data.text("content"));
                }
            }
            "assistant.turn_start" => out.push(Event::Retry),
            "assistant.message" => {
                out.push(Event::Output);
                self.has_last_word = !data.get("toolRequests").has_items();
                if self.has_last_word {
                    out.push_reply(&|| data.text("content"));
                }
            }
            // This is how autopilot ends.
            "session.task_complete" if data.is_true("success") => {
                self.has_last_word = true;
                out.push_reply(&|| data.text("summary"));
            }
            "assistant.turn_end" if self.has_last_word => {
                self.has_last_word = false;
                out.push(Event::ended(Outcome::Finished));
            }
            "tool.execution_start" => start_call(data, out),
            "tool.execution_complete" if !data.is_true("isUserRequested") => {
                out.push(Event::ToolEnded {
                    id: &data.text("toolCallId"),
                    failed: !data.is_true("success"),
                })
            }
            "permission.requested" => self.open_request(data, out),
            "permission.completed" => {
                let call = self.requests.remove(data.text("requestId").as_ref());
                out.push(Event::Answered {
                    id: call.as_deref().unwrap_or(&data.text("toolCallId")),
                });
            }
            "abort" => self.cut_turn_short(Outcome::Interrupted, out),
            "session.error" | "subagent.failed" => {
                let failure = Failure::of(data.get("statusCode").count(), &data.text("message"));
                self.cut_turn_short(Outcome::Failed(failure), out);
            }
            _ => {}
        }
    }

    fn open_request(&mut self, data: &Object, out: &mut dyn Sink) {
        let request = data.text("requestId");
        let call = data.object("permissionRequest").get("toolCallId").text();
        let call = call.unwrap_or_else(|| request.clone());
        out.push(Event::Asked { id: &call });
        if self.requests.len() < MAX_REMEMBERED {
            self.requests
                .insert(request.into_owned(), call.into_owned());
        }
    }

    fn cut_turn_short(&mut self, outcome: Outcome, out: &mut dyn Sink) {
        self.requests.clear();
        let waited_for = self
            .subagents
            .extract_if(.., |_, is_waited_for| *is_waited_for);
        for (id, _) in waited_for {
            out.push(Event::TaskEnded { id: &id });
        }
        out.push(Event::ended(outcome));
    }

    /// What the main thread is told of a subagent.
    fn read_subagent(&mut self, kind: &str, id: &str, data: &Object, out: &mut dyn Sink) {
        let is_new = !self.subagents.contains_key(id) && self.subagents.len() < MAX_REMEMBERED;
        match kind {
            // One that has finished can be given more to do.
            "subagent.started" | "user.message" if is_new => {
                self.subagents
                    .insert(id.to_owned(), data.text("executionMode") == "sync");
                start_subagent(id, &data.text("agentDescription"), out);
            }
            "subagent.completed" | "subagent.failed" => {
                self.subagents.remove(id);
                out.push(Event::TaskEnded { id });
            }
            _ => {}
        }
    }
}

fn start_call(data: &Object, out: &mut dyn Sink) {
    let id = data.text("toolCallId");
    let name = data.text("toolName");
    let patch = data.get("arguments").text();
    if let Some(files) = patch.as_deref().and_then(calls::patched_files) {
        return out.push(Event::ToolStarted {
            id: &id,
            name: &name,
            summary: Some(&files),
            kind: ToolKind::Plain,
        });
    }
    let arguments = data.object("arguments");
    let by_name = match name.as_ref() {
        "ask_user" => ToolKind::Question,
        "exit_plan_mode" => ToolKind::Plan,
        _ => ToolKind::Plain,
    };
    calls::start(&id, &name, by_name, &arguments, out);
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use crate::copilot::AGENT;
    use crate::kit::testing::read;

    fn call(tool: &str, arguments: Value) -> pitlane_core::reading::OpenCall {
        let data = json!({"toolCallId": "c", "toolName": tool, "arguments": arguments});
        let records = [
            json!({"type": "user.message", "data": {}}),
            json!({"type": "tool.execution_start", "data": data}),
        ];
        read(AGENT.archive, &records).open_calls.remove(0)
    }

    #[test]
    fn a_patch_is_named_by_its_files() {
        let patch = json!("*** Begin Patch\n*** Add File: notes.md\n+one\n*** End Patch");
        assert_eq!(
            call("apply_patch", patch).summary.as_deref(),
            Some("notes.md")
        );
    }

    #[test]
    fn a_question_has_its_choices_in_either_form() {
        let form = json!({
            "message": "Which?",
            "requestedSchema": {"properties": {"colour": {"enum": ["Red", "Blue"]}}},
        });
        for arguments in [
            json!({"question": "Which?", "choices": ["Red", "Blue"]}),
            form,
        ] {
            let text = arguments.to_string();
            let question = crate::kit::calls::question(&super::Object::parse(&text).unwrap());
            assert_eq!(question.as_deref(), Some("Which?\nRed / Blue"));
        }
    }
}
