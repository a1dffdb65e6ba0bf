//! `sessions/YYYY/MM/DD/rollout-<time>-<thread>.jsonl`, in each of its forms since mid-2025.

use pitlane_shared::{Millis, RateLimit};

use crate::agents::summarise_call;
use crate::log::json::{Json, Object};
use crate::log::{Event, Failure, Outcome, Parser, Sink, TaskKind, ToolKind, Usage};

/// Before turns were marked, a reply is the end of one only if no tool call follows.
const UNMARKED_DOUBT_MS: Millis = 3000;
const BOOKKEEPING: &[&str] = &[
    "world_state",
    "inter_agent_communication",
    "inter_agent_communication_metadata",
];

#[derive(Default)]
pub struct Rollout {
    /// A fork or a subagent repeats its parent's header further down.
    has_header: bool,
    marks_turns: bool,
    is_compacting: bool,
    has_reply: bool,
    turn_id: String,
}

impl Parser for Rollout {
    fn parse(&mut self, record: &Object, out: &mut dyn Sink) -> bool {
        if let Some(at) = record.get("timestamp").time() {
            out.set_time(at);
        }
        let payload = record.object("payload");
        match record.text("type").as_ref() {
            "session_meta" => self.header(&payload, out),
            "turn_context" => {
                out.push(Event::Folder(&payload.text("cwd")));
                out.push(Event::Model {
                    name: &payload.text("model"),
                    is_requested: true,
                });
            }
            "event_msg" => self.event(&payload, out),
            "response_item" => self.item(&payload, out),
            "token_usage_record" => count(
                &self.turn_id,
                &payload.object("usage"),
                &payload.object("thread_token_usage"),
                out,
            ),
            "compacted" => {
                self.is_compacting = true;
                out.push(Event::Compacted);
                out.push(Event::Context(None));
            }
            // The first form has no wrapping: a header, and then bare items.
            "" if record.has("id")
                && record.has("timestamp")
                && record.members().any(|(key, _)| key == "instructions") =>
            {
                self.header(record, out)
            }
            "" => return record.has("record_type"),
            "message" if record.has("role") => self.bare_message(record, out),
            "reasoning" | "function_call" | "function_call_output" | "local_shell_call" => {
                self.item(record, out)
            }
            other => return BOOKKEEPING.contains(&other),
        }
        true
    }
}

impl Rollout {
    fn header(&mut self, header: &Object, out: &mut dyn Sink) {
        if std::mem::replace(&mut self.has_header, true) {
            return;
        }
        // A subagent's `session_id` is its parent's.
        out.push(Event::SessionId(&header.text("id")));
        out.push(Event::Folder(&header.text("cwd")));
        out.push(Event::Version(&header.text("cli_version")));
        out.push(Event::Branch(&header.object("git").text("branch")));
        if header.has("parent_thread_id") || header.object("source").has("subagent") {
            out.push(Event::SubagentOf(
                &header
                    .get("session_id")
                    .text()
                    .filter(|id| *id != header.text("id"))
                    .unwrap_or(header.text("parent_thread_id")),
            ));
        }
        out.push(Event::Ready);
    }

    fn event(&mut self, event: &Object, out: &mut dyn Sink) {
        match event.text("type").as_ref() {
            "task_started" | "turn_started" => {
                (self.marks_turns, self.is_compacting, self.has_reply) = (true, false, false);
                self.turn_id = crate::text::one_line(&event.text("turn_id"));
                out.push(Event::Window(event.count("model_context_window")));
                out.push(Event::Prompt);
            }
            "task_complete" | "turn_complete" => out.push(Event::ended(match event.get("error") {
                error if error.is_present() => Outcome::Failed(Failure::of(None, error.raw())),
                // A manual compaction is a turn of its own, and no news.
                _ if self.is_compacting && !self.has_reply => Outcome::Interrupted,
                _ => Outcome::Finished,
            })),
            "turn_aborted" => out.push(Event::ended(Outcome::Interrupted)),
            "user_message" if !self.marks_turns => out.push(Event::Prompt),
            "agent_message" => self.reply(out),
            "token_count" => {
                let info = event.object("info");
                out.push(Event::Window(info.count("model_context_window")));
                count(
                    &self.turn_id,
                    &info.object("last_token_usage"),
                    &info.object("total_token_usage"),
                    out,
                );
                rate_limits(&event.object("rate_limits"), out);
            }
            "thread_settings_applied" => out.push(Event::Model {
                name: &event.object("thread_settings").text("model"),
                is_requested: true,
            }),
            "item_completed" => self.completed(&event.object("item"), out),
            _ => {}
        }
    }

    fn reply(&mut self, out: &mut dyn Sink) {
        self.has_reply = true;
        out.push(Event::Output);
        if !self.marks_turns {
            out.push(Event::TurnEnded {
                outcome: Outcome::Finished,
                doubt_ms: UNMARKED_DOUBT_MS,
            });
        }
    }

    fn completed(&mut self, item: &Object, out: &mut dyn Sink) {
        let mut task = |id: &str, title: &str, has_started| {
            out.push(if has_started {
                Event::TaskStarted {
                    id,
                    alias: "",
                    kind: TaskKind::Subagent,
                    title,
                }
            } else {
                Event::TaskEnded { id }
            })
        };
        match item.text("type").as_ref() {
            "AgentMessage" => {
                self.marks_turns = true;
                self.reply(out);
            }
            "SubAgentActivity" => task(
                &item.text("agent_thread_id"),
                &item.text("agent_path"),
                matches!(item.text("kind").as_ref(), "started" | "interacted"),
            ),
            "CollabAgentToolCall" => {
                let receivers: Vec<Object> = item
                    .get("receiver_agents")
                    .items()
                    .map(Json::object)
                    .collect();
                for (id, state) in item.object("agents_states").members() {
                    let name = receivers
                        .iter()
                        .find(|agent| agent.text("thread_id") == id)
                        .map(|agent| agent.text("agent_nickname"));
                    task(
                        &id,
                        &name.unwrap_or_default(),
                        matches!(state.text().as_deref(), Some("pending_init" | "running"))
                            && item.text("tool") != "close_agent",
                    );
                }
            }
            _ => {}
        }
    }

    fn item(&mut self, item: &Object, out: &mut dyn Sink) {
        let id = item.text("call_id");
        match item.text("type").as_ref() {
            "function_call" | "custom_tool_call" | "local_shell_call" => {
                let name = item.get("name").text().unwrap_or("shell".into());
                let kind = if name == "request_user_input" {
                    ToolKind::Question
                } else {
                    ToolKind::Plain
                };
                let (arguments, script) = (item.text("arguments"), item.text("input"));
                let arguments = Object::parse(&arguments).unwrap_or_else(|_| item.object("action"));
                let summary = summarise_call(&arguments)
                    .map(String::from)
                    .or_else(|| command_in(&script));
                out.push(Event::ToolStarted {
                    id: &id,
                    name: &name,
                    summary: summary.as_deref(),
                    kind,
                });
            }
            "function_call_output" | "custom_tool_call_output" => out.push(Event::ToolEnded {
                id: &id,
                failed: false,
            }),
            _ => {}
        }
    }

    fn bare_message(&mut self, message: &Object, out: &mut dyn Sink) {
        let text = message
            .get("content")
            .items()
            .find_map(|part| part.object().get("text").text())
            .unwrap_or_default();
        match (
            message.text("role").as_ref(),
            text.split_once("<cwd>")
                .and_then(|(_, rest)| rest.split_once("</cwd>")),
        ) {
            ("assistant", _) => self.reply(out),
            ("user", Some((cwd, _))) => out.push(Event::Folder(cwd)),
            ("user", None) if !text.starts_with('<') => out.push(Event::Prompt),
            _ => {}
        }
    }
}

/// In code mode a command is a string inside a script.
fn command_in(script: &str) -> Option<String> {
    let (_, rest) = script
        .split_once("cmd\":")
        .or_else(|| script.split_once("cmd:"))?;
    serde_json::Deserializer::from_str(rest)
        .into_iter()
        .next()?
        .ok()
}

/// One call is reported more than once, and the running totals tell which reports are of the same.
fn count(turn_id: &str, call: &Object, totals: &Object, out: &mut dyn Sink) {
    let Some(context) = call
        .get("total_tokens")
        .count()
        .filter(|&tokens| tokens > 0)
    else {
        return;
    };
    out.push(Event::Context(Some(context)));
    let (cache_read, cache_write) = (
        call.count("cached_input_tokens"),
        call.count("cache_write_input_tokens"),
    );
    let id = format!(
        "{turn_id} {}+{}",
        totals.count("input_tokens"),
        totals.count("output_tokens")
    );
    let input = call
        .count("input_tokens")
        .saturating_sub(cache_read + cache_write);
    // After a compaction there is a report of the new size, with no call behind it.
    if call.count("input_tokens") == 0 {
        return;
    }
    out.push(Event::Usage(Usage {
        id: &id,
        input,
        output: call.count("output_tokens"),
        cache_read,
        cache_write,
        cost: None,
    }));
}

fn rate_limits(limits: &Object, out: &mut dyn Sink) {
    let read = |name| {
        let limit = limits.object(name);
        let resets_at = limit
            .get("resets_at")
            .count()
            .map(|seconds| seconds.cast_signed() * 1000);
        Some(RateLimit {
            used_percent: limit.get("used_percent").number()?,
            window_minutes: limit.get("window_minutes").count(),
            resets_at,
        })
    };
    let known: Vec<RateLimit> = ["primary", "secondary"]
        .into_iter()
        .filter_map(read)
        .collect();
    if !known.is_empty() {
        out.push(Event::RateLimits(&known));
    }
}
