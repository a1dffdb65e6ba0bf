//! Finds the session that the user means by a name.

use super::caption;
use crate::{Board, Session};

/// A shorter number is a car's and nothing else, so that `5` never finds the branch `fix/1534`.
const SHORTEST_NUMBER_IN_TEXT: usize = 3;

/// The sessions that `name` fits best. Of several, those that are `is_likely` to be meant win.
pub fn matches<'a>(
    board: &'a Board,
    name: &str,
    is_likely: impl Fn(&Session) -> bool,
) -> Vec<&'a Session> {
    let mut found: Vec<(Fit, bool, &Session)> = Vec::new();
    for session in &board.sessions {
        if let Some(fit) = Fit::of(session, name) {
            found.push((fit, is_likely(session), session));
        }
    }
    let best = found.iter().map(|&(fit, likely, _)| (fit, likely)).max();
    found.retain(|&(fit, likely, _)| Some((fit, likely)) == best);
    found.into_iter().map(|(.., session)| session).collect()
}

/// `#3 Mend the form · shop · fix/login`
pub fn describe(board: &Board, session: &Session) -> String {
    let title = caption::isolated(caption::title(session));
    match caption::place(board, session).as_str() {
        "" => format!("#{} {title}", session.number),
        place => format!("#{} {title} · {place}", session.number),
    }
}

/// From worst to best.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Fit {
    PartOfText,
    WholeText,
    /// Its folder's name, or the agent's own id.
    Name,
    Number,
    Id,
}

impl Fit {
    fn of(session: &Session, name: &str) -> Option<Self> {
        let digits = name.strip_prefix('#').unwrap_or(name);
        if session.id == name {
            return Some(Self::Id);
        }
        if session.number.to_string() == digits {
            return Some(Self::Number);
        }
        if session.name == name || session.session_id.as_deref() == Some(name) {
            return Some(Self::Name);
        }
        let is_number = digits.bytes().all(|byte| byte.is_ascii_digit());
        let wanted = name.trim().to_lowercase();
        if wanted.is_empty() || (is_number && digits.len() < SHORTEST_NUMBER_IN_TEXT) {
            return None;
        }
        let texts = [
            caption::title(session),
            session.branch.as_deref().unwrap_or_default(),
            session.project(),
            &session.name,
        ];
        let texts = texts.map(str::to_lowercase);
        if texts.contains(&wanted) {
            return Some(Self::WholeText);
        }
        let is_part = texts.iter().any(|text| text.contains(&wanted));
        is_part.then_some(Self::PartOfText)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn numbers(name: &str, is_likely: fn(&Session) -> bool) -> Vec<u32> {
        let sessions = [
            (1, "shop", "main", "Mend the Übersicht"),
            (2, "shop-refunds", "fix/1534", "Refunds"),
            (3, "blog", "maintenance", "Write about the shop"),
        ];
        let session = |(number, name, branch, title): (u32, &str, &str, &str)| Session {
            id: format!("c{}", number + 6),
            number,
            name: name.into(),
            branch: Some(branch.into()),
            title: Some(title.into()),
            ..Session::default()
        };
        let board = Board {
            sessions: sessions.map(session).into(),
            ..Board::default()
        };
        let found = matches(&board, name, is_likely);
        found.iter().map(|session| session.number).collect()
    }

    #[test]
    fn an_exact_name_wins_and_any_part_will_do() {
        let cases: [(&str, &[u32]); 10] = [
            ("c8", &[2]),
            ("3", &[3]),
            ("#3", &[3]),
            ("shop", &[1]),
            ("main", &[1]),
            ("übers", &[1]),
            ("1534", &[2]),
            ("sho", &[1, 2, 3]),
            ("5", &[]),
            (" ", &[]),
        ];
        for (name, expected) in cases {
            assert_eq!(numbers(name, |_| true), expected, "{name}");
        }
    }

    #[test]
    fn likelihood_only_breaks_a_tie() {
        assert_eq!(numbers("sho", |session| session.number == 2), [2]);
        assert_eq!(numbers("shop", |session| session.number == 2), [1]);
    }
}
