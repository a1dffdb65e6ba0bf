//! Parses Claude Code's transcript, `projects/<folder>/<session>.jsonl`.

use std::borrow::Cow;

use pitlane_core::event::{Detour, Event, Failure, Outcome, Sink, TaskKind};
use pitlane_shared::Millis;

use super::tasks::{self, end_call, end_notified_tasks, start_call};
use super::team;
use super::usage::{self, UsageReader};
use crate::agent::StandIn;
use crate::kit::content::{first_text, last_text};
use crate::kit::events::{set_model, set_time};
use crate::log::Parser;
use crate::log::json::{Json, Object};

/// Versions of 2025 write each block as it ends and give no stop reason, so a text block is the
/// end of the turn only if no tool call follows.
const NO_STOP_REASON_DOUBT_MS: Millis = 3000;

/// Kinds of record that are known but hold nothing that is shown.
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
    "content-replacement",
    "declined-call",
    "file-history-delta",
    "file-history-snapshot",
    "last-prompt",
    "mode",
    "permission-mode",
    "pr-link",
    "progress",
    "relocated",
    "tag",
    "tools-used",
    "worktree-state",
];
/// How the text of a `user` line starts when it is not a prompt.
const NOT_PROMPTS: &[&str] = &[
    "<command-name>",
    "<local-command-",
    "<bash-",
    "<user-memory-input>",
    "Caveat: The messages below",
];
const INTERRUPTED: &str = "[Request interrupted";

#[derive(Default)]
pub struct Transcript {
    /// Whether the whole log is a subagent's, as its first conversation line says.
    /// Early versions mix subagents' lines into the main log.
    is_subagent_log: Option<bool>,
    /// This is kept because a reply's own model name lacks the `[1m]` of the one asked for.
    requested_model: Option<String>,
    /// The digest of the request that awaits its reply. The same one again is a retry.
    open_request: Option<String>,
    /// No prompt or tool result has come since the last reply.
    is_reply_last: bool,
    usage: UsageReader,
}

impl Parser for Transcript {
    fn parse(&mut self, record: &Object, out: &mut dyn Sink) -> bool {
        set_time(record.get("timestamp"), out);
        let kind = record.text("type");
        if matches!(
            kind.as_ref(),
            "user" | "assistant" | "system" | "attachment"
        ) {
            if !has_its_content(&kind, record) {
                return false;
            }
            if self.is_subagent_log.is_none() && team::member(record).is_some() {
                out.push(Event::SubagentOf(""));
            }
            let is_sidechain = record.is_true("isSidechain");
            let is_subagent_log = *self
                .is_subagent_log
                .get_or_insert_with(|| is_sidechain && record.has("agentId"));
            if is_sidechain != is_subagent_log {
                self.usage.read_subagent_reply(record, out);
                return true;
            }
            read_session_facts(record, is_sidechain, out);
        }
        match kind.as_ref() {
            "user" => {
                self.open_request = None;
                let moves_the_turn = read_user(record, out);
                if moves_the_turn {
                    self.is_reply_last = false;
                }
            }
            "assistant" => self.read_assistant(record, out),
            "system" => read_system(record, out),
            "attachment" => self.read_attachment(&record.object("attachment"), out),
            "api-request" => self.read_api_request(record, out),
            "queue-operation" => end_notified_tasks(&record.text("content"), out),
            "call-started" => out.push(Event::ToolRunning {
                id: &record.text("toolUseId"),
            }),
            // The session has gone on in a background process, with all its work.
            "continued-in" => {
                out.push(Event::AllTasksEnded);
                out.push(Event::Ready);
            }
            "cost-state" => usage::read_total_cost(record, out),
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
    fn read_assistant(&mut self, record: &Object, out: &mut dyn Sink) {
        self.is_reply_last = true;
        let message = record.object("message");
        if record.is_true("isApiErrorMessage") {
            let failure = api_failure(record, &message);
            usage::read_limit(record, out);
            out.push(Event::ended(Outcome::Failed(failure)));
            return;
        }
        let model = message.text("model");
        // The CLI's own remarks ("No response requested.") come with all-zero usage.
        if model == "<synthetic>" {
            out.push(Event::ended(Outcome::Interrupted));
            return;
        }
        if record.has("requestedModel") {
            self.set_requested_model(record.get("requestedModel"), out);
        } else if !self.was_requested(&model) {
            out.push(Event::Model {
                name: &model,
                is_requested: false,
            });
        }

        self.usage.read_reply(record, &message, out);
        read_reply_content(record, &message, out);
    }

    fn read_attachment(&mut self, attachment: &Object, out: &mut dyn Sink) {
        match attachment.text("type").as_ref() {
            "model" => self.set_requested_model(attachment.object("identity").get("modelId"), out),
            "queued_command" => end_notified_tasks(&attachment.text("prompt"), out),
            _ => {}
        }
    }

    fn read_api_request(&mut self, record: &Object, out: &mut dyn Sink) {
        let source = record.text("querySource");
        let is_main_thread = matches!(source.as_ref(), "repl_main_thread" | "sdk");
        if !is_main_thread {
            return;
        }
        if self.requested_model.is_none() {
            self.set_requested_model(record.object("params").get("model"), out);
        }
        // A timer, a goal or a hook has sent it back to work.
        if self.is_reply_last {
            self.is_reply_last = false;
            out.push(Event::Retry);
        }
        let digest = record.get("requestDigest").text().map(String::from);
        if digest.is_some() && digest == self.open_request {
            out.push(Event::Detour(Detour::Retrying));
        }
        self.open_request = digest;
    }

    fn set_requested_model(&mut self, model: Json, out: &mut dyn Sink) {
        if let Some(name) = model.text() {
            set_model(&name, out);
            self.requested_model = Some(name.into_owned());
        }
    }

    /// Whether `model` is the requested one, apart from any suffix.
    fn was_requested(&self, model: &str) -> bool {
        self.requested_model
            .as_ref()
            .is_some_and(|requested| requested.starts_with(model))
    }
}

/// Other agents' logs have lines of these types too, with other things in them.
fn has_its_content(kind: &str, record: &Object) -> bool {
    match kind {
        "user" | "assistant" => !record.object("message").has("parts") && record.has("message"),
        _ => !record.has("systemPayload"),
    }
}

/// Reads what every line of the conversation repeats about its session.
fn read_session_facts(record: &Object, is_subagent: bool, out: &mut dyn Sink) {
    let session_id = record.text("sessionId");
    if is_subagent {
        out.push(Event::SubagentOf(&session_id));
    }
    out.push(Event::SessionId(&session_id));
    out.push(Event::Folder(&record.text("cwd")));
    let branch = record.text("gitBranch");
    // That is what it logs outside a repository.
    if branch != "HEAD" {
        out.push(Event::Branch(&branch));
    }
    out.push(Event::Version(&record.text("version")));
}

fn api_failure(record: &Object, message: &Object) -> Failure {
    let status = record.get("apiErrorStatus").count();
    let error = record.text("error");
    let explanation = first_text(message.get("content"));
    Failure::of(status, &format!("{error} {explanation}"))
}

/// Starts a reply's tool calls, or else reports whether it ends the turn.
fn read_reply_content(record: &Object, message: &Object, out: &mut dyn Sink) {
    let mut last_kind = Cow::Borrowed("text");
    for block in message.get("content").items().map(Json::object) {
        last_kind = block.text("type");
        if last_kind == "tool_use" {
            start_call(&block, out);
        }
    }
    if last_kind == "tool_use" {
        return;
    }
    let text = || last_text(message.get("content"));
    match message.text("stop_reason").as_ref() {
        "end_turn" | "stop_sequence" | "refusal" => {
            out.push_reply(&text);
            out.push(Event::ended(Outcome::Finished));
        }
        "" if last_kind == "text" && !record.has("apiBlockIndex") => {
            out.push(Event::Output);
            out.push_reply(&text);
            out.push(Event::TurnEnded {
                outcome: Outcome::Finished,
                doubt_ms: NO_STOP_REASON_DOUBT_MS,
            });
        }
        _ => out.push(Event::Output),
    }
}

/// Returns whether the line moves the turn.
fn read_user(record: &Object, out: &mut dyn Sink) -> bool {
    let content = record.object("message").get("content");
    let mut has_results = false;
    let mut text = content.text();
    for block in content.items().map(Json::object) {
        if block.text("type") == "tool_result" {
            has_results = true;
            end_call(record, &block, out);
        } else if text.is_none() {
            text = block.get("text").text();
        }
    }
    let text = text.unwrap_or_default();
    if text.starts_with(INTERRUPTED) {
        out.push(Event::ended(Outcome::Interrupted));
    } else if !has_results && is_prompt(record, &text) {
        end_notified_tasks(&text, out);
        out.push(Event::Prompt);
        // A finished task or a teammate wakes it in the same way.
        if !text.starts_with('<') && record.text("rowSource") != "recorded" {
            out.push_prompt(&|| Cow::Borrowed(&text));
        }
    } else {
        return has_results;
    }
    true
}

/// The CLI also writes its own notes and the output of local commands as `user` lines.
fn is_prompt(record: &Object, text: &str) -> bool {
    let source = record.text("rowSource");
    let is_local =
        matches!(source.as_ref(), "local" | "harness" | "hook") && !record.has("promptSource");
    if is_local || record.is_true("isMeta") || record.is_true("isCompactSummary") {
        return false;
    }
    !NOT_PROMPTS.iter().any(|start| text.starts_with(start))
}

fn read_system(record: &Object, out: &mut dyn Sink) {
    match record.text("subtype").as_ref() {
        "turn_duration" => out.push(Event::ended(Outcome::Finished)),
        // The user has started a subagent, as with `/subtask`.
        "informational" if record.has("launchedAgentId") => {
            let id = record.text("launchedAgentId");
            out.push(Event::TaskStarted {
                id: &id,
                alias: &id,
                kind: TaskKind::Subagent,
                title: "",
            });
        }
        "compact_boundary" => {
            let context = record.object("compactMetadata").get("postTokens").count();
            out.push(Event::Compacted);
            out.push(Event::Context(context));
        }
        _ => {}
    }
}

/// What must be left of a text for it to be parsed in the same way.
pub fn redact(text: &str, stand_in: StandIn) -> Option<String> {
    if let Some(notification) = tasks::redact_notification(text, stand_in) {
        return Some(notification);
    }
    let time = text.strip_prefix(usage::OLD_LIMIT_NOTICE);
    if time.is_some_and(|time| time.parse::<u32>().is_ok()) {
        return Some(text.to_owned());
    }
    let mut starts = NOT_PROMPTS.iter().chain([&INTERRUPTED]);
    let start = starts.find(|start| text.starts_with(**start))?;
    Some(format!("{start}{}", stand_in(text)))
}
