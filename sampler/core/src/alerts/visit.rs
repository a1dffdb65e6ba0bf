//! Tells from looks at a terminal when its user has seen that its turn is done.

use std::time::Duration;

use pitlane_shared::Millis;

use super::rules::{Desk, Visibility};

/// Looks grow further apart as the turn's end recedes, between these gaps.
const SHORTEST_GAP_MS: Millis = 1000;
/// A visit that is shorter than this can be missed.
const LONGEST_GAP_MS: Millis = 4000;
/// Between those two, the time since the turn's end is so many gaps.
const AGE_IN_GAPS: Millis = 30;
/// The gap while nobody is at the desk, or where looking tells nothing.
const IDLE_GAP_MS: Millis = 15_000;
/// With no input for so long, nobody is at the desk.
const LONG_IDLE_MS: Millis = 5 * 60_000;

#[derive(Clone, Copy, Debug)]
pub struct Visit {
    pub done_at: Millis,
    pub next_look_at: Millis,
    /// Since when the terminal may have been in front.
    hidden_at: Millis,
    last_look: Desk,
}

impl Visit {
    /// No wait for the next look is longer, even if the clock is set back.
    pub const LONGEST_PAUSE: Duration = Duration::from_millis(IDLE_GAP_MS.unsigned_abs());

    pub fn awaited(done_at: Millis, now: Millis) -> Self {
        Self {
            done_at,
            next_look_at: now,
            hidden_at: done_at,
            last_look: Desk::default(),
        }
    }

    /// Returns whether the user has seen it. That takes some input while the terminal is in
    /// front: it may have been raised, or left there, at an empty desk.
    pub fn is_shown_by(&mut self, desk: Desk, now: Millis) -> bool {
        let is_in_front = desk.visibility == Visibility::InFront;
        let before = std::mem::replace(&mut self.last_look, desk);
        let has_moved_on = before.visibility == Visibility::InFront && desk.visibility.is_hidden();
        let has_acted = match desk.idle_ms {
            Some(idle_ms) => idle_ms < now - self.hidden_at,
            // A terminal that told of its input and no longer does may have lost its connection.
            None => has_moved_on && before.idle_ms.is_none(),
        };
        let has_seen = has_acted && (is_in_front || has_moved_on);

        if !is_in_front {
            self.hidden_at = now;
        }
        let is_pointless =
            desk.visibility == Visibility::Unknown || desk.idle_ms > Some(LONG_IDLE_MS);
        let gap = ((now - self.done_at) / AGE_IN_GAPS).clamp(SHORTEST_GAP_MS, LONGEST_GAP_MS);
        self.next_look_at = now + if is_pointless { IDLE_GAP_MS } else { gap };
        has_seen
    }
}

#[cfg(test)]
mod tests {
    use super::Visibility::{Behind, InFront, Unknown};
    use super::*;

    /// The looks are a second apart, from a second after the turn's end.
    fn is_seen(looks: &[(Visibility, Option<Millis>)]) -> bool {
        let mut visit = Visit::awaited(0, 0);
        let mut looks = looks.iter().zip(1..);
        looks.any(|(&(visibility, idle_ms), second)| {
            visit.is_shown_by(
                Desk {
                    visibility,
                    idle_ms,
                },
                second * 1000,
            )
        })
    }

    #[test]
    fn going_there_or_any_input_while_watching_is_a_visit() {
        assert!(is_seen(&[(Behind, Some(50)), (InFront, Some(400))]));
        assert!(is_seen(&[(InFront, Some(9000)), (InFront, Some(10))]));
        assert!(is_seen(&[(InFront, Some(9000)), (Behind, Some(10))]));
        assert!(is_seen(&[(InFront, None), (Behind, None)]));
    }

    #[test]
    fn a_terminal_in_front_of_an_empty_desk_is_not() {
        assert!(!is_seen(&[(InFront, Some(9000)), (InFront, Some(10_000))]));
        assert!(!is_seen(&[(InFront, Some(9000)), (Behind, None)]));
        assert!(!is_seen(&[
            (Behind, Some(50)),
            (Behind, Some(1050)),
            (InFront, Some(2050))
        ]));
        assert!(!is_seen(&[
            (Behind, None),
            (InFront, None),
            (Unknown, None)
        ]));
    }
}
