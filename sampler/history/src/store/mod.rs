//! The history file.

pub mod damage;
mod database;
pub mod erase;
mod logged;
pub mod packed;

pub use self::database::{Fact, Store, lock, open_for_reading};
pub use self::logged::Owner;
