//! The tokens in Copilot CLI's log. Older versions log none for a call, and only totals as they
//! leave.

use std::collections::BTreeMap;

use pitlane_core::event::{Event, Sink};
use pitlane_shared::Tokens;
use serde::{Deserialize, Serialize};

use crate::kit::events::set_model;
use crate::kit::usage;
use crate::log::json::Object;

/// The totals of any further models are left out.
const MAX_MODELS: usize = 32;

/// The history stores it as JSON, to go on from.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Meter {
    has_seen_calls: bool,
    /// By model, the totals at the last exit. Those of a resumed session include them.
    counted: BTreeMap<String, Tokens>,
}

impl Meter {
    pub fn read_own(&mut self, kind: &str, record: &Object, out: &mut dyn Sink) {
        let data = record.object("data");
        let id = record.text("id");
        match kind {
            "session.usage_record" => {
                self.has_seen_calls = true;
                let call = data.object("usage");
                let tokens = tokens_in(&call);
                set_model(&call.text("model"), out);
                out.push(Event::Window(call.count("maxPromptTokens")));
                out.push(Event::Usage(usage::with_cache_in_input(&id, tokens)));
                out.push(Event::Context(Some(
                    tokens.input.saturating_add(tokens.output),
                )));
            }
            "session.compaction_complete" if self.has_seen_calls => {
                let tokens = tokens_in(&data.object("compactionTokensUsed"));
                out.push(Event::Usage(usage::with_cache_in_input(&id, tokens)));
            }
            "session.shutdown" if !self.has_seen_calls => {
                self.read_totals(&id, &data.object("modelMetrics"), out)
            }
            _ => {}
        }
    }

    pub fn read_subagent_call(&self, kind: &str, record: &Object, out: &mut dyn Sink) {
        if kind == "session.usage_record" {
            let id = record.text("id");
            let call = record.object("data").object("usage");
            let usage = usage::with_cache_in_input(&id, tokens_in(&call));
            out.push(Event::SubagentUsage(usage, &call.text("model")));
        }
    }

    fn read_totals(&mut self, record_id: &str, by_model: &Object, out: &mut dyn Sink) {
        for (model, metrics) in by_model.members() {
            if self.counted.len() == MAX_MODELS && !self.counted.contains_key(&*model) {
                continue;
            }
            let total = tokens_in(&metrics.object().object("usage"));
            // A total that has shrunk was begun again.
            let before = self.counted.insert(model.to_string(), total);
            let before = before
                .filter(|before| before.input <= total.input)
                .unwrap_or_default();
            let gained = Tokens {
                input: total.input - before.input,
                output: total.output.saturating_sub(before.output),
                cache_read: total.cache_read.saturating_sub(before.cache_read),
                cache_write: total.cache_write.saturating_sub(before.cache_write),
            };
            set_model(&model, out);
            let id = format!("{record_id} {model}");
            out.push(Event::Usage(usage::running_total(&id, gained)));
        }
    }
}

fn tokens_in(counts: &Object) -> Tokens {
    Tokens {
        input: counts.count("inputTokens"),
        output: counts.count("outputTokens"),
        cache_read: counts.count("cacheReadTokens"),
        cache_write: counts.count("cacheWriteTokens"),
    }
}
