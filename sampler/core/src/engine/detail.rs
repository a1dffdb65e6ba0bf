//! What a client gets of one car when it asks.

use pitlane_shared::{Detail, Request, Subagent, ToolRun, WholeRequest};

use super::car::Car;
use super::orders;
use super::view::{self, Excerpts, context_window, cwd, excerpts, fact, session_id};
use crate::host::Host;
use crate::privacy;
use crate::reading::OpenCall;
use crate::requests::OpenRequest;
use crate::rules::Rules;
use crate::session::Status;

/// Its jobs are left for the caller, since finding them can block.
pub fn detail(car: &Car, id: &str, rules: &Rules, host: &dyn Host) -> Detail {
    let known = &car.known;
    let vitals = known
        .signals
        .latest
        .filter(|_| !car.has_ended())
        .unwrap_or_default();
    let requests = car
        .requests
        .open()
        .iter()
        .zip(view::requests(car, id, rules));
    let mut detail = Detail {
        requests: requests
            .map(|(request, shown)| whole_request(car, request, shown, rules))
            .collect(),
        version: fact(car, |reading| reading.version.clone()),
        terminal: known
            .sighting
            .terminal()
            .and_then(|process| host.terminal_name(process)),
        cpu_percent: vitals.cpu_percent.map(|percent| percent.round() as u32),
        memory_bytes: vitals.memory_bytes,
        sockets: vitals.sockets,
        is_window_assumed: context_window(car, rules).is_some_and(|window| window.is_assumed),
        recent_tools: recent_tools(car),
        subagents: subagents(car),
        resume_command: resume_command(car, host),
        blind_spot: blind_spot(car).map(str::to_owned),
        ..Detail::default()
    };
    let Excerpts { prompt, reply } = excerpts(car, rules);
    detail.last_prompt = prompt.map(|excerpt| excerpt.text.clone());
    detail.last_reply = reply.map(|excerpt| excerpt.text.clone());
    if let Some(reading) = fact(car, Some) {
        detail.context_history = reading.context_history.to_vec();
        let latest = reading.rate_limits.first();
        detail.rate_limits = latest
            .map(|report| report.limits.clone())
            .unwrap_or_default();
        detail.tasks = reading.todos.iter().cloned().collect();
    }
    let checkout = car.checkout.as_ref();
    match checkout.and_then(|checkout| checkout.work.clone()) {
        Some(Ok(work)) => {
            detail.files = work.files;
            detail.more_files = work.more_files;
        }
        Some(Err(problem)) => detail.changes_problem = Some(problem),
        None => {}
    }
    if rules.hides_excerpts {
        privacy::hide_words_in_detail(&mut detail);
    }
    detail
}

fn whole_request(car: &Car, request: &OpenRequest, shown: Request, rules: &Rules) -> WholeRequest {
    let input = request.whole_input().or(request.summary.as_deref());
    WholeRequest {
        request: shown,
        input: input.map(String::from),
        terms: request
            .offer
            .as_ref()
            .map(|offer| offer.proposal.terms.clone()),
        why_unanswerable: orders::why_unanswerable(car, request, rules).map(String::from),
    }
}

fn recent_tools(car: &Car) -> Vec<ToolRun> {
    let ended = fact(car, Some)
        .into_iter()
        .flat_map(|reading| reading.recent_tools.iter());
    let mut runs: Vec<ToolRun> = ended.map(|run| ToolRun::clone(run)).collect();
    let has_ended = car.has_ended();
    if !car.marks.judgement.state.is_in_turn() && !has_ended {
        return runs;
    }
    for call in open_calls(car) {
        let mut requests = car.requests.open().iter();
        runs.push(ToolRun {
            is_waiting: requests.any(|request| request.may_be_about(&call.id)),
            is_cut_short: has_ended,
            ..call.clone().into_run(has_ended.then_some(car.marks.since))
        });
    }
    runs
}

/// Some agents log a call only when it is over, and their hooks tell of it sooner.
pub fn open_calls(car: &Car) -> &[OpenCall] {
    let logged = car.known.log.as_ref().filter(|log| !log.is_left_over);
    let logged = logged
        .map(|log| &log.reading.open_calls)
        .filter(|calls| !calls.is_empty());
    let leading = || Some(&car.known.current()?.0.reading.open_calls);
    logged.or_else(leading).map_or(&[], Vec::as_slice)
}

fn subagents(car: &Car) -> Vec<Subagent> {
    if !car.marks.judgement.state.is_in_turn() {
        return Vec::new();
    }
    let mut shown = Vec::new();
    for subagent in car.known.subagents() {
        let title = Some(subagent.task.title).filter(|title| !title.is_empty());
        let call = subagent.log.and_then(|log| log.open_calls.first());
        shown.push(Subagent {
            title: title.unwrap_or("Subagent".into()),
            started_at: subagent.task.started_at,
            current_tool: call.map(|call| call.name.clone()),
        });
    }
    shown
}

/// For a background session that still runs, the command that shows it in a terminal.
pub fn attach_command(car: &Car, host: &dyn Host) -> Option<String> {
    let sighting = &car.known.sighting;
    let command = sighting.attach_command().filter(|_| !car.has_ended())?;
    car.marks.resume.in_its_home(sighting.agent, command, host)
}

fn resume_command(car: &Car, host: &dyn Host) -> Option<String> {
    if let Some(command) = attach_command(car, host) {
        return Some(command);
    }
    let agent = car.known.sighting.agent;
    let command = car.marks.resume.command(agent, &session_id(car)?, host)?;
    match cwd(car) {
        Some(cwd) => host.command_in_folder(&cwd, &command),
        None => Some(command),
    }
}

fn blind_spot(car: &Car) -> Option<&'static str> {
    let sighting = &car.known.sighting;
    let tells_of_requests = sighting
        .status()
        .is_some_and(|status| status != Status::Unstated)
        || sighting.agent.logs_its_requests
        || car.known.hooks.is_some()
        || sighting.terminal_with_title().is_some();
    if car.has_ended() {
        None
    } else if sighting.is_join_in_doubt {
        Some(
            "Several of these agents run in this folder, so its process is unknown. \
             A hook would tell them apart: run “pitlane hooks install”.",
        )
    } else if sighting.process.is_none() {
        Some("No process on this machine is known to write this log, so its exit cannot be seen.")
    } else if !tells_of_requests {
        Some(
            "A prompt for approval may leave no trace here, and then looks like a running tool. \
             A hook would add it: run “pitlane hooks install”.",
        )
    } else {
        None
    }
}
