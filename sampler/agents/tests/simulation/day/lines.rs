//! The agents' lines for answers, and a device that tries every request that it has ever been
//! shown.

use std::collections::BTreeMap;
use std::sync::Arc;

use pitlane_agents::all;
use pitlane_agents::answering::Asked;
use pitlane_core::answering::{Line, Offer, Order};
use pitlane_core::observation::Observation;
use pitlane_shared::{Answer, Decision, Millis};
use serde_json::json;

use super::{Day, News};
use crate::agent::{Agent, OpenCall};
use crate::check::Tally;
use crate::records::Kind;

/// The number of no agent, so that no exit takes a line's last news with it.
const NOBODY: usize = 0;

#[derive(Default)]
pub struct Lines {
    /// When the last news on any line will arrive.
    pub told_at: Millis,
    /// By PID, which is also each one's id.
    arrived: BTreeMap<u32, Line>,
    /// The session and the command that each stamp stands for.
    truth: BTreeMap<String, Subject>,
    /// The same, as the board showed each request that could be answered.
    shown: BTreeMap<String, Subject>,
}

type Subject = (Option<String>, Option<String>);

/// Claude Code takes no answer for a background subagent, nor Codex any outside its daemon.
fn offered(agent: &Agent) -> impl Iterator<Item = &OpenCall> {
    agent.asked().filter(|open| match agent.kind {
        Kind::Claude => open.subagent.is_none(),
        Kind::Codex => agent.runner != agent.process,
        Kind::Gemini => false,
    })
}

fn offer(agent: &Agent, open: &OpenCall) -> Offer {
    let (id, text) = (&open.call.id, &open.call.text);
    let request = match (agent.kind, open.call.is_command) {
        (Kind::Claude, true) => json!({"tool_name": "Bash", "tool_input": {"command": text}}),
        (Kind::Claude, false) => {
            json!({
                "tool_name": "Edit",
                "tool_input": {"file_path": text, "old_string": "a", "new_string": "b"},
            })
        }
        (_, true) => {
            json!({
                "method": "item/commandExecution/requestApproval",
                "params": {"itemId": id, "command": text},
                "subagent": open.subagent,
            })
        }
        (_, false) => {
            json!({
                "method": "item/fileChange/requestApproval",
                "params": {"itemId": id},
                "changes": [{"path": text}],
                "subagent": open.subagent,
            })
        }
    };
    let session = Some(agent.session.clone()).filter(|_| agent.kind == Kind::Codex);
    let asked = Asked {
        key: id.clone(),
        session,
        request,
    };
    let answering = all::by_id(agent.kind.id()).answering.unwrap();
    Offer {
        line: agent.runner.pid.into(),
        stamp: asked.stamp(),
        proposal: answering.read(&asked.request).unwrap().revealed(),
        session: asked.session,
    }
}

impl Day {
    pub fn with_lines(self) -> Self {
        Self {
            lines: Some(Lines::default()),
            ..self
        }
    }

    pub(super) fn tell_offers(&mut self) {
        let Some(lines) = &mut self.lines else { return };
        let mut fresh = lines.arrived.clone();
        fresh.values_mut().for_each(|line| line.offers.clear());
        for agent in &self.agents {
            let pid = agent.runner.pid;
            let line = Line {
                agent: agent.kind.id(),
                pid,
                sessions: None,
                offers: Vec::new(),
            };
            let line = fresh.entry(pid).or_insert(line);
            // A PID is used again.
            line.agent = agent.kind.id();
            for open in offered(agent) {
                let offer = offer(agent, open);
                let subject = (Some(agent.session.clone()), Some(open.call.text.clone()));
                lines.truth.insert(offer.stamp.clone(), subject);
                line.offers.push(Arc::new(offer));
            }
        }
        lines.told_at = lines.told_at.max(self.now + self.rng.i64(1..200));
        let arrives_at = lines.told_at;
        for line in fresh.into_values() {
            self.send(arrives_at, NOBODY, News::Offers(line));
        }
    }

    pub(super) fn take_line(&mut self, line: Line) {
        let lines = self.lines.as_mut().unwrap();
        if lines.arrived.insert(line.pid, line.clone()).as_ref() != Some(&line) {
            self.say(|| {
                format!(
                    "    offers of {}: {:?}",
                    line.pid,
                    Vec::from_iter(line.offers.iter().map(|offer| &offer.proposal.summary))
                )
            });
        }
        if let Some(monitor) = &mut self.monitor {
            monitor.report(
                vec![Observation::Line(line.pid.into(), Some(line))],
                self.now,
            );
        }
    }

    pub(super) fn reopen_lines(&mut self) {
        let arrived = self
            .lines
            .iter()
            .flat_map(|lines| lines.arrived.values().cloned());
        for line in Vec::from_iter(arrived) {
            self.take_line(line);
        }
    }

    /// The stamp that an answer to a request would go to, if any.
    fn destination(&self, request: &str) -> Option<String> {
        let answer = Answer {
            request: request.into(),
            decision: Decision::Allow,
            message: None,
            answers: None,
        };
        let (dispatch, _) = self.monitor.as_ref()?.engine.address_answer(&answer).ok()?;
        let Order::Answer { stamp, .. } = dispatch.order else {
            return None;
        };
        Some(stamp)
    }

    /// This holds at every instant.
    pub(super) fn check_answers(&mut self) -> Result<(), String> {
        let (Some(lines), Some(monitor)) = (&mut self.lines, &self.monitor) else {
            return Ok(());
        };
        for car in &monitor.board.sessions {
            for request in car
                .requests
                .iter()
                .filter(|request| !request.answers.is_empty())
            {
                let subject = || (car.session_id.clone(), request.summary.clone());
                lines
                    .shown
                    .entry(request.id.clone())
                    .or_insert_with(subject);
            }
        }
        let lines = self.lines.as_ref().unwrap();
        for (request, shown) in &lines.shown {
            let reached = self.destination(request).map(|stamp| &lines.truth[&stamp]);
            if reached.is_some_and(|reached| reached != shown) {
                return Err(format!("an answer to {shown:?} reaches {reached:?}"));
            }
        }
        Ok(())
    }

    /// Once all news has arrived, each open offer can be answered, and nothing else.
    pub(super) fn check_offers(&self, tally: &mut Tally) -> Result<(), String> {
        let Some(lines) = &self.lines else {
            return Ok(());
        };
        let mut reached: Vec<String> = lines
            .shown
            .keys()
            .filter_map(|request| self.destination(request))
            .collect();
        let mut open: Vec<String> = self
            .agents
            .iter()
            .flat_map(|agent| offered(agent).map(|open| offer(agent, open).stamp))
            .collect();
        reached.sort();
        open.sort();
        tally.answers += open.len() as u64;
        tally.stale_answers += (lines.shown.len() - reached.len()) as u64;
        let subjects =
            |stamps: &[String]| Vec::from_iter(stamps.iter().map(|stamp| &lines.truth[stamp]));
        if reached != open {
            return Err(format!(
                "{:?} can be answered, and {:?} are open",
                subjects(&reached),
                subjects(&open)
            ));
        }
        Ok(())
    }
}
