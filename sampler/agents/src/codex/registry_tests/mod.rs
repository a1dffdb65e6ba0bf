//! Which process runs which of Codex's threads, and what its daemon says of them.

#[cfg(unix)]
mod daemon;

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use pitlane_core::process::{Process, ProcessId};
use pitlane_core::session::Status;
use pitlane_core::source::{Claim, Registry, RegistryChange};
use pitlane_host::fake::FakeHost;
use pitlane_shared::{Millis, RequestKind};
use serde_json::{Value, json};

use super::locks::{FOLDER, WriterLocks};
use super::threads::{DaemonThread, DaemonThreads};
use crate::kit::files::modified_at;

const ONE: &str = "01a2ac73-5806-7670-a9e3-000000000001";
const OTHER: &str = "01a2ac73-5806-7670-a9e3-000000000002";
const CHILD: &str = "01a2ac73-5806-7670-a9e3-000000000003";
const WAITING: Option<Status> = Some(Status::Waiting(RequestKind::Approval));
const NOT_WAITING: Option<Status> = Some(Status::NotWaiting);

/// A scratch `.codex`.
struct Home(tempfile::TempDir);

impl Home {
    fn new() -> Self {
        // The path of a socket in it may not pass about a hundred bytes.
        let parent = if cfg!(unix) {
            "/tmp".into()
        } else {
            std::env::temp_dir()
        };
        Self(tempfile::tempdir_in(parent).unwrap())
    }

    fn path(&self) -> PathBuf {
        self.0.path().to_owned()
    }

    fn write(&self, file: &str, records: &[Value]) -> PathBuf {
        let path = self.path().join(file);
        let text: String = records.iter().map(|record| format!("{record}\n")).collect();
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, text).unwrap();
        path
    }

    fn lock_file(&self, thread: &str) -> PathBuf {
        self.write(&format!("{FOLDER}/{thread}.lock"), &[])
    }

    /// A rollout of the given day in December.
    fn rollout(&self, thread: &str, day: u32, parent: Option<&str>) -> PathBuf {
        let header = json!({"id": thread, "cwd": "/work/app", "parent_thread_id": parent});
        self.write(
            &format!("sessions/2026/12/{day}/rollout-2026-12-{day}T09-00-00-{thread}.jsonl"),
            &[json!({
                "timestamp": "2026-12-25T09:00:00Z",
                "type": "session_meta",
                "payload": header,
            })],
        )
    }

    fn name_daemon(&self, pid: u32) {
        self.write("app-server-daemon/daemon.pid", &[json!({"pid": pid})]);
    }
}

/// A home on a fake machine, which at first does not tell who holds a lock.
struct Machine {
    home: Home,
    host: &'static FakeHost,
    registry: WriterLocks,
}

impl Machine {
    fn new() -> Self {
        let home = Home::new();
        let host = FakeHost::leaked();
        let mut registry = WriterLocks::new(host, Arc::new(|| {}));
        registry.configure(&[home.path()], false);
        Self {
            home,
            host,
            registry,
        }
    }

    fn spawn(&self, command: &str, started_at: Millis) -> ProcessId {
        let process = Process {
            name: "codex".into(),
            arguments: command.split(' ').map(String::from).collect(),
            started_at,
            ..Process::default()
        };
        self.host.machine().spawn(process, None)
    }

    fn spawn_daemon(&self, started_at: Millis) -> ProcessId {
        let daemon = self.spawn("codex app-server", started_at);
        self.home.name_daemon(daemon.pid);
        daemon
    }

    /// The claims after an ordinary poll.
    fn claims(&mut self) -> Vec<Claim> {
        self.registry.poll(false);
        self.registry.claims()
    }

    #[track_caller]
    fn only_claim(&mut self) -> Claim {
        let mut claims = self.claims();
        assert_eq!(claims.len(), 1, "{claims:#?}");
        claims.remove(0)
    }
}

#[test]
fn where_the_system_does_not_tell_the_daemon_is_taken_to_hold_a_lock() {
    let mut machine = Machine::new();
    let lock = machine.home.lock_file(ONE);
    assert_eq!(machine.claims(), []);

    let daemon = machine.spawn_daemon(0);
    let claim = machine.only_claim();
    assert_eq!(claim.process, daemon);
    assert_eq!(claim.shared_since, modified_at(&lock));
}

#[test]
fn a_daemon_is_not_taken_to_hold_a_lock_older_than_itself() {
    let mut machine = Machine::new();
    let lock = machine.home.lock_file(ONE);
    machine.spawn_daemon(modified_at(&lock).unwrap() + 60_000);
    assert_eq!(machine.claims(), []);
}

#[test]
fn a_lock_that_nobody_holds_gives_no_claim_although_the_daemon_runs() {
    let mut machine = Machine::new();
    machine.host.machine().lock_holders = Some(HashMap::new());
    machine.spawn_daemon(0);
    machine.home.lock_file(ONE);
    machine.home.rollout(ONE, 25, None);
    assert_eq!(machine.claims(), []);
}

#[test]
fn a_subagent_s_thread_gives_no_claim() {
    let mut machine = Machine::new();
    machine.spawn_daemon(0);
    for (thread, parent) in [(ONE, None), (CHILD, Some(ONE))] {
        machine.home.lock_file(thread);
        machine.home.rollout(thread, 25, parent);
    }
    assert_eq!(machine.only_claim().session_id.as_deref(), Some(ONE));
}

#[test]
fn a_claim_gains_its_log_and_folder_at_the_first_prompt() {
    let mut machine = Machine::new();
    machine.spawn_daemon(0);
    machine.home.lock_file(ONE);
    assert_eq!(machine.only_claim().log, None);

    let rollout = machine.home.rollout(ONE, 25, None);
    assert_eq!(
        machine.registry.file_changed(&rollout),
        RegistryChange::Claims
    );
    let claim = &machine.registry.claims()[0];
    assert_eq!(claim.log, Some(rollout.into()));
    assert_eq!(claim.cwd.as_deref(), Some("/work/app"));
    assert_eq!(
        machine
            .registry
            .file_changed(Path::new("/elsewhere/notes.md")),
        RegistryChange::UnknownFile
    );
}

#[test]
fn a_resumed_thread_is_found_in_the_folder_of_its_first_day() {
    let mut machine = Machine::new();
    machine.spawn_daemon(0);
    let rollout = machine.home.rollout(ONE, 10, None);
    machine.home.rollout(OTHER, 24, None);
    machine.home.rollout(CHILD, 25, None);
    machine.home.lock_file(ONE);
    assert_eq!(machine.only_claim().log, Some(rollout.into()));
}

#[test]
fn the_title_is_the_last_that_the_index_gives_the_thread() {
    let mut machine = Machine::new();
    machine.spawn_daemon(0);
    machine.home.lock_file(ONE);
    machine.home.rollout(ONE, 25, None);
    assert_eq!(machine.only_claim().title, None);

    let titles = [
        (ONE, "First try"),
        (ONE, "Fix the build"),
        (OTHER, "Not this"),
    ];
    let index = titles.map(|(id, title)| json!({"id": id, "thread_name": title}));
    machine.home.write("session_index.jsonl", &index);
    assert!(machine.registry.poll(false));
    assert_eq!(machine.only_claim().title.as_deref(), Some("Fix the build"));
    assert!(!machine.registry.poll(true), "nothing more has changed");
}

#[test]
fn a_claim_goes_with_its_lock_file() {
    let mut machine = Machine::new();
    machine.spawn_daemon(0);
    let lock = machine.home.lock_file(ONE);
    machine.only_claim();
    fs::remove_file(&lock).unwrap();
    assert_eq!(machine.registry.file_changed(&lock), RegistryChange::Claims);
    assert_eq!(machine.registry.claims(), []);
}

/// Locks are told by their inodes.
#[cfg(unix)]
mod held_locks {
    use std::os::unix::fs::MetadataExt;

    use super::*;

    fn hold(machine: &Machine, thread: &str, holder: ProcessId) {
        let inode = machine.home.lock_file(thread).metadata().unwrap().ino();
        let mut system = machine.host.machine();
        system
            .lock_holders
            .get_or_insert_default()
            .insert(inode, holder.pid);
    }

    #[test]
    fn a_held_lock_gives_its_holder_the_thread() {
        let mut machine = Machine::new();
        let codex = machine.spawn("codex", 0);
        let rollout = machine.home.rollout(ONE, 25, None);
        hold(&machine, ONE, codex);
        let expected = Claim {
            process: codex,
            home: machine.home.path(),
            session_id: Some(ONE.into()),
            cwd: Some("/work/app".into()),
            log: Some(rollout.into()),
            ..Claim::default()
        };
        assert_eq!(machine.claims(), [expected]);
    }

    #[test]
    fn with_no_table_of_locks_a_thread_is_that_of_the_process_that_has_its_file_open() {
        let mut machine = Machine::new();
        let (daemon, exec) = (machine.spawn_daemon(0), machine.spawn("codex exec", 0));
        let inode = machine.home.lock_file(ONE).metadata().unwrap().ino();
        machine.host.machine().open_files = [(daemon.pid, vec![]), (exec.pid, vec![inode])].into();
        assert_eq!(machine.only_claim().process, exec);
    }

    #[test]
    fn a_lock_that_is_taken_after_its_file_appears_is_noticed() {
        let mut machine = Machine::new();
        machine.host.machine().lock_holders = Some(HashMap::new());
        let codex = machine.spawn("codex", 0);
        machine.home.lock_file(ONE);
        assert_eq!(machine.claims(), []);
        hold(&machine, ONE, codex);
        assert_eq!(machine.only_claim().process, codex);
    }

    #[test]
    fn the_daemon_is_shared_by_its_threads_and_a_terminal_s_own_process_is_not() {
        let mut machine = Machine::new();
        let daemon = machine.spawn_daemon(0);
        let own = machine.spawn("codex", 0);
        hold(&machine, ONE, daemon);
        hold(&machine, OTHER, daemon);
        hold(&machine, CHILD, own);
        let claims = machine.claims();
        let owners: Vec<_> = claims
            .iter()
            .map(|claim| (claim.process, claim.shared_since.is_some()))
            .collect();
        assert_eq!(owners, [(daemon, true), (daemon, true), (own, false)]);
    }

    #[test]
    fn an_exit_ends_only_that_process_s_claims_and_its_thread_can_be_resumed() {
        let mut machine = Machine::new();
        let leaving = machine.spawn("codex", 0);
        let staying = machine.spawn("codex", 0);
        hold(&machine, ONE, leaving);
        hold(&machine, OTHER, staying);
        assert_eq!(machine.claims().len(), 2);

        machine.host.machine().kill(leaving);
        let exit = machine.registry.remove_exited(leaving);
        assert_eq!(exit, None, "a lock does not tell how its holder ended");
        assert_eq!(machine.only_claim().process, staying);

        let resumed = machine.spawn("codex resume", 0);
        hold(&machine, ONE, resumed);
        let claims = machine.claims();
        let claim = claims
            .iter()
            .find(|claim| claim.process == resumed)
            .unwrap();
        assert_eq!(claim.session_id.as_deref(), Some(ONE));
    }
}

/// Each thread is given with its parent, and whether it waits for approval.
fn daemon_threads(threads: &[(&str, Option<&str>, bool)]) -> DaemonThreads {
    let mut known = DaemonThreads::default();
    for &(id, parent, is_waiting) in threads {
        let thread = DaemonThread {
            parent: parent.map(String::from),
            waits_for: is_waiting.then_some(RequestKind::Approval),
        };
        known.by_id.insert(id.into(), thread);
    }
    known
}

fn has_car(thread: &str) -> bool {
    [ONE, OTHER].contains(&thread)
}

#[test]
fn a_nested_subagent_s_wait_is_its_own_session_s_only() {
    let threads = daemon_threads(&[
        (ONE, None, false),
        (OTHER, None, false),
        (CHILD, Some(ONE), false),
        ("grandchild", Some(CHILD), true),
    ]);
    assert_eq!(threads.status_of(ONE, has_car), WAITING);
    assert_eq!(threads.status_of(OTHER, has_car), NOT_WAITING);
    assert_eq!(threads.status_of("not loaded", has_car), None);
}

#[test]
fn no_session_is_said_not_to_wait_while_a_thread_of_unknown_descent_does() {
    // A thread that is its own parent must not be followed for ever.
    for parent in [None, Some(CHILD)] {
        let threads = daemon_threads(&[
            (ONE, None, false),
            (OTHER, None, true),
            (CHILD, parent, true),
        ]);
        assert_eq!(threads.status_of(ONE, has_car), None);
        assert_eq!(threads.status_of(OTHER, has_car), WAITING);
    }
}
