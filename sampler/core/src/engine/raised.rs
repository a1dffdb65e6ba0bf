//! The alerts that a session has raised, until their causes go.

use std::sync::Arc;

use pitlane_shared::{AlertKind, Exit, Millis, Session, State, words};
use serde::{Deserialize, Serialize};

use super::effect::Effect;
use crate::alerts::{Alert, Origin};

/// Something that has happened to a session, with how long its turn had run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct News {
    pub kind: AlertKind,
    pub turn_ms: Option<Millis>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Raised {
    kinds: Vec<AlertKind>,
    /// The id of the request that the user has been told of.
    pub request: Option<String>,
}

impl Raised {
    pub fn has(&self, kind: AlertKind) -> bool {
        self.kinds.contains(&kind)
    }

    /// Withdraws the alerts whose cause has gone, rewords those that stand, and raises the new ones.
    pub fn update(
        &mut self,
        before: Option<&Session>,
        session: &Arc<Session>,
        news: &[News],
        origin: impl Fn() -> Origin,
        effects: &mut Vec<Effect>,
    ) {
        let is_told_request_open = session
            .requests
            .iter()
            .any(|open| Some(&open.id) == self.request.as_ref());
        let has_new_request = news.iter().any(|news| news.kind == AlertKind::NeedsYou);
        let has_gone = |kind: &mut AlertKind| match kind {
            AlertKind::NeedsYou => {
                session.state != State::NeedsYou || !is_told_request_open || has_new_request
            }
            _ => !still_holds(*kind, session),
        };
        for kind in self.kinds.extract_if(.., has_gone) {
            effects.push(Effect::Resolved {
                session: session.id.clone(),
                kind,
            });
        }
        if !self.kinds.is_empty()
            && before.is_some_and(|before| is_worded_otherwise(before, session))
        {
            effects.push(Effect::Reword(session.clone()));
        }
        let warnings = before
            .into_iter()
            .flat_map(|before| warnings(before, session));
        for News { kind, turn_ms } in news.iter().copied().chain(warnings) {
            if !self.has(kind) {
                self.kinds.push(kind);
            }
            effects.push(Effect::Alert(Box::new(Alert {
                kind,
                session: session.clone(),
                turn_ms,
                origin: origin(),
            })));
        }
    }
}

/// A stall or a nearly full context that has just begun.
fn warnings(before: &Session, after: &Session) -> Vec<News> {
    let mut warnings = Vec::new();
    if after.is_stalled && !before.is_stalled {
        warnings.push(News {
            kind: AlertKind::Stall,
            turn_ms: None,
        });
    }
    if before.fill().is_some() && !before.is_nearly_full() && after.is_nearly_full() {
        warnings.push(News {
            kind: AlertKind::ContextFull,
            turn_ms: None,
        });
    }
    warnings
}

fn is_worded_otherwise(before: &Session, after: &Session) -> bool {
    let has_hidden_details = before.cwd.is_some() && after.cwd.is_none();
    has_hidden_details
        || (after.state == State::NeedsYou && words::request(before) != words::request(after))
}

fn still_holds(kind: AlertKind, session: &Session) -> bool {
    // A one-shot run is gone by the time that anyone reads of it.
    let ended_with_its_turn = session.exit == Some(Exit::Clean) && !session.is_unseen;
    match kind {
        AlertKind::Done | AlertKind::Error => session.is_unseen || ended_with_its_turn,
        AlertKind::Crash => session.is_unseen,
        AlertKind::Stall => session.is_stalled,
        AlertKind::ContextFull => session.is_nearly_full() && session.is_live(),
        AlertKind::NeedsYou | AlertKind::Test => false,
    }
}
