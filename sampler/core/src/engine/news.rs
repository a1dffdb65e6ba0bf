//! What is worth an alert, and when its cause has gone.

use pitlane_shared::{AlertKind, Millis, Session};

/// Something that has happened to a session.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct News {
    pub kind: AlertKind,
    /// How long its turn had run.
    pub turn_ms: Option<Millis>,
    /// For a wait, the id of its request.
    pub request: Option<String>,
}

impl News {
    pub fn of(kind: AlertKind, turn_ms: Option<Millis>) -> Self {
        Self {
            kind,
            turn_ms,
            request: None,
        }
    }

    pub fn of_wait(request: String, turn_ms: Option<Millis>) -> Self {
        Self {
            request: Some(request),
            ..Self::of(AlertKind::NeedsYou, turn_ms)
        }
    }
}

/// A stall or a nearly full context that has just begun.
pub fn warnings(before: &Session, after: &Session) -> Vec<News> {
    let mut warnings = Vec::new();
    if after.is_stalled && !before.is_stalled {
        warnings.push(News::of(AlertKind::Stall, None));
    }
    if before.fill().is_some() && !before.is_nearly_full() && after.is_nearly_full() {
        warnings.push(News::of(AlertKind::ContextFull, None));
    }
    warnings
}

/// A turn that ends on a question needs its user. Its words can come a moment after its end.
pub fn with_question(mut all: Vec<News>, before: Option<&Session>, session: &Session) -> Vec<News> {
    if !awaits_a_reply(session) {
        return all;
    }
    let has_just_ended = all.iter().any(|news| news.kind == AlertKind::Done);
    all.retain(|news| news.kind != AlertKind::Done);
    if has_just_ended || before.is_some_and(|before| !before.is_asking) {
        all.push(News::of(AlertKind::NeedsYou, session.turn_ms));
    }
    all
}

/// The question of an agent that has exited stays on the board, but holds nothing up.
fn awaits_a_reply(session: &Session) -> bool {
    session.is_asking && session.exit.is_none()
}

pub fn still_holds(kind: AlertKind, request: Option<&str>, session: &Session) -> bool {
    match kind {
        AlertKind::NeedsYou if request.is_none() => awaits_a_reply(session),
        AlertKind::Done if session.is_asking => false,
        AlertKind::NeedsYou => session
            .requests
            .iter()
            .any(|open| Some(open.lasting_id()) == request),
        AlertKind::Done | AlertKind::Error => session.is_unseen && session.exit.is_none(),
        AlertKind::Crash => session.is_unseen,
        AlertKind::Stall => session.is_stalled,
        AlertKind::ContextFull => session.is_nearly_full() && session.exit.is_none(),
        AlertKind::Test => false,
    }
}
