//! Which sessions are listed.

use pitlane_shared::{Agent, Exit, Session, State};

/// The kinds of state that the header counts and the filter offers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Group {
    NeedsYou,
    Error,
    Working,
    Done,
    Idle,
    Gone,
}

impl Group {
    pub const ALL: [Self; 6] = [
        Self::NeedsYou,
        Self::Error,
        Self::Working,
        Self::Done,
        Self::Idle,
        Self::Gone,
    ];

    pub fn of(session: &Session) -> Self {
        match session.state {
            _ if session.is_unreachable => Self::Gone,
            State::NeedsYou => Self::NeedsYou,
            State::Error => Self::Error,
            State::Ended if session.exit == Some(Exit::Crashed) => Self::Error,
            State::Ended => Self::Gone,
            State::Thinking | State::Tool => Self::Working,
            State::Idle if session.is_asking => Self::NeedsYou,
            State::Idle if session.is_unseen => Self::Done,
            State::Idle => Self::Idle,
        }
    }

    pub fn words(self) -> &'static str {
        ["needs you", "error", "working", "done", "idle", "gone"][self as usize]
    }

    /// Its name in the style sheet.
    pub fn tone(self) -> &'static str {
        if self == Self::NeedsYou {
            "needs-you"
        } else {
            self.words()
        }
    }

    /// `1 needs you`, `2 need you`, `2 errors`.
    pub fn counted(self, count: usize) -> String {
        match self {
            Self::NeedsYou if count > 1 => format!("{count} need you"),
            Self::Error if count > 1 => format!("{count} errors"),
            _ => format!("{count} {}", self.words()),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Filter {
    pub text: String,
    pub agent: Option<Agent>,
    pub group: Option<Group>,
}

impl Filter {
    pub fn is_set(&self) -> bool {
        *self != Self::default()
    }

    /// Every word of the text must be somewhere in the session's names.
    pub fn admits(&self, session: &Session) -> bool {
        let names = std::cell::LazyCell::new(|| {
            let optional = [
                &session.title,
                &session.branch,
                &session.model,
                &session.cwd,
            ]
            .into_iter()
            .flatten()
            .map(String::as_str);
            optional
                .chain([&session.name, &session.host, session.agent.title()])
                .collect::<Vec<_>>()
                .join("\n")
                .to_lowercase()
        });
        self.agent.is_none_or(|agent| agent == session.agent)
            && self.group.is_none_or(|group| group == Group::of(session))
            && self
                .text
                .to_lowercase()
                .split_whitespace()
                .all(|word| names.contains(word))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_agent_and_state_must_all_match() {
        let session = Session {
            name: "Über-App".into(),
            branch: Some("fix/login".into()),
            agent: Agent::Pi,
            state: State::Tool,
            ..Session::default()
        };
        let filter = |text: &str, agent, group| {
            Filter {
                text: text.into(),
                agent,
                group,
            }
            .admits(&session)
        };
        assert!(filter("LOGIN über", Some(Agent::Pi), Some(Group::Working)));
        assert!(!filter("login billing", None, None));
        assert!(!filter("", Some(Agent::Claude), None));
        assert!(!filter("", None, Some(Group::Idle)));
    }
}
