//! The settings in force. Flags override the environment, which overrides `config.yaml`.

mod file;
mod keys;
mod parse;
mod print;
#[cfg(test)]
mod tests;
mod types;
mod value;
mod yaml;

pub use self::file::{LiveSettings, Overrides, SettingsFile};
pub use self::types::{Nats, Push, Server, Settings};
