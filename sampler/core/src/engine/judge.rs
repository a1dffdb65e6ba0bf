//! The state that follows from what is known of a session with no open request.
//!
//! What the agent says of itself comes first, then its hooks and its log, then CPU and sockets.

use pitlane_shared::{Evidence, Millis, State};
use serde::{Deserialize, Serialize};

use super::knowledge::Knowledge;
use crate::event::{Detour, Failure, Outcome};
use crate::reading::Phase;
use crate::rules::Monitor;
use crate::session::{Report, Status};

/// How long after `idle` the log may still say that the turn failed.
const LATE_LINE_MS: Millis = 200;
/// A local command such as `/rename` is `busy` for less than this.
const FLICKER_MS: Millis = 700;
/// A doubt longer than this is about a reply that may still be streaming, so bytes prolong it.
const LONG_DOUBT_MS: Millis = 1000;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Judgement {
    pub state: State,
    pub evidence: Evidence,
    pub failure: Option<Failure>,
    /// When it became true, by the evidence's own dates.
    pub dated: Option<Millis>,
}

pub enum Verdict {
    Sure(Judgement),
    /// The evidence is in flux: keep the last judgement until this time at the latest.
    Wait(Millis),
}

/// `before` is the state so far, and `rested_at` the last time that no turn was open.
pub fn judge(
    known: &Knowledge,
    before: State,
    rested_at: Millis,
    rules: &Monitor,
    now: Millis,
) -> Verdict {
    match known.sighting.report {
        None
        | Some(Report {
            status: Status::NotWaiting | Status::Unstated,
            ..
        }) => by_turn(known, rules, now),
        // It says that it is busy for as long as a teammate's process lives.
        Some(Report {
            status: Status::Busy { .. },
            ..
        }) if known.has_teammate() => by_turn(known, rules, now),
        Some(report) => by_report(known, report, before, rested_at, now),
    }
}

/// The state of a turn that is under way and not blocked.
pub fn working_state(known: &Knowledge) -> State {
    if known.open_call().is_some() || !known.subagents().is_empty() {
        State::Tool
    } else {
        State::Thinking
    }
}

fn by_report(
    known: &Knowledge,
    report: Report,
    before: State,
    rested_at: Millis,
    now: Millis,
) -> Verdict {
    let has_live_turn = known.has_live_turn(rested_at);
    let flicker_ends = known.reported_at + FLICKER_MS;
    let late_line_ends = known.reported_at + LATE_LINE_MS;
    let mut judgement = Judgement {
        evidence: Evidence::Registry,
        dated: Some(report.at),
        ..Judgement::default()
    };
    // A quick turn's hooks can come and go before its status is read.
    let may_trail_a_turn = known.current().is_some_and(|(timed, _)| {
        timed.reading.outcome().is_some() && known.reported_at < timed.moved_at + FLICKER_MS
    });
    let may_flicker = !has_live_turn && !before.is_in_turn() && now < flicker_ends;
    match report.status {
        Status::Busy { is_certain } if may_flicker && (!is_certain || may_trail_a_turn) => {
            return Verdict::Wait(flicker_ends);
        }
        Status::Busy { .. } | Status::Compacting | Status::Waiting(_) => {
            judgement.state = working_state(known);
            judgement.dated = judgement
                .dated
                .max(known.current().map(|(timed, _)| timed.moved_at));
        }
        Status::Idle { .. } if has_live_turn && before.is_working() && now < late_line_ends => {
            return Verdict::Wait(late_line_ends);
        }
        _ => {
            if let Some(Outcome::Failed(failure)) = known
                .current()
                .and_then(|(timed, _)| timed.reading.outcome())
            {
                judgement.state = State::Error;
                judgement.failure = Some(failure);
            }
        }
    }
    Verdict::Sure(judgement)
}

fn by_turn(known: &Knowledge, rules: &Monitor, now: Millis) -> Verdict {
    // A compaction that the user asked for is no turn.
    if known.posted_detour == Some(Detour::Compacting) {
        return Verdict::Sure(Judgement {
            state: State::Thinking,
            evidence: Evidence::Hook,
            ..Judgement::default()
        });
    }
    let Some((timed, evidence)) = known.current() else {
        // An agent that has announced itself uses the CPU to start up, and its log will tell of any
        // turn.
        let has_only_signals = known.leading().is_none() && known.sighting.report.is_none();
        let is_working = has_only_signals && known.signals.suggests_work(rules);
        let state = if is_working {
            State::Thinking
        } else {
            State::Idle
        };
        return Verdict::Sure(Judgement {
            state,
            ..Judgement::default()
        });
    };
    let mut judgement = Judgement {
        evidence,
        dated: Some(timed.moved_at),
        ..Judgement::default()
    };
    match timed.reading.phase {
        Phase::Awaiting | Phase::Replying => judgement.state = working_state(known),
        Phase::Closed { outcome, doubt_ms } => {
            let streamed_at = known
                .signals
                .traffic_at
                .filter(|_| doubt_ms > LONG_DOUBT_MS);
            let doubt_ends = streamed_at.unwrap_or(0).max(timed.moved_at) + doubt_ms;
            match outcome {
                _ if doubt_ms > 0 && now < doubt_ends => return Verdict::Wait(doubt_ends),
                Outcome::Failed(failure) => {
                    judgement.state = State::Error;
                    judgement.failure = Some(failure);
                }
                Outcome::Finished if !known.subagents().is_empty() => judgement.state = State::Tool,
                Outcome::Finished | Outcome::Interrupted => {}
            }
        }
        Phase::Ready | Phase::Unknown => {}
    }
    Verdict::Sure(judgement)
}
