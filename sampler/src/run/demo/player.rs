//! One made-up session, which acts out its script as observations.

use std::cmp::Ordering;
use std::sync::Arc;
use std::time::Duration;

use pitlane_agents::all;
use pitlane_agents::cast::{Act, BUSY, Role};
use pitlane_core::checkout::{Checkout, Work};
use pitlane_core::engine::Engine;
use pitlane_core::event::{Event, Failure, Outcome, Sink, TaskKind, ToolKind, Usage};
use pitlane_core::observation::{LogUpdate, Observation};
use pitlane_core::prices::Consumption;
use pitlane_core::process::{Process, ProcessId, Vitals};
use pitlane_core::reading::Reading;
use pitlane_core::session::{Report, SessionKey, Sighting, Status};
use pitlane_core::time;
use pitlane_core::todos::TodoChange;
use pitlane_shared::{ChangedFile, Changes, Millis, RequestKind, Tokens};

pub const TICK: Duration = Duration::from_millis(500);
const TICKS_A_SECOND: u32 = 2;
pub const TICKS_A_LAP: u32 = 56 * TICKS_A_SECOND;
/// A reply that is streaming adds to the context once in so many ticks.
const TICKS_A_GROWTH: u32 = 6;
/// Above any real PID, so that nothing real is ever sampled.
const FIRST_PID: u32 = 1 << 30;
/// For each token of its context, which is paid for again at each call.
const DOLLARS_A_TOKEN: f64 = 1.5e-5;

pub struct Player {
    role: &'static Role,
    script: &'static [(u32, Act)],
    /// Ticks by which it is ahead of the others.
    lead: u32,
    repository: String,
    tasks_done: usize,
    process: ProcessId,
    reading: Reading,
    bytes_a_second: u64,
    is_hung: bool,
    is_on_track: bool,
}

impl Player {
    pub fn new(role: &'static Role, place: u32) -> Self {
        Self {
            role,
            script: role.script,
            lead: 0,
            repository: role.repository.to_owned(),
            tasks_done: 0,
            process: ProcessId {
                pid: FIRST_PID + place,
                start: 0,
            },
            reading: Reading::new(true),
            bytes_a_second: 0,
            is_hung: false,
            is_on_track: false,
        }
    }

    /// Makes it one of the extra cars, which work all the time.
    pub fn make_busy(&mut self, lead: u32) {
        self.script = BUSY;
        self.lead = lead;
        self.repository = format!("{}-{}", self.role.repository, self.place() / 4);
    }

    fn place(&self) -> u32 {
        self.process.pid - FIRST_PID
    }

    fn session_id(&self) -> String {
        format!("demo-{}", self.place())
    }

    fn key(&self) -> SessionKey {
        SessionKey::with_id(self.role.agent, &self.session_id())
    }

    /// Each is in a worktree of its own.
    fn folder(&self) -> String {
        match self.role.branch.rsplit_once('/') {
            Some((_, topic)) => format!("/demo/{}-{topic}", self.repository),
            None => format!("/demo/{}", self.repository),
        }
    }

    pub fn show_checkout(&self, engine: &mut Engine, now: Millis) {
        let Some(car) = engine.car_of(&self.key()) else {
            return;
        };
        let role = self.role;
        let file = |&(path, added, removed): &(&str, u64, u64)| ChangedFile {
            path: path.into(),
            added,
            removed,
        };
        let files: Vec<ChangedFile> = role.files.iter().map(file).collect();
        let changes = Changes {
            added: files.iter().map(|file| file.added).sum(),
            removed: files.iter().map(|file| file.removed).sum(),
            commits: role.commits,
        };
        let checkout = Checkout {
            root: self.session_id().into(),
            repository: self.repository.clone(),
            branch: Some(role.branch.into()),
            work: Some(Ok(Work {
                changes,
                files,
                ..Work::default()
            })),
        };
        engine.observe(Observation::Checkout(car, Some(checkout)), now);
    }

    fn write_tasks(&mut self, done: usize) {
        self.tasks_done = done;
        self.reading.push(Event::Todo(TodoChange::Cleared));
        for (place, text) in self.role.tasks.iter().enumerate() {
            let status = match place.cmp(&done) {
                Ordering::Less => "completed",
                Ordering::Equal => "in_progress",
                Ordering::Greater => "pending",
            };
            self.reading.push(Event::Todo(TodoChange::Added {
                id: "",
                text,
                status,
            }));
        }
    }

    pub fn play(&mut self, tick: u32, now: Millis, out: &mut Vec<Observation>) {
        let tick_in_lap = (tick + self.lead) % TICKS_A_LAP;
        self.reading.set_time(now);
        let before = self.reading.clone();
        if tick == 0 || tick_in_lap == 0 {
            self.line_up(now, out);
        }
        for &(second, act) in self.script {
            let due = second * TICKS_A_SECOND;
            // One that joins in the middle of its script catches up with it.
            if due == tick_in_lap || (tick == 0 && due < tick_in_lap) {
                self.act(act, now, out);
            }
        }
        if !self.is_on_track {
            return;
        }
        if self.bytes_a_second > 0 && tick_in_lap.is_multiple_of(TICKS_A_GROWTH) {
            self.grow(self.bytes_a_second / 4);
        }
        if self.reading != before {
            let update = LogUpdate {
                reading: Box::new(self.reading.clone()),
                assumed_window: None,
                is_history: false,
            };
            out.push(Observation::Log(self.key(), update));
        }
        out.push(Observation::Vitals(self.process, self.vitals()));
    }

    fn vitals(&self) -> Vitals {
        let is_at_work = self.reading.is_turn_open() && !self.is_hung;
        Vitals {
            span_ms: time::span(TICK),
            cpu_percent: Some(if is_at_work { 22.0 } else { 1.0 }),
            memory_bytes: Some(170 << 20),
            sockets: Some(2),
            traffic: Some((self.bytes_a_second / u64::from(TICKS_A_SECOND), 0)),
            is_suspended: false,
        }
    }

    fn sighted(&self, report: Option<Report>) -> Observation {
        let process = Process {
            id: self.process,
            ..Process::default()
        };
        let sighting = Sighting {
            process: Some(Arc::new(process)),
            session_id: Some(self.session_id()),
            cwd: Some(self.folder()),
            report,
            ..Sighting::of(all::by_id(self.role.agent).description)
        };
        Observation::Sighted(self.key(), Box::new(sighting))
    }

    fn line_up(&mut self, now: Millis, out: &mut Vec<Observation>) {
        let role = self.role;
        if !self.is_on_track {
            self.is_on_track = true;
            out.push(self.sighted(None));
            self.make_up_a_past(now);
        }
        self.reading.push(Event::Title {
            text: role.title,
            is_chosen: false,
        });
        self.reading.push(Event::Model {
            name: role.model,
            is_requested: true,
        });
        self.write_tasks(role.tasks_done);
        self.reading.push(Event::Window(role.window.unwrap_or(0)));
        self.reading.push(Event::Context(Some(role.tokens)));
    }

    /// Gives its context a curve of twenty minutes.
    fn make_up_a_past(&mut self, now: Millis) {
        self.reading = Reading::new(true);
        for step in 1..10 {
            let percent = Millis::unsigned_abs(step * step);
            self.reading.set_time(now - (10 - step) * 120_000);
            self.reading
                .push(Event::Context(Some(self.role.tokens * percent / 100)));
        }
        self.reading.set_time(now);
        self.reading.push(Event::Usage(Usage {
            cost: Some(self.role.tokens as f64 * DOLLARS_A_TOKEN),
            ..Usage::default()
        }));
        self.reading.push(Event::Ready);
    }

    fn grow(&mut self, tokens: u64) {
        let context = self.reading.context_tokens.map(|before| before + tokens);
        self.reading.push(Event::Context(context));
        self.reading.push(Event::Usage(Usage {
            used: Consumption::of(Tokens {
                output: tokens / 4,
                ..Tokens::default()
            }),
            cost: Some(tokens as f64 * DOLLARS_A_TOKEN),
            ..Usage::default()
        }));
    }

    fn act(&mut self, act: Act, now: Millis, out: &mut Vec<Observation>) {
        if !matches!(act, Act::Delegate(_) | Act::Recall(_) | Act::TaskDone) {
            self.bytes_a_second = 0;
            self.is_hung = false;
        }
        match act {
            Act::Prompt => {
                self.reading.push(Event::Prompt);
                self.reading.push_prompt(&|| self.role.prompt.into());
            }
            Act::Stream(bytes_a_second) => self.bytes_a_second = bytes_a_second,
            Act::Hang => self.is_hung = true,
            Act::Tool(name, summary) => {
                self.reading.push(Event::ToolStarted {
                    id: summary,
                    name,
                    summary: Some(summary),
                    kind: ToolKind::Plain,
                });
            }
            Act::ToolDone => {
                self.grow(2500);
                let id = self
                    .reading
                    .open_calls
                    .last()
                    .map(|call| call.id.clone())
                    .unwrap_or_default();
                self.reading.push(Event::ToolEnded {
                    id: &id,
                    failed: false,
                });
            }
            Act::TaskDone => self.write_tasks(self.tasks_done + 1),
            Act::Ask => {
                let status = Status::Waiting(RequestKind::Approval);
                out.push(self.sighted(Some(Report { status, at: now })));
            }
            Act::Allow => {
                let status = Status::NotWaiting;
                out.push(self.sighted(Some(Report { status, at: now })));
            }
            Act::Delegate(title) => self.reading.push(Event::TaskStarted {
                id: title,
                alias: "",
                kind: TaskKind::Subagent,
                title,
            }),
            Act::Recall(id) => self.reading.push(Event::TaskEnded { id }),
            Act::Compact => {
                self.reading.push(Event::Compacted);
                self.reading
                    .push(Event::Context(Some(self.role.tokens / 6)));
            }
            Act::Finish(words) => {
                self.reading.push_reply(&|| words.into());
                self.reading.push(Event::ended(Outcome::Finished));
            }
            Act::Fail => self
                .reading
                .push(Event::ended(Outcome::Failed(Failure::RateLimit))),
            Act::Leave(exit) => {
                self.is_on_track = false;
                out.push(Observation::Exited(self.key(), Some(exit)));
            }
        }
    }
}
