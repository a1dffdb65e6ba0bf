//! The moments that have a sound. The sampler decides what is an alert, and the page only voices it.

use pitlane_shared::{AlertKind, AlertSettings, Notice, Session, State};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cue {
    Engine,
    Chime,
    Flag,
}

impl Cue {
    pub const ALL: [Self; 3] = [Self::Engine, Self::Chime, Self::Flag];

    pub fn of_notice(notice: &Notice) -> Self {
        match notice.kind {
            AlertKind::Done => Self::Flag,
            _ => Self::Chime,
        }
    }

    /// Once a turn: it churns again after every tool, and that would be a drone.
    pub fn of_change(before: &Session, after: &Session, alerts: &AlertSettings) -> Option<Self> {
        let has_started =
            after.state == State::Thinking && after.is_churning && !before.state.is_in_turn();
        let is_silenced = after.is_muted || after.is_unreachable || alerts.is_silent();
        (has_started && !is_silenced).then_some(Self::Engine)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_engine_sounds_at_a_turn_s_start_unless_silence_was_asked_for() {
        let in_state = |state| Session {
            state,
            is_churning: state == State::Thinking,
            ..Session::default()
        };
        let churning = in_state(State::Thinking);
        let muted = Session {
            is_muted: true,
            ..churning.clone()
        };
        let usual = AlertSettings::default();
        let snoozed = AlertSettings {
            snoozed_until: Some(1),
            ..usual.clone()
        };
        let cue = |before, after, alerts| Cue::of_change(&in_state(before), after, alerts);
        assert_eq!(cue(State::Idle, &churning, &usual), Some(Cue::Engine));
        assert_eq!(cue(State::Tool, &churning, &usual), None);
        assert_eq!(cue(State::Idle, &muted, &usual), None);
        assert_eq!(cue(State::Idle, &churning, &snoozed), None);
    }
}
