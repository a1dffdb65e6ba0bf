//! What the arguments of a tool call say of it, under the names that the agents give them.

use std::borrow::Cow;

use pitlane_core::event::{Event, Sink, ToolKind};
use pitlane_core::todos::TodoChange;
use pitlane_shared::Work;

use crate::log::json::{Json, Object};

const COMMAND_KEYS: [&str; 2] = ["command", "cmd"];
/// The more telling come first.
const OTHER_KEYS: [&str; 9] = [
    "file_path",
    "filePath",
    "pattern",
    "path",
    "url",
    "query",
    "description",
    "agent_name",
    "skill",
];

const PATCH_START: &str = "*** Begin Patch";
const PATCH_FILE_MARKS: [&str; 3] = ["*** Add File: ", "*** Update File: ", "*** Delete File: "];

/// Starts a call, with the question that it asks or the task list that it writes. `by_name` is the
/// kind that the tool's name gives it.
pub fn start(id: &str, name: &str, by_name: ToolKind, arguments: &Object, out: &mut dyn Sink) {
    start_as(id, name, kind(by_name, arguments), arguments, out);
}

/// The same for a call whose kind is settled, whatever its arguments hold.
pub fn start_as(id: &str, name: &str, kind: ToolKind, arguments: &Object, out: &mut dyn Sink) {
    let summary = summary(name, arguments);
    out.push(Event::ToolStarted {
        id,
        name,
        summary: summary.as_deref(),
        kind,
    });
    if kind.is_for_the_user() {
        out.push_question(id, &|| question(arguments));
    } else if Work::of_tool(name) == Work::Planning {
        read_todos(arguments, out);
    }
}

/// The argument that says most about a call.
pub fn summary<'a>(tool: &str, arguments: &Object<'a>) -> Option<Cow<'a, str>> {
    // A task's words belong to the conversation, and a summary goes where those may not.
    if Work::of_tool(tool) == Work::Planning && command(arguments).is_none() {
        return None;
    }
    let patch = || first_of(&["command", "patchText"], arguments);
    command(arguments)
        .or_else(|| first_of(&OTHER_KEYS, arguments))
        .or_else(|| patched_files(&patch()?).map(Cow::Owned))
}

/// The files that a patch changes. It may be a string in a script, with its line breaks escaped.
pub fn patched_files(text: &str) -> Option<String> {
    let (_, patch) = text.split_once(PATCH_START)?;
    let lines = patch.lines().flat_map(|line| line.split("\\n"));
    let file_of = |line| {
        PATCH_FILE_MARKS
            .iter()
            .find_map(|mark| str::strip_prefix(line, mark))
    };
    let files: Vec<&str> = lines.filter_map(file_of).collect();
    (!files.is_empty()).then(|| files.join(", "))
}

/// A patch of one file, with nothing in it.
pub fn empty_patch(file: &str) -> String {
    format!("{PATCH_START}\n{}{file}", PATCH_FILE_MARKS[0])
}

/// A plan, or each question with its options under it.
pub fn question(arguments: &Object) -> Option<String> {
    let whole = first_of(&["plan", "summary", "message"], arguments);
    let mut lines = Vec::from_iter(whole.map(String::from));
    add_question(arguments, &mut lines);
    for question in arguments.get("questions").items() {
        add_question(&question.object(), &mut lines);
    }
    let form = arguments.object("requestedSchema").object("properties");
    for (_, field) in form.members() {
        add_question(&field.object(), &mut lines);
    }
    (!lines.is_empty()).then(|| lines.join("\n"))
}

/// Adds a line for its text and one for its options, as far as it has them.
fn add_question(question: &Object, lines: &mut Vec<String>) {
    lines.extend(question.get("question").text().map(String::from));
    let mut labels = Vec::new();
    for key in ["options", "choices", "enum"] {
        for option in question.get(key).items() {
            let label = option.text();
            labels.push(label.unwrap_or_else(|| option.object().text("label")));
        }
    }
    if !labels.is_empty() {
        lines.push(labels.join(" / "));
    }
}

/// Reads a call that writes a whole task list.
pub fn read_todos(arguments: &Object, out: &mut dyn Sink) {
    let mut lists = ["todos", "plan"].into_iter().map(|key| arguments.get(key));
    let Some(list) = lists.find(|list| list.raw().starts_with('[')) else {
        return;
    };
    out.push(Event::Todo(TodoChange::Cleared));
    for todo in list.items().map(Json::object) {
        let text = first_of(&["content", "description", "step"], &todo).unwrap_or_default();
        out.push(Event::Todo(TodoChange::Added {
            id: "",
            text: &text,
            status: &todo.text("status"),
        }));
    }
}

/// `by_name` is the kind that the tool's name gives it. A plain call may still be a command.
pub fn kind(by_name: ToolKind, arguments: &Object) -> ToolKind {
    let has_command = COMMAND_KEYS.iter().any(|key| arguments.has(key)) && !is_patch(arguments);
    if by_name == ToolKind::Plain && has_command {
        ToolKind::Command
    } else {
        by_name
    }
}

fn command<'a>(arguments: &Object<'a>) -> Option<Cow<'a, str>> {
    first_of(&COMMAND_KEYS, arguments).filter(|_| !is_patch(arguments))
}

/// Hooks give a patch as if it were a command.
fn is_patch(arguments: &Object) -> bool {
    let command = arguments.get("command").raw();
    command.trim_start_matches('"').starts_with(PATCH_START)
}

/// Of a list such as `["bash", "-lc", "ls"]`, the last item is taken.
fn first_of<'a>(keys: &[&str], arguments: &Object<'a>) -> Option<Cow<'a, str>> {
    keys.iter().find_map(|key| {
        let value = arguments.get(key);
        value.text().or_else(|| value.items().last()?.text())
    })
}
