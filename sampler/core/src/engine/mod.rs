//! The rules. Observations and the time go in; changes, effects and the next deadline come out.
//! There is no clock and no I/O here, so an hour of silence is an instant test.

mod accounts;
mod board;
mod car;
mod cars;
mod clients;
mod detail;
mod editors;
mod effect;
mod endings;
mod errands;
mod intake;
mod judge;
mod knowledge;
mod ledger;
mod marks;
mod news;
mod notices;
mod orders;
mod places;
mod posted;
mod probing;
mod recap;
mod remote;
mod resume;
mod saved;
mod signals;
mod spent;
mod turns;
mod view;

pub use board::Engine;
pub use clients::Counts;
pub use effect::{Awaited, Effect, Record, Step};
pub use saved::SavedBoard;

#[cfg(test)]
mod tests;
