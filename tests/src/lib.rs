//! What the tests and benchmarks of the built program share. Each test has a scratch home, a
//! cleared environment and its own port, and its sampler sees only processes that the test started.

#![expect(clippy::unwrap_used, reason = "in a test rig, a panic is the report")]

#[cfg(unix)]
pub mod broker;
#[cfg(unix)]
pub mod browser;
pub mod busy_board;
pub mod claude;
pub mod codex;
#[cfg(target_os = "linux")]
pub mod desktop;
pub mod device;
pub mod lab;
pub mod phone;
#[cfg(unix)]
pub mod plugin;
pub mod process;
pub mod sampler;
#[cfg(target_os = "linux")]
pub mod seat;
pub mod socket;
#[cfg(unix)]
pub mod tmux;

use std::fmt::Debug;
use std::time::{Duration, Instant, SystemTime};

use serde_json::Value;

pub const HOUR_MS: i64 = 3_600_000;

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

/// Waits until `look` gives a value that `is_right`, and returns that value.
#[track_caller]
pub fn wait_for_value<T: Debug>(
    what: &str,
    mut look: impl FnMut() -> T,
    is_right: impl Fn(&T) -> bool,
) -> T {
    wait_until(what, || {
        let seen = look();
        if is_right(&seen) { Ok(seen) } else { Err(seen) }
    })
}

/// Waits until `look` gives `expected`.
#[track_caller]
pub fn wait_to_see<T: PartialEq<E> + Debug, E: Debug>(expected: E, look: impl FnMut() -> T) {
    wait_for_value(&format!("{expected:?}"), look, |seen| *seen == expected);
}

/// It ignores any proxy that the user has set.
pub fn http_client() -> ureq::Agent {
    ureq::Agent::config_builder()
        .proxy(None)
        .build()
        .new_agent()
}

/// Both are JSON objects. Where both have a field, that of `more` stands.
pub fn with_fields(mut object: Value, more: Value) -> Value {
    let fields = more.as_object().unwrap().clone();
    object.as_object_mut().unwrap().extend(fields);
    object
}

pub fn now_ms() -> i64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap().as_millis() as i64
}

/// As agents date the lines of their logs.
pub fn timestamp(ms: i64) -> String {
    humantime::format_rfc3339_millis(SystemTime::UNIX_EPOCH + Duration::from_millis(ms as u64))
        .to_string()
}
