//! Keeps the past in a SQLite file, on a thread of its own at low priority. Whatever goes wrong
//! here, the live view goes on and shows the problem.

mod agent_log;
mod answers;
mod backlog;
mod beside_logs;
mod changes;
mod clearing;
mod clock;
mod findings;
pub mod health;
mod import;
mod journal;
mod key;
mod live_logs;
mod names;
mod pass;
mod policy;
mod query;
mod recorder;
mod report;
mod retention;
mod rows;
mod runner;
mod scan;
mod schedule;
mod store;
mod timeline;
mod today;
mod totals;
mod unread;
mod usage;
mod writer;

pub use self::changes::{PendingChanges, StateChange};
pub use self::clearing::clear;
pub use self::clock::zoned;
pub use self::policy::Policy;
pub use self::query::Query;
pub use self::recorder::Recorder;
pub use self::report::read as report;
pub use self::retention::DEFAULT_RETENTION;
pub use self::runner::{Inbox, Job, Machine};
pub use self::store::damage::is_damage;
pub use self::writer::HistoryWriter;
