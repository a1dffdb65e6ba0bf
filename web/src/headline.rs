//! What the mascot says while nothing waits, and what the tab says.

use pitlane_shared::{AlertKind, Board, Session, words};

use crate::caption::isolated;
use crate::filter::Group;
use crate::waiting::{Cause, Entry};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Headline {
    pub title: String,
    pub detail: String,
    pub tone: &'static str,
}

impl Headline {
    pub fn new(title: &str, detail: &str, tone: &'static str) -> Self {
        Self {
            title: title.into(),
            detail: detail.into(),
            tone,
        }
    }
}

pub fn while_nothing_waits(board: &Board) -> Headline {
    let live = || board.sessions.iter().filter(|session| session.is_live());
    let working = || live().filter(|session| Group::of(session) == Group::Working);
    if let Some(silent) = board.sessions.iter().find(|session| session.is_unreachable) {
        let title = format!("{} has gone silent", silent.host);
        return Headline::new(
            &title,
            "I cannot tell whether its agents need you.",
            "needs-you",
        );
    }
    if let Some(session) = working().find(|session| session.is_nearly_full()) {
        let title = words::alert_title(AlertKind::ContextFull, &name(board, session), None);
        return Headline::new(
            &title,
            &words::alert_body(AlertKind::ContextFull, session, None),
            "error",
        );
    }
    match (working().count(), live().count()) {
        (_, 0) => Headline::new(
            "No agent is running",
            "Start one, and I will wake up.",
            "idle",
        ),
        (0, _) => Headline::new(
            "All quiet",
            "No agent is at work, and none needs you.",
            "idle",
        ),
        (working, _) => {
            let title = format!("{} at work", words::count(working as u64, "agent"));
            Headline::new(&title, "Nothing needs you.", "idle")
        }
    }
}

/// Its own title, or else its car's number where another session has its folder's name.
fn name(board: &Board, session: &Session) -> String {
    let is_namesake = |other: &Session| other.name == session.name && other.id != session.id;
    let folder = isolated(&session.name);
    match &session.title {
        Some(title) => format!("{} ({folder})", isolated(title)),
        None if board.sessions.iter().any(is_namesake) => format!("{folder} #{}", session.number),
        None => folder,
    }
}

/// An entry in one sentence. A browser stores a tab's title, so it has no words of a conversation.
/// It has no time either, or a screen reader would repeat it every second.
pub fn sentence(board: &Board, entry: &Entry) -> String {
    let name = board
        .session(&entry.session)
        .map(|session| name(board, session))
        .unwrap_or_default();
    match entry.cause {
        Cause::Request if entry.is_command => {
            format!("{name} needs you. {} {}", entry.lead, entry.words)
        }
        Cause::Request => format!("{name} needs you. {}", entry.lead),
        Cause::Question => words::question_title(&name),
        Cause::Unreachable => format!("{name} needs you, and its host has gone silent"),
        Cause::Finished => words::alert_title(AlertKind::Done, &name, None),
        Cause::Failure | Cause::Crash | Cause::Stall | Cause::Server => {
            format!("{name} {}", entry.verb)
        }
    }
}

pub fn tab_title(board: &Board, entries: &[Entry]) -> String {
    match entries.first() {
        Some(first) => format!("({}) {} · Pitlane", entries.len(), sentence(board, first)),
        None => "Pitlane".into(),
    }
}

#[cfg(test)]
mod tests {
    use pitlane_shared::{Exit, State};

    use super::*;
    use crate::waiting::entries;

    fn board(sessions: impl IntoIterator<Item = Session>) -> Board {
        let place = |(number, session)| Session {
            id: format!("c{number}"),
            name: "api".into(),
            number,
            ..session
        };
        Board {
            sessions: (1..).zip(sessions).map(place).collect(),
            ..Board::default()
        }
    }

    fn in_state(state: State) -> Session {
        Session {
            state,
            ..Session::default()
        }
    }

    fn tab(sessions: impl IntoIterator<Item = Session>) -> String {
        let board = board(sessions);
        tab_title(&board, &entries(&board))
    }

    #[test]
    fn the_tab_names_the_first_that_waits_by_what_became_of_it() {
        let crashed = Session {
            is_unseen: true,
            exit: Some(Exit::Crashed),
            ..in_state(State::Ended)
        };
        let stalled = Session {
            is_stalled: true,
            ..in_state(State::Thinking)
        };
        assert_eq!(
            tab([stalled.clone(), crashed]),
            "(2) api #2 crashed · Pitlane"
        );
        assert_eq!(tab([stalled]), "(1) api stalled · Pitlane");
        assert_eq!(tab([in_state(State::Idle)]), "Pitlane");
    }

    #[test]
    fn the_tab_has_no_prompt_and_no_question() {
        let words = Some("secret".to_owned());
        let asking = Session {
            is_unseen: true,
            is_asking: true,
            last_prompt: words.clone(),
            last_reply: words,
            ..Session::default()
        };
        assert_eq!(tab([asking]), "(1) api asks you · Pitlane");
    }

    #[test]
    fn a_calm_board_says_so_unless_a_host_is_silent() {
        let title = |session| while_nothing_waits(&board([session])).title;
        assert_eq!(title(in_state(State::Ended)), "No agent is running");
        assert_eq!(title(in_state(State::Tool)), "1 agent at work");
        let silent = Session {
            host: "box".into(),
            is_unreachable: true,
            ..in_state(State::Tool)
        };
        assert_eq!(title(silent), "box has gone silent");
    }
}
