//! The script of one day: agents start, work, ask and leave, while hooks, the clock and the sampler
//! misbehave.

mod acts;
mod lines;
mod news;

use std::path::{Path, PathBuf};

use fastrand::Rng;
use pitlane_core::answering::Line;
use pitlane_core::process::ProcessId;
use pitlane_core::source::{Claim, LogHead};
use pitlane_shared::Millis;
use serde_json::Value;

use self::lines::Lines;
use crate::agent::Agent;
use crate::check::{self, Tally};
use crate::disk::{Log, Machine, REGISTRY};
use crate::monitor::Monitor;

const DAWN: Millis = 1_800_000_000_000;
const BURSTS: usize = 16;
/// There are few, so that the same one is asked about again and again. Some hold another's words.
const COMMANDS: [&str; 8] = [
    "rm -rf build",
    "git push",
    "git push --force",
    "sleep 12",
    "ls",
    "cargo test",
    "cargo test && git push",
    "npm install",
];
const FILES: [&str; 3] = ["/work/main.rs", "/work/lib.rs", "/work/notes.md"];
/// The board must agree with the truth this long after the last news has arrived.
const SETTLING_MS: Millis = 2500;

/// Something that an agent has sent, and that has yet to reach the disk or the sampler.
enum News {
    Line {
        path: PathBuf,
        head: Option<LogHead>,
        record: Value,
    },
    Claim(Claim),
    Title(u32, &'static str),
    Offers(Line),
    Post {
        agent: &'static str,
        pid: u32,
        body: String,
    },
}

struct Delivery {
    arrives_at: Millis,
    agent_number: usize,
    news: News,
}

pub struct Day {
    rng: Rng,
    machine: &'static Machine,
    is_verbose: bool,
    now: Millis,
    /// `None` while the sampler is down.
    monitor: Option<Monitor>,
    agents: Vec<Agent>,
    daemon: Option<ProcessId>,
    on_its_way: Vec<Delivery>,
    /// Each session and command that has been asked about since the board last settled.
    asked: Vec<(String, String)>,
    serial: u64,
    /// `None` on a day with answering off.
    lines: Option<Lines>,
}

impl Day {
    pub fn new(seed: u64, machine: &'static Machine, is_verbose: bool) -> Self {
        machine.wipe();
        Self {
            rng: Rng::with_seed(seed),
            machine,
            is_verbose,
            now: DAWN,
            monitor: Some(Monitor::start(&machine.surroundings, None, 0, DAWN)),
            agents: Vec::new(),
            daemon: None,
            on_its_way: Vec::new(),
            asked: Vec::new(),
            serial: 0,
            lines: None,
        }
    }

    pub fn play(mut self, tally: &mut Tally) -> Result<(), String> {
        for _ in 0..BURSTS {
            for _ in 0..self.rng.usize(1..5) {
                self.act();
                self.tell_offers();
                let pause = self.rng.i64(260..700);
                self.pass(pause)?;
            }
            self.settle(tally)?;
            match self.rng.u8(..16) {
                0 | 1 => self.restart(tally)?,
                2 => self.set_clock(),
                3 => self.rest()?,
                _ => continue,
            }
            self.settle(tally)?;
        }
        Ok(())
    }

    fn say(&self, words: impl FnOnce() -> String) {
        if self.is_verbose {
            println!("{:>9} {}", self.now - DAWN, words());
        }
    }

    fn send(&mut self, arrives_at: Millis, agent_number: usize, news: News) {
        self.on_its_way.push(Delivery {
            arrives_at,
            agent_number,
            news,
        });
    }

    fn next_serial(&mut self) -> u64 {
        self.serial += 1;
        self.serial
    }

    fn one_in(&mut self, count: u32) -> bool {
        self.rng.u32(..count) == 0
    }
}

/// Time, and the sampler.
impl Day {
    fn pass(&mut self, span: Millis) -> Result<(), String> {
        let until = self.now + span;
        loop {
            let arrivals = self.on_its_way.iter().map(|delivery| delivery.arrives_at);
            let next_news = arrivals.enumerate().min_by_key(|&(_, at)| at);
            let due_at = self.monitor.as_ref().map_or(Millis::MAX, Monitor::due_at);
            let before = self.is_verbose.then(|| self.describe_board());
            match next_news {
                Some((index, at)) if at <= until.min(due_at) => {
                    self.now = self.now.max(at);
                    let delivery = self.on_its_way.remove(index);
                    self.deliver(delivery);
                }
                _ if due_at <= until => {
                    self.now = self.now.max(due_at);
                    self.monitor.as_mut().unwrap().advance(self.now);
                }
                _ => break,
            }
            if before.is_some_and(|before| before != self.describe_board()) {
                self.say(|| format!("        board: {}", self.describe_board()));
            }
            if let Some(monitor) = &self.monitor {
                check::names_nothing_unasked(&monitor.board, &self.asked)?;
                self.check_answers()?;
            }
        }
        self.now = until;
        Ok(())
    }

    fn describe_board(&self) -> String {
        let cars = self
            .monitor
            .iter()
            .flat_map(|monitor| &monitor.board.sessions);
        let describe = |car: &pitlane_shared::Session| {
            let requests: Vec<_> = car
                .requests
                .iter()
                .map(|request| (&request.id, &request.summary))
                .collect();
            format!(
                "{} {} {:?} {requests:?}",
                car.id,
                car.session_id.as_deref().unwrap_or("-"),
                car.state
            )
        };
        cars.map(describe).collect::<Vec<_>>().join(" | ")
    }

    fn let_news_arrive(&mut self) -> Result<(), String> {
        let last_at = self.on_its_way.iter().map(|sent| sent.arrives_at).max();
        self.pass(last_at.map_or(0, |at| at - self.now))
    }

    fn settle(&mut self, tally: &mut Tally) -> Result<(), String> {
        self.let_news_arrive()?;
        self.pass(SETTLING_MS)?;
        self.say(|| "check".into());
        check::agrees(&self.monitor.as_ref().unwrap().board, &self.agents, tally)?;
        self.check_offers(tally)?;
        self.asked.clear();
        for agent in &self.agents {
            self.asked.extend(
                agent
                    .asked()
                    .map(|open| (agent.session.clone(), open.call.text.clone())),
            );
        }
        Ok(())
    }

    fn rest(&mut self) -> Result<(), String> {
        let span = self.rng.i64(60_000..7_200_000);
        self.say(|| format!("rest {span}"));
        self.monitor.as_mut().unwrap().rest_until(self.now + span);
        self.pass(span)
    }

    fn step_clock(&mut self) -> Millis {
        let by = self
            .rng
            .choice([-3_600_000, -60_000, 60_000, 8 * 3_600_000])
            .unwrap();
        self.say(|| format!("the clock is set by {by}"));
        self.now += by;
        if let Some(lines) = &mut self.lines {
            lines.told_at = 0;
        }
        self.machine.host.machine().set_clock(by);
        for agent in &mut self.agents {
            agent.line_at = 0;
            agent.status_at = 0;
            agent.post_at = 0;
            for open in &mut agent.calls {
                open.was_clock_set = true;
            }
        }
        by
    }

    fn set_clock(&mut self) {
        let by = self.step_clock();
        self.monitor.as_mut().unwrap().clock_jumped(by, self.now);
    }

    fn restart(&mut self, tally: &mut Tally) -> Result<(), String> {
        self.say(|| "the sampler stops".into());
        tally.restarts += 1;
        let monitor = self.monitor.take().unwrap();
        let saved = monitor.saved();
        if let Some(command) = COMMANDS
            .iter()
            .chain(&FILES)
            .find(|text| saved.contains(&format!("\"{text}\"")))
        {
            return Err(format!("`{command}` was saved"));
        }
        let goes_on_meanwhile = self.rng.bool();
        if goes_on_meanwhile {
            self.act();
            self.tell_offers();
            self.let_news_arrive()?;
        }
        let clock_step = if self.one_in(5) { self.step_clock() } else { 0 };
        let monitor_now = Monitor::start(
            &self.machine.surroundings,
            Some(&saved),
            clock_step,
            self.now,
        );
        let mut before = monitor.board;
        let mut after = monitor_now.board.clone();
        if clock_step > 0 {
            // With no process, a car leaves after a long silence, restart or not.
            before.sessions.retain(|car| car.pid.is_some());
            after.sessions.retain(|car| car.pid.is_some());
        }
        let before = check::marks(&before, 0);
        let after = check::marks(&after, clock_step);
        self.monitor = Some(monitor_now);
        self.reopen_lines();
        self.say(|| format!("the sampler starts: {}", self.describe_board()));
        if !goes_on_meanwhile && before != after {
            let lost: Vec<_> = before.difference(&after).collect();
            let gained: Vec<_> = after.difference(&before).collect();
            return Err(format!("a restart changed {lost:?} to {gained:?}"));
        }
        Ok(())
    }

    fn deliver(&mut self, delivery: Delivery) {
        let changed_file = match delivery.news {
            News::Line { path, head, record } => {
                self.say(|| format!("    line {record}"));
                self.append(&path, head, record);
                path
            }
            News::Claim(claim) => {
                self.say(|| format!("    claim {:?} {:?}", claim.session_id, claim.report));
                let path = claim.home.join(REGISTRY);
                self.machine
                    .disk()
                    .claims
                    .insert(delivery.agent_number, claim);
                path
            }
            News::Title(pid, title) => {
                self.say(|| format!("    title of {pid}: {title}"));
                self.machine.host.machine().titles.insert(pid, title.into());
                return;
            }
            News::Offers(line) => return self.take_line(line),
            News::Post { agent, pid, body } => {
                self.say(|| format!("    post {body}"));
                if let Some(monitor) = &mut self.monitor {
                    monitor.post(agent, pid, &body, self.now);
                }
                return;
            }
        };
        if let Some(monitor) = &mut self.monitor {
            monitor.file_changed(&changed_file, self.now);
        }
    }

    fn append(&self, path: &Path, head: Option<LogHead>, record: Value) {
        let mut disk = self.machine.disk();
        let log = disk.logs.entry(path.to_owned()).or_insert(Log {
            text: String::new(),
            head,
        });
        log.text += &format!("{record}\n");
        if let Some(head) = &mut log.head {
            head.modified_at = self.now;
        }
        self.machine
            .host
            .machine()
            .modified_at
            .insert(path.to_owned(), self.now);
    }
}
