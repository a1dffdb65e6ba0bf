//! Which sessions are listed.

use crate::{Board, Session, State, activity, words};

use super::caption;

/// The kinds of state that the header counts and the filter offers, most urgent first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Group {
    NeedsYou,
    Failed,
    Crashed,
    Stalled,
    Done,
    Working,
    Suspended,
    Idle,
    Ended,
    Unreachable,
}

impl Group {
    pub const ALL: [Self; 10] = [
        Self::NeedsYou,
        Self::Failed,
        Self::Crashed,
        Self::Stalled,
        Self::Done,
        Self::Working,
        Self::Suspended,
        Self::Idle,
        Self::Ended,
        Self::Unreachable,
    ];

    pub fn of(session: &Session) -> Self {
        match session.state {
            _ if session.is_unreachable => Self::Unreachable,
            State::NeedsYou => Self::NeedsYou,
            State::Error => Self::Failed,
            State::Ended if session.has_crashed() => Self::Crashed,
            State::Ended => Self::Ended,
            State::Idle if session.is_asking => Self::NeedsYou,
            State::Idle if session.is_unseen => Self::Done,
            _ if session.has_activity(activity::SUSPENDED) => Self::Suspended,
            State::Idle => Self::Idle,
            State::Thinking if session.is_stalled => Self::Stalled,
            State::Thinking | State::Tool => Self::Working,
        }
    }

    pub fn words(self) -> &'static str {
        match self {
            Self::NeedsYou => "needs you",
            Self::Failed => "failed",
            Self::Crashed => "crashed",
            Self::Stalled => "stalled",
            Self::Done => "done",
            Self::Working => "working",
            Self::Suspended => "suspended",
            Self::Idle => "idle",
            Self::Ended => "ended",
            Self::Unreachable => "unreachable",
        }
    }

    /// Its name in the style sheet.
    pub fn tone(self) -> &'static str {
        match self {
            Self::NeedsYou => "needs-you",
            Self::Failed | Self::Crashed => "error",
            _ => self.words(),
        }
    }

    /// `1 needs you`, `2 need you`.
    pub fn counted(self, count: usize) -> String {
        match self {
            Self::NeedsYou if count > 1 => format!("{count} need you"),
            _ => format!("{count} {}", self.words()),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Filter {
    pub text: String,
    /// An agent's title.
    pub agent: Option<String>,
    pub group: Option<Group>,
}

impl Filter {
    pub fn is_set(&self) -> bool {
        *self != Self::default()
    }

    /// Every word of the text must be in what the session's row shows, or in its other names.
    pub fn admits(&self, board: &Board, session: &Session) -> bool {
        let shown = std::cell::LazyCell::new(|| all_words(board, session).to_lowercase());
        let is_shown = |word: &str| match word
            .strip_prefix('#')
            .and_then(|digits| digits.parse::<u32>().ok())
        {
            // A title can name an issue in the same way.
            Some(number) => number == session.number || caption::title(session).contains(word),
            None => shown.contains(word),
        };
        self.agent
            .as_ref()
            .is_none_or(|agent| agent == session.agent_name())
            && self.group.is_none_or(|group| group == Group::of(session))
            && self.text.to_lowercase().split_whitespace().all(is_shown)
    }
}

fn all_words(board: &Board, session: &Session) -> String {
    let lane = caption::of(session);
    caption::joined([
        Some(format!("#{}", session.number)),
        Some(caption::title(session).into()),
        Some(words::state(session).into()),
        Some(caption::particulars(board, session, false)),
        Some(lane.main),
        Some(lane.aside),
        caption::remark(board, session),
        Some(session.name.clone()),
        Some(session.host.clone()),
        Some(session.agent_name().into()),
        session.model.as_deref().map(words::model),
        session.model.clone(),
        session.cwd.clone(),
    ])
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Agent;

    fn admits(text: &str, agent: Option<Agent>, group: Option<Group>) -> bool {
        let session = Session {
            name: "Über-App".into(),
            number: 78,
            branch: Some("fix/login".into()),
            model: Some("claude-sonnet-4-5".into()),
            agent: Agent::Pi,
            state: State::Tool,
            current_tool: Some("edit".into()),
            ..Session::default()
        };
        Filter {
            text: text.into(),
            agent: agent.map(|agent| agent.title().into()),
            group,
        }
        .admits(&Board::default(), &session)
    }

    #[test]
    fn text_agent_and_state_must_all_match() {
        assert!(admits("LOGIN über", Some(Agent::Pi), Some(Group::Working)));
        assert!(!admits("login billing", None, None));
        assert!(!admits("", Some(Agent::Claude), None));
        assert!(!admits("", None, Some(Group::Idle)));
    }

    #[test]
    fn whatever_a_row_shows_matches_and_a_number_matches_whole() {
        for text in ["Sonnet 4.5", "#78", "editing", "#"] {
            assert!(admits(text, None, None), "{text}");
        }
        assert!(!admits("#7", None, None));
    }
}
