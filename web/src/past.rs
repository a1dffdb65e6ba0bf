//! The history, as the timeline draws it, the replay races it, and a sentence sums it up.

use pitlane_shared::{
    Activity, Board, History, Mascot, Millis, Pace, PastSession, Session, Span, State, Tally, words,
};

/// The timeline's width in its own units: a quarter of a minute each, for a day.
pub const TIMELINE_WIDTH: Millis = 5760;
/// A car stays in the replay's pits for so long after its last activity.
const LINGER_MS: Millis = 5 * 60_000;

/// From the first activity to the last, so that a short day still fills the timeline.
pub fn extent(history: &History) -> Option<(Millis, Millis)> {
    let spans = || history.sessions.iter().flat_map(|session| &session.spans);
    let start = spans().map(|span| span.0).min()?;
    let end = spans().map(|span| span.1).max()?;
    Some((start, end.max(start + 1)))
}

/// The sessions that get a band in the timeline, and how many earlier ones are left out.
pub fn banded(history: &History) -> (Vec<&PastSession>, usize) {
    const MOST_BANDS: usize = 200;
    let mut all: Vec<_> = history
        .sessions
        .iter()
        .filter(|session| !session.spans.is_empty())
        .collect();
    let left_out = all.len().saturating_sub(MOST_BANDS);
    (all.split_off(left_out), left_out)
}

/// An SVG path of the spans of one activity. The briefest is still a unit wide.
pub fn band(session: &PastSession, activity: Activity, (start, end): (Millis, Millis)) -> String {
    let place = |at: Millis| (at - start) * TIMELINE_WIDTH / (end - start);
    let stroke = |span: &Span| {
        format!(
            "M{} 0h{}",
            place(span.0),
            (place(span.1) - place(span.0)).max(1)
        )
    };
    session
        .spans
        .iter()
        .filter(|span| span.2 == activity)
        .map(stroke)
        .collect()
}

pub fn board_at(history: &History, at: Millis) -> Board {
    let sessions: Vec<Session> = (1..)
        .zip(&history.sessions)
        .filter_map(|(number, past)| car_at(past, number, at))
        .collect();
    Board {
        mascot: Mascot::of(&sessions),
        host: sessions
            .first()
            .map(|car| car.host.clone())
            .unwrap_or_default(),
        sessions,
        ..Board::default()
    }
}

fn car_at(past: &PastSession, number: u32, at: Millis) -> Option<Session> {
    let &Span(start, end, activity) = past.spans.iter().rfind(|span| span.0 <= at)?;
    if at > past.spans.last()?.1 + LINGER_MS {
        return None;
    }
    let context = past.context.iter().rfind(|&&(when, _)| when <= at);
    let mut car = Session {
        agent: past.agent,
        agent_id: past.agent_id.clone(),
        agent_title: past.agent_title.clone(),
        livery: past.livery,
        host: past.host.clone(),
        name: past.tally.name.clone(),
        title: past.title.clone(),
        repository: past.repository.clone(),
        context_tokens: context.map(|&(_, tokens)| tokens),
        state_since: if at > end { end } else { start },
        ..Session::default()
    };
    let changed_at = put_on_looks(&mut car, past, at);
    car.id = format!("past-{number}");
    car.number = number;

    // A look from before this span is that of an end which it has come back from.
    let has_ended = car.exit.is_some() && changed_at >= start && at >= end;
    car.state = match activity {
        _ if has_ended => State::Ended,
        Activity::Error => State::Error,
        _ if at > end => State::Idle,
        Activity::Thinking => State::Thinking,
        Activity::Tool | Activity::Unknown => State::Tool,
        Activity::NeedsYou => State::NeedsYou,
    };
    match car.state {
        State::Thinking => car.pace = Some(Pace::Steady),
        // The replay claims no more than the log does.
        State::Tool if activity == Activity::Unknown => car.current_tool = Some("Unknown".into()),
        State::Tool => car.current_tool = tool_at(past, at),
        _ => {}
    }
    if !has_ended {
        car.exit = None;
        car.is_closed_mid_turn = false;
    }
    if !matches!(car.state, State::Error | State::Ended) {
        car.reason = None;
        car.limited_until = None;
    }
    Some(car)
}

/// Returns when it last changed. What was not recorded over time is as it last was.
fn put_on_looks(car: &mut Session, past: &PastSession, at: Millis) -> Millis {
    let patches = || past.patches.iter().map(|(_, patch)| patch);
    car.model = patches()
        .find_map(|patch| patch.model.clone())
        .unwrap_or(past.model.clone());
    car.branch = patches()
        .find_map(|patch| patch.branch.clone())
        .unwrap_or(past.branch.clone());
    car.context_window = patches()
        .find_map(|patch| patch.context_window)
        .unwrap_or(past.context_window);
    let mut changed_at = 0;
    for (when, patch) in past.patches.iter().take_while(|(when, _)| *when <= at) {
        car.apply(patch.clone());
        changed_at = *when;
    }
    changed_at
}

fn tool_at(past: &PastSession, at: Millis) -> Option<String> {
    let mut calls = past.tools.iter();
    let call = calls.rfind(|&&(start, duration, _)| (start..=start + duration).contains(&at));
    call.map(|(_, _, name)| name.clone())
}

/// Empty if nothing happened.
pub fn summary(total: &Tally) -> String {
    let time = total.working_ms + total.waiting_ms + total.unknown_ms;
    let tokens = total.tokens.total();
    if total.turns == 0 && time == 0 && tokens == 0 {
        return String::new();
    }
    let parts = [
        (total.turns > 0).then(|| words::count(total.turns, "turn")),
        Some(format!("{} of work", words::duration(total.working_ms))),
        Some(format!(
            "{} waiting on you",
            words::duration(total.waiting_ms)
        )),
        (total.unknown_ms >= 1000)
            .then(|| format!("{} unknown", words::duration(total.unknown_ms))),
        (tokens > 0).then(|| format!("{} tokens · cost {}", words::tokens(tokens), total.cost())),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(" · ")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn history() -> History {
        let session = PastSession {
            spans: vec![
                Span(1000, 2000, Activity::Thinking),
                Span(2000, 3000, Activity::Tool),
                Span(4000, 5000, Activity::NeedsYou),
            ],
            tools: vec![(2000, 1000, "Grep".into())],
            context: vec![(1500, 10), (4500, 20)],
            ..PastSession::default()
        };
        History {
            sessions: vec![session],
            ..History::default()
        }
    }

    #[test]
    fn a_car_is_as_its_session_was_and_is_absent_outside_it() {
        let seen = |at| {
            board_at(&history(), at)
                .sessions
                .pop()
                .map(|car| (car.state, car.current_tool, car.context_tokens))
        };
        assert_eq!([seen(999), seen(5001 + LINGER_MS)], [None, None]);
        assert_eq!(seen(1000), Some((State::Thinking, None, None)));
        assert_eq!(
            seen(2500),
            Some((State::Tool, Some("Grep".into()), Some(10)))
        );
        assert_eq!(seen(3500), Some((State::Idle, None, Some(10))));
        assert_eq!(seen(4600), Some((State::NeedsYou, None, Some(20))));
    }

    #[test]
    fn a_car_has_the_looks_of_its_time_and_a_failure_lasts() {
        let patch = |fields| serde_json::from_value(fields).unwrap();
        let session = PastSession {
            model: Some("last".into()),
            context_window: Some(1000),
            spans: vec![
                Span(1000, 2000, Activity::Thinking),
                Span(2000, 2000, Activity::Error),
                Span(4000, 5000, Activity::Thinking),
            ],
            context: vec![(1000, 190)],
            patches: vec![
                (
                    1000,
                    patch(serde_json::json!({"id": "", "model": "first", "contextWindow": 200})),
                ),
                (
                    2000,
                    patch(serde_json::json!({"id": "", "reason": "Rate limited"})),
                ),
                (
                    4000,
                    patch(
                        serde_json::json!({"id": "", "reason": null, "model": "last", "contextWindow": 1000}),
                    ),
                ),
                (
                    5000,
                    patch(serde_json::json!({"id": "", "exit": "crashed"})),
                ),
            ],
            ..PastSession::default()
        };
        let seen = |at| {
            let car = car_at(&session, 1, at).unwrap();
            format!(
                "{} {} {}",
                words::label(&car),
                car.model.as_ref().unwrap(),
                words::percent(&car)
            )
        };
        assert_eq!(
            [1500, 3000, 4500, 6000].map(seen),
            [
                "Thinking first 95%",
                "Rate limited first 95%",
                "Thinking last 19%",
                "Crashed last 19%"
            ]
        );
    }

    #[test]
    fn time_that_was_not_watched_is_in_the_summary() {
        let total = Tally {
            unknown_ms: 1_200_000,
            ..Tally::default()
        };
        assert_eq!(
            summary(&total),
            "0s of work · 0s waiting on you · 20m unknown"
        );
    }

    #[test]
    fn a_band_is_to_scale() {
        let history = history();
        assert_eq!(
            band(&history.sessions[0], Activity::Tool, (1000, 5000)),
            "M1440 0h1440"
        );
    }

    #[test]
    fn of_too_many_bands_the_earliest_are_left_out() {
        let session = |at| PastSession {
            spans: vec![Span(at, at, Activity::Tool)],
            ..PastSession::default()
        };
        let history = History {
            sessions: (0..205).map(session).collect(),
            ..History::default()
        };
        let (shown, left_out) = banded(&history);
        assert_eq!((shown.len(), shown[0].spans[0].0, left_out), (200, 5, 5));
    }
}
