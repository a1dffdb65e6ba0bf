//! What a view of the board lists and says. The page and the terminal both draw from this.

pub mod answer;
pub mod caption;
pub mod filter;
pub mod naming;
pub mod order;
pub mod waiting;
