//! Reads what a rollout says of tokens and usage limits.

use pitlane_core::event::{CopyDates, Event, Provenance, Sink};
use pitlane_core::prices::Tier;
use pitlane_core::text::one_line;
use pitlane_shared::{Millis, RateLimit, Tokens};
use serde_json::{Value, json};

use crate::kit::usage::with_cache_in_input;
use crate::log::json::Object;

/// The id of the limits on all of an account's use.
const MAIN_LIMIT: &str = "codex";

#[derive(Default)]
pub struct UsageReader {
    turn_id: String,
    tier: Tier,
    /// The thread's totals of input and output when this turn began, and now.
    totals_before_turn: Option<[u64; 2]>,
    totals: Option<[u64; 2]>,
    /// When the last of the limits that are used up resets.
    used_up_until: Option<Millis>,
}

impl UsageReader {
    pub fn start_turn(&mut self, turn_id: &str) {
        self.turn_id = one_line(turn_id);
        self.totals_before_turn = self.totals;
    }

    pub fn memo(&self) -> Value {
        json!([self.tier as u8, self.totals])
    }

    pub fn recall(&mut self, memo: &Value) {
        let (tier, totals) = serde_json::from_value(memo.clone()).unwrap_or_default();
        self.tier = Tier::numbered(tier);
        self.totals = totals;
    }

    /// A record that names no tier leaves it as it is.
    pub fn read_tier(&mut self, record: &Object) {
        self.tier = match record.text("service_tier").as_ref() {
            "" => return,
            "priority" | "fast" => Tier::Priority,
            "ultrafast" => Tier::Ultrafast,
            "flex" => Tier::Flex,
            _ => Tier::Standard,
        };
    }

    pub fn read_call(&mut self, call: &Object, totals: &Object, out: &mut dyn Sink) {
        let context = call.count("total_tokens");
        if context == 0 {
            return;
        }
        out.push(Event::Context(Some(context)));
        let counts = Tokens {
            input: call.count("input_tokens"),
            output: call.count("output_tokens"),
            cache_read: call.count("cached_input_tokens"),
            cache_write: call.count("cache_write_input_tokens"),
        };
        // After a compaction there is a report of the new size, with no call behind it.
        if counts.input == 0 {
            return;
        }

        // One call is reported more than once, and its reports have the same running totals.
        let total_input = totals.count("input_tokens");
        let total_output = totals.count("output_tokens");
        let id = format!("{} {total_input}+{total_output}", self.turn_id);
        self.totals = (total_input > 0).then_some([total_input, total_output]);
        // Versions 0.104 to 0.130 open a turn with the last report of the turn before.
        let is_repeat = self.totals.is_some() && self.totals == self.totals_before_turn;
        let mut usage = with_cache_in_input(&id, counts);
        usage.used.tier = self.tier;
        usage.copies = CopyDates::Telling(time_in(&self.turn_id).unwrap_or(0));
        usage.provenance = if is_repeat {
            Provenance::Repeated
        } else {
            Provenance::Own
        };
        out.push(Event::Usage(usage));
    }

    /// `at` is the time of their record.
    pub fn read_limits(&mut self, snapshot: &Object, at: Millis, out: &mut dyn Sink) {
        let limits: Vec<RateLimit> = ["primary", "secondary"]
            .into_iter()
            .filter_map(|name| rate_limit(&snapshot.object(name), at))
            .collect();
        if limits.is_empty() {
            return;
        }
        let used_up = limits.iter().filter(|limit| limit.used_percent >= 100.0);
        self.used_up_until = used_up.filter_map(|limit| limit.resets_at).max();
        let id = snapshot
            .get("limit_id")
            .text()
            .filter(|id| id != MAIN_LIMIT);
        let scope = id.map(|id| snapshot.get("limit_name").text().unwrap_or(id));
        out.push(Event::RateLimits {
            scope: &scope.unwrap_or_default(),
            limits: &limits,
        });
    }

    pub fn used_up_until(&self) -> Option<Millis> {
        self.used_up_until
    }
}

fn rate_limit(limit: &Object, at: Millis) -> Option<RateLimit> {
    let millis = |key| Some(limit.get(key).count()?.cast_signed() * 1000);
    Some(RateLimit {
        used_percent: limit.get("used_percent").number()?,
        window_minutes: limit.get("window_minutes").count(),
        resets_at: millis("resets_at").or_else(|| Some(at + millis("resets_in_seconds")?)),
    })
}

/// A UUID of version 7 begins with the time at which it was made.
fn time_in(uuid: &str) -> Option<Millis> {
    let mut parts = uuid.split('-');
    let time = [parts.next()?, parts.next()?].concat();
    let is_version_7 = time.len() == 12 && parts.next()?.starts_with('7');
    Millis::from_str_radix(&time, 16)
        .ok()
        .filter(|_| is_version_7)
}
