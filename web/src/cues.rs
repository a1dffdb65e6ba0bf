//! The moments that have a sound.

use pitlane_shared::{Session, State};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cue {
    Engine,
    Chime,
    Flag,
}

impl Cue {
    pub const ALL: [Self; 3] = [Self::Engine, Self::Chime, Self::Flag];

    pub fn between(before: &Session, after: &Session) -> Option<Self> {
        match after.state {
            _ if after.is_muted || after.is_unreachable => None,
            State::NeedsYou if before.state != State::NeedsYou => Some(Self::Chime),
            State::Idle if after.is_unseen && !before.is_done() => Some(Self::Flag),
            // Once a turn: it churns again after every tool, and that would be a drone.
            State::Thinking if after.is_churning && !before.state.is_in_turn() => {
                Some(Self::Engine)
            }
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_start_of_something_sounds() {
        let in_state = |state| Session {
            state,
            is_churning: state == State::Thinking,
            ..Session::default()
        };
        let done = Session {
            is_unseen: true,
            ..in_state(State::Idle)
        };
        assert_eq!(
            Cue::between(&done, &in_state(State::Thinking)),
            Some(Cue::Engine)
        );
        assert_eq!(
            Cue::between(&in_state(State::Tool), &in_state(State::Thinking)),
            None
        );
        assert_eq!(
            Cue::between(&in_state(State::Tool), &in_state(State::NeedsYou)),
            Some(Cue::Chime)
        );
        assert_eq!(
            Cue::between(&in_state(State::Thinking), &done),
            Some(Cue::Flag)
        );
        assert_eq!(Cue::between(&done, &done), None);
        assert_eq!(
            Cue::between(
                &in_state(State::Thinking),
                &Session {
                    is_muted: true,
                    ..done
                }
            ),
            None
        );
    }
}
