//! What to look at outside an agent's files, for one car.

use pitlane_shared::Millis;

use super::car::Car;
use crate::probe::{Probe, ThreadCheck, TitleCheck};
use crate::requests::AgentSays;

/// What could be learnt of its requests by looking at its terminal and its processes.
pub fn probe(car: &Car, now: Millis) -> Option<Probe> {
    let known = &car.known;
    let sighting = &known.sighting;
    let has_request = car.requests.depends_on_commands();
    let terminal = sighting
        .terminal_with_title()
        .filter(|_| known.agent_says(car.marks.rested_at) == AgentSays::Nothing);
    let may_ask = || {
        !car.requests.open().is_empty()
            || known.has_call(|_| true)
            || known.open_call().is_some()
            || !known.subagents().is_empty()
    };
    let terminal = terminal.filter(|_| may_ask());
    if car.has_ended() || (terminal.is_none() && !has_request) {
        return None;
    }
    let title = terminal
        .zip(sighting.agent.asking_title)
        .map(|(terminal, asking_words)| TitleCheck {
            terminal: terminal.clone(),
            asking_words,
        });
    let runner = sighting.certain_process().map(|process| process.id);
    let mut commands = Vec::new();
    let mut open_commands = Vec::new();
    if runner.is_some() {
        let situation = known.situation(None, car.marks.rested_at, now);
        commands = car.requests.commands_to_seek(&situation);
        open_commands = car.requests.open_commands(&situation);
    }
    (title.is_some() || !commands.is_empty()).then(|| Probe {
        title,
        runner,
        threads: thread_check(car),
        commands,
        open_commands,
        has_request,
    })
}

/// How to tell its commands from those of the other sessions that its process runs.
pub fn thread_check(car: &Car) -> Option<ThreadCheck> {
    let sighting = &car.known.sighting;
    let variable = sighting.agent.thread_variable?;
    sighting.is_process_shared.then(|| ThreadCheck {
        variable,
        ids: thread_ids(car),
    })
}

/// The session's own id and its subagents'.
fn thread_ids(car: &Car) -> Vec<String> {
    let logged = car
        .known
        .subagents()
        .into_iter()
        .map(|subagent| subagent.task.id);
    let asking = car
        .requests
        .open()
        .iter()
        .filter_map(|request| request.subagent.clone());
    let own = car.known.sighting.session_id.clone();
    own.into_iter().chain(logged).chain(asking).collect()
}
