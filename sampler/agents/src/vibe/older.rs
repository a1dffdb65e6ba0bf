//! The sessions of versions before 3: `session_*/meta.json`, which counts as the log, and
//! `messages.jsonl`. Each step is written only after it is over, and no message has a time. So they
//! serve for the history and `inspect`, and tell nothing of the present.

use std::io;
use std::path::Path;

use pitlane_core::event::{CopyDates, Event, Outcome, Sink, ToolKind, Usage};
use pitlane_shared::Tokens;
use serde_json::{Value, json};

use crate::kit::content::is_start_of;
use crate::kit::events::{set_model, set_time};
use crate::kit::{calls, usage};
use crate::log::json::{Json, Object};
use crate::log::read_document;

pub const META: &str = "meta.json";
pub const MESSAGES: &str = "messages.jsonl";
pub const RECORD_TYPE: &str = "older_session";

pub fn is_log(path: &Path) -> bool {
    path.ends_with(META) && path.with_file_name(MESSAGES).is_file()
}

/// All of `meta.json` that is read, which leaves out the settings, with the messages.
pub fn as_one_record(log: &Path) -> io::Result<String> {
    let meta: Value = serde_json::from_str(&read_document(log)?)?;
    let lines = read_document(&log.with_file_name(MESSAGES))?;
    let messages: Vec<Value> = lines
        .lines()
        .filter_map(|line| serde_json::from_str(line).ok())
        .collect();
    let config = &meta["config"];
    let mut models = config["models"].as_array().into_iter().flatten();
    let model = models
        .find(|model| model["alias"] == config["active_model"])
        .unwrap_or(&Value::Null);
    let mut record = json!({
        "type": RECORD_TYPE,
        "cwd": meta["environment"]["working_directory"],
        "model": model.get("name").unwrap_or(&config["active_model"]),
        "window": model["auto_compact_threshold"],
        "messages": messages,
    });
    for key in [
        "session_id",
        "start_time",
        "end_time",
        "git_branch",
        "title",
        "stats",
    ] {
        record[key] = meta[key].clone();
    }
    Ok(record.to_string())
}

pub fn read(session: &Object, out: &mut dyn Sink) {
    let started_at = session.get("start_time").time().unwrap_or(0);
    out.set_time(started_at);
    out.push(Event::SessionId(&session.text("session_id")));
    out.push(Event::Folder(&session.text("cwd")));
    out.push(Event::Branch(&session.text("git_branch")));
    set_model(&session.text("model"), out);
    out.push(Event::Window(session.count("window")));
    out.push(Event::Ready);

    let messages = || session.get("messages").items().map(Json::object);
    let title = session.text("title");
    let is_title_a_prompt = messages()
        .find(is_prompt)
        .is_none_or(|prompt| is_start_of(&title, &prompt.text("content")));
    if !is_title_a_prompt {
        out.push(Event::Title {
            text: &title,
            is_chosen: true,
        });
    }
    // The history tells turns apart by their start, so each gets a millisecond of its own.
    let mut turn_starts = started_at..;
    for message in messages() {
        if is_prompt(&message) {
            out.set_time(turn_starts.next().unwrap_or(started_at));
        }
        read_message(&message, out);
    }
    out.push(Event::ended(Outcome::Finished));
    read_totals(session, out);
}

fn is_prompt(message: &Object) -> bool {
    message.text("role") == "user" && !message.is_true("injected")
}

fn read_message(message: &Object, out: &mut dyn Sink) {
    match message.text("role").as_ref() {
        "user" if is_prompt(message) => {
            out.push(Event::Prompt);
            out.push_prompt(&|| message.text("content"));
        }
        "assistant" if !message.get("tool_calls").has_items() => {
            out.push_reply(&|| message.text("content"));
            out.push(Event::ended(Outcome::Finished));
        }
        "assistant" => {
            for call in message.get("tool_calls").items().map(Json::object) {
                let function = call.object("function");
                let arguments = function.text("arguments");
                let arguments = Object::parse(&arguments).unwrap_or_default();
                calls::start(
                    &call.text("id"),
                    &function.text("name"),
                    ToolKind::Plain,
                    &arguments,
                    out,
                );
            }
        }
        "tool" => out.push(Event::ToolEnded {
            id: &message.text("tool_call_id"),
            failed: false,
        }),
        _ => {}
    }
}

fn read_totals(session: &Object, out: &mut dyn Sink) {
    let stats = session.object("stats");
    let tokens = Tokens {
        input: stats.count("session_prompt_tokens"),
        output: stats.count("session_completion_tokens"),
        ..Tokens::default()
    };
    out.push(Event::Context(stats.get("context_tokens").count()));
    set_time(session.get("end_time"), out);
    out.push(Event::Usage(Usage {
        copies: CopyDates::Telling(session.get("start_time").time().unwrap_or(0)),
        cost: stats.get("session_cost").number(),
        ..usage::running_total(&session.text("session_id"), tokens)
    }));
}
