//! The history, as the timeline draws it, the replay races it, and a sentence sums it up.

use pitlane_shared::{
    Activity, Board, History, Mascot, Millis, PastSession, Session, Span, State, Tally, words,
};

/// The timeline's width in its own units: a quarter of a minute each, for a day.
pub const TIMELINE_WIDTH: Millis = 5760;
/// A car stays in the replay's pits for so long after its last activity.
const LINGER_MS: Millis = 5 * 60_000;

/// From the first activity to the last, so that a short day still fills the timeline.
pub fn extent(history: &History) -> Option<(Millis, Millis)> {
    let spans = || history.sessions.iter().flat_map(|session| &session.spans);
    let (start, end) = (
        spans().map(|span| span.0).min()?,
        spans().map(|span| span.1).max()?,
    );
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
    let tool = past
        .tools
        .iter()
        .rfind(|&&(start, duration, _)| (start..=start + duration).contains(&at));
    let (state, current_tool) = match activity {
        _ if at > end => (State::Idle, None),
        Activity::Thinking => (State::Thinking, None),
        Activity::Tool => (State::Tool, tool.map(|(_, _, name)| name.clone())),
        // The replay claims no more than the log does.
        Activity::Unknown => (State::Tool, Some("Unknown".into())),
        Activity::NeedsYou => (State::NeedsYou, None),
        Activity::Error => (State::Error, None),
    };
    Some(Session {
        id: format!("past-{number}"),
        number,
        agent: past.agent,
        host: past.host.clone(),
        name: past.tally.name.clone(),
        title: past.title.clone(),
        branch: past.branch.clone(),
        model: past.model.clone(),
        state,
        state_since: if at > end { end } else { start },
        pace: (state == State::Thinking).then_some(pitlane_shared::Pace::Steady),
        current_tool,
        context_tokens: past
            .context
            .iter()
            .rfind(|&&(when, _)| when <= at)
            .map(|&(_, tokens)| tokens),
        context_window: past.context_window,
        ..Session::default()
    })
}

/// Empty if nothing happened.
pub fn summary(total: &Tally) -> String {
    if total.turns == 0 && total.working_ms + total.waiting_ms == 0 {
        return String::new();
    }
    let (worked, waited) = (
        words::duration(total.working_ms),
        words::duration(total.waiting_ms),
    );
    let spent = match total.tokens.total() {
        0 => String::new(),
        tokens => format!(
            " · {} tokens · cost {}",
            words::tokens(tokens),
            total.cost()
        ),
    };
    let turns = if total.turns > 0 {
        words::count(total.turns, "turn") + " · "
    } else {
        String::new()
    };
    format!("{turns}{worked} of work · {waited} waiting on you{spent}")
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
    fn a_band_is_to_scale() {
        let history = history();
        assert_eq!(
            band(
                &history.sessions[0],
                Activity::Tool,
                extent(&history).unwrap()
            ),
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
