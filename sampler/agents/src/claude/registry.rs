//! `sessions/<pid>.json`, in which each process says what it is doing.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use pitlane_shared::{Exit, Millis};

use crate::agents::{Claim, FileChange, Registry, is_plain_id};
use crate::engine::{Report, Status};
use crate::files::{self, Stamp, entries};
use crate::log::json::Object;
use crate::process::{self, Glance, ProcessId, START_SLACK_MS};
use crate::text;

const MAX_FILE_BYTES: u64 = 1 << 20;
/// `promptedAt` is written just before `busy`. A `busy` with no prompt this close is a local command.
const PROMPT_LEAD_MS: Millis = 2000;

#[derive(Default)]
pub struct SessionFiles {
    folders: HashMap<PathBuf, Option<Stamp>>,
    files: HashMap<PathBuf, Entry>,
}

#[derive(Default)]
struct Entry {
    stamp: Option<Stamp>,
    /// `None` for a file that a killed process left behind.
    claim: Option<Claim>,
}

impl SessionFiles {
    fn refresh(&mut self, path: &Path) -> FileChange {
        let stamp = Stamp::of(path);
        let entry = self.files.entry(path.to_owned()).or_default();
        let before = entry.claim.clone();
        // The file is rewritten in place, so a read can be torn: the last good value then stands.
        // So it does when the file goes, which is a moment before its process does.
        if let Some(text) = files::read_small(path, MAX_FILE_BYTES)
            && let Ok(record) = Object::parse(&text)
        {
            entry.claim = read_claim(path, &record, before.as_ref()).or(before.clone());
        }
        entry.stamp = stamp;
        let notice = match (before, &entry.claim) {
            (before, after) if before == *after => FileChange::NoChange,
            (Some(before), Some(after))
                if (Claim {
                    report: after.report,
                    ..before.clone()
                }) == *after =>
            {
                FileChange::Status(after.process, after.report)
            }
            _ => FileChange::Claims,
        };
        if stamp.is_none() && entry.claim.is_none() {
            self.files.remove(path);
        }
        notice
    }
}

impl Registry for SessionFiles {
    fn notice(&mut self, path: &Path) -> FileChange {
        if path
            .parent()
            .is_some_and(|folder| self.folders.contains_key(folder))
        {
            // The `.key` files beside the entries are secrets, and are never opened.
            return pid_of(path).map_or(FileChange::NoChange, |_| self.refresh(path));
        }
        // The transcript can turn up under another folder than the one that was worked out.
        let id = path
            .file_name()
            .and_then(|name| name.to_str()?.strip_suffix(".jsonl"));
        let mut claims = self
            .files
            .values_mut()
            .filter_map(|entry| entry.claim.as_mut());
        let owner = claims.find(|claim| {
            id.is_some() && claim.session_id.as_deref() == id && path.starts_with(&claim.home)
        });
        let Some(claim) = owner.filter(|_| path.is_file()) else {
            return FileChange::UnknownFile;
        };
        claim.log = Some(path.to_owned().into());
        FileChange::Claims
    }

    fn poll(&mut self, homes: &[PathBuf], is_thorough: bool) -> bool {
        let is_stale = |path: &Path, entry: &Entry| {
            (is_thorough || entry.claim.is_some()) && Stamp::of(path) != entry.stamp
        };
        let mut due: Vec<PathBuf> = self
            .files
            .iter()
            .filter(|(path, entry)| is_stale(path, entry))
            .map(|(path, _)| path.clone())
            .collect();
        for folder in homes.iter().map(|home| home.join("sessions")) {
            let stamp = Stamp::of(&folder);
            if self.folders.insert(folder.clone(), stamp) != Some(stamp) || is_thorough {
                due.extend(
                    entries(&folder)
                        .filter(|path| pid_of(path).is_some() && !self.files.contains_key(path)),
                );
            }
        }
        due.iter()
            .filter(|path| !matches!(self.refresh(path), FileChange::NoChange))
            .count()
            > 0
    }

    fn claims(&self) -> Vec<Claim> {
        self.files
            .values()
            .filter_map(|entry| entry.claim.clone())
            .collect()
    }

    fn bury(&mut self, process: ProcessId) -> Option<Exit> {
        let is_its = |entry: &Entry| {
            entry
                .claim
                .as_ref()
                .is_some_and(|claim| claim.process == process)
        };
        let (path, entry) = self.files.iter_mut().find(|(_, entry)| is_its(entry))?;
        let was_headless = entry
            .claim
            .take()?
            .report
            .is_some_and(|report| report.is_headless);
        let path = path.clone();
        self.refresh(&path);
        // Every orderly exit removes the file, but with `-p` it has been seen to come back.
        if path.exists() {
            (!was_headless).then_some(Exit::Crashed)
        } else {
            Some(Exit::Clean)
        }
    }
}

fn pid_of(path: &Path) -> Option<u32> {
    path.file_name()?
        .to_str()?
        .strip_suffix(".json")?
        .parse()
        .ok()
}

fn read_claim(path: &Path, record: &Object, before: Option<&Claim>) -> Option<Claim> {
    let process = process::glance(pid_of(path)?)
        .filter(|process| is_the_writer(process, record))?
        .id;
    let home = path.parent()?.parent()?;
    let session_id = record
        .get("sessionId")
        .text()
        .filter(|id| is_plain_id(id))
        .map(String::from);
    let cwd = record.get("cwd").text().map(String::from);
    let known_log = before
        .filter(|before| before.session_id == session_id)
        .and_then(|before| before.log.clone());
    let find_log = || {
        Some(
            find_transcript(
                home,
                cwd.as_deref().unwrap_or_default(),
                session_id.as_deref()?,
            )
            .into(),
        )
    };
    let is_titled = matches!(record.text("nameSource").as_ref(), "auto" | "user");
    Some(Claim {
        process,
        shared_since: None,
        home: home.to_owned(),
        log: known_log.or_else(find_log),
        title: record
            .get("name")
            .text()
            .filter(|_| is_titled)
            .map(|name| text::one_line(&name)),
        report: read_report(record, before.is_none()),
        session_id,
        cwd,
    })
}

/// Whether the process that has the file's PID today is the one that wrote it.
fn is_the_writer(process: &Glance, record: &Object) -> bool {
    match record.get("procStart").count() {
        // Its form is known only on Linux.
        Some(start) if cfg!(target_os = "linux") => start == process.id.start,
        _ => record
            .get("startedAt")
            .time()
            .is_none_or(|at| process.started_at <= at + START_SLACK_MS),
    }
}

fn read_report(record: &Object, is_first_read: bool) -> Option<Report> {
    let at = ["statusUpdatedAt", "updatedAt", "startedAt"]
        .into_iter()
        .find_map(|key| record.get(key).time())
        .unwrap_or(0);
    let status = match (
        record.text("status").as_ref(),
        record.text("waitingFor").as_ref(),
    ) {
        ("busy", _) => {
            let is_prompted = record
                .get("promptedAt")
                .time()
                .is_some_and(|prompted| at - prompted < PROMPT_LEAD_MS);
            Status::Busy {
                is_certain: is_prompted || is_first_read,
            }
        }
        ("idle", _) => Status::Idle {
            has_background_work: false,
        },
        ("shell", _) => Status::Idle {
            has_background_work: true,
        },
        ("waiting", "dialog open") => Status::Dialog,
        ("waiting", "permission prompt") => Status::Approval,
        ("waiting", _) => Status::Question,
        // The first write has no status yet. Versions from before `peerProtocol` never write one.
        ("", _) if record.has("peerFeatures") => Status::Idle {
            has_background_work: false,
        },
        _ => return None,
    };
    Some(Report {
        status,
        at,
        is_headless: record.text("entrypoint").starts_with("sdk"),
    })
}

/// Where the transcript is, or else where it will be: there is none until the first prompt.
fn find_transcript(home: &Path, cwd: &str, session_id: &str) -> PathBuf {
    let name = format!("{session_id}.jsonl");
    let expected = super::project_folder(home, cwd).join(&name);
    let elsewhere = || {
        entries(&home.join("projects"))
            .map(|folder| folder.join(&name))
            .find(|path| path.is_file())
    };
    (!expected.exists())
        .then(elsewhere)
        .flatten()
        .unwrap_or(expected)
}
