//! Keeps the past in a SQLite file, on a thread of its own at low priority. Whatever goes wrong
//! here, the live view goes on and shows the problem.

mod agent_log;
mod answers;
mod changes;
mod clock;
mod import;
mod journal;
mod pass;
mod policy;
pub mod prices;
mod query;
mod recorder;
mod report;
mod rows;
mod runner;
mod scan;
mod store;
mod timeline;
mod totals;
mod usage;
mod writer;

pub use self::changes::{PendingChanges, StateChange};
pub use self::clock::zoned;
pub use self::policy::Policy;
pub use self::query::Query;
pub use self::recorder::Recorder;
pub use self::report::read as report;
pub use self::runner::{Inbox, Job, Tuning};
pub use self::store::clear;
pub use self::writer::{HistoryWriter, Status};
