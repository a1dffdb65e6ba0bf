//! What a report is asked to cover.

use jiff::tz::TimeZone;
use pitlane_shared::Millis;

#[derive(Clone)]
pub struct Query {
    pub from: Millis,
    /// The first moment that is left out.
    pub to: Millis,
    /// The time zone in which days are counted.
    pub zone: TimeZone,
    /// Whether to give each session's spans, context sizes and tool calls.
    pub with_timeline: bool,
    /// Only the sessions that match it are covered.
    pub search: String,
}
