//! Keeps a list still under the pointer, so that a click lands on what it was aimed at.
//! Times are milliseconds on the browser's clock.

/// A change waits at least so long, and then until the pointer rests.
const SHORTEST_HOLD: f64 = 3000.0;
const LONGEST_HOLD: f64 = 6000.0;
const AT_REST_AFTER: f64 = 1000.0;
/// A click that follows a move of the list so soon was aimed before it.
const REACTION: f64 = 600.0;

#[derive(Clone, Copy, Debug, Default)]
pub struct Hold {
    /// `None` while no mouse is over the list.
    pointer_moved_at: Option<f64>,
    held_since: Option<f64>,
    shifted_at: Option<f64>,
}

impl Hold {
    pub fn pointer_moved(&mut self, now: f64) {
        // Whoever has only just arrived has aimed at the list as it is.
        if self.pointer_moved_at.replace(now).is_none() {
            self.shifted_at = None;
        }
    }

    pub fn pointer_left(&mut self) {
        self.pointer_moved_at = None;
    }

    /// Whether the list must stay as it is, when catching up `would_shift` what is in it.
    pub fn keeps(&mut self, would_shift: bool, now: f64) -> bool {
        let held_since = self.held_since.take().unwrap_or(now);
        if !would_shift {
            return false;
        }
        let is_kept = self.pointer_moved_at.is_some_and(|moved_at| {
            let is_aiming = now - moved_at < AT_REST_AFTER;
            let longest = if is_aiming {
                LONGEST_HOLD
            } else {
                SHORTEST_HOLD
            };
            now - held_since < longest
        });
        if is_kept {
            self.held_since = Some(held_since);
        } else {
            self.shifted(now);
        }
        is_kept
    }

    pub fn shifted(&mut self, now: f64) {
        self.shifted_at = Some(now);
    }

    pub fn has_just_shifted(&self, now: f64) -> bool {
        self.shifted_at
            .is_some_and(|at| (at..at + REACTION).contains(&now))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_resting_pointer_holds_for_three_seconds_and_a_moving_one_for_six() {
        let mut hold = Hold::default();
        hold.pointer_moved(0.0);
        assert_eq!(
            [0.0, 2900.0, 3000.0].map(|now| hold.keeps(true, now)),
            [true, true, false]
        );
        let while_moving = [4000.0, 9900.0, 10_000.0].map(|now| {
            hold.pointer_moved(now);
            hold.keeps(true, now)
        });
        assert_eq!(while_moving, [true, true, false]);
    }

    #[test]
    fn a_tap_right_after_a_shift_is_too_soon_and_a_mouse_that_arrives_after_it_is_not() {
        let mut hold = Hold::default();
        assert!(!hold.keeps(true, 0.0));
        assert_eq!(
            [500.0, 700.0].map(|now| hold.has_just_shifted(now)),
            [true, false]
        );
        hold.pointer_moved(100.0);
        assert!(!hold.has_just_shifted(200.0));
    }
}
