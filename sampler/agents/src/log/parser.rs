//! What an agent's log format has to supply.

use pitlane_core::event::Sink;

use super::json::Object;

pub trait Parser: Send {
    /// Tells `out` what one record says. Returns whether the record is of a known kind.
    fn parse(&mut self, record: &Object, out: &mut dyn Sink) -> bool;

    /// What a new parser needs in order to count rightly from the turn that has just begun.
    fn memo(&self) -> serde_json::Value {
        serde_json::Value::Null
    }

    fn recall(&mut self, _memo: &serde_json::Value) {}
}

/// The parser of an agent that writes no lines.
pub struct NoLines;

impl Parser for NoLines {
    fn parse(&mut self, _record: &Object, _out: &mut dyn Sink) -> bool {
        false
    }
}
