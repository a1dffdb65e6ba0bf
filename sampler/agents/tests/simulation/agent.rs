//! The truth about one scripted agent.

use std::path::PathBuf;

use pitlane_agents::all;
use pitlane_core::process::ProcessId;
use pitlane_shared::Millis;

use crate::disk::home_of;
use crate::records::{Call, Kind};

#[derive(Debug)]
pub struct Agent {
    /// No two of a day have the same.
    pub number: usize,
    pub kind: Kind,
    pub cwd: &'static str,
    pub session: String,
    /// The program in the terminal.
    pub process: ProcessId,
    /// The process that runs its commands and hooks: the same, or a daemon.
    pub runner: ProcessId,
    pub has_hooks: bool,
    pub has_title: bool,
    pub is_in_turn: bool,
    pub subagents: Vec<String>,
    pub calls: Vec<OpenCall>,
    /// A child that outlives its call, as a dev server does.
    pub server: Option<ProcessId>,
    /// When the last line, status and post that it has sent will arrive. Each keeps its order.
    pub line_at: Millis,
    pub status_at: Millis,
    pub post_at: Millis,
}

#[derive(Debug)]
pub struct OpenCall {
    pub call: Call,
    pub subagent: Option<String>,
    pub stage: Stage,
    /// Its date in the log can then not be compared with any process's start.
    pub was_clock_set: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    /// `is_posted` is whether a hook has told the sampler of it.
    Asked { is_posted: bool },
    /// A command has a process.
    Running(Option<ProcessId>),
}

impl Agent {
    pub fn home(&self) -> PathBuf {
        home_of(all::by_id(self.kind.id()))
    }

    pub fn log(&self) -> PathBuf {
        self.home().join(format!("{}.jsonl", self.session))
    }

    /// Its open requests.
    pub fn asked(&self) -> impl Iterator<Item = &OpenCall> {
        self.calls
            .iter()
            .filter(|open| matches!(open.stage, Stage::Asked { .. }))
    }

    /// Whether anything but a hook shows that this thread waits. If not, a lost hook is a wait that
    /// no monitor could see.
    pub fn shows_waits_of(&self, subagent: Option<&str>) -> bool {
        self.kind == Kind::Claude || (self.has_title && subagent.is_none())
    }
}
