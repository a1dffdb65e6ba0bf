//! Processes, as far as each OS tells.

mod describe;
pub mod exit;
mod footprint;
mod keys;
#[cfg(all(target_os = "linux", not(feature = "portable")))]
#[path = "linux/mod.rs"]
mod os;
#[cfg(any(not(target_os = "linux"), feature = "portable"))]
#[path = "portable/mod.rs"]
mod os;
mod scanner;
mod table;
mod vitals;

pub use self::describe::{describe, is_alive};
pub use self::keys::takes_single_keys;
pub use self::os::{
    COUNTS_STARTS_IN_TICKS, entry, list, listening_ports, lock_holders, open_files,
};
pub use self::scanner::ProcessScanner;
pub use self::table::kill;
pub use self::vitals::VitalsSampler;

/// On Windows each look at one process takes a snapshot of them all.
pub const ARE_SLOW_TO_LOOK_UP: bool = cfg!(windows);
