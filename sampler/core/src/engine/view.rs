//! A car as clients see it.

use pitlane_shared::{
    Evidence, Exit, Pace, Progress, Request, RequestKind, Session, State, activity, words,
};

use super::car::Car;
use super::spent;
use crate::event::Detour;
use crate::excerpt::{Excerpt, LastReply};
use crate::model_table::by_start_of_name;
use crate::privacy;
use crate::reading::{Phase, Reading};
use crate::rules::Rules;
use crate::session::Status;
use crate::text::{last_part, one_line};
use crate::window;

pub struct Window {
    tokens: u64,
    pub is_assumed: bool,
}

/// The last prompt and the last reply, as far as they may be shown.
pub struct Excerpts<'a> {
    pub prompt: Option<&'a Excerpt>,
    pub reply: Option<&'a Excerpt>,
}

/// What depends on the other cars is left for the caller, as is `host`.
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
    let checkout = car.checkout.as_ref();
    let program = sighting
        .process
        .as_ref()
        .filter(|_| sighting.agent.is_other())
        .map(|process| process.name.as_str());
    let is_in_reach = car.line.is_some() && marks.ending.is_none();
    let badge = sighting.badge();
    let folder = cwd.as_deref().map(last_part);
    let name = one_line(folder.or(program).unwrap_or(&badge.title));
    let mut session = Session {
        requests: requests(car, &id, rules),
        can_prompt: is_in_reach && !marks.judgement.state.is_in_turn(),
        can_interrupt: is_in_reach && marks.judgement.state.is_in_turn(),
        id,
        session_id: session_id(car),
        name,
        agent: badge.released_name,
        agent_id: badge.id,
        agent_title: badge.title,
        livery: badge.livery,
        title: sighting
            .title
            .clone()
            .or_else(|| fact(car, |reading| reading.title.clone())),
        cwd,
        branch: checkout
            .and_then(|checkout| checkout.branch.clone())
            .or_else(|| fact(car, |reading| reading.branch.clone())),
        repository: checkout.map(|checkout| checkout.repository.clone()),
        changes: checkout.and_then(|checkout| Some(checkout.work()?.changes)),
        progress: progress(car, rules),
        model: model(car).map(String::from),
        pid: sighting.certain_process().map(|process| process.id.pid),
        tmux_pane: sighting
            .terminal()
            .and_then(|terminal| terminal.tmux_pane())
            .map(one_line),
        state: marks.judgement.state,
        state_since: marks.since,
        turn_since: marks
            .turn_started_at
            .filter(|_| marks.judgement.state.is_in_turn()),
        turn_ms: marks.turn_ms,
        evidence: marks.judgement.evidence,
        reason: marks
            .judgement
            .failure
            .map(|failure| failure.words().to_owned()),
        is_unseen: marks.is_unseen,
        is_muted: marks.is_muted,
        context_tokens: context_tokens(car),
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
        is_closed_mid_turn: marks.is_closed_mid_turn,
        ports_left_open: marks.ports_left_open.clone(),
        activity: activity(car).map(String::from),
        ..Session::default()
    };
    spent::add_to(&mut session, car, rules);
    let has_exited_well = session.exit == Some(Exit::Clean) && session.reason.is_none();
    let is_finished = session.is_done() || (session.is_unseen && has_exited_well);
    session.is_asking = is_finished && last_reply(car).is_some_and(|reply| reply.is_asking);
    let Excerpts { prompt, reply } = excerpts(car, rules);
    session.last_prompt = prompt.map(|excerpt| excerpt.line.clone());
    session.last_reply = reply.map(|excerpt| excerpt.line.clone());
    if let Some(question) = open_question(car).filter(|_| !rules.hides_excerpts) {
        session.last_reply = Some(question);
    }
    if session.has_activity(activity::SETTING_UP) {
        session.reason = Some("Waits at a trust or set-up dialog".into());
    } else if session.state.is_in_turn() {
        add_work(&mut session, car);
    }
    if session.state == State::Thinking {
        add_pace(&mut session, car, rules);
    }
    session
}

pub fn requests(car: &Car, id: &str, rules: &Rules) -> Vec<Request> {
    let is_answered = car.requests.unanswered().is_empty();
    let mut all = Vec::new();
    for request in car.requests.open() {
        let mut shown = request.shown(id);
        if let Some(offer) = request.offer.as_ref().filter(|_| !is_answered) {
            let decisions = offer.proposal.decisions();
            shown.answers = decisions.map(|decision| decision.key().into()).collect();
            shown.is_brief = offer.proposal.is_brief(cwd(car).as_deref());
        }
        if rules.hides_excerpts && request.is_conversation() {
            privacy::leave_only_denial(&mut shown);
        }
        all.push(shown);
    }
    all
}

/// The first line of what its oldest request asks, if that is a question.
fn open_question(car: &Car) -> Option<String> {
    let request = car.requests.open().first()?;
    let question = request
        .whole_input()
        .filter(|_| request.kind == RequestKind::Question)?;
    question.lines().next().map(one_line)
}

fn progress(car: &Car, rules: &Rules) -> Option<Progress> {
    let progress = car.known.log.as_ref()?.reading.todos.progress()?;
    Some(if rules.hides_excerpts {
        privacy::only_counts(&progress)
    } else {
        progress
    })
}

/// That of the turn which is over, from whichever of the hooks and the log has it.
fn last_reply(car: &Car) -> Option<&LastReply> {
    if car.marks.judgement.state.is_in_turn() {
        return None;
    }
    let logged = || car.known.log.as_ref()?.reading.last_reply.as_ref();
    car.known.turn()?.last_reply.as_ref().or_else(logged)
}

pub fn excerpts<'a>(car: &'a Car, rules: &Rules) -> Excerpts<'a> {
    // A posted reply may be from before they were switched off.
    if rules.hides_excerpts {
        return Excerpts {
            prompt: None,
            reply: None,
        };
    }
    Excerpts {
        prompt: fact(car, |reading| reading.last_prompt.as_deref()),
        reply: last_reply(car).and_then(|reply| reply.excerpt.as_deref()),
    }
}

fn activity(car: &Car) -> Option<&'static str> {
    let known = &car.known;
    match (car.marks.judgement.state, known.detour()) {
        (State::Ended, _) => None,
        (State::NeedsYou, _) if known.sighting.status() == Some(Status::SettingUp) => {
            Some(activity::SETTING_UP)
        }
        _ if known.signals.is_suspended() => Some(activity::SUSPENDED),
        (State::Thinking, Some(Detour::Compacting)) => Some(activity::COMPACTING),
        // No agent logs that a try has worked before its whole reply is in.
        (State::Thinking, Some(Detour::Retrying)) if !known.signals.has_reply_begun() => {
            Some(activity::RETRYING)
        }
        _ => None,
    }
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
    let stands_still = session.is_stalled || signals.is_suspended();
    session.is_churning = !stands_still && !has_replied && is_active;
    session.byte_rate = signals.byte_rate();
    session.pace = Some(if stands_still {
        Pace::Coasting
    } else {
        signals.pace(session.is_churning, has_output, &rules.monitor)
    });
}

/// A fact from the log, or else from the hooks.
pub fn fact<'a, T>(car: &'a Car, get: impl Fn(&'a Reading) -> Option<T>) -> Option<T> {
    car.known.readings().find_map(get)
}

pub fn cwd(car: &Car) -> Option<String> {
    car.known
        .sighting
        .cwd
        .clone()
        .or_else(|| fact(car, |reading| reading.cwd.clone()))
}

pub fn session_id(car: &Car) -> Option<String> {
    car.known
        .sighting
        .session_id
        .clone()
        .or_else(|| fact(car, |reading| reading.session_id.clone()))
}

fn model(car: &Car) -> Option<&str> {
    let carried_over = || car.marks.carried_over.as_ref()?.model.as_deref();
    fact(car, |reading| reading.model.as_deref()).or_else(carried_over)
}

/// A session that has been cleared is empty until its first reply.
fn context_tokens(car: &Car) -> Option<u64> {
    let has_a_past = |log: &Reading| log.continues_another || log.is_partial || log.compactions > 0;
    let is_empty = car.marks.carried_over.is_some()
        && !car.known.log.iter().any(|log| has_a_past(&log.reading));
    fact(car, |reading| reading.context_tokens).or(is_empty.then_some(0))
}

pub fn context_window(car: &Car, rules: &Rules) -> Option<Window> {
    let known = &car.known;
    let model = model(car);
    let carried_over = car.marks.carried_over.as_ref();
    let carried_over = carried_over.filter(|before| before.model.as_deref() == model);
    let chosen = model.and_then(|model| by_start_of_name(&rules.context_windows, model));
    let logged = known.log.as_ref().and_then(|log| log.reading.window);
    // A hook's window is that of the model it spoke of, which the user may have changed since.
    let is_of_this_model =
        |hooks: &&Reading| hooks.model.is_none() || hooks.model.as_deref() == model;
    let hooks = known.hooks.as_ref().map(|hooks| hooks.reading.as_ref());
    let posted = hooks
        .filter(is_of_this_model)
        .and_then(|hooks| hooks.window);
    let stated = chosen.or(logged).or(posted);
    if let Some(tokens) = stated.or_else(|| carried_over?.window) {
        return Some(Window {
            tokens,
            is_assumed: false,
        });
    }
    let peak_tokens = fact(car, |reading| Some(reading.peak_tokens)).unwrap_or(0);
    let assumed = known
        .assumed_window
        .or_else(|| carried_over?.assumed_window)?;
    let tokens = window::corrected(assumed, peak_tokens)?;
    Some(Window {
        tokens,
        is_assumed: true,
    })
}
