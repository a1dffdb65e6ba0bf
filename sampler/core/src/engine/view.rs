//! A car as clients see it.

use pitlane_shared::{Detail, Evidence, Pace, Session, State, ToolRun, words};

use super::car::Car;
use crate::host::Host;
use crate::reading::{Phase, Reading};
use crate::rules::{Rules, by_start_of_name};
use crate::session::{Status, is_plain_id};
use crate::text::{last_part, one_line};
use crate::window;

struct Window {
    tokens: u64,
    is_assumed: bool,
}

/// `number` and `host` are left for the board to fill in.
pub fn session(car: &Car, id: String, rules: &Rules) -> Session {
    let known = &car.known;
    let sighting = &known.sighting;
    let marks = &car.marks;
    let log = known.log.as_ref().map(|log| &log.reading);
    let totals = log.filter(|log| !log.is_partial);
    let posted_totals = known
        .hooks
        .as_ref()
        .filter(|_| sighting.log.is_none())
        .map(|hooks| &hooks.reading);
    let cwd = cwd(car);
    let program = sighting
        .process
        .as_ref()
        .filter(|_| sighting.agent.is_other())
        .map(|process| process.name.as_str());
    let mut session = Session {
        requests: car
            .requests
            .open()
            .iter()
            .map(|request| request.shown(&id))
            .collect(),
        id,
        session_id: session_id(car),
        agent: sighting.agent.released_name(),
        agent_id: sighting.agent.id.to_owned(),
        name: one_line(
            cwd.as_deref()
                .map(last_part)
                .or(program)
                .unwrap_or(sighting.agent.title),
        ),
        title: sighting
            .title
            .clone()
            .or_else(|| fact(car, |reading| reading.title.clone())),
        cwd,
        branch: fact(car, |reading| reading.branch.clone()),
        model: fact(car, |reading| reading.model.clone()),
        pid: sighting.certain_process().map(|process| process.id.pid),
        tmux_pane: sighting
            .terminal()
            .and_then(|terminal| terminal.tmux_pane())
            .map(one_line),
        state: marks.judgement.state,
        state_since: marks.since,
        turn_ms: marks.turn_ms,
        evidence: marks.judgement.evidence,
        reason: marks
            .judgement
            .failure
            .map(|failure| failure.words().to_owned()),
        is_unseen: marks.is_unseen,
        is_muted: marks.is_muted,
        context_tokens: fact(car, |reading| reading.context_tokens),
        context_window: context_window(car, rules).map(|window| window.tokens),
        compactions: marks.compactions,
        background_tasks: if marks.ending.is_some() {
            0
        } else {
            known.background_tasks() as u32
        },
        tool_calls: totals.or(posted_totals).map(|totals| totals.tool_calls),
        output_tokens: totals.map(|totals| totals.output_tokens),
        skipped_lines: log.map_or(0, |log| log.skipped_lines),
        exit: marks.ending.map(|ending| ending.exit),
        ..Session::default()
    };
    if session.state.is_in_turn() {
        add_work(&mut session, car);
    }
    if session.state == State::Thinking {
        add_pace(&mut session, car, rules);
    }
    session
}

/// What it is asking about, or else what it is running.
fn add_work(session: &mut Session, car: &Car) {
    let subagents = car.known.subagents();
    session.subagents = subagents.len() as u32;
    if let Some(request) = session.requests.first() {
        session.reason = Some(words::reason(request.kind, request.tool.as_deref()));
        session.current_tool = request.tool.clone();
        session.tool_summary = request.summary.clone();
    } else if session.state != State::Tool {
        // It is waiting for the model.
    } else if let Some(call) = car.known.open_call() {
        session.current_tool = Some(call.name.clone());
        session.tool_summary = call
            .summary
            .clone()
            .or_else(|| logged_summary(car, &call.id));
    } else if let Some(subagent) = subagents.first() {
        session.current_tool = Some("Agent".into());
        session.tool_summary = Some(subagent.task.title.clone());
    }
}

/// A posted call loses its summary in a restart, and the log may have it.
fn logged_summary(car: &Car, call_id: &str) -> Option<String> {
    let logged = &car.known.log.as_ref()?.reading.open_calls;
    logged
        .iter()
        .find(|call| call.id == call_id)?
        .summary
        .clone()
}

fn add_pace(session: &mut Session, car: &Car, rules: &Rules) {
    let signals = &car.known.signals;
    let turn = car.known.turn().filter(|turn| turn.is_turn_open());
    let has_replied = turn.is_some_and(|turn| turn.phase == Phase::Replying);
    let has_output = turn.is_some_and(|turn| turn.turn_has_output);
    let is_active = session.evidence == Evidence::Process || signals.is_active(&rules.monitor);
    session.is_stalled = signals.is_stalled(&rules.monitor);
    session.is_churning = !session.is_stalled && !has_replied && is_active;
    session.byte_rate = signals.byte_rate();
    session.pace = Some(match session.is_stalled {
        true => Pace::Coasting,
        false => signals.pace(session.is_churning, has_output, &rules.monitor),
    });
}

pub fn detail(car: &Car, rules: &Rules, host: &dyn Host) -> Detail {
    let known = &car.known;
    let vitals = known
        .signals
        .latest
        .filter(|_| car.marks.ending.is_none())
        .unwrap_or_default();
    let mut detail = Detail {
        version: fact(car, |reading| reading.version.clone()),
        terminal: known
            .sighting
            .terminal()
            .and_then(|process| host.terminal_name(process)),
        cpu_percent: vitals.cpu_percent.map(|percent| percent.round() as u32),
        memory_bytes: vitals.memory_bytes,
        sockets: vitals.sockets,
        is_window_assumed: context_window(car, rules).is_some_and(|window| window.is_assumed),
        resume_command: resume_command(car, host),
        blind_spot: blind_spot(car).map(str::to_owned),
        ..Detail::default()
    };
    let Some(reading) = fact(car, Some) else {
        return detail;
    };
    detail.context_history = reading.context_history.to_vec();
    detail.rate_limits = reading.rate_limits.clone();
    detail.recent_tools = reading
        .recent_tools
        .iter()
        .map(|run| ToolRun::clone(run))
        .collect();
    if !car.marks.judgement.state.is_in_turn() {
        return detail;
    }
    for call in &reading.open_calls {
        detail.recent_tools.push(ToolRun {
            name: call.name.clone(),
            started_at: call.started_at,
            ..ToolRun::default()
        });
    }
    for subagent in known.subagents() {
        let task = subagent.task;
        detail.subagents.push(pitlane_shared::Subagent {
            title: if task.title.is_empty() {
                "Subagent".into()
            } else {
                task.title
            },
            started_at: task.started_at,
            current_tool: subagent
                .log
                .and_then(|log| log.open_calls.first())
                .map(|call| call.name.clone()),
        });
    }
    detail
}

/// A fact from the log, or else from the hooks.
fn fact<'a, T>(car: &'a Car, get: impl Fn(&'a Reading) -> Option<T>) -> Option<T> {
    car.known
        .log
        .iter()
        .chain(&car.known.hooks)
        .find_map(|timed| get(&timed.reading))
}

fn cwd(car: &Car) -> Option<String> {
    car.known
        .sighting
        .cwd
        .clone()
        .or_else(|| fact(car, |reading| reading.cwd.clone()))
}

fn session_id(car: &Car) -> Option<String> {
    car.known
        .sighting
        .session_id
        .clone()
        .or_else(|| fact(car, |reading| reading.session_id.clone()))
}

fn context_window(car: &Car, rules: &Rules) -> Option<Window> {
    let known = &car.known;
    let model = fact(car, |reading| reading.model.as_deref());
    let chosen = model.and_then(|model| by_start_of_name(&rules.context_windows, model));
    let logged = known.log.as_ref().and_then(|log| log.reading.window);
    // A hook's window is that of the model it spoke of, which the user may have changed since.
    let is_of_this_model =
        |hooks: &&Reading| hooks.model.is_none() || hooks.model.as_deref() == model;
    let hooks = known.hooks.as_ref().map(|hooks| hooks.reading.as_ref());
    let posted = hooks
        .filter(is_of_this_model)
        .and_then(|hooks| hooks.window);
    if let Some(tokens) = chosen.or(logged).or(posted) {
        return Some(Window {
            tokens,
            is_assumed: false,
        });
    }
    let peak_tokens = fact(car, |reading| Some(reading.peak_tokens)).unwrap_or(0);
    let tokens = window::corrected(known.assumed_window?, peak_tokens)?;
    Some(Window {
        tokens,
        is_assumed: true,
    })
}

fn resume_command(car: &Car, host: &dyn Host) -> Option<String> {
    let session_id = session_id(car).filter(|id| is_plain_id(id) && !id.starts_with('-'))?;
    let command = format!("{} {session_id}", car.known.sighting.agent.resume?);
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
        || car.known.hooks.is_some()
        || sighting.terminal_with_title().is_some();
    if car.marks.ending.is_some() {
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
