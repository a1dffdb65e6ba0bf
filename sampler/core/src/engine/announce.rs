//! Which alerts a session has raised, and when their causes have gone.

use std::path::PathBuf;
use std::sync::Arc;

use pitlane_shared::{AlertKind, Board, Exit, Session, State};

use super::car::News;
use super::{Effect, Incident};
use crate::process::Process;

/// A stall or a nearly full context that has just begun.
pub fn warnings(before: &Session, after: &Session) -> impl Iterator<Item = News> + use<> {
    let is_newly_full =
        before.fill().is_some() && !before.is_nearly_full() && after.is_nearly_full();
    [
        (AlertKind::Stall, after.is_stalled && !before.is_stalled),
        (AlertKind::ContextFull, is_newly_full),
    ]
    .into_iter()
    .filter(|(_, is_so)| *is_so)
    .map(|(kind, _)| (kind, None))
}

/// What an alert needs to know of a session beyond the board.
#[derive(Default)]
pub struct Whereabouts<'a> {
    pub terminal: Option<&'a Arc<Process>>,
    pub home: Option<&'a PathBuf>,
    pub is_remote: bool,
}

/// Withdraws those of a session's `raised` alerts whose cause has gone, and raises the new ones.
pub fn announce(
    raised: &mut Vec<AlertKind>,
    (session, whereabouts): (&Session, Whereabouts),
    news: impl Iterator<Item = News>,
    frame: &mut Board,
    effects: &mut Vec<Effect>,
) {
    for kind in raised.extract_if(.., |kind| !still_holds(*kind, session)) {
        frame
            .notice
            .take_if(|notice| notice.kind == kind && notice.session.as_ref() == Some(&session.id));
        effects.push(Effect::Resolved {
            session: session.id.clone(),
            kind,
        });
    }
    for (kind, duration_ms) in news {
        raised.retain(|&other| other != kind);
        raised.push(kind);
        effects.push(Effect::Alert(Box::new(Incident {
            kind,
            session: session.clone(),
            duration_ms,
            terminal: whereabouts.terminal.cloned(),
            home: whereabouts.home.cloned(),
            is_remote: whereabouts.is_remote,
        })));
    }
}

fn still_holds(kind: AlertKind, session: &Session) -> bool {
    // A one-shot run is gone by the time that anyone reads of it.
    let ended_with_its_turn = session.exit == Some(Exit::Clean) && !session.is_unseen;
    match kind {
        AlertKind::NeedsYou => session.state == State::NeedsYou,
        AlertKind::Done | AlertKind::Error => session.is_unseen || ended_with_its_turn,
        AlertKind::Crash => session.is_unseen,
        AlertKind::Stall => session.is_stalled,
        AlertKind::ContextFull => session.is_nearly_full() && session.is_live(),
        AlertKind::Test => false,
    }
}
