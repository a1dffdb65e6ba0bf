//! `history.jsonl`, the lines that were typed. It is the only sign of `/compact` while that runs.

use std::path::Path;

use pitlane_shared::Millis;

use crate::log::json::records;
use crate::log::read_end;

const END_BYTES: u64 = 16 << 10;
/// A command is noted just before it makes its session busy.
const LEAD_MS: Millis = 2000;

/// Whether `/compact` is what made a session busy at `busy_at`.
pub fn was_compact(home: &Path, session_id: &str, busy_at: Millis) -> bool {
    let end = read_end(&home.join("history.jsonl"), END_BYTES);
    records(&end).rev().any(|typed| {
        let typed_at = typed.get("timestamp").time();
        typed.text("sessionId") == session_id
            && typed.text("display").split_whitespace().next() == Some("/compact")
            && typed_at.is_some_and(|at| (at - busy_at).abs() < LEAD_MS)
    })
}
