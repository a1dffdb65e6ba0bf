//! Made-up sessions, played through the real engine. Every state shows within one lap.

use std::sync::Arc;
use std::time::Duration;

use pitlane_shared::{Agent, Exit, Millis};

use crate::clock;
use crate::engine::{CarKey, Observation, Sighting};
use crate::hub::Hub;
use crate::log::{Event, Failure, Outcome, Reading, Sink, TaskKind, ToolKind, Usage};
use crate::process::{Process, ProcessId, Vitals};

const TICK: Duration = Duration::from_millis(500);
const LAP_SECONDS: u32 = 56;
/// Above any real PID, so that nothing real is ever sampled.
const FIRST_PID: u32 = 1 << 30;
/// Two minutes of silence are not worth waiting for.
pub const STALL_AFTER: Duration = Duration::from_secs(6);

#[derive(Clone, Copy)]
enum Act {
    Prompt,
    /// Bytes a second.
    Stream(u64),
    Tool(&'static str, &'static str),
    ToolDone,
    Ask(&'static str),
    Allow,
    Delegate(&'static str),
    Recall(&'static str),
    Compact,
    Hang,
    Finish,
    Fail,
    Leave(Exit),
}

struct Role {
    agent: Agent,
    project: &'static str,
    branch: &'static str,
    title: &'static str,
    model: &'static str,
    window: Option<u64>,
    tokens: u64,
    /// Each act with its second in the lap.
    script: &'static [(u32, Act)],
}

use Act::{
    Allow, Ask, Compact, Delegate, Fail, Finish, Hang, Leave, Prompt, Recall, Stream, Tool,
    ToolDone,
};

const BUSY: &[(u32, Act)] = &[
    (0, Prompt),
    (2, Stream(3000)),
    (14, Tool("Bash", "make test")),
    (24, ToolDone),
    (25, Stream(900)),
    (40, Tool("Edit", "src/main.rs")),
    (46, ToolDone),
    (47, Stream(6000)),
];

#[rustfmt::skip]
const CAST: &[Role] = &[
    Role { agent: Agent::Claude, project: "billing-api", branch: "fix/refunds", title: "Refund partial payments", model: "claude-opus-5-6", window: Some(1_000_000), tokens: 455_000,
        script: &[(0, Prompt), (1, Stream(1500)), (3, Tool("Bash", "cargo sqlx migrate run")), (3, Ask("Allow Bash")), (22, Allow), (27, ToolDone), (28, Stream(2500)), (34, Finish)] },
    Role { agent: Agent::Claude, project: "web-app", branch: "main", title: "Move checkout to the new router", model: "claude-sonnet-4-5", window: Some(200_000), tokens: 118_000,
        script: &[(0, Prompt), (1, Delegate("Find the old routes")), (2, Delegate("Review the tests")), (3, Tool("Edit", "src/routes/checkout.tsx")), (15, ToolDone), (16, Recall("Find the old routes")),
            (20, Recall("Review the tests")), (21, Stream(4000)), (30, Tool("Bash", "npm test")), (44, ToolDone), (45, Stream(1200))] },
    Role { agent: Agent::Codex, project: "search-index", branch: "perf/rerank", title: "Speed up the reranker", model: "gpt-5.5", window: Some(258_000), tokens: 219_000,
        script: &[(0, Prompt), (1, Stream(8000)), (18, Compact), (22, Stream(2000)), (36, Tool("exec_command", "cargo bench")), (50, ToolDone), (51, Stream(500))] },
    Role { agent: Agent::Gemini, project: "docs-site", branch: "main", title: "Rewrite the install guide", model: "gemini-2.5-pro", window: Some(1_048_576), tokens: 147_000,
        script: &[(0, Finish), (5, Prompt), (14, Stream(700)), (20, Hang), (36, Stream(1500)), (44, Finish)] },
    Role { agent: Agent::Pi, project: "infra", branch: "main", title: "Plan the database upgrade", model: "claude-sonnet-4-5", window: Some(200_000), tokens: 64_000,
        script: &[(0, Prompt), (1, Tool("bash", "terraform plan")), (38, Leave(Exit::Crashed))] },
    Role { agent: Agent::Opencode, project: "mobile", branch: "release/4.2", title: "Fix the launch crash", model: "gpt-5.5", window: Some(200_000), tokens: 53_000,
        script: &[(0, Prompt), (1, Stream(900)), (4, Fail), (30, Prompt), (34, Stream(2000)), (48, Finish)] },
    Role { agent: Agent::Claude, project: "scratch", branch: "main", title: "Explain a regex", model: "claude-haiku-4-5", window: Some(200_000), tokens: 18_000,
        script: &[(26, Leave(Exit::Clean))] },
    Role { agent: Agent::Pi, project: "web-app", branch: "spike/<canvas>", title: "נסיון ראשון 🏁", model: "local-coder", window: None, tokens: 31_000,
        script: &[(40, Prompt), (43, Stream(300)), (50, Finish)] },
];

struct Player {
    role: &'static Role,
    script: &'static [(u32, Act)],
    /// Ticks by which it is ahead of the others.
    lead: u32,
    project: String,
    process: ProcessId,
    reading: Reading,
    rate: u64,
    is_hung: bool,
    is_on_track: bool,
}

/// `extra` more cars are busy all the time.
pub fn start(hub: Hub, extra: usize) {
    let mut rng = fastrand::Rng::with_seed(7);
    let player = |(place, role): (u32, &'static Role)| {
        let is_extra = place as usize >= CAST.len();
        Player {
            role,
            script: if is_extra { BUSY } else { role.script },
            lead: if is_extra {
                rng.u32(..LAP_SECONDS * 2)
            } else {
                0
            },
            project: if is_extra {
                format!("{}-{place}", role.project)
            } else {
                role.project.to_owned()
            },
            process: ProcessId {
                pid: FIRST_PID + place,
                start: 0,
            },
            reading: Reading::default(),
            rate: 0,
            is_hung: false,
            is_on_track: false,
        }
    };
    let mut players: Vec<Player> = (0..)
        .zip(CAST.iter().cycle().take(CAST.len() + extra))
        .map(player)
        .collect();
    std::thread::spawn(move || {
        for tick in 0.. {
            let mut out = Vec::new();
            players
                .iter_mut()
                .for_each(|player| player.play(tick, clock::now(), &mut out));
            hub.observe(out);
            std::thread::sleep(TICK);
        }
    });
}

impl Player {
    fn key(&self) -> CarKey {
        CarKey::Process(self.process)
    }

    fn play(&mut self, tick: u32, now: Millis, out: &mut Vec<Observation>) {
        let place = (tick + self.lead) % (LAP_SECONDS * 2);
        self.reading.set_time(now);
        let before = self.reading.clone();
        if tick == 0 || place == 0 {
            self.line_up(now, out);
        }
        // One that joins in the middle of its script catches up with it.
        for &(_, act) in self
            .script
            .iter()
            .filter(|(second, _)| second * 2 == place || (tick == 0 && second * 2 < place))
        {
            self.act(act, out);
        }
        if !self.is_on_track {
            return;
        }
        if self.rate > 0 && place.is_multiple_of(6) {
            self.grow(self.rate / 4);
        }
        if self.reading != before {
            out.push(Observation::Log {
                key: self.key(),
                reading: Box::new(self.reading.clone()),
                assumed_window: None,
                is_history: false,
            });
        }
        let is_waiting = self.reading.is_turn_open() && !self.is_hung;
        let cpu_percent = Some(if is_waiting { 22.0 } else { 1.0 });
        let vitals = Vitals {
            span_ms: 500,
            cpu_percent,
            memory_bytes: Some(170 << 20),
            sockets: Some(2),
            traffic: Some((self.rate / 2, 0)),
        };
        out.push(Observation::Vitals(self.process, vitals));
    }

    fn line_up(&mut self, now: Millis, out: &mut Vec<Observation>) {
        let role = self.role;
        if !std::mem::replace(&mut self.is_on_track, true) {
            out.push(Observation::Lost(self.key()));
            let process = Some(Arc::new(Process {
                id: self.process,
                ..Process::default()
            }));
            let (session_id, cwd) = (
                Some(format!("demo-{}", self.process.pid - FIRST_PID)),
                Some(format!("/demo/{}", self.project)),
            );
            out.push(Observation::Sighted(
                self.key(),
                Box::new(Sighting {
                    agent: role.agent,
                    process,
                    session_id,
                    cwd,
                    ..Sighting::default()
                }),
            ));
            self.reading = Reading::default();
            for step in 1..10 {
                self.reading.set_time(now - (10 - step) * 120_000);
                self.reading.push(Event::Context(Some(
                    role.tokens * (step * step).unsigned_abs() / 100,
                )));
            }
            self.reading.set_time(now);
            self.reading.push(Event::Ready);
        }
        let (title, model) = (
            Event::Title {
                text: role.title,
                is_chosen: false,
            },
            Event::Model {
                name: role.model,
                is_requested: true,
            },
        );
        for event in [
            title,
            model,
            Event::Branch(role.branch),
            Event::Window(role.window.unwrap_or(0)),
            Event::Context(Some(role.tokens)),
        ] {
            self.reading.push(event);
        }
    }

    fn grow(&mut self, tokens: u64) {
        self.reading.push(Event::Context(
            self.reading.context_tokens.map(|before| before + tokens),
        ));
        self.reading.push(Event::Usage(Usage {
            output: tokens / 4,
            ..Usage::default()
        }));
    }

    fn act(&mut self, act: Act, out: &mut Vec<Observation>) {
        if !matches!(act, Delegate(_) | Recall(_)) {
            (self.rate, self.is_hung) = (
                if let Stream(rate) = act { rate } else { 0 },
                matches!(act, Hang),
            );
        }
        let event = match act {
            Prompt => Event::Prompt,
            Stream(_) | Hang => return,
            Tool(name, summary) => Event::ToolStarted {
                id: "",
                name,
                summary: Some(summary),
                kind: ToolKind::Plain,
            },
            ToolDone => {
                self.grow(2500);
                Event::ToolEnded {
                    id: "",
                    failed: false,
                }
            }
            Ask(reason) => Event::Blocked { reason },
            Allow => Event::Unblocked,
            Delegate(title) => Event::TaskStarted {
                id: title,
                alias: "",
                kind: TaskKind::Subagent,
                title,
            },
            Recall(id) => Event::TaskEnded { id },
            Compact => {
                self.reading.push(Event::Compacted);
                Event::Context(Some(self.role.tokens / 6))
            }
            Finish => Event::ended(Outcome::Finished),
            Fail => Event::ended(Outcome::Failed(Failure::RateLimit)),
            Leave(exit) => {
                self.is_on_track = false;
                // It signs off and is not buried, so that its wreck can be cleared for the next lap.
                return out.push(Observation::SignedOff(self.key(), exit));
            }
        };
        self.reading.push(event);
    }
}
