//! Facts about processes. What an OS does not tell is `None`.

use std::path::{Path, PathBuf};

use pitlane_shared::Millis;
use serde::{Deserialize, Serialize};

use crate::text::last_part;

/// A process's start is known only roughly: in whole seconds, on some systems.
pub const START_SLACK_MS: Millis = 2000;
const SHELLS: [&str; 12] = [
    "sh",
    "bash",
    "dash",
    "ash",
    "zsh",
    "fish",
    "ksh",
    "tcsh",
    "nu",
    "cmd",
    "powershell",
    "pwsh",
];

/// A PID alone is not an identity, since PIDs are reused.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct ProcessId {
    pub pid: u32,
    /// Its start, in the OS's own unit: clock ticks since boot on Linux, epoch seconds elsewhere.
    pub start: u64,
}

/// A living process's row in the process table, which is cheap to read. A zombie has none.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ProcessEntry {
    pub id: ProcessId,
    pub name: String,
    pub parent: Option<u32>,
    pub started_at: Millis,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Process {
    pub id: ProcessId,
    pub name: String,
    pub started_at: Millis,
    pub arguments: Vec<String>,
    pub cwd: Option<PathBuf>,
    pub tty: Option<PathBuf>,
    /// The home folder that its environment names.
    pub user_home: Option<PathBuf>,
    /// Nearest first. They are kept because a crash is reported after the process has gone.
    pub ancestors: Vec<ProcessEntry>,
    /// Only the variables that Pitlane has a use for: the others hold keys.
    pub environment: Vec<(&'static str, String)>,
}

/// How often a process is sampled.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cadence {
    Quiet,
    Busy,
}

/// A process over the time since its last sample.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Vitals {
    pub span_ms: Millis,
    /// 100 is one core.
    pub cpu_percent: Option<f32>,
    pub memory_bytes: Option<u64>,
    pub sockets: Option<u32>,
    /// Bytes received and sent.
    pub traffic: Option<(u64, u64)>,
    /// It is stopped, as by Ctrl-Z.
    pub is_suspended: bool,
}

impl ProcessEntry {
    pub fn is_shell(&self) -> bool {
        SHELLS.contains(&program_name(&self.name))
    }
}

impl Process {
    /// An empty variable is not set.
    pub fn variable(&self, name: &str) -> Option<&str> {
        let (_, value) = self.environment.iter().find(|(key, _)| *key == name)?;
        Some(value.as_str()).filter(|value| !value.is_empty())
    }

    /// The value of `--flag VALUE` or `--flag=VALUE`.
    pub fn option(&self, flag: &str) -> Option<&str> {
        let is_the_flag = |argument: &String| argument.split('=').next() == Some(flag);
        let index = self.arguments.iter().position(is_the_flag)?;
        match self.arguments[index].split_once('=') {
            Some((_, value)) => Some(value),
            None => self.arguments.get(index + 1).map(String::as_str),
        }
    }

    pub fn invocation(&self) -> Invocation<'_> {
        Invocation::of(&self.arguments)
    }

    pub fn tmux_pane(&self) -> Option<&str> {
        self.variable("TMUX_PANE")
    }

    /// Its ancestors tell even where its environment is hidden.
    pub fn is_in_tmux(&self) -> bool {
        let is_tmux = |ancestor: &ProcessEntry| ancestor.name.starts_with("tmux");
        self.tmux_pane().is_some() || self.ancestors.iter().any(is_tmux)
    }
}

/// A command line seen through its interpreter: `node --flag /bin/agent -y` runs `agent`.
#[derive(Debug, PartialEq, Eq)]
pub struct Invocation<'a> {
    pub path: &'a str,
    pub arguments: &'a [String],
    pub is_script: bool,
}

impl<'a> Invocation<'a> {
    pub fn of(command: &'a [String]) -> Self {
        let script = script_index(command);
        let index = script.unwrap_or(0);
        Self {
            path: command.get(index).map_or("", String::as_str),
            arguments: command.get(index + 1..).unwrap_or_default(),
            is_script: script.is_some(),
        }
    }

    /// Whether it runs the program `name`, or the script that is that program in the npm `package`.
    pub fn runs(&self, name: &str, package: &str) -> bool {
        // Some packages name their program so on every system.
        if program_name(self.path).trim_end_matches(".exe") == name {
            return true;
        }
        let script = last_part(self.path).strip_suffix(".js").unwrap_or_default();
        let is_entry_point = self.is_script && ["cli", "index", name].contains(&script);
        is_entry_point && Path::new(self.path).iter().any(|part| part == package)
    }

    /// The same without the `switches` that it begins with, which are flags that take no value.
    pub fn after(&self, switches: &[&str]) -> Self {
        let is_a_switch = |word: &&String| switches.contains(&word.as_str());
        let count = self.arguments.iter().take_while(is_a_switch).count();
        Self {
            arguments: &self.arguments[count..],
            ..*self
        }
    }

    /// The first argument that is no flag. One that follows a flag may be its value, so it is
    /// passed over.
    pub fn subcommand(&self) -> Option<&str> {
        let mut may_be_a_value = false;
        for word in self.before_double_dash() {
            if !word.starts_with('-') && !may_be_a_value {
                return Some(word);
            }
            may_be_a_value = word.starts_with('-') && !word.contains('=');
        }
        None
    }

    /// Whether one of `words` is its subcommand, or one of its flags.
    pub fn has_any(&self, words: &[&str]) -> bool {
        let flags = self
            .before_double_dash()
            .filter(|word| word.starts_with('-'))
            .filter_map(|flag| flag.split('=').next());
        flags
            .chain(self.subcommand())
            .any(|word| words.contains(&word))
    }

    fn before_double_dash(&self) -> impl Iterator<Item = &str> {
        let words = self.arguments.iter().map(String::as_str);
        words.take_while(|word| *word != "--")
    }
}

/// Where the script is in a command line that starts with an interpreter.
fn script_index(command: &[String]) -> Option<usize> {
    let (first, rest) = command.split_first()?;
    if !is_interpreter(program_name(first)) {
        return None;
    }
    let mut before_inline_code = rest.iter().take_while(|word| *word != "-c");
    let index = before_inline_code.position(|word| !word.starts_with('-'))?;
    Some(index + 1)
}

/// A login shell's name starts with a dash.
fn program_name(path: &str) -> &str {
    last_part(path).trim_start_matches('-')
}

fn is_interpreter(name: &str) -> bool {
    SHELLS.contains(&name)
        || ["node", "nodejs", "bun", "deno"].contains(&name)
        || name.starts_with("python")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn runs_agent(command: &str) -> bool {
        let words: Vec<String> = command.split_whitespace().map(String::from).collect();
        Invocation::of(&words).runs("agent", "agent-code")
    }

    #[test]
    fn a_program_is_recognised_through_its_interpreter() {
        assert!(runs_agent("/usr/bin/agent --resume"));
        assert!(runs_agent("node --no-warnings /usr/bin/agent"));
        assert!(runs_agent(
            "node /lib/node_modules/@maker/agent-code/cli.js"
        ));
        for other in [
            "bash -c agent",
            "vim agent",
            "node /src/agent-code/build.js",
            "node",
            "",
            "Agent",
        ] {
            assert!(!runs_agent(other), "{other}");
        }
    }
}
