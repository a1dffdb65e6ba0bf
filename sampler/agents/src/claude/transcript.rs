//! `projects/<folder>/<session>.jsonl`.

use std::borrow::Cow;

use pitlane_shared::Millis;

use crate::agents::summarise_call;
use crate::log::json::{Json, Object};
use crate::log::{Event, Failure, Outcome, Parser, Sink, TaskKind, ToolKind, Usage};

/// Versions of 2025 write each block as it ends and give no stop reason, so a text block is the
/// end of the turn only if no tool call follows.
const NO_STOP_REASON_DOUBT_MS: Millis = 3000;

const BOOKKEEPING: &[&str] = &[
    "agent-color",
    "agent-name",
    "agent-setting",
    "api-request-blob",
    "api-request-route",
    "api-request-shape",
    "atis-latch",
    "attribution-snapshot",
    "bridge-session",
    "call-started",
    "content-replacement",
    "declined-call",
    "file-history-delta",
    "file-history-snapshot",
    "last-prompt",
    "mode",
    "permission-mode",
    "pr-link",
    "progress",
    "tag",
    "tools-used",
    "worktree-state",
];
/// How the text of a `user` line starts when it is no prompt.
const NOT_PROMPTS: &[&str] = &[
    "<command-name>",
    "<local-command-",
    "<bash-",
    "<user-memory-input>",
    "Caveat: The messages below",
];

#[derive(Default)]
pub struct Transcript {
    /// Set by the first line that says. Early versions mix subagents' lines into the main log.
    is_subagent_log: Option<bool>,
    /// A reply's own model name lacks the `[1m]` of the one that was asked for.
    requested_model: Option<String>,
}

impl Parser for Transcript {
    fn parse(&mut self, record: &Object, out: &mut dyn Sink) -> bool {
        if let Some(at) = record.get("timestamp").time() {
            out.set_time(at);
        }
        let kind = record.text("type");
        if matches!(
            kind.as_ref(),
            "user" | "assistant" | "system" | "attachment"
        ) {
            let is_sidechain = record.is_true("isSidechain");
            if is_sidechain
                != *self
                    .is_subagent_log
                    .get_or_insert(is_sidechain && record.has("agentId"))
            {
                let message = record.object("message");
                out.push(Event::SubagentUsage(
                    usage(&message, &message.text("id")),
                    &message.text("model"),
                ));
                return true;
            }
            if is_sidechain {
                out.push(Event::SubagentOf(&record.text("sessionId")));
            }
            out.push(Event::SessionId(&record.text("sessionId")));
            out.push(Event::Folder(&record.text("cwd")));
            out.push(Event::Branch(&record.text("gitBranch")));
            out.push(Event::Version(&record.text("version")));
        }
        match kind.as_ref() {
            "user" => user(record, out),
            "assistant" => self.assistant(record, out),
            "system" => system(record, out),
            "attachment" => self.attachment(&record.object("attachment"), out),
            "api-request" => {
                if matches!(
                    record.text("querySource").as_ref(),
                    "repl_main_thread" | "sdk"
                ) && self.requested_model.is_none()
                {
                    self.ask_for(record.object("params").get("model"), out);
                }
            }
            "queue-operation" => end_notified_tasks(&record.text("content"), out),
            "cost-state" => record
                .get("totalCostUSD")
                .number()
                .filter(|&cost| cost > 0.0 && !record.is_true("hasUnknownModelCost"))
                .into_iter()
                .for_each(|cost| out.push(Event::TotalCost(cost))),
            "ai-title" => out.push(Event::Title {
                text: &record.text("aiTitle"),
                is_chosen: false,
            }),
            "summary" => out.push(Event::Title {
                text: &record.text("summary"),
                is_chosen: false,
            }),
            "custom-title" => out.push(Event::Title {
                text: &record.text("customTitle"),
                is_chosen: true,
            }),
            other => return BOOKKEEPING.contains(&other),
        }
        true
    }
}

impl Transcript {
    fn ask_for(&mut self, model: Json, out: &mut dyn Sink) {
        if let Some(name) = model.text() {
            out.push(Event::Model {
                name: &name,
                is_requested: true,
            });
            self.requested_model = Some(name.into_owned());
        }
    }

    fn attachment(&mut self, attachment: &Object, out: &mut dyn Sink) {
        match attachment.text("type").as_ref() {
            "model" => self.ask_for(attachment.object("identity").get("modelId"), out),
            "queued_command" => end_notified_tasks(&attachment.text("prompt"), out),
            _ => {}
        }
    }

    fn assistant(&mut self, record: &Object, out: &mut dyn Sink) {
        let message = record.object("message");
        if record.is_true("isApiErrorMessage") {
            let wording = format!(
                "{} {}",
                record.text("error"),
                first_text(message.get("content"))
            );
            let failure = Failure::of(record.get("apiErrorStatus").count(), &wording);
            return out.push(Event::ended(Outcome::Failed(failure)));
        }
        let model = message.text("model");
        // The CLI's own remarks ("No response requested.") come with all-zero usage.
        if model == "<synthetic>" {
            return out.push(Event::ended(Outcome::Interrupted));
        }
        if record.has("requestedModel") {
            self.ask_for(record.get("requestedModel"), out);
        } else if !self
            .requested_model
            .as_ref()
            .is_some_and(|requested| requested.starts_with(model.as_ref()))
        {
            out.push(Event::Model {
                name: &model,
                is_requested: false,
            });
        }
        let id = message.text("id");
        let usage = usage(&message, &id);
        if let context @ 1.. = usage.input + usage.cache_read + usage.cache_write {
            out.push(Event::Context(Some(context)));
        }
        out.push(Event::Usage(usage));

        let mut last_kind = Cow::Borrowed("text");
        for block in message.get("content").items().map(Json::object) {
            last_kind = block.text("type");
            if last_kind == "tool_use" {
                start_call(&block, out);
            }
        }
        match (message.text("stop_reason").as_ref(), last_kind.as_ref()) {
            (_, "tool_use") => {}
            ("end_turn" | "stop_sequence" | "refusal", _) => {
                out.push(Event::ended(Outcome::Finished))
            }
            ("", "text") if !record.has("apiBlockIndex") => {
                out.push(Event::Output);
                out.push(Event::TurnEnded {
                    outcome: Outcome::Finished,
                    doubt_ms: NO_STOP_REASON_DOUBT_MS,
                });
            }
            _ => out.push(Event::Output),
        }
    }
}

/// Every block of a message is a line of its own that repeats the usage.
fn usage<'a>(message: &Object, id: &'a str) -> Usage<'a> {
    let counts = message.object("usage");
    Usage {
        id,
        input: counts.count("input_tokens"),
        output: counts.count("output_tokens"),
        cache_read: counts.count("cache_read_input_tokens"),
        cache_write: counts.count("cache_creation_input_tokens"),
        cost: None,
    }
}

fn start_call(block: &Object, out: &mut dyn Sink) {
    let (name, input) = (block.text("name"), block.object("input"));
    if matches!(name.as_ref(), "TaskStop" | "KillShell" | "KillBash") {
        out.push(Event::TaskEnded {
            id: &input
                .get("task_id")
                .text()
                .unwrap_or_else(|| input.text("shell_id")),
        });
    }
    let kind = match name.as_ref() {
        "Agent" | "Task" => ToolKind::Subagent,
        "AskUserQuestion" | "ExitPlanMode" => ToolKind::Question,
        _ => ToolKind::Plain,
    };
    out.push(Event::ToolStarted {
        id: &block.text("id"),
        name: &name,
        summary: summarise_call(&input).as_deref(),
        kind,
    });
}

fn user(record: &Object, out: &mut dyn Sink) {
    let content = record.object("message").get("content");
    let (mut has_results, mut text) = (false, content.text());
    for block in content.items().map(Json::object) {
        if block.text("type") == "tool_result" {
            has_results = true;
            end_call(record, &block, out);
        } else if text.is_none() {
            text = block.get("text").text();
        }
    }
    let text = text.unwrap_or_default();
    let is_local = matches!(
        record.text("rowSource").as_ref(),
        "local" | "harness" | "hook"
    ) && !record.has("promptSource");
    let is_aside = is_local || record.is_true("isMeta") || record.is_true("isCompactSummary");
    if text.starts_with("[Request interrupted") {
        out.push(Event::ended(Outcome::Interrupted));
    } else if !has_results && !is_aside && !NOT_PROMPTS.iter().any(|start| text.starts_with(start))
    {
        end_notified_tasks(&text, out);
        out.push(Event::Prompt);
    }
}

fn end_call(record: &Object, block: &Object, out: &mut dyn Sink) {
    let id = block.text("tool_use_id");
    out.push(Event::ToolEnded {
        id: &id,
        failed: block.is_true("is_error"),
    });
    let result = record.object("toolUseResult");
    if let Some(alias) = result.get("backgroundTaskId").text() {
        out.push(Event::TaskStarted {
            id: &id,
            alias: &alias,
            kind: TaskKind::Shell,
            title: "",
        });
    } else if result.is_true("isAsync") {
        let (alias, title) = (result.text("agentId"), result.text("description"));
        out.push(Event::TaskStarted {
            id: &id,
            alias: &alias,
            kind: TaskKind::Subagent,
            title: &title,
        });
    }
}

fn system(record: &Object, out: &mut dyn Sink) {
    match record.text("subtype").as_ref() {
        "turn_duration" => out.push(Event::ended(Outcome::Finished)),
        "compact_boundary" => {
            out.push(Event::Compacted);
            out.push(Event::Context(
                record.object("compactMetadata").get("postTokens").count(),
            ));
        }
        _ => {}
    }
}

fn end_notified_tasks(text: &str, out: &mut dyn Sink) {
    if text.starts_with("<task-notification>") {
        for (id, _) in text
            .split("<task-id>")
            .skip(1)
            .filter_map(|rest| rest.split_once('<'))
        {
            out.push(Event::TaskEnded { id });
        }
    }
}

fn first_text(content: Json<'_>) -> Cow<'_, str> {
    content
        .text()
        .or_else(|| {
            content
                .items()
                .find_map(|block| block.object().get("text").text())
        })
        .unwrap_or_default()
}
