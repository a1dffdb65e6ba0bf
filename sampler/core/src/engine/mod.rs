//! The rules. Observations and the time go in; changes, effects and the next deadline come out.
//! There is no clock and no I/O here, so an hour of silence is an instant test.

mod board;
mod car;
mod cars;
mod effect;
mod endings;
mod judge;
mod knowledge;
mod ledger;
mod news;
mod notices;
mod places;
mod posted;
mod probing;
mod remote;
mod resume;
mod saved;
mod signals;
mod turns;
mod view;

pub use board::{Counts, Engine};
pub use effect::{Effect, Step};
pub use saved::SavedBoard;

#[cfg(test)]
mod tests;
