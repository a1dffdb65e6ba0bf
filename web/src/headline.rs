//! What the mascot, the tab and each row say.

use pitlane_shared::{AlertKind, Board, Millis, Session, State, words};

use crate::filter::Group;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Headline {
    pub title: String,
    pub detail: String,
    /// The session that it is about, if that wants the user.
    pub session: Option<String>,
    pub tone: &'static str,
}

/// The one most urgent thing.
pub fn of(board: &Board, now: Millis) -> Headline {
    if let Some(session) = board.most_urgent() {
        let tone = Group::of(session).tone();
        return match session.state {
            State::NeedsYou => about(board, session, AlertKind::NeedsYou, tone, now),
            State::Error => about(board, session, AlertKind::Error, tone, now),
            State::Ended => about(board, session, AlertKind::Crash, tone, now),
            State::Idle if session.is_asking => {
                about(board, session, AlertKind::NeedsYou, tone, now)
            }
            State::Idle => about(board, session, AlertKind::Done, tone, now),
            State::Thinking | State::Tool => {
                about(board, session, AlertKind::Stall, "needs-you", now)
            }
        };
    }
    let live = || board.sessions.iter().filter(|session| session.is_live());
    if let Some(session) =
        live().find(|session| session.is_nearly_full() && session.state.is_working())
    {
        return about(board, session, AlertKind::ContextFull, "error", now);
    }
    let (title, detail) = match (
        live().filter(|session| session.state.is_working()).count(),
        live().count(),
    ) {
        (_, 0) => (
            "No agent is running".into(),
            "Start one, and I will wake up.",
        ),
        (0, _) => ("All quiet".into(), "Every agent is at its prompt."),
        (working, _) => (
            format!("{} at work", words::count(working as u64, "agent")),
            "Nothing needs you.",
        ),
    };
    Headline {
        title,
        detail: detail.into(),
        session: None,
        tone: "idle",
    }
}

/// A session in the words of its alert.
fn about(
    board: &Board,
    session: &Session,
    kind: AlertKind,
    tone: &'static str,
    now: Millis,
) -> Headline {
    let name = isolated(&shortened(distinct_name(board, session)));
    let mut detail = words::alert_body(kind, session, session.turn_ms);
    let outcome = session.last_reply.as_ref().or(session.title.as_ref());
    if let Some(outcome) = outcome.filter(|_| kind == AlertKind::Done) {
        detail = format!("{detail}: {outcome}");
    }
    let title = if session.is_asking {
        words::question_title(&name)
    } else {
        words::alert_title(kind, &name, Some(now - session.state_since))
    };
    Headline {
        title,
        detail,
        session: Some(session.id.clone()),
        tone,
    }
}

/// What follows the name matters more than its middle.
fn shortened(name: String) -> String {
    const KEPT: usize = 11;
    let letters: Vec<char> = name.chars().collect();
    if letters.len() <= 2 * KEPT + 1 {
        return name;
    }
    letters[..KEPT]
        .iter()
        .chain(&['…'])
        .chain(&letters[letters.len() - KEPT..])
        .collect()
}

/// So that a right-to-left name does not turn the sentence around it.
fn isolated(name: &str) -> String {
    if name.is_ascii() {
        name.to_owned()
    } else {
        format!("\u{2068}{name}\u{2069}")
    }
}

fn has_namesake(board: &Board, session: &Session) -> bool {
    board
        .sessions
        .iter()
        .any(|other| other.name == session.name && other.id != session.id)
}

/// The name, with the car's number where another session has it too.
pub fn distinct_name(board: &Board, session: &Session) -> String {
    if has_namesake(board, session) {
        format!("{} #{}", session.name, session.number)
    } else {
        session.name.clone()
    }
}

/// A row's second line.
pub fn particulars(board: &Board, session: &Session) -> String {
    let model = session.model.as_deref().map(words::model);
    let engine = match (session.agent, model) {
        (agent, Some(model)) if agent.runs_only_its_maker_s_models() => model,
        (agent, Some(model)) => format!("{} · {model}", agent.title()),
        (agent, None) => agent.title().to_owned(),
    };
    let counted = |count: u32, noun| (count > 0).then(|| words::count(count.into(), noun));
    let parts = [
        Some(engine),
        session.branch.clone(),
        (session.host != board.host).then(|| format!("on {}", session.host)),
        counted(session.subagents, "subagent"),
        counted(session.background_tasks, "background task"),
        session.is_muted.then(|| "muted".into()),
        session
            .title
            .clone()
            .filter(|_| has_namesake(board, session)),
    ];
    parts
        .iter()
        .flatten()
        .map(|part| isolated(part))
        .collect::<Vec<_>>()
        .join(" · ")
}

/// A resting session's age moves by the minute, so that a quiet page is not redrawn every second.
pub fn age(session: &Session, now: Millis) -> String {
    match (now - session.state_since) / 60_000 {
        _ if session.state.is_in_turn() && !session.is_unreachable => {
            words::duration(now - session.state_since)
        }
        ..1 => "just now".into(),
        minutes @ 1..10 => format!("{minutes}m"),
        _ => words::duration(now - session.state_since),
    }
}

/// How many need the user, and how many have finished or failed unseen.
pub fn attention(board: &Board) -> (usize, usize) {
    let count = |is_counted: fn(&&Session) -> bool| {
        board
            .sessions
            .iter()
            .filter(|session| !session.is_unreachable)
            .filter(is_counted)
            .count()
    };
    (
        count(|session| session.state == State::NeedsYou || session.is_asking),
        count(|session| session.is_unseen && !session.is_asking),
    )
}

pub fn tab_title(board: &Board) -> String {
    let (waiting, unseen) = attention(board);
    let done = board
        .sessions
        .iter()
        .filter(|session| session.is_done() && !session.is_unreachable)
        .count();
    let counts = [
        (Group::NeedsYou, waiting),
        (Group::Error, unseen - done),
        (Group::Done, done),
    ];
    let parts: Vec<String> = counts
        .iter()
        .filter(|(_, count)| *count > 0)
        .map(|&(group, count)| group.counted(count))
        .collect();
    if parts.is_empty() {
        "Pitlane".into()
    } else {
        format!("({}) {} · Pitlane", waiting + unseen, parts.join(", "))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn board(rows: &[(&str, State, bool, Millis)]) -> Board {
        let session = |(number, &(name, state, is_unseen, state_since)): (
            u32,
            &(&str, State, bool, Millis),
        )| Session {
            id: format!("c{number}"),
            name: name.into(),
            number,
            state,
            is_unseen,
            state_since,
            ..Session::default()
        };
        Board {
            sessions: (1..).zip(rows).map(session).collect(),
            ..Board::default()
        }
    }

    #[test]
    fn the_longest_wait_beats_everything_and_namesakes_get_their_number() {
        let board = board(&[
            ("api", State::Idle, true, 0),
            ("web", State::NeedsYou, false, 90_000),
            ("api", State::NeedsYou, false, 6000),
            ("db", State::Error, true, 0),
        ]);
        let headline = of(&board, 140_000);
        assert_eq!(
            (headline.title.as_str(), headline.session.as_deref()),
            ("api #3 has waited 2m 14s", Some("c3"))
        );
        assert_eq!(
            tab_title(&board),
            "(4) 2 need you, 1 error, 1 done · Pitlane"
        );
    }

    #[test]
    fn a_calm_board_says_so() {
        assert_eq!(
            of(&board(&[("api", State::Ended, false, 0)]), 0).title,
            "No agent is running"
        );
        assert_eq!(
            of(&board(&[("api", State::Tool, false, 0)]), 0).title,
            "1 agent at work"
        );
        assert_eq!(
            tab_title(&board(&[("api", State::Idle, false, 0)])),
            "Pitlane"
        );
    }
}
