//! Keeps the past in a SQLite file, on a thread of its own at low priority. Whatever goes wrong
//! here, the live view goes on and shows the problem.

mod agent_log;
mod changes;
mod handle;
mod import;
mod journal;
mod pass;
mod policy;
pub mod prices;
mod query;
mod recorder;
mod report;
mod rows;
mod scan;
mod store;
mod timeline;
mod totals;
mod usage;
mod writer;

pub use self::handle::{HistoryHandle, clear, import, read};
pub use self::query::Query;
#[cfg(any(test, fuzzing))]
pub use self::recorder::Recorder;
