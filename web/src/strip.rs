//! The part of the track's width that its canvas covers. A browser without a GPU copies and blends
//! the whole of a canvas for each frame, and cars are mostly close together.

use std::ops::Range;

/// Its edges move in steps of this, so that it is seldom resized.
const STEP: f64 = 96.0;

/// One that covers `drawn`. The last is kept while it does, unless it is much too wide.
pub fn covering(drawn: Range<f64>, last: Range<f64>, track_width: f64) -> Range<f64> {
    let start = ((drawn.start / STEP).floor() * STEP).clamp(0.0, track_width);
    let end = ((drawn.end / STEP).ceil() * STEP).clamp(start, track_width);
    let still_covers = last.start <= start && (end..=track_width).contains(&last.end);
    let spare = (start - last.start) + (last.end - end);
    if still_covers && spare <= 2.0 * STEP {
        last
    } else {
        start..end
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_grows_at_once_shrinks_late_and_stays_on_the_track() {
        assert_eq!(covering(100.0..300.0, 96.0..288.0, 1000.0), 96.0..384.0);
        assert_eq!(covering(200.0..280.0, 96.0..384.0, 1000.0), 96.0..384.0);
        assert_eq!(covering(200.0..280.0, 0.0..960.0, 1000.0), 192.0..288.0);
        assert_eq!(covering(-50.0..900.0, 0.0..960.0, 500.0), 0.0..500.0);
    }
}
