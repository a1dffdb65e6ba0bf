//! Which alerts a session has raised, and when their causes have gone.

use pitlane_shared::{AlertKind, Board, Exit, Session, State};

use super::car::News;
use super::{Effect, Incident};

/// A stall or a nearly full context that has just begun.
pub fn warnings(before: &Session, after: &Session) -> impl Iterator<Item = News> + use<> {
    let is_newly_full = before.fill().is_some() && !before.is_nearly_full() && after.is_nearly_full();
    [(AlertKind::Stall, after.is_stalled && !before.is_stalled), (AlertKind::ContextFull, is_newly_full)]
        .into_iter()
        .filter(|(_, is_so)| *is_so)
        .map(|(kind, _)| (kind, None))
}

/// Withdraws those of a session's `raised` alerts whose cause has gone, and raises the new ones.
pub fn announce(
    raised: &mut Vec<AlertKind>,
    session: &Session,
    incidents: impl Iterator<Item = Incident>,
    frame: &mut Board,
    effects: &mut Vec<Effect>,
) {
    for kind in raised.extract_if(.., |kind| !still_holds(*kind, session)) {
        frame.notice.take_if(|notice| notice.kind == kind && notice.session.as_ref() == Some(&session.id));
        effects.push(Effect::Resolved { session: session.id.clone(), kind });
    }
    for incident in incidents {
        raised.retain(|&kind| kind != incident.kind);
        raised.push(incident.kind);
        effects.push(Effect::Alert(Box::new(incident)));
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
