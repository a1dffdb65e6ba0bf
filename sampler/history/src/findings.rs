//! What the history learns that the live board wants too: limits from old logs, and the cost of
//! subagents, whose logs the board follows only while they work.

use std::collections::{BTreeMap, HashSet};

use pitlane_core::observation::Observation;
use pitlane_core::quotas::{AccountKey, LimitsReport};
use pitlane_core::reading::Reading;
use pitlane_shared::{Millis, Session, State};

use super::agent_log::AgentLog;
use super::clock;
use super::policy::Policy;
use super::store::Store;
use super::usage::Pricer;

/// Past so many, the older half of the reports of limits is dropped.
const MAX_REPORTS: usize = 256;

#[derive(Default)]
pub struct Findings {
    limits: Vec<(AgentLog, LimitsReport)>,
    /// The sessions on the board, by their id there.
    live: BTreeMap<String, LiveSession>,
    /// Those of them whose subagents' cost the board may not have.
    outdated: HashSet<(String, String)>,
}

struct LiveSession {
    name: (String, String),
    has_ended: bool,
}

impl Findings {
    pub fn follow(&mut self, session: &Session) {
        let Some(session_id) = session.session_id.clone() else {
            return;
        };
        let name = (session.agent_id.clone(), session_id);
        if self
            .live
            .get(&session.id)
            .is_none_or(|known| known.name != name)
        {
            self.outdated.insert(name.clone());
        }
        let has_ended = session.state == State::Ended;
        self.live
            .insert(session.id.clone(), LiveSession { name, has_ended });
    }

    pub fn note_subagent_calls(&mut self, agent: &str, session_id: &str) {
        let name = (agent.to_owned(), session_id.to_owned());
        if self.live.values().any(|session| session.name == name) {
            self.outdated.insert(name);
        }
    }

    pub fn note_limits(&mut self, log: &AgentLog, reading: &Reading) {
        for report in reading.rate_limits.iter() {
            if report
                .limits
                .iter()
                .any(|limit| limit.resets_at > Some(clock::now()))
            {
                self.limits.push((log.clone(), report.clone()));
            }
        }
        if self.limits.len() > MAX_REPORTS {
            self.limits.sort_by_key(|(_, report)| report.seen_at);
            self.limits.drain(..MAX_REPORTS / 2);
        }
    }

    /// Call it when no log is left to read.
    pub fn take(&mut self, store: &Store, policy: &Policy) -> anyhow::Result<Vec<Observation>> {
        let mut observations = Vec::new();
        let mut limits = std::mem::take(&mut self.limits);
        limits.sort_by_key(|(_, report)| report.seen_at);
        for (log, report) in limits {
            let account = account_of(&log, policy);
            observations.extend(account.map(|account| Observation::OldLimits(account, report)));
        }
        let mut pricer = Pricer::new(&policy.prices);
        for (agent_id, session_id) in std::mem::take(&mut self.outdated) {
            let Some(key) = store.session_key(&agent_id, &session_id)? else {
                continue;
            };
            let calls = pricer.read(&store.connection, key, None, 0..Millis::MAX)?;
            let of_subagents = calls.iter().filter(|call| call.is_subagent);
            if let Some(dollars) = of_subagents
                .filter_map(|call| call.tally.cost_usd)
                .reduce(|sum, cost| sum + cost)
            {
                observations.push(Observation::SubagentsCost {
                    agent_id,
                    session_id,
                    dollars,
                });
            }
        }
        Ok(observations)
    }

    /// Call it once their logs have been read for the last time.
    pub fn forget_ended_sessions(&mut self) {
        self.live.retain(|_, session| !session.has_ended);
    }
}

fn account_of(log: &AgentLog, policy: &Policy) -> Option<AccountKey> {
    let mut homes = policy.folders.iter();
    let (agent, home) =
        homes.find(|(agent, home)| *agent == log.agent && log.log.path.starts_with(home))?;
    Some(AccountKey {
        agent_id: (*agent).to_owned(),
        home: home.clone(),
    })
}
