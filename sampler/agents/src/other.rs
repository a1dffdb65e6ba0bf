//! Any program that reports through `POST /api/hooks/event`. It has no files, and is never found by itself.

use std::path::{Path, PathBuf};

use pitlane_shared::{Agent, Millis};

use super::{Adapter, LogHead, Variables};
use crate::log::json::Object;
use crate::log::{Parser, Sink};
use crate::process::{Invocation, Process};

pub struct Other;

impl Adapter for Other {
    fn agent(&self) -> Agent {
        Agent::Other
    }

    fn variables(&self) -> &'static [&'static str] {
        &[]
    }

    fn home(&self, _user_home: &Path, _variables: Variables) -> Option<PathBuf> {
        None
    }

    fn is_session(&self, _command: &Invocation) -> bool {
        false
    }

    fn trees(&self, _home: &Path) -> Vec<(PathBuf, usize)> {
        Vec::new()
    }

    fn logs_in(&self, _home: &Path, _process: &Process, _since: Millis) -> Vec<LogHead> {
        Vec::new()
    }

    fn head(&self, _path: &Path) -> Option<LogHead> {
        None
    }

    fn parser(&self) -> fn() -> Box<dyn Parser> {
        || Box::new(Other)
    }

    fn resume_command<'a>(&self, _session_id: &'a str) -> Option<Vec<&'a str>> {
        None
    }
}

impl Parser for Other {
    fn parse(&mut self, _record: &Object, _out: &mut dyn Sink) -> bool {
        false
    }
}
