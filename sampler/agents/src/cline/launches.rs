//! Which terminal has which session, as each writes to `logs/cline.log`. The `pid` in a session's
//! manifest is of no use: it is often the hub's, or that of a process which has gone.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use pitlane_core::agent::Description;
use pitlane_core::host::Host;
use pitlane_core::process::ProcessId;
use pitlane_core::source::{Claim, Registry, RegistryChange};
use pitlane_shared::Exit;

use super::files::{SESSIONS, manifest_in};
use crate::kit::markers::process_that_wrote;
use crate::log::json::Object;
use crate::log::{Tail, Tailed};

pub const FOLDER: &str = "logs";
const STARTED: &str = "session.started";
const LOG: &str = "cline.log";
/// No more than this is read at once, from the log's end. An earlier launch is joined by folder and
/// time.
const MAX_READ_BYTES: u64 = 4 << 20;

pub struct Launches {
    agent: &'static Description,
    host: &'static dyn Host,
    /// By each home. It is `None` while there is no such folder, and nothing is polled.
    logs: BTreeMap<PathBuf, Option<Tail>>,
    /// A process stops its session just before it leaves, so a claim stands until it starts
    /// another.
    claims: BTreeMap<ProcessId, Claim>,
}

impl Launches {
    pub fn new(agent: &'static Description, host: &'static dyn Host) -> Self {
        Self {
            agent,
            host,
            logs: BTreeMap::new(),
            claims: BTreeMap::new(),
        }
    }

    /// Returns whether any claim has changed.
    fn read_log(&mut self, home: &Path) -> bool {
        let Some(Some(tail)) = self.logs.get_mut(home) else {
            return false;
        };
        let lines = new_lines(tail, &home.join(FOLDER).join(LOG));
        let before = self.claims();
        for line in lines.lines().filter(|line| line.contains(STARTED)) {
            if let Some(claim) = self.claim_in(line, home) {
                self.claims.insert(claim.process, claim);
            }
        }
        self.claims() != before
    }

    fn claim_in(&self, line: &str, home: &Path) -> Option<Claim> {
        let record = Object::parse(line).ok()?;
        if record.text("event") != STARTED {
            return None;
        }
        let written_at = record.get("time").time()?;
        let process = process_that_wrote(self.agent, record.count("pid"), written_at, self.host)?;
        let id = record.object("properties").get("sessionId").plain_id()?;
        Some(Claim {
            process: process.id,
            home: home.to_owned(),
            log: Some(manifest_in(&home.join(SESSIONS).join(id.as_ref()))?.into()),
            session_id: Some(id.into_owned()),
            ..Claim::default()
        })
    }
}

/// The whole lines that the log has gained. The first may be cut, if there are too many.
fn new_lines(tail: &mut Tail, log: &Path) -> String {
    let len = log.metadata().map_or(0, |metadata| metadata.len());
    if len == tail.offset() {
        return String::new();
    }
    let earliest = len.saturating_sub(MAX_READ_BYTES);
    if !(earliest..len).contains(&tail.offset()) {
        *tail = Tail::at(earliest);
    }
    let mut bytes = Vec::new();
    let tailed = tail.read(log, len, u64::MAX, |chunk| bytes.extend_from_slice(chunk));
    let whole_bytes = memchr::memrchr(b'\n', &bytes).map_or(0, |newline| newline + 1);
    if matches!(tailed, Ok(Tailed::Replaced)) {
        *tail = Tail::default();
    } else if whole_bytes < bytes.len() {
        *tail = Tail::at(tail.offset() - (bytes.len() - whole_bytes) as u64);
    }
    String::from_utf8_lossy(&bytes[..whole_bytes]).into_owned()
}

impl Registry for Launches {
    fn configure(&mut self, homes: &[PathBuf], _may_ask_daemon: bool) {
        for home in homes {
            self.logs.entry(home.clone()).or_default();
        }
    }

    fn file_changed(&mut self, path: &Path) -> RegistryChange {
        let Some(home) = path.ancestors().nth(2).filter(|_| path.ends_with(LOG)) else {
            return RegistryChange::UnknownFile;
        };
        self.logs
            .entry(home.to_owned())
            .or_default()
            .get_or_insert_default();
        if self.read_log(home) {
            RegistryChange::Claims
        } else {
            RegistryChange::Nothing
        }
    }

    fn poll(&mut self, is_thorough: bool) -> bool {
        let mut homes = Vec::new();
        for (home, tail) in &mut self.logs {
            if is_thorough && home.is_dir() {
                tail.get_or_insert_default();
            }
            if tail.is_some() {
                homes.push(home.clone());
            }
        }
        let mut has_changed = false;
        for home in homes {
            has_changed |= self.read_log(&home);
        }
        has_changed
    }

    fn claims(&self) -> Vec<Claim> {
        self.claims.values().cloned().collect()
    }

    fn remove_exited(&mut self, process: ProcessId) -> Option<Exit> {
        self.claims.remove(&process);
        None
    }
}
