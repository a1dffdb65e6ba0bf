//! What CPU and sockets add: churning, the pace of a reply, and stalls.

use pitlane_shared::{Millis, Pace};

use crate::process::Vitals;
use crate::rules::Monitor;

/// Below this many bytes a second it is a keep-alive, not a reply.
const SLOWEST_STREAM: u64 = 100;
/// A faster reply is shown with this many bytes a second.
const FASTEST_SHOWN: u64 = 1 << 20;
/// A sample in which more than this was sent holds the request, and what came back is its
/// handshake.
const REQUEST_BYTES: u64 = 2000;
/// A side call, for a title say, is answered in less than this.
const REPLY_BYTES: u64 = 2000;
/// How long a request is given to show in the samples.
const LEAD_MS: Millis = 1000;
/// Sockets that moved bytes this lately count as in use.
const LATELY_MS: Millis = 3000;

#[derive(Debug, Default)]
pub struct Signals {
    pub latest: Option<Vitals>,
    sampled_at: Millis,
    /// When the model was last asked.
    asked_at: Millis,
    reply_bytes: u64,
    rate: u64,
    pub traffic_at: Option<Millis>,
    /// The last bytes, busy CPU or log line.
    life_at: Millis,
}

/// All that follows from the signals.
#[derive(PartialEq)]
struct Conclusions {
    is_active: bool,
    suggests_work: bool,
    is_stalled: bool,
    is_suspended: bool,
    byte_rate: Option<u32>,
    has_reply_begun: bool,
    traffic_at: Option<Millis>,
}

impl Signals {
    /// Returns whether anything that follows from the signals has changed. Most samples change
    /// nothing.
    pub fn record(&mut self, vitals: Vitals, now: Millis, rules: &Monitor) -> bool {
        let before = self.conclusions(rules);
        let (received, sent) = vitals.traffic.unwrap_or_default();
        let is_reply = sent < REQUEST_BYTES && now - vitals.span_ms >= self.asked_at - LEAD_MS;
        let rate = received * 1000 / vitals.span_ms.max(1).unsigned_abs();
        if is_reply && rate >= SLOWEST_STREAM {
            self.rate = rate;
            self.reply_bytes += received;
        } else {
            self.rate = 0;
        }
        if received + sent > 0 {
            self.traffic_at = Some(now);
        }
        // The silence of a suspended process is no stall.
        if received + sent > 0 || is_cpu_busy(&vitals, rules) || vitals.is_suspended {
            self.life_at = now;
        }
        self.latest = Some(vitals);
        self.sampled_at = now;
        self.conclusions(rules) != before
    }

    fn conclusions(&self, rules: &Monitor) -> Conclusions {
        Conclusions {
            is_active: self.is_active(rules),
            suggests_work: self.suggests_work(rules),
            is_stalled: self.is_stalled(rules),
            is_suspended: self.is_suspended(),
            byte_rate: self.byte_rate(),
            has_reply_begun: self.has_reply_begun(),
            traffic_at: self.traffic_at,
        }
    }

    pub fn note_life(&mut self, now: Millis) {
        self.life_at = now;
    }

    pub fn note_request(&mut self, now: Millis) {
        self.asked_at = now;
        self.life_at = now;
        self.reply_bytes = 0;
        self.rate = 0;
    }

    pub fn shift(&mut self, by: Millis) {
        self.sampled_at += by;
        self.asked_at += by;
        self.life_at += by;
        if let Some(at) = &mut self.traffic_at {
            *at += by;
        }
    }

    /// The plain rule, for an open turn. Signals that cannot be read, or not yet, count as active.
    pub fn is_active(&self, rules: &Monitor) -> bool {
        let Some(vitals) = self
            .latest
            .filter(|_| self.sampled_at >= self.asked_at + LEAD_MS)
        else {
            return true;
        };
        vitals.sockets.is_none_or(|sockets| sockets > 0)
            || (!rules.churning_requires_network && is_cpu_busy(&vitals, rules))
    }

    /// The plain rule where nothing says whether a turn is open. An idle agent keeps sockets open
    /// for minutes, so only those in use count, if the OS tells.
    pub fn suggests_work(&self, rules: &Monitor) -> bool {
        let Some(vitals) = self.latest.filter(|vitals| vitals.span_ms > 0) else {
            return false;
        };
        let is_in_use = vitals.traffic.is_none()
            || self
                .traffic_at
                .is_some_and(|at| self.sampled_at - at < LATELY_MS);
        (vitals.sockets.unwrap_or(0) > 0 && is_in_use)
            || (!rules.churning_requires_network && is_cpu_busy(&vitals, rules))
    }

    /// A sign of life since the last sample shows that it has been resumed.
    pub fn is_suspended(&self) -> bool {
        self.life_at <= self.sampled_at && self.latest.is_some_and(|vitals| vitals.is_suspended)
    }

    pub fn has_reply_begun(&self) -> bool {
        self.reply_bytes >= REPLY_BYTES
    }

    fn counts_bytes(&self) -> bool {
        self.latest.is_some_and(|vitals| vitals.traffic.is_some())
    }

    /// Without byte counters a long reply would look the same as a stall.
    pub fn is_stalled(&self, rules: &Monitor) -> bool {
        self.counts_bytes()
            && self.sampled_at - self.life_at >= crate::time::span(rules.stall_after)
    }

    pub fn byte_rate(&self) -> Option<u32> {
        let rounded = self
            .rate
            .checked_ilog2()
            .map_or(0, |bits| 1 << bits.min(FASTEST_SHOWN.ilog2()));
        self.counts_bytes().then_some(rounded)
    }

    pub fn pace(&self, is_churning: bool, turn_has_output: bool, rules: &Monitor) -> Pace {
        match self.counts_bytes() {
            true if self.rate > 0 => Pace::Streaming,
            true if is_churning && !self.has_reply_begun() => Pace::Revving,
            false if is_churning && !turn_has_output => Pace::Revving,
            false if self.is_active(rules) => Pace::Steady,
            _ => Pace::Coasting,
        }
    }
}

fn is_cpu_busy(vitals: &Vitals, rules: &Monitor) -> bool {
    vitals
        .cpu_percent
        .is_some_and(|percent| percent > rules.churning_cpu_threshold)
}
