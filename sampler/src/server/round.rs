//! The order in which `focus --next` goes round the sessions that wait.

use pitlane_shared::view::waiting::{self, Cause};
use pitlane_shared::{Board, Millis, Session, State};

#[derive(Default)]
pub struct Round {
    /// The id of each session that was gone to, and when that wait began. The earliest visit is first.
    visits: Vec<(String, Millis)>,
}

impl Round {
    /// The most urgent new wait, or else the one that was gone to longest ago.
    pub fn advance<'a>(&mut self, board: &'a Board) -> Option<&'a Session> {
        let mut sessions = waiting::most_urgent_first(board);
        sessions.retain(|session| Cause::of(session).is_some() && session.state != State::Ended);
        self.visits
            .retain(|visit| sessions.iter().any(|session| *visit == wait_of(session)));
        sessions.sort_by_key(|session| self.visits.iter().position(|(id, _)| *id == session.id));
        let next = *sessions.first()?;
        self.visits.retain(|(id, _)| *id != next.id);
        self.visits.push(wait_of(next));
        Some(next)
    }
}

fn wait_of(session: &Session) -> (String, Millis) {
    (session.id.clone(), session.state_since)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_goes_round_and_a_new_wait_comes_next() {
        let waiting = |(id, state_since): (&str, Millis)| Session {
            id: id.into(),
            state: State::NeedsYou,
            state_since,
            ..Session::default()
        };
        let mut board = Board {
            sessions: [("b", 2), ("a", 1), ("c", 3)].map(waiting).into(),
            ..Board::default()
        };
        board.sessions.push(Session::default());
        let mut round = Round::default();
        let mut press = |board: &Board| round.advance(board).unwrap().id.clone();
        assert_eq!([(); 4].map(|()| press(&board)), ["a", "b", "c", "a"]);
        board.sessions[2].state_since = 9;
        assert_eq!([(); 3].map(|()| press(&board)), ["c", "b", "a"]);
    }
}
