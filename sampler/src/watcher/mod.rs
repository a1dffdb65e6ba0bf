//! The threads that look at files and processes for the tracker and the engine.

mod batches;
mod handle;
mod health;
mod input;
mod probes;
mod thread;

pub use self::handle::{Watcher, system};
pub use self::health::stuck_folder_problems;
pub use self::input::{HookPost, Posted};
pub use self::probes::Probes;
pub use self::thread::Start;
