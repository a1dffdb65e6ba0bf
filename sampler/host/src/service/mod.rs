//! systemd, launchd and Task Scheduler.

mod definitions;
mod launchd;
mod manager;

pub use self::definitions::Definition;
pub use self::manager::{Folders, ServiceManager};
