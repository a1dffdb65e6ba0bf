//! Reads what a transcript says of tokens, cost and usage limits.

use pitlane_core::event::{Event, Provenance, Sink, Usage};
use pitlane_core::prices::{Consumption, Tier};
use pitlane_shared::{Millis, RateLimit, Tokens};

use crate::kit::content::first_text;
use crate::log::json::{Json, Object};

/// An id of this length is random. A gateway may count its own from `msg_1` in each session.
const RANDOM_ID_BYTES: usize = 24;
/// Versions of 2025 put the time in seconds after this.
pub const OLD_LIMIT_NOTICE: &str = "Claude AI usage limit reached|";
/// The start of each kind of limit's name, and its window in minutes. Its scope follows.
const WINDOWS: [(&str, u64); 2] = [("five_hour", 300), ("seven_day", 10_080)];

/// Each block of a reply is a line of its own that repeats the reply's usage.
#[derive(Default)]
pub struct UsageReader {
    last_plain_reply: PlainReply,
}

/// A reply that has no random id, and no id of its request either.
#[derive(Default)]
struct PlainReply {
    /// What all its lines have in common.
    shared: String,
    mark: String,
}

impl UsageReader {
    /// One reply can be several calls to the model, around an advisor's. Its usage then adds up
    /// the model's own, and the context is that of the last.
    pub fn read_reply(&mut self, record: &Object, message: &Object, out: &mut dyn Sink) {
        let id = message.text("id");
        let counts = message.object("usage");
        let mark = self.mark(record, &id, &counts);
        let mut reply = usage_of(record, &counts, &id, mark.as_deref());
        let calls = counts.get("iterations").items().map(Json::object);
        for (index, call) in calls.enumerate() {
            match call.text("type").as_ref() {
                "message" => reply.used.prompt_tokens = consumption(&call).prompt_tokens,
                "advisor_message" => {
                    let id = format!("{id}/{index}");
                    let mark = mark.as_ref().map(|mark| format!("{mark}/{index}"));
                    let advice = usage_of(record, &call, &id, mark.as_deref());
                    out.push(Event::SubagentUsage(advice, &call.text("model")));
                }
                _ => {}
            }
        }
        if reply.used.prompt_tokens > 0 {
            out.push(Event::Context(Some(reply.used.prompt_tokens)));
        }
        out.push(Event::Usage(reply));
    }

    /// For a subagent whose lines are in the main log.
    pub fn read_subagent_reply(&mut self, record: &Object, out: &mut dyn Sink) {
        let message = record.object("message");
        let id = message.text("id");
        let counts = message.object("usage");
        let mark = self.mark(record, &id, &counts);
        let usage = usage_of(record, &counts, &id, mark.as_deref());
        out.push(Event::SubagentUsage(usage, &message.text("model")));
    }

    /// What tells a reply apart from those of other sessions, where its id does not.
    fn mark(&mut self, record: &Object, id: &str, counts: &Object) -> Option<String> {
        let prompt_tokens = consumption(counts).prompt_tokens;
        if id.len() >= RANDOM_ID_BYTES || prompt_tokens == 0 {
            return None;
        }
        if let Some(request) = record.get("requestId").text() {
            return Some(format!("{id} {request}"));
        }
        let shared = format!("{id} {prompt_tokens}");
        if shared != self.last_plain_reply.shared {
            // A fork keeps the id and the time of each line that it copies.
            let origin = match record.get("uuid").text() {
                Some(line) => format!("{line} {}", record.text("timestamp")),
                None => session_that_made(record),
            };
            let mark = format!("{shared} {origin}");
            self.last_plain_reply = PlainReply { shared, mark };
        }
        Some(self.last_plain_reply.mark.clone())
    }
}

fn session_that_made(reply: &Object) -> String {
    let parent = reply.get("requestSessionId").text();
    parent
        .unwrap_or_else(|| reply.text("sessionId"))
        .into_owned()
}

fn usage_of<'a>(record: &Object, counts: &Object, id: &'a str, mark: Option<&'a str>) -> Usage<'a> {
    let parent = record.get("requestSessionId").text();
    let is_copy = parent.is_some_and(|parent| parent != record.text("sessionId"));
    Usage {
        id,
        mark,
        provenance: if is_copy {
            Provenance::Copied
        } else {
            Provenance::Own
        },
        used: consumption(counts),
        ..Usage::default()
    }
}

fn consumption(counts: &Object) -> Consumption {
    let by_life = counts.object("cache_creation");
    let hour_cache_write = by_life.count("ephemeral_1h_input_tokens");
    let cache_write_by_life = hour_cache_write + by_life.count("ephemeral_5m_input_tokens");
    let tokens = Tokens {
        input: counts.count("input_tokens"),
        output: counts.count("output_tokens"),
        cache_read: counts.count("cache_read_input_tokens"),
        // Either figure can be zero where the other is not.
        cache_write: counts
            .count("cache_creation_input_tokens")
            .max(cache_write_by_life),
    };
    let tier = if counts.text("speed") == "fast" {
        Tier::Fast
    } else if counts.text("service_tier") == "batch" {
        Tier::Batch
    } else {
        Tier::Standard
    };
    Consumption {
        hour_cache_write,
        web_searches: counts
            .object("server_tool_use")
            .count("web_search_requests"),
        tier,
        is_kept_in_us: counts.text("inference_geo") == "us",
        ..Consumption::of(tokens)
    }
}

pub fn read_total_cost(record: &Object, out: &mut dyn Sink) {
    let dollars = record.get("totalCostUSD").number().unwrap_or(0.0);
    if dollars <= 0.0 || record.is_true("hasUnknownModelCost") {
        return;
    }
    let mut covered = Tokens::default();
    for (_, counts) in record.object("modelUsage").members() {
        let counts = counts.object();
        covered.add(Tokens {
            input: counts.count("inputTokens"),
            output: counts.count("outputTokens"),
            cache_read: counts.count("cacheReadInputTokens"),
            cache_write: counts.count("cacheCreationInputTokens"),
        });
    }
    let covers = Some(covered).filter(|tokens| tokens.total() > 0);
    out.push(Event::TotalCost { dollars, covers });
}

/// `error` is the record of a failed call.
pub fn read_limit(error: &Object, out: &mut dyn Sink) {
    let limit = error.object("quotaLimits");
    let in_old_notice = || {
        let notice = first_text(error.object("message").get("content"));
        let seconds: u32 = notice.strip_prefix(OLD_LIMIT_NOTICE)?.trim().parse().ok()?;
        Some(u64::from(seconds))
    };
    let stated = limit
        .get("resetsAt")
        .count()
        .filter(|_| limit.text("status") == "rejected");
    let Some(seconds) = stated.or_else(in_old_notice) else {
        return;
    };
    let resets_at: Millis = seconds.cast_signed() * 1000;
    out.push(Event::LimitedUntil(resets_at));
    if let Some((minutes, scope)) = window_and_scope(&limit.text("rateLimitType")) {
        let used_up = RateLimit {
            used_percent: 100.0,
            window_minutes: Some(minutes),
            resets_at: Some(resets_at),
        };
        out.push(Event::RateLimits {
            scope,
            limits: &[used_up],
        });
    }
}

/// `seven_day_opus` is a week, for `opus`.
pub fn window_and_scope(kind: &str) -> Option<(u64, &str)> {
    WINDOWS.into_iter().find_map(|(start, minutes)| {
        let scope = kind.strip_prefix(start)?;
        Some((minutes, scope.trim_start_matches('_')))
    })
}
