//! Processes, as far as each OS tells.

mod describe;
pub mod exit;
mod footprint;
mod keys;
#[cfg(target_os = "linux")]
#[path = "linux/mod.rs"]
mod os;
#[cfg(not(target_os = "linux"))]
#[path = "portable.rs"]
mod os;
mod scanner;
mod table;
mod vitals;

pub use self::describe::{describe, is_alive};
pub use self::os::{entry, list, listening_ports, lock_holders};
pub use self::scanner::ProcessScanner;
pub use self::table::kill;
pub use self::vitals::VitalsSampler;
pub use keys::takes_single_keys;
