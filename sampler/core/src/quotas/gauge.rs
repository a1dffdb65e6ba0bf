//! One limit through one of its windows.

use pitlane_shared::{Millis, RateLimit};
use serde::{Deserialize, Serialize};

const MINUTE_MS: Millis = 60_000;
/// Taken for a limit that does not state its window.
const USUAL_WINDOW_MINUTES: u64 = 300;
const LONGEST_WINDOW_MINUTES: u64 = 366 * 24 * 60;
/// The present pace is measured over one of so many parts of the window: half an hour of five.
const PACE_PARTS: Millis = 10;
/// Readings are rounded, so a pace needs them to be this part of that stretch apart.
const SAMPLE_PARTS: Millis = 6;
/// The first few calls of a window say nothing of the rest.
const LEAST_PERCENT_FOR_A_FORECAST: f64 = 20.0;
/// Two readings of one window can differ so much on when it resets.
const RESET_DRIFT_MS: Millis = 5 * MINUTE_MS;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Gauge {
    pub scope: String,
    pub limit: RateLimit,
    pub seen_at: Millis,
    /// The user has been told that this window will not last.
    pub has_warned: bool,
    /// Earlier readings of this window, the oldest first.
    samples: Vec<Sample>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
struct Sample {
    at: Millis,
    used_percent: f64,
}

impl Gauge {
    pub fn new(scope: &str) -> Self {
        Self {
            scope: scope.to_owned(),
            ..Self::default()
        }
    }

    pub fn take(&mut self, limit: RateLimit, seen_at: Millis) {
        if seen_at < self.seen_at {
            return;
        }
        let drift = limit.resets_at.unwrap_or(0) - self.limit.resets_at.unwrap_or(0);
        if drift.abs() > RESET_DRIFT_MS {
            self.samples.clear();
            self.has_warned = false;
        }
        self.limit = RateLimit {
            used_percent: limit.used_percent.clamp(0.0, 100.0),
            ..limit
        };
        self.seen_at = seen_at;

        let stretch = self.pace_stretch();
        self.samples
            .retain(|sample| sample.at >= seen_at - 2 * stretch);
        if self
            .samples
            .last()
            .is_none_or(|last| seen_at - last.at >= stretch / SAMPLE_PARTS)
        {
            self.samples.push(Sample {
                at: seen_at,
                used_percent: self.limit.used_percent,
            });
        }
    }

    /// From then on the reading says nothing.
    pub fn expires_at(&self) -> Millis {
        self.limit
            .resets_at
            .unwrap_or(self.seen_at + self.window_ms())
    }

    pub fn is_used_up(&self) -> bool {
        self.limit.used_percent >= 100.0
    }

    /// With no reading since, nothing is being used.
    pub fn pace_ends_at(&self) -> Millis {
        self.seen_at + self.pace_stretch()
    }

    /// When the present pace uses it up, if that is before it resets.
    pub fn runs_out_at(&self, now: Millis) -> Option<Millis> {
        let resets_at = self.limit.resets_at?;
        let used_percent = self.limit.used_percent;
        if self.is_used_up()
            || used_percent < LEAST_PERCENT_FOR_A_FORECAST
            || now >= self.pace_ends_at()
        {
            return None;
        }
        let since = self.start_of_pace(resets_at)?;
        let percent_per_ms = (used_percent - since.used_percent) / (self.seen_at - since.at) as f64;
        let ms_left = (100.0 - used_percent) / percent_per_ms;
        let is_too_soon = (0.0..(resets_at - self.seen_at) as f64).contains(&ms_left);
        is_too_soon.then(|| self.seen_at + ms_left as Millis)
    }

    /// The reading that is nearest to one stretch ago. Without one, the start of the window.
    fn start_of_pace(&self, resets_at: Millis) -> Option<Sample> {
        let stretch = self.pace_stretch();
        let is_far_enough = |sample: &Sample| self.seen_at - sample.at >= stretch / SAMPLE_PARTS;
        let earlier = self.samples.iter().copied().filter(is_far_enough);
        let nearest = earlier.min_by_key(|sample| (self.seen_at - stretch - sample.at).abs());
        nearest.or_else(|| {
            self.limit.window_minutes?;
            let at = resets_at - self.window_ms();
            (at < self.seen_at).then_some(Sample {
                at,
                used_percent: 0.0,
            })
        })
    }

    fn pace_stretch(&self) -> Millis {
        self.window_ms() / PACE_PARTS
    }

    fn window_ms(&self) -> Millis {
        let minutes = self.limit.window_minutes.unwrap_or(USUAL_WINDOW_MINUTES);
        minutes.clamp(1, LONGEST_WINDOW_MINUTES).cast_signed() * MINUTE_MS
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each reading is a minute of a five-hour window, and the percentage then.
    fn runs_out_in_minute(readings: &[(Millis, f64)], now: Millis) -> Option<Millis> {
        let mut gauge = Gauge::default();
        for &(minute, used_percent) in readings {
            let limit = RateLimit {
                used_percent,
                window_minutes: Some(300),
                resets_at: Some(300 * MINUTE_MS),
            };
            gauge.take(limit, minute * MINUTE_MS);
        }
        gauge
            .runs_out_at(now * MINUTE_MS)
            .map(|at| (at + 500) / MINUTE_MS)
    }

    #[test]
    fn a_lone_reading_has_the_pace_of_its_window_so_far() {
        assert_eq!(runs_out_in_minute(&[(60, 50.0)], 60), Some(120));
        assert_eq!(runs_out_in_minute(&[(280, 90.0)], 280), None);
        assert_eq!(runs_out_in_minute(&[(2, 5.0)], 2), None);
    }

    #[test]
    fn the_last_half_hour_outranks_the_hours_before() {
        assert_eq!(
            runs_out_in_minute(&[(200, 10.0), (230, 55.0)], 230),
            Some(260)
        );
        assert_eq!(runs_out_in_minute(&[(30, 60.0), (60, 61.0)], 60), None);
        assert_eq!(runs_out_in_minute(&[(30, 60.0), (60, 60.0)], 60), None);
    }

    #[test]
    fn a_pace_ends_when_the_readings_do() {
        assert_eq!(
            [89, 90].map(|now| runs_out_in_minute(&[(60, 50.0)], now)),
            [Some(120), None]
        );
    }

    #[test]
    fn an_older_reading_changes_nothing() {
        assert_eq!(runs_out_in_minute(&[(60, 50.0), (10, 99.0)], 60), Some(120));
    }
}
