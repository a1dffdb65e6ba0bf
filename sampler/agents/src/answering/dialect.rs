//! What an agent has to supply to be answered.

use std::path::{Path, PathBuf};

use pitlane_core::answering::{Proposal, Verdict};
use serde_json::Value;

use super::wire::{Instruction, Report};
use crate::kit::files;
use crate::kit::plugin::{self, Plugin};

const MAX_SHOWN_FILE_BYTES: u64 = 4 << 20;

pub trait Answering: Sync {
    /// What `pitlane hooks install --answer` puts into the agent whose folder is `home`.
    fn plugin(&self, _home: &Path, _user_home: &Path) -> Option<Plugin> {
        None
    }

    /// For an agent that is answered through a daemon: its WebSocket's file, and what to say there.
    fn daemon(&self, _home: &Path) -> Option<(PathBuf, Box<dyn Dialogue>)> {
        None
    }

    /// What the user is told on turning it on.
    fn what_changes(&self) -> &'static str;

    /// `None` for a request that is not understood well enough to be answered.
    fn read(&self, _request: &Value) -> Option<Proposal> {
        None
    }

    /// A file that an approval applies to as it is then, with the text of it that the user is
    /// shown.
    fn shown_file<'a>(&self, _request: &'a Value) -> Option<(&'a str, &'a str)> {
        None
    }

    /// Whether an approval would now apply to something that the user has not seen.
    fn is_outdated(&self, request: &Value) -> bool {
        self.shown_file(request).is_some_and(|(file, shown)| {
            let text = files::read_small(Path::new(file), MAX_SHOWN_FILE_BYTES);
            text.is_none_or(|text| text.trim() != shown.trim())
        })
    }

    /// What the agent is handed. Any command or rule in it comes from `request`, never from a
    /// client.
    fn reply(&self, _request: &Value, _verdict: &Verdict) -> Value {
        Value::Null
    }

    /// What an interrupt leaves undone.
    fn after_interrupt(&self) -> Option<&'static str> {
        None
    }
}

/// What every plugin for answers begins with. The sampler listens for it at `socket`.
pub fn prelude(socket: &Path) -> String {
    plugin::with_path(include_str!("line.js"), "socket", socket)
}

/// One connection to a daemon, with no I/O. Each method returns the messages to send.
pub trait Dialogue: Send {
    fn begin(&mut self) -> Vec<Value>;

    fn hear(&mut self, message: &Value) -> Vec<Value>;

    fn carry_out(&mut self, instruction: Instruction) -> Vec<Value>;

    /// All that is on offer now, and the outcomes since the last report. `None` if nothing is new.
    fn report(&mut self) -> Option<Report>;
}
