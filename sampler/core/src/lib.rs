//! Pitlane's rules: who owns which log, what each session is doing, what it is blocked on, and
//! what is worth an alert.
//!
//! Nothing here reads a clock or a file, starts a thread or names an agent. The time is passed in,
//! the machine is behind [`host::Host`], and each agent is behind [`source::Source`].

pub mod agent;
pub mod alerts;
pub mod answering;
pub mod checkout;
mod command_line;
pub mod engine;
pub mod event;
pub mod excerpt;
pub mod host;
pub mod jobs;
pub mod model_table;
pub mod models;
pub mod observation;
pub mod post;
pub mod prices;
pub mod privacy;
pub mod probe;
pub mod process;
pub mod question;
pub mod quotas;
pub mod reading;
mod requests;
pub mod rules;
pub mod session;
pub mod source;
pub mod spending;
pub mod text;
pub mod time;
pub mod todos;
pub mod tracker;
pub mod window;
