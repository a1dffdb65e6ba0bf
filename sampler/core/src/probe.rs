//! Looks outside an agent's files for evidence about its requests: the title of its terminal, and
//! which of its commands are running. Silence is never evidence.

use std::cell::RefCell;
use std::collections::HashSet;
use std::sync::Arc;

use pitlane_shared::Millis;

use crate::command_line;
use crate::host::Host;
use crate::process::{Process, ProcessEntry, ProcessId};

/// A younger process may be one of the agent's own brief helpers, or may have yet to `exec`.
const SETTLED_AGE_MS: Millis = 350;

/// A process's start is rounded down, to a clock tick or to a second.
const TICK_ROUNDING_MS: Millis = 20;
const SECOND_ROUNDING_MS: Millis = 1000;

/// What to look at for one session.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Probe {
    pub title: Option<TitleCheck>,
    /// The process that runs the session's commands.
    pub runner: Option<ProcessId>,
    /// Where the runner serves other sessions too.
    pub threads: Option<ThreadCheck>,
    pub commands: Vec<SoughtCommand>,
    /// Every command that the session has open. A process of one must not pass for another's.
    pub open_commands: Vec<String>,
    /// With no request open, commands are looked for only while the title asks.
    pub has_request: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct TitleCheck {
    pub terminal: Arc<Process>,
    pub asking_words: &'static str,
}

/// A command is this session's if it has one of the `ids` in its `variable`.
#[derive(Clone, Debug, PartialEq)]
pub struct ThreadCheck {
    pub variable: &'static str,
    pub ids: Vec<String>,
}

impl ThreadCheck {
    pub fn admits(&self, process: &Process) -> bool {
        let thread = process.variable(self.variable);
        self.ids.iter().any(|id| Some(id.as_str()) == thread)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct SoughtCommand {
    /// The summary of its call.
    pub text: String,
    /// A process that started earlier is not this call's.
    pub not_before: Millis,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Findings {
    pub is_title_asking: Option<bool>,
    /// The text of each command that has been seen to run.
    pub running: Vec<String>,
    /// Why the title cannot be read.
    pub problem: Option<String>,
}

/// Carries out one probe, again and again.
pub struct Prober {
    probe: Probe,
    running: Vec<String>,
    /// Each process is read only until it has settled.
    examined: HashSet<u32>,
}

impl Prober {
    pub fn new(probe: Probe) -> Self {
        Self {
            probe,
            running: Vec::new(),
            examined: HashSet::new(),
        }
    }

    /// This can block for as long as a terminal takes to answer.
    pub fn look(&mut self, host: &dyn Host, now: Millis) -> Findings {
        let mut findings = Findings::default();
        if let Some(check) = &self.probe.title {
            match host.terminal_title(&check.terminal) {
                Ok(title) => {
                    findings.is_title_asking = title.map(|title| title.contains(check.asking_words))
                }
                Err(cause) => findings.problem = Some(cause),
            }
        }
        if self.probe.has_request || findings.is_title_asking == Some(true) {
            self.find_commands(host, now);
        }
        findings.running = self.running.clone();
        findings
    }

    fn find_commands(&mut self, host: &dyn Host, now: Millis) {
        let commands = self.probe.commands.iter();
        let Some(earliest) = commands.map(|command| command.not_before).min() else {
            return;
        };
        // A PID that has gone is forgotten, because another process may get it.
        let still_there = RefCell::new(HashSet::new());
        let unexamined = host.entries(&|pid| {
            let is_examined = self.examined.contains(&pid);
            if is_examined {
                still_there.borrow_mut().insert(pid);
            }
            !is_examined
        });
        self.examined = still_there.into_inner();
        for entry in unexamined {
            let is_settled = now - entry.started_at >= SETTLED_AGE_MS;
            if is_settled {
                self.examined.insert(entry.id.pid);
            }
            if latest_start(&entry, host) >= earliest
                && let Some(command) = self.sought_command_of(&entry, is_settled, host)
                && !self.running.contains(&command)
            {
                self.running.push(command);
            }
        }
    }

    /// The sought command that a process shows to have started.
    fn sought_command_of(
        &self,
        entry: &ProcessEntry,
        is_settled: bool,
        host: &dyn Host,
    ) -> Option<String> {
        let ancestors = host.ancestors(entry);
        let runner_index = ancestors
            .iter()
            .position(|ancestor| Some(ancestor.id) == self.probe.runner)?;
        // What an older child starts, a dev server say, is no new command of the agent's.
        let child_of_runner = ancestors[..runner_index].last().unwrap_or(entry);
        let process = host.describe(entry.id.pid)?;
        if let Some(threads) = &self.probe.threads
            && !threads.admits(&process)
        {
            return None;
        }
        let open_commands = &self.probe.open_commands;
        let text = command_line::command_of(&process, open_commands, is_settled)?;
        let sought = self
            .probe
            .commands
            .iter()
            .find(|sought| sought.text == text)?;
        let is_new = latest_start(child_of_runner, host) >= sought.not_before;
        // A build script may well run the very command that another thread asks about.
        let is_part_of_another = ancestors[..runner_index]
            .iter()
            .filter_map(|ancestor| host.describe(ancestor.id.pid))
            .any(|ancestor| command_line::runs_another(&ancestor, text, open_commands));
        (is_new && !is_part_of_another).then(|| sought.text.clone())
    }
}

/// The latest time at which a process can really have started.
pub(crate) fn latest_start(entry: &ProcessEntry, host: &dyn Host) -> Millis {
    if host.counts_starts_in_ticks() {
        entry.started_at + TICK_ROUNDING_MS
    } else {
        entry.started_at + SECOND_ROUNDING_MS
    }
}
