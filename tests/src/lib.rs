//! What the tests and benchmarks of the built program share. Each test has a scratch home, a cleared
//! environment and its own port, and its sampler sees only processes that the test started.

#![expect(clippy::unwrap_used, reason = "in a test rig, a panic is the report")]

#[cfg(unix)]
pub mod broker;
#[cfg(unix)]
pub mod browser;
pub mod busy_board;
pub mod claude;
pub mod codex;
pub mod device;
pub mod lab;
pub mod phone;
#[cfg(unix)]
pub mod plugin;
pub mod process;
pub mod sampler;
pub mod socket;
#[cfg(unix)]
pub mod tmux;

use std::fmt::Debug;
use std::time::{Duration, Instant, SystemTime};

/// Generous, because it is only ever reached by a failing test.
pub const PATIENCE: Duration = Duration::from_secs(30);

/// macOS and Windows may hide another process's environment, and count no bytes in the kernel.
pub const READS_PROC: bool = cfg!(all(target_os = "linux", not(feature = "portable")));

/// Waits until `check` gives `Ok`. Otherwise it panics with what was last seen.
#[track_caller]
pub fn wait_until<T, Seen: Debug>(what: &str, mut check: impl FnMut() -> Result<T, Seen>) -> T {
    let deadline = Instant::now() + PATIENCE;
    loop {
        match check() {
            Ok(found) => return found,
            Err(seen) if Instant::now() > deadline => {
                panic!("gave up waiting for {what}; last seen: {seen:#?}")
            }
            Err(_) => std::thread::sleep(Duration::from_millis(15)),
        }
    }
}

#[track_caller]
pub fn wait_for(what: &str, mut is_so: impl FnMut() -> bool) {
    wait_until(what, || if is_so() { Ok(()) } else { Err("it is not so") });
}

/// Waits until `look` gives `expected`.
#[track_caller]
pub fn wait_to_see<T: PartialEq<E> + Debug, E: Debug>(expected: E, mut look: impl FnMut() -> T) {
    wait_until(&format!("{expected:?}"), || {
        Some(look())
            .filter(|seen| *seen != expected)
            .map_or(Ok(()), Err)
    });
}

pub fn now_ms() -> i64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap().as_millis() as i64
}

pub fn timestamp(ms: i64) -> String {
    humantime::format_rfc3339_millis(SystemTime::UNIX_EPOCH + Duration::from_millis(ms as u64))
        .to_string()
}
