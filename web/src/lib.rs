//! The half of the dashboard that needs no browser, and so is tested natively: what goes where, what
//! is said, and how things move. `browser/` only feeds it and paints it.

pub mod chart;
pub mod cues;
pub mod details;
pub mod headline;
pub mod hold;
pub mod lineup;
pub mod past;
pub mod qr;
pub mod sim;
pub mod strip;
pub mod tables;
pub mod track;

pub use pitlane_shared::view::{answer, caption, filter, waiting};
