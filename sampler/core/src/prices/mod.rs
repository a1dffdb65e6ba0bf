//! What model calls cost. The live board and the history both go by this.

mod bill;
mod consumption;
mod list;

pub use bill::{Bill, UserPrices, weight};
pub use consumption::{Consumption, Price, Tier};
pub use list::Listing;
