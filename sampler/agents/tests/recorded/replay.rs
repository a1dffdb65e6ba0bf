//! Plays one case to a monitor, and compares its board with the right one.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use pitlane_agents::all;
use pitlane_agents::hooks::Setup;
use pitlane_core::alerts::AlertId;
use pitlane_core::host::Host;
use pitlane_core::observation::Observation;
use pitlane_core::process::{Process, ProcessId, Vitals};
use pitlane_host::fake::FakeHost;
use pitlane_shared::{AlertKind, Millis, Session, words};
use serde_json::Value;
use tempfile::TempDir;

use crate::case::{Act, Car, Case, Right, Start, Step};
use crate::files;
use crate::monitor::{Monitor, Surroundings};

pub struct Replay<'a> {
    case: &'a Case,
    has_hooks: bool,
    home: TempDir,
    host: &'static FakeHost,
    monitor: Monitor,
    now: Millis,
    cars: BTreeSet<String>,
    alerts: BTreeMap<AlertId, AlertKind>,
    /// The board as it was last printed.
    printed: String,
    faults: Vec<String>,
}

impl<'a> Replay<'a> {
    pub fn new(case: &'a Case, has_hooks: bool) -> Self {
        let home = tempfile::tempdir().unwrap();
        let host = FakeHost::leaked();
        host.machine().lock_holders = Some(Default::default());
        let surroundings = Surroundings {
            host,
            sources: all::sources(),
            user_home: home.path().to_owned(),
        };
        let now = case.heading.began;
        Self {
            case,
            has_hooks,
            home,
            host,
            monitor: Monitor::start(&surroundings, None, 0, now),
            now,
            cars: BTreeSet::new(),
            alerts: BTreeMap::new(),
            printed: String::new(),
            faults: Vec::new(),
        }
    }

    /// Returns what was wrong.
    pub fn play(mut self) -> Vec<String> {
        let steps = self.case.steps(self.home.path());
        for together in steps.chunk_by(Step::is_written_with) {
            self.pass_time(self.case.heading.began + together[0].at);
            let change = |step: &Step| {
                files::change(&step.act, self.case.agent(), self.home.path(), self.now)
            };
            let changed: Vec<PathBuf> = together.iter().filter_map(change).collect();
            match changed.first() {
                Some(path) => self.note_change(path),
                None => self.act(together[0].act.clone()),
            }
            self.observe();
        }
        if self.cars.len() != self.case.heading.cars {
            self.note_fault(format!("had {} cars in all", self.cars.len()));
        }
        self.faults
    }

    fn pass_time(&mut self, until: Millis) {
        while self.monitor.due_at() <= until {
            self.now = self.now.max(self.monitor.due_at());
            self.monitor.advance(self.now);
            self.observe();
        }
        self.now = until;
    }

    fn act(&mut self, act: Act) {
        match act {
            Act::Start(start) => self.start(start),
            Act::Exit(pid) => {
                let process = self.host.machine().remove(pid).unwrap();
                self.monitor.process_exited(process.id, self.now);
            }
            Act::Suspend(pid) => self.sample(pid, true),
            Act::Resume(pid) => self.sample(pid, false),
            Act::Keys(pid, are_single) => {
                let mut machine = self.host.machine();
                machine.takes_single_keys.insert(pid, are_single);
            }
            Act::Title(pane, title) => self.set_title(&pane, &title),
            Act::Lock(name, holder) => self.set_holder(&name, holder),
            Act::Post(pid, body) if self.is_sent(&body) => {
                self.monitor
                    .post(self.case.agent(), pid, &body.to_string(), self.now);
            }
            Act::Right(right) => self.check(right),
            _ => {}
        }
    }

    fn note_change(&mut self, path: &Path) {
        if path.exists() {
            self.host
                .machine()
                .modified_at
                .insert(path.to_owned(), self.now);
        } else {
            self.host.machine().modified_at.remove(path);
        }
        self.monitor.file_changed(path, self.now);
    }

    fn start(&mut self, start: Start) {
        let environment = start
            .variables
            .into_iter()
            .map(|(name, value)| (&*name.leak(), value));
        let process = Process {
            id: ProcessId {
                pid: start.pid,
                start: start.ticks,
            },
            name: start.name,
            started_at: self.case.heading.began + start.started_at,
            arguments: start.arguments,
            cwd: Some(start.cwd),
            tty: start.has_tty.then(|| "/dev/pts/1".into()),
            environment: environment.collect(),
            ..Process::default()
        };
        self.host.machine().insert(process, Some(start.parent));
    }

    fn sample(&mut self, pid: u32, is_suspended: bool) {
        let vitals = Vitals {
            is_suspended,
            ..Vitals::default()
        };
        let process = self.host.entry(pid).unwrap().id;
        self.monitor
            .report(vec![Observation::Vitals(process, vitals)], self.now);
    }

    fn set_title(&mut self, pane: &str, title: &str) {
        for entry in self.host.entries(&|_| true) {
            let pid = entry.id.pid;
            if self.host.describe(pid).unwrap().tmux_pane() == Some(pane) {
                self.host.machine().titles.insert(pid, title.to_owned());
            }
        }
    }

    fn set_holder(&mut self, name: &Path, holder: Option<u32>) {
        let inode = self.home.path().join(name).metadata().unwrap().ino();
        let mut machine = self.host.machine();
        let holders = machine.lock_holders.as_mut().unwrap();
        holders.remove(&inode);
        holders.extend(holder.map(|pid| (inode, pid)));
    }

    /// A case may hold more events than `pitlane hooks install` asks for.
    fn is_sent(&self, body: &Value) -> bool {
        let home = self.home.path();
        let is_installed = match all::by_id(self.case.agent()).hooks.setup(home, home) {
            Some(Setup::Settings { events, .. }) => events
                .iter()
                .any(|(name, _)| body["hook_event_name"] == *name),
            _ => true,
        };
        self.has_hooks && is_installed
    }

    fn observe(&mut self) {
        let sessions = &self.monitor.board.sessions;
        self.cars
            .extend(sessions.iter().map(|session| session.id.clone()));
        let standing = self.monitor.engine.standing_alerts().alerts;
        self.alerts
            .extend(standing.iter().map(|alert| (alert.id, alert.kind)));
        if std::env::var_os("CASE").is_none() {
            return;
        }
        let describe = |session: &Session| format!("{} {}", session.id, words::label(session));
        let cars: Vec<String> = sessions.iter().map(describe).collect();
        let board = format!("{cars:?} {:?}", self.alerts.values());
        if board != self.printed {
            println!(
                "{} {} {board}",
                self.case.name,
                self.now - self.case.heading.began
            );
            self.printed = board;
        }
    }

    fn check(&mut self, right: Right) {
        let without_hooks = right.without_hooks.filter(|_| !self.has_hooks);
        let cars = without_hooks.unwrap_or(right.cars);
        let sessions = self.monitor.board.sessions.iter();
        let shown: Vec<Car> = sessions.map(|session| self.fields_of(session)).collect();
        if shown.len() != cars.len() {
            let labels: Vec<&Value> = shown.iter().map(|car| &car["label"]).collect();
            self.note_fault(format!("has the cars {labels:?}"));
        }
        for (shown, car) in shown.iter().zip(&cars) {
            for (field, value) in car.iter().filter(|(field, value)| shown[*field] != **value) {
                self.note_fault(format!("has {field} {}, not {value}", shown[field]));
            }
        }
        let alerts: Vec<AlertKind> = self.alerts.values().copied().collect();
        if right.alerts.is_some_and(|right| right != alerts) {
            self.note_fault(format!("has given {alerts:?}"));
        }
    }

    fn fields_of(&self, session: &Session) -> Car {
        let detail = self.monitor.engine.detail(&session.id, self.host);
        let mut fields: Car = serde_json::from_value(serde_json::json!(detail)).unwrap();
        fields.append(&mut serde_json::from_value(serde_json::json!(session)).unwrap());
        fields.insert("label".into(), words::label(session).into());
        fields
    }

    fn note_fault(&mut self, fault: String) {
        let at = self.now - self.case.heading.began;
        self.faults.push(format!("at {at} {fault}"));
    }
}
