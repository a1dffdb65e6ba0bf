//! Processes, as far as each OS tells. What it does not tell is `None`.

mod census;
pub mod exit;
mod vitals;

#[cfg(target_os = "linux")]
#[path = "linux/mod.rs"]
mod os;
#[cfg(not(target_os = "linux"))]
#[path = "portable.rs"]
mod os;

use std::path::{Path, PathBuf};

use pitlane_shared::Millis;
use serde::{Deserialize, Serialize};
use sysinfo::{Pid, ProcessRefreshKind, ProcessesToUpdate, System, UpdateKind};

pub use census::Census;
pub use os::{glance, list, lock_holders};
pub use vitals::{Cadence, Vitals, VitalsSampler};

use crate::text::last_part;

/// A process's start is known only roughly: in whole seconds, on some systems.
pub const START_SLACK_MS: Millis = 2000;
/// How far up the family tree a terminal or an agent is looked for.
const MAX_ANCESTORS: usize = 32;
const MAX_ARGUMENTS: usize = 32;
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

/// The little that is cheap to learn of a living process. A zombie has none.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Glance {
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
    /// Nearest first. Kept, because a crash is reported after the process has gone.
    pub ancestors: Vec<Glance>,
    /// Only the variables that Pitlane has a use for: the others hold keys.
    pub environment: Vec<(&'static str, String)>,
}

pub struct Footprint {
    /// Since its start.
    pub cpu_ms: u64,
    pub memory_bytes: u64,
    /// `None` where we may not look.
    pub connections: Option<Vec<Connection>>,
}

/// An established TCP connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Connection {
    pub id: u64,
    /// Bytes received and sent so far.
    pub bytes: Option<(u64, u64)>,
}

impl ProcessId {
    pub fn is_alive(self) -> bool {
        glance(self.pid).is_some_and(|found| found.id == self)
    }
}

impl Glance {
    pub fn is_shell(&self) -> bool {
        is_shell(&self.name)
    }

    pub fn ancestors(&self) -> impl Iterator<Item = Glance> + use<> {
        // A parent that is younger than its child is a reused PID: Windows does not re-parent orphans.
        let parent_of = |child: &Glance| {
            glance(child.parent?).filter(|parent| parent.id.start <= child.id.start)
        };
        std::iter::successors(parent_of(self), parent_of).take(MAX_ANCESTORS)
    }
}

impl Process {
    pub fn describe(pid: u32) -> Option<Self> {
        let glance = glance(pid)?;
        let always = UpdateKind::Always;
        let system = look_up(
            &[pid],
            basics()
                .with_cmd(always)
                .with_cwd(always)
                .with_environ(always),
        )?;
        let process = system.process(Pid::from_u32(pid))?;
        let wanted = |entry: &std::ffi::OsString| {
            let (name, value) = entry.to_str()?.split_once('=')?;
            let mut names = crate::agents::variables().chain(crate::desktop::VARIABLES);
            Some((names.find(|wanted| *wanted == name)?, value.to_owned()))
        };
        Some(Self {
            arguments: arguments_of(process),
            cwd: process.cwd().map(|cwd| cwd.components().collect()),
            environment: process.environ().iter().filter_map(wanted).collect(),
            tty: os::tty(pid),
            ancestors: glance.ancestors().collect(),
            id: glance.id,
            name: glance.name,
            started_at: glance.started_at,
        })
    }

    pub fn variable(&self, name: &str) -> Option<&str> {
        self.environment
            .iter()
            .find(|(key, value)| *key == name && !value.is_empty())
            .map(|(_, value)| value.as_str())
    }

    /// The value of `--flag VALUE` or `--flag=VALUE`.
    pub fn option(&self, flag: &str) -> Option<&str> {
        let place = self
            .arguments
            .iter()
            .position(|argument| argument.split('=').next() == Some(flag))?;
        let attached = self.arguments[place]
            .split_once('=')
            .map(|(_, value)| value);
        attached.or_else(|| self.arguments.get(place + 1).map(String::as_str))
    }

    pub fn invocation(&self) -> Invocation<'_> {
        Invocation::of(&self.arguments)
    }
}

/// A command line seen through its interpreter: `node --flag /bin/gemini -y` runs `gemini`.
#[derive(Debug, PartialEq, Eq)]
pub struct Invocation<'a> {
    pub path: &'a str,
    pub arguments: &'a [String],
    pub is_script: bool,
}

impl<'a> Invocation<'a> {
    pub fn of(command: &'a [String]) -> Self {
        let is_script = command
            .first()
            .is_some_and(|first| is_interpreter(program_name(first)));
        let script = || {
            command
                .iter()
                .skip(1)
                .take_while(|word| *word != "-c")
                .position(|word| !word.starts_with('-'))
        };
        let place = is_script
            .then(script)
            .flatten()
            .map_or(0, |place| place + 1);
        let path = command.get(place).map_or("", String::as_str);
        Self {
            path,
            arguments: command.get(place + 1..).unwrap_or_default(),
            is_script: place > 0,
        }
    }

    /// Whether it runs the program `name`, or the script that is that program in the npm `package`.
    pub fn runs(&self, name: &str, package: &str) -> bool {
        let is_entry_point =
            ["cli.js", "index.js", &format!("{name}.js")].contains(&last_part(self.path));
        program_name(self.path) == name
            || (self.is_script
                && is_entry_point
                && Path::new(self.path).iter().any(|part| part == package))
    }

    /// Whether its first argument is one of `words`, which are subcommands or flags.
    pub fn starts_with_any(&self, words: &[&str]) -> bool {
        self.arguments
            .first()
            .is_some_and(|first| words.contains(&first.as_str()))
    }
}

fn program_name(path: &str) -> &str {
    let name = last_part(path).trim_start_matches('-');
    // Elsewhere than on Windows, `claude.exe` is the name of Claude Code's helpers.
    if cfg!(windows) {
        name.trim_end_matches(".exe")
    } else {
        name
    }
}

fn is_shell(name: &str) -> bool {
    SHELLS.contains(&program_name(name))
}

fn is_interpreter(name: &str) -> bool {
    is_shell(name)
        || ["node", "nodejs", "bun", "deno"].contains(&name)
        || name.starts_with("python")
}

/// Only ever for Pitlane's own sampler, when it has hung.
pub fn kill(pid: u32) {
    look_up(&[pid], basics()).and_then(|system| {
        system
            .process(Pid::from_u32(pid))
            .map(sysinfo::Process::kill)
    });
}

/// Even `nothing()` lists threads as processes on Linux.
fn basics() -> ProcessRefreshKind {
    ProcessRefreshKind::nothing().without_tasks()
}

fn look_up(pids: &[u32], facts: ProcessRefreshKind) -> Option<System> {
    let pids: Vec<Pid> = pids.iter().copied().map(Pid::from_u32).collect();
    let mut system = System::new().ok()?;
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&pids), true, facts);
    Some(system)
}

fn arguments_of(process: &sysinfo::Process) -> Vec<String> {
    let clip = |word: &std::ffi::OsString| word.to_string_lossy().chars().take(1024).collect();
    process.cmd().iter().take(MAX_ARGUMENTS).map(clip).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn runs_claude(command: &str) -> bool {
        Invocation::of(&shlex::split(command).unwrap()).runs("claude", "claude-code")
    }

    #[test]
    fn a_program_is_recognised_through_its_interpreter() {
        assert!(runs_claude("/usr/bin/claude --resume"));
        assert!(runs_claude("node --no-warnings /usr/bin/claude"));
        assert!(runs_claude(
            "node /lib/node_modules/@anthropic-ai/claude-code/cli.js"
        ));
        for other in [
            "bash -c claude",
            "vim claude",
            "node /src/claude-code/build.js",
            "node",
            "",
            "Claude",
        ] {
            assert!(!runs_claude(other), "{other}");
        }
    }

    #[test]
    fn a_reused_pid_is_another_process() {
        let me = glance(std::process::id()).unwrap().id;
        assert!(me.is_alive());
        assert!(
            !ProcessId {
                start: me.start + 1,
                ..me
            }
            .is_alive()
        );
    }
}
