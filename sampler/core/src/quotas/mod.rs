//! Each account's usage limits: how much is used, whether it will last, and when a limit lifts.

mod account;
mod gauge;

pub use account::{Account, AccountKey, LimitsReport};
