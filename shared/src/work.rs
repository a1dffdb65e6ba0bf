//! What a tool does, going by its name. Agents name their tools alike, so this knows none of them.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Work {
    Planning,
    Running,
    Editing,
    Browsing,
    Searching,
    Reading,
    Delegating,
    Other,
}

/// The first sort with a part that is in the name wins: `TodoWrite` plans, and `write_stdin` runs.
const NAME_PARTS: [(Work, &[&str]); 7] = [
    (
        Work::Planning,
        &[
            "todo",
            "plan",
            "taskcreate",
            "taskupdate",
            "tasklist",
            "goal",
        ],
    ),
    (
        Work::Running,
        &["bash", "shell", "exec", "command", "stdin", "monitor"],
    ),
    (Work::Editing, &["edit", "write", "patch", "replace"]),
    (Work::Browsing, &["web", "fetch"]),
    (Work::Searching, &["grep", "glob", "search", "find"]),
    (Work::Reading, &["read", "view", "list"]),
    (Work::Delegating, &["agent", "task", "workflow"]),
];

impl Work {
    pub fn of_tool(name: &str) -> Self {
        let name = name.to_ascii_lowercase();
        // An MCP server's `edit_issue` edits no file.
        if name.starts_with("mcp_") {
            return Self::Other;
        }
        // Only the whole name, since `create_issue` edits none either.
        if name == "create" {
            return Self::Editing;
        }
        let fits = |(_, parts): &(Self, &[&str])| parts.iter().any(|part| name.contains(part));
        NAME_PARTS
            .into_iter()
            .find(fits)
            .map_or(Self::Other, |(work, _)| work)
    }

    pub fn word(self) -> &'static str {
        match self {
            Self::Planning => "Planning",
            Self::Running => "Running",
            Self::Editing => "Editing",
            Self::Browsing => "Browsing",
            Self::Searching => "Searching",
            Self::Reading => "Reading",
            Self::Delegating => "Delegating",
            Self::Other => "Working",
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_agents_tools_have_plain_words() {
        let cases = [
            (
                "Running",
                "Bash exec_command run_shell_command write_stdin shell",
            ),
            (
                "Editing",
                "Edit Write NotebookEdit apply_patch replace write_file create editor",
            ),
            ("Reading", "Read read_many_files view_image list_directory"),
            ("Searching", "Grep glob grep_search find"),
            ("Browsing", "WebFetch google_web_search"),
            ("Planning", "TodoWrite write_todos update_plan TaskCreate"),
            ("Delegating", "Agent task spawn_agent Workflow"),
            ("Working", "Skill mcp__tracker__edit_issue"),
        ];
        for (word, tools) in cases {
            for tool in tools.split(' ') {
                assert_eq!(Work::of_tool(tool).word(), word, "{tool}");
            }
        }
    }
}
