//! `sessions/<pid>.json`, in which each process says what it is doing.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use pitlane_core::host::Host;
use pitlane_core::process::{ProcessEntry, ProcessId, START_SLACK_MS};
use pitlane_core::session::{LogRef, Report, Status};
use pitlane_core::source::{Claim, Registry, RegistryChange};
use pitlane_core::text::is_plain_id;
use pitlane_shared::{Exit, Millis, RequestKind};

use super::folders::{find_transcript, session_of};
use super::{command, typed};
use crate::kit::files::{self, Stamp, entries, modified_at};
use crate::log::json::Object;

const FOLDER: &str = "sessions";
/// A larger entry is not read.
const MAX_FILE_BYTES: u64 = 1 << 20;
/// `promptedAt` is written just before `busy`. A `busy` with no prompt this close is a local
/// command.
const PROMPT_LEAD_MS: Millis = 2000;
/// The line that says what was typed can come after the status, so an entry that has turned busy
/// with no prompt is read this many times more.
const REREADS: u8 = 2;
const UNEXPLAINED_BUSY: Status = Status::Busy { is_certain: false };

pub struct SessionFiles {
    host: &'static dyn Host,
    /// Each home's registry folder, as it was when last listed.
    folders: HashMap<PathBuf, Option<Stamp>>,
    files: HashMap<PathBuf, Entry>,
    /// By its key file, each process that has written that and no entry, and when.
    starting: HashMap<PathBuf, (ProcessId, Millis)>,
}

#[derive(Default)]
struct Entry {
    stamp: Option<Stamp>,
    /// `None` for a file that a killed process left behind.
    claim: Option<Claim>,
    is_headless: bool,
    rereads_left: u8,
}

impl SessionFiles {
    pub fn new(host: &'static dyn Host) -> Self {
        Self {
            host,
            folders: HashMap::new(),
            files: HashMap::new(),
            starting: HashMap::new(),
        }
    }

    fn refresh(&mut self, path: &Path) -> RegistryChange {
        let entry = self.files.entry(path.to_owned()).or_default();
        let before = entry.claim.clone();
        let stamp = Stamp::of(path);
        let is_reread = stamp == entry.stamp;
        entry.stamp = stamp;
        // The file is rewritten in place, so a read can be torn: the last good value then stands.
        // So it does when the file goes, which is a moment before its process does.
        if let Some(text) = files::read_small(path, MAX_FILE_BYTES)
            && let Ok(record) = Object::parse(&text)
            && let Some(claim) = read_claim(path, &record, before.as_ref(), self.host)
        {
            entry.claim = Some(claim);
            entry.is_headless = is_headless(&record);
        }
        let status = |claim: &Option<Claim>| Some(claim.as_ref()?.report?.status);
        entry.rereads_left = match (status(&before), status(&entry.claim)) {
            (Some(Status::Idle { .. }), Some(UNEXPLAINED_BUSY)) => REREADS,
            _ if is_reread => entry.rereads_left.saturating_sub(1),
            _ => 0,
        };
        let change = change_between(before, entry.claim.as_ref());
        if entry.stamp.is_none() && entry.claim.is_none() {
            self.files.remove(path);
        }
        change
    }

    /// A process writes `<pid>.<hash>.key` first, and its entry only once its start-up dialogs are
    /// answered. The key is a secret, so only its name and its time are read.
    fn key_changed(&mut self, key: &Path) -> RegistryChange {
        let before = match self.starter(key) {
            Some(starter) => self.starting.insert(key.to_owned(), starter),
            None => self.starting.remove(key),
        };
        if before.as_ref() == self.starting.get(key) {
            RegistryChange::Nothing
        } else {
            RegistryChange::Claims
        }
    }

    fn starter(&self, key: &Path) -> Option<(ProcessId, Millis)> {
        let name = key.file_name()?.to_str()?.strip_suffix(".key")?;
        let (pid, _hash) = name.split_once('.')?;
        if key.with_file_name(format!("{pid}.json")).exists() {
            return None;
        }
        let written_at = modified_at(key)?;
        let process = self.host.describe(pid.parse().ok()?)?;
        let can_show_a_dialog = process.tty.is_some()
            && !process.invocation().has_any(&["-p", "--print"])
            && !command::makes_a_worktree(&process.invocation());
        let is_its_writer = process.started_at <= written_at + START_SLACK_MS;
        (can_show_a_dialog && is_its_writer).then_some((process.id, written_at))
    }

    /// A transcript can turn up under another folder than the one that was worked out.
    fn transcript_changed(&mut self, path: &Path) -> RegistryChange {
        let Some(id) = session_of(path) else {
            return RegistryChange::UnknownFile;
        };
        let mut claims = self
            .files
            .values_mut()
            .filter_map(|entry| entry.claim.as_mut());
        let owner = claims
            .find(|claim| claim.session_id.as_deref() == Some(id) && path.starts_with(&claim.home));
        match owner {
            Some(claim) if path.is_file() => {
                claim.log = Some(path.to_owned().into());
                RegistryChange::Claims
            }
            _ => RegistryChange::UnknownFile,
        }
    }

    /// The files that are new, or have changed since they were read.
    fn unread_files(&mut self, is_thorough: bool) -> Vec<PathBuf> {
        let mut unread = Vec::new();
        for (path, entry) in &self.files {
            let may_matter = is_thorough || entry.claim.is_some();
            if entry.rereads_left > 0 || (may_matter && Stamp::of(path) != entry.stamp) {
                unread.push(path.clone());
            }
        }
        for (folder, listed) in &mut self.folders {
            let stamp = Stamp::of(folder);
            if is_thorough || stamp != *listed {
                *listed = stamp;
                unread.extend(entries(folder).filter(|path| !self.files.contains_key(path)));
            }
        }
        unread
    }
}

impl Registry for SessionFiles {
    fn configure(&mut self, homes: &[PathBuf], _may_ask_daemon: bool) {
        for home in homes {
            self.folders.entry(home.join(FOLDER)).or_default();
        }
    }

    fn file_changed(&mut self, path: &Path) -> RegistryChange {
        let is_in_registry = path
            .parent()
            .is_some_and(|folder| self.folders.contains_key(folder));
        if !is_in_registry {
            self.transcript_changed(path)
        } else if pid_of(path).is_some() {
            self.refresh(path)
        } else {
            self.key_changed(path)
        }
    }

    fn poll(&mut self, is_thorough: bool) -> bool {
        let mut has_changed = false;
        for path in self.unread_files(is_thorough) {
            has_changed |= self.file_changed(&path) != RegistryChange::Nothing;
        }
        has_changed
    }

    fn claims(&self) -> Vec<Claim> {
        self.files
            .values()
            .filter_map(|entry| entry.claim.clone())
            .collect()
    }

    fn starting(&self) -> Vec<(ProcessId, Millis)> {
        self.starting.values().copied().collect()
    }

    fn remove_exited(&mut self, process: ProcessId) -> Option<Exit> {
        self.starting.retain(|_, (starter, _)| *starter != process);
        let is_its_entry = |entry: &Entry| {
            entry
                .claim
                .as_ref()
                .is_some_and(|claim| claim.process == process)
        };
        let (path, entry) = self
            .files
            .iter_mut()
            .find(|(_, entry)| is_its_entry(entry))?;
        entry.claim = None;
        let was_headless = entry.is_headless;
        let path = path.clone();
        self.refresh(&path);
        exit_by_file(&path, was_headless)
    }

    fn past_exit(&self, process: ProcessId, home: &Path) -> Option<Exit> {
        let path = home.join(FOLDER).join(format!("{}.json", process.pid));
        // A version with no registry has left no file either way.
        let text = files::read_small(&path, MAX_FILE_BYTES)?;
        let record = Object::parse(&text).ok()?;
        let is_of_another = match record.get("procStart").count() {
            Some(start) if self.host.counts_starts_in_ticks() => start != process.start,
            _ => self.host.entry(process.pid).is_some(),
        };
        if is_of_another {
            return None;
        }
        exit_by_file(&path, is_headless(&record))
    }
}

/// Every orderly exit removes the file, but with `-p` it has been seen to come back.
fn exit_by_file(path: &Path, was_headless: bool) -> Option<Exit> {
    if !path.exists() {
        Some(Exit::Clean)
    } else if was_headless {
        None
    } else {
        Some(Exit::Crashed)
    }
}

fn change_between(before: Option<Claim>, after: Option<&Claim>) -> RegistryChange {
    if before.as_ref() == after {
        return RegistryChange::Nothing;
    }
    let (Some(mut before), Some(after)) = (before, after) else {
        return RegistryChange::Claims;
    };
    before.report = after.report;
    if before == *after {
        RegistryChange::Status(after.process, after.report)
    } else {
        RegistryChange::Claims
    }
}

fn pid_of(path: &Path) -> Option<u32> {
    let name = path.file_name()?.to_str()?;
    name.strip_suffix(".json")?.parse().ok()
}

fn is_headless(record: &Object) -> bool {
    record.text("entrypoint").starts_with("sdk")
}

fn read_claim(
    path: &Path,
    record: &Object,
    before: Option<&Claim>,
    host: &dyn Host,
) -> Option<Claim> {
    let process = host.entry(pid_of(path)?)?;
    if !is_the_writer(&process, record, host) {
        return None;
    }
    let session_id = record.get("sessionId").plain_id();
    let title = record.get("name").line().filter(|_| is_titled(record));
    let is_spare = record.is_true("spare");
    let job = record
        .get("parkedJobId")
        .text()
        .or_else(|| record.get("jobId").text());
    let mut claim = Claim {
        process: process.id,
        shared_since: None,
        is_tab: false,
        home: path.parent()?.parent()?.to_owned(),
        session_id: session_id.map(String::from),
        cwd: record.get("cwd").text().map(String::from),
        log: None,
        title,
        report: read_report(record),
        may_be_outdated: !record.has("peerFeatures") && !record.has("peerProtocol"),
        is_vacant: is_spare || record.has("parkedJobId"),
        job: job
            .filter(|job| is_plain_id(job) && !is_spare)
            .map(String::from),
        shown_with: None,
    };
    claim.log = log_of(&claim, before);
    if let Some(report) = &mut claim.report
        && report.status == UNEXPLAINED_BUSY
    {
        let session_id = claim.session_id.as_deref().unwrap_or_default();
        if typed::was_compact(&claim.home, session_id, report.at) {
            report.status = Status::Compacting;
        } else if before.is_none() {
            // Whatever made it busy before the first look is no flicker.
            report.status = Status::Busy { is_certain: true };
        }
    }
    Some(claim)
}

/// A name that the user gave goes on after `/clear`. One that a model made was the last session's.
fn is_titled(record: &Object) -> bool {
    match record.text("nameSource").as_ref() {
        "user" => true,
        "auto" => record.get("nameSince").time() >= record.get("sessionSince").time(),
        _ => false,
    }
}

fn log_of(claim: &Claim, before: Option<&Claim>) -> Option<LogRef> {
    if let Some(before) = before
        && before.session_id == claim.session_id
    {
        return before.log.clone();
    }
    let cwd = claim.cwd.as_deref().unwrap_or_default();
    Some(find_transcript(&claim.home, cwd, claim.session_id.as_deref()?).into())
}

/// Whether the process that has the file's PID today is the one that wrote it.
fn is_the_writer(process: &ProcessEntry, record: &Object, host: &dyn Host) -> bool {
    // The form of `procStart` is known only where starts are in ticks.
    if host.counts_starts_in_ticks()
        && let Some(start) = record.get("procStart").count()
    {
        return start == process.id.start;
    }
    let written_at = record.get("startedAt").time();
    written_at.is_none_or(|at| process.started_at <= at + START_SLACK_MS)
}

fn read_report(record: &Object) -> Option<Report> {
    let times = ["statusUpdatedAt", "updatedAt", "startedAt"];
    let at = times
        .into_iter()
        .find_map(|key| record.get(key).time())
        .unwrap_or(0);
    let status = match record.text("status").as_ref() {
        "busy" => {
            let prompted_at = record.get("promptedAt").time();
            let is_prompted =
                prompted_at.is_some_and(|prompted_at| at - prompted_at < PROMPT_LEAD_MS);
            Status::Busy {
                is_certain: is_prompted,
            }
        }
        "idle" => Status::Idle {
            has_background_work: false,
        },
        "shell" => Status::Idle {
            has_background_work: true,
        },
        "waiting" => match record.text("waitingFor").as_ref() {
            "dialog open" => Status::Menu,
            "permission prompt" => Status::Waiting(RequestKind::Approval),
            _ => Status::Waiting(RequestKind::Question),
        },
        // The first write has no status yet, and the editor extension and the SDK never give one.
        "" if record.has("peerFeatures") => Status::Unstated,
        _ => return None,
    };
    Some(Report { status, at })
}
