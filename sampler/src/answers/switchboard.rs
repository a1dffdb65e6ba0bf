//! Tells the engine what each line offers, and takes an order down its line and its outcome back.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use pitlane_agents::agent::KnownAgent;
use pitlane_agents::answering::{Asked, Instruction, Outcome, Report, Task};
use pitlane_core::answering::{Dispatch, Line, LineId, Offer, Order, Refused};
use pitlane_core::observation::{Observation, Part};
use pitlane_core::text::one_line;
use pitlane_core::time;
use pitlane_host::clock;
use pitlane_shared::Decision;
use tokio::sync::{mpsc, oneshot};

use crate::hub::Hub;

/// An agent that has not begun on an instruction by then drops it.
const BEGIN_WITHIN: Duration = Duration::from_secs(3);
/// Beyond that, it has this long to see the instruction take effect.
const FINISH_WITHIN: Duration = Duration::from_secs(5);
const MAX_WAITING_INSTRUCTIONS: usize = 16;
/// Further requests of one process are left to its terminal.
const MAX_OFFERS: usize = 64;

#[derive(Clone)]
pub struct Switchboard {
    hub: Hub,
    lines: Arc<Mutex<Lines>>,
}

#[derive(Default)]
struct Lines {
    open: BTreeMap<LineId, OpenLine>,
    last_id: LineId,
}

struct OpenLine {
    agent: &'static KnownAgent,
    instructions: mpsc::Sender<Instruction>,
    offers: Vec<OpenOffer>,
    /// Who waits for the outcome of each instruction, by its number.
    awaited: BTreeMap<u64, oneshot::Sender<Outcome>>,
    last_number: u64,
}

/// A request in the agent's own words, and as the engine knows it.
struct OpenOffer {
    asked: Asked,
    offer: Arc<Offer>,
}

/// The agent's end of a line, which is lost when this is dropped.
pub struct LineEnd {
    switchboard: Switchboard,
    id: LineId,
    pid: u32,
}

impl Switchboard {
    pub fn new(hub: Hub) -> Self {
        Self {
            hub,
            lines: Arc::default(),
        }
    }

    pub fn open(
        &self,
        agent: &'static KnownAgent,
        pid: u32,
    ) -> (LineEnd, mpsc::Receiver<Instruction>) {
        let (instructions, inbox) = mpsc::channel(MAX_WAITING_INSTRUCTIONS);
        let mut lines = self.lock();
        lines.last_id += 1;
        let id = lines.last_id;
        let line = OpenLine {
            agent,
            instructions,
            offers: Vec::new(),
            awaited: BTreeMap::new(),
            last_number: 0,
        };
        lines.open.insert(id, line);
        let end = LineEnd {
            switchboard: self.clone(),
            id,
            pid,
        };
        (end, inbox)
    }

    pub fn set_problem(&self, problem: Option<String>) {
        let problems = Observation::Problems(Part::Answering, Vec::from_iter(problem));
        self.hub.observe(vec![problems]);
    }

    /// Succeeds only once the agent has said that it has taken the order.
    pub async fn send(&self, dispatch: Dispatch) -> Result<Outcome, Refused> {
        let cannot = |why: &str| Refused::Cannot(why.into());
        let outcome = match self.lock().open.get_mut(&dispatch.line) {
            Some(line) => line.instruct(dispatch)?,
            None => return Err(cannot("The connection to the agent is lost.")),
        };
        let Ok(Ok(outcome)) = tokio::time::timeout(BEGIN_WITHIN + FINISH_WITHIN, outcome).await
        else {
            return Err(cannot(
                "The agent has not said that it took this. Look at its terminal.",
            ));
        };
        match outcome.error.as_deref() {
            None => Ok(outcome),
            Some(Outcome::CLOSED) => Err(Refused::Closed),
            Some(error) => Err(cannot(&format!(
                "The agent did not take it: {}.",
                one_line(error)
            ))),
        }
    }

    fn lock(&self) -> MutexGuard<'_, Lines> {
        self.lines.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl OpenLine {
    fn instruct(&mut self, dispatch: Dispatch) -> Result<oneshot::Receiver<Outcome>, Refused> {
        self.last_number += 1;
        let instruction = Instruction {
            number: self.last_number,
            expires_at: clock::now() + time::span(BEGIN_WITHIN),
            session: dispatch.session_id,
            task: self.task(dispatch.order)?,
        };
        if self.instructions.try_send(instruction).is_err() {
            return Err(Refused::Cannot("The agent is not listening.".into()));
        }
        let (sender, outcome) = oneshot::channel();
        self.awaited.retain(|_, sender| !sender.is_closed());
        self.awaited.insert(self.last_number, sender);
        Ok(outcome)
    }

    fn task(&self, order: Order) -> Result<Task, Refused> {
        match order {
            Order::Prompt(text) => Ok(Task::Prompt { text }),
            Order::Interrupt => Ok(Task::Interrupt),
            Order::Answer { stamp, verdict } => {
                let offered = self.offers.iter().find(|open| open.offer.stamp == stamp);
                let asked = &offered.ok_or(Refused::Closed)?.asked;
                let answering = self.agent.answering.ok_or(Refused::Closed)?;
                if verdict.decision != Decision::Deny && answering.is_outdated(&asked.request) {
                    let why =
                        "Its file has changed since this was shown. Answer it in its terminal.";
                    return Err(Refused::Cannot(why.into()));
                }
                Ok(Task::Answer {
                    key: asked.key.clone(),
                    reply: answering.reply(&asked.request, &verdict),
                })
            }
        }
    }

    fn offer(&self, line: LineId, asked: Asked) -> Option<OpenOffer> {
        if let Some(known) = self.offers.iter().find(|open| open.asked == asked) {
            let offer = known.offer.clone();
            return Some(OpenOffer { asked, offer });
        }
        let offer = Offer {
            line,
            stamp: asked.stamp(),
            session: asked.session.clone(),
            proposal: self.agent.answering?.read(&asked.request)?.revealed(),
        };
        Some(OpenOffer {
            asked,
            offer: Arc::new(offer),
        })
    }
}

impl LineEnd {
    pub fn report(&self, report: Report) {
        if let Some(line) = self.take_offers(report.sessions, report.requests) {
            let observation = Observation::Line(self.id, Some(line));
            self.switchboard.hub.observe(vec![observation]);
        }
        self.settle(report.outcomes);
    }

    pub fn settle(&self, outcomes: Vec<Outcome>) {
        let mut lines = self.switchboard.lock();
        let Some(line) = lines.open.get_mut(&self.id) else {
            return;
        };
        for outcome in outcomes {
            if let Some(sender) = line.awaited.remove(&outcome.number) {
                let _ = sender.send(outcome);
            }
        }
    }

    fn take_offers(&self, sessions: Option<Vec<String>>, requests: Vec<Asked>) -> Option<Line> {
        let mut lines = self.switchboard.lock();
        let line = lines.open.get_mut(&self.id)?;
        let requests = requests.into_iter().take(MAX_OFFERS);
        line.offers = requests
            .filter_map(|asked| line.offer(self.id, asked))
            .collect();
        Some(Line {
            agent: line.agent.description.id,
            pid: self.pid,
            sessions,
            offers: line.offers.iter().map(|open| open.offer.clone()).collect(),
        })
    }
}

impl Drop for LineEnd {
    fn drop(&mut self) {
        self.switchboard.lock().open.remove(&self.id);
        self.switchboard
            .hub
            .observe(vec![Observation::Line(self.id, None)]);
    }
}
