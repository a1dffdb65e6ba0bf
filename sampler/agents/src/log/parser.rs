//! What an agent's log format has to supply.

use pitlane_core::event::Sink;

use super::json::Object;

pub trait Parser: Send {
    /// Tells `out` what one record says. Returns whether the record is of a known kind.
    fn parse(&mut self, record: &Object, out: &mut dyn Sink) -> bool;
}

/// The parser of an agent that writes no lines.
pub struct NoLines;

impl Parser for NoLines {
    fn parse(&mut self, _record: &Object, _out: &mut dyn Sink) -> bool {
        false
    }
}
