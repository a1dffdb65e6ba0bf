//! What the arguments of a tool call say of it, under the names that the agents give them.

use std::borrow::Cow;

use pitlane_core::event::ToolKind;

use crate::log::json::Object;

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

/// The argument that says most about a call.
pub fn summary<'a>(arguments: &Object<'a>) -> Option<Cow<'a, str>> {
    command(arguments).or_else(|| first_of(&OTHER_KEYS, arguments))
}

/// `by_name` is the kind that the tool's name gives it. A plain call may still be a command.
pub fn kind(by_name: ToolKind, arguments: &Object) -> ToolKind {
    let has_command = COMMAND_KEYS.iter().any(|key| arguments.has(key));
    if by_name == ToolKind::Plain && has_command {
        ToolKind::Command
    } else {
        by_name
    }
}

fn command<'a>(arguments: &Object<'a>) -> Option<Cow<'a, str>> {
    first_of(&COMMAND_KEYS, arguments)
}

/// Of a list such as `["bash", "-lc", "ls"]`, the last item is taken.
fn first_of<'a>(keys: &[&str], arguments: &Object<'a>) -> Option<Cow<'a, str>> {
    keys.iter().find_map(|key| {
        let value = arguments.get(key);
        value.text().or_else(|| value.items().last()?.text())
    })
}
