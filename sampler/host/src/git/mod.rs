//! Reads a project's repository, and leaves no trace in it. Everything here can block.

mod command;
mod repository;
mod work;

pub use self::repository::Repository;
pub use self::work::read_work;
