//! Parses a session's manifest together with its messages. The messages tell the past. The
//! manifest's status tells the present, since a prompt joins the messages only with its first
//! reply.

use std::borrow::Cow;

use pitlane_core::event::{Event, Failure, Outcome, Sink, ToolKind, Usage};
use pitlane_shared::Tokens;

use crate::kit::content::{first_text, is_start_of, last_text};
use crate::kit::events::{set_model, set_time};
use crate::kit::{calls, usage};
use crate::log::Parser;
use crate::log::json::{Json, Object};

/// What a redacted log keeps whole. The names of other tools may be the user's own.
pub const OWN_WORDS: &[&str] = &[
    "apply_patch",
    "ask_question",
    "commands",
    "displayRole",
    "editor",
    "error",
    "fetch_web_content",
    "files",
    "queries",
    "read_files",
    "requests",
    "run_commands",
    "search_codebase",
    "spawn_agent",
    SUBMIT,
    "task",
    "userRunSpan",
];
/// The call that ends a one-shot run.
const SUBMIT: &str = "submit_and_exit";
/// What stands for an approval that may be about any of several calls.
const SOME_CALL: &str = "approval";

pub struct Conversation;

/// Where the messages so far leave the turn.
#[derive(Default, PartialEq)]
enum Turn {
    #[default]
    Over,
    /// A prompt with no reply is written down only when its turn is cut short.
    Unanswered,
    Open,
}

/// What the messages so far have left open.
#[derive(Default)]
struct Course {
    turn: Turn,
    open_calls: Vec<OpenCall>,
}

struct OpenCall {
    id: String,
    kind: ToolKind,
}

impl Parser for Conversation {
    fn parse(&mut self, record: &Object, out: &mut dyn Sink) -> bool {
        let manifest = record.object("manifest");
        if !manifest.has("session_id") || !manifest.has("status") {
            return false;
        }
        let conversation = record.object("conversation");
        read_manifest(&manifest, out);
        out.push(Event::Version(
            &conversation.object("origin").text("version"),
        ));
        let mut course = Course::default();
        for message in conversation.get("messages").items() {
            course.read_message(&message.object(), out);
        }
        course.read_status(record, out);
        true
    }
}

impl Course {
    fn read_message(&mut self, message: &Object, out: &mut dyn Sink) {
        // Cline adds these itself, to keep the model at work.
        if message.object("metadata").get("userRunSpan").count() == Some(0)
            && message.text("role") == "user"
        {
            return;
        }
        let content = message.get("content");
        let is_reply = message.text("role") == "assistant";
        let mut results = blocks(content.clone(), "tool_result").peekable();
        let is_prompt = !is_reply && results.peek().is_none();
        if is_prompt {
            self.cut_turn_short(out);
        }
        set_time(message.get("ts"), out);
        if is_prompt {
            self.turn = Turn::Unanswered;
            out.push(Event::Prompt);
            out.push_prompt(&|| {
                without_input_tag(&first_text(content.clone()))
                    .to_owned()
                    .into()
            });
        } else if is_reply {
            self.read_reply(message, out);
        }
        for result in results {
            let id = result.text("tool_use_id");
            self.open_calls.retain(|open| open.id != id);
            out.push(Event::ToolEnded {
                id: &id,
                failed: result.is_true("is_error"),
            });
        }
    }

    fn read_reply(&mut self, reply: &Object, out: &mut dyn Sink) {
        let content = reply.get("content");
        if reply.object("metadata").text("displayRole") == "error" {
            let failure = Failure::of(None, &first_text(content));
            return self.end_turn(Outcome::Failed(failure), out);
        }
        set_model(&reply.object("modelInfo").text("id"), out);
        let id = reply.text("id");
        if let Some(usage) = usage_of(&id, reply) {
            out.push(Event::Context(Some(usage.used.tokens.total())));
            out.push(Event::Usage(usage));
        }
        out.push(Event::Output);
        self.turn = Turn::Open;
        for call in blocks(content.clone(), "tool_use") {
            if call.text("name") == SUBMIT {
                out.push_reply(&|| call.object("input").text("summary"));
                return self.end_turn(Outcome::Finished, out);
            }
            self.open_calls.push(start_call(&call, out));
        }
        if self.open_calls.is_empty() {
            out.push_reply(&|| last_text(content.clone()));
            self.end_turn(Outcome::Finished, out);
        }
    }

    fn read_status(&mut self, record: &Object, out: &mut dyn Sink) {
        let manifest = record.object("manifest");
        let status = manifest.text("status");
        let is_working = matches!(status.as_ref(), "running" | "pending");
        if !is_working {
            return self.cut_turn_short(out);
        }
        if self.turn != Turn::Open {
            self.cut_turn_short(out);
            out.set_time(record.get("changedAt").time().unwrap_or(0));
            out.push(Event::Prompt);
            // The manifest keeps only the first.
            let is_first = !record.object("conversation").get("messages").has_items();
            let prompt = manifest
                .get("prompt")
                .text()
                .filter(|_| is_first)
                .unwrap_or_default();
            out.push_prompt(&|| without_input_tag(&prompt).into());
        }
        match (status.as_ref(), &self.open_calls[..]) {
            ("pending", [only]) => out.push(Event::Asked { id: &only.id }),
            // The results of a reply's calls are written together, after the last.
            ("pending", _) => out.push(Event::Asked { id: SOME_CALL }),
            (_, calls) => {
                for call in calls.iter().filter(|call| !call.kind.is_for_the_user()) {
                    out.push(Event::ToolRunning { id: &call.id });
                }
            }
        }
    }

    fn cut_turn_short(&mut self, out: &mut dyn Sink) {
        if self.turn != Turn::Over {
            self.end_turn(Outcome::Interrupted, out);
        }
    }

    fn end_turn(&mut self, outcome: Outcome, out: &mut dyn Sink) {
        *self = Self::default();
        out.push(Event::ended(outcome));
    }
}

fn read_manifest(manifest: &Object, out: &mut dyn Sink) {
    set_time(manifest.get("started_at"), out);
    out.push(Event::SessionId(&manifest.text("session_id")));
    out.push(Event::Folder(&manifest.text("cwd")));
    set_model(&manifest.text("model"), out);
    let title = manifest.object("metadata").text("title");
    if !is_start_of(&title, without_input_tag(&manifest.text("prompt"))) {
        out.push(Event::Title {
            text: &title,
            is_chosen: true,
        });
    }
    out.push(Event::Ready);
}

pub fn read_subagent_usage(conversation: &Object, out: &mut dyn Sink) {
    for message in conversation.get("messages").items().map(Json::object) {
        if let Some(at) = message.get("ts").time()
            && let Some(usage) = usage_of(&message.text("id"), &message)
        {
            out.set_time(at);
            out.push(Event::SubagentUsage(
                usage,
                &message.object("modelInfo").text("id"),
            ));
        }
    }
}

fn blocks<'a>(content: Json<'a>, kind: &'static str) -> impl Iterator<Item = Object<'a>> {
    let all = content.items().map(Json::object);
    all.filter(move |block| block.text("type") == kind)
}

/// What is inside of `<user_input mode="act">…</user_input>`.
fn without_input_tag(prompt: &str) -> &str {
    let inside = || prompt.strip_prefix("<user_input")?.split_once('>');
    inside().map_or(prompt, |(_, rest)| rest.trim_end_matches("</user_input>"))
}

fn usage_of<'a>(id: &'a str, reply: &Object) -> Option<Usage<'a>> {
    let metrics = reply.object("metrics");
    let tokens = Tokens {
        input: metrics.get("inputTokens").count()?,
        output: metrics.count("outputTokens"),
        cache_read: metrics.count("cacheReadTokens"),
        cache_write: metrics.count("cacheWriteTokens"),
    };
    Some(Usage {
        cost: metrics.get("cost").number(),
        ..usage::with_cache_in_input(id, tokens)
    })
}

fn start_call(call: &Object, out: &mut dyn Sink) -> OpenCall {
    let id = call.text("id");
    let name = call.text("name");
    let input = call.object("input");
    let (kind, summary) = match name.as_ref() {
        "ask_question" => (ToolKind::Question, None),
        "spawn_agent" => (ToolKind::Subagent, input.get("task").text()),
        "run_commands" => (ToolKind::Command, joined(input.get("commands"), "; ")),
        "read_files" => (ToolKind::Plain, joined(input.get("files"), ", ")),
        "search_codebase" => (ToolKind::Plain, joined(input.get("queries"), ", ")),
        "fetch_web_content" => (ToolKind::Plain, joined(input.get("requests"), ", ")),
        _ => (ToolKind::Plain, None),
    };
    match summary {
        Some(summary) => out.push(Event::ToolStarted {
            id: &id,
            name: &name,
            summary: Some(&summary),
            kind,
        }),
        None => calls::start_as(&id, &name, kind, &input, out),
    }
    OpenCall {
        id: id.into_owned(),
        kind,
    }
}

/// One call does several things. Each is a text, or an object such as a command with its `args`.
fn joined<'a>(list: Json<'a>, gap: &str) -> Option<Cow<'a, str>> {
    let describe = |item: Json<'a>| {
        let object = item.clone().object();
        let subject = item.text().or_else(|| calls::summary("", &object));
        let arguments = object.get("args").items().filter_map(|word| word.text());
        Vec::from_iter(subject.into_iter().chain(arguments)).join(" ")
    };
    let items: Vec<String> = list.items().map(describe).collect();
    list.text()
        .or_else(|| (!items.is_empty()).then(|| items.join(gap).into()))
}
