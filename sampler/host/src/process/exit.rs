//! Waits for the death of a process that is not our child.

use std::time::Duration;

use super::ProcessId;

/// Where the OS gives no signal, or descriptors run short.
const POLL_INTERVAL: Duration = Duration::from_millis(500);

pub async fn wait(process: ProcessId) {
    // Checked after the watch is set: by then the PID may have passed to another process.
    #[cfg(unix)]
    if let Some(watch) = watch(process.pid)
        .filter(|watch| is_spare(watch) && process.is_alive())
        .and_then(register)
        && watch.readable().await.is_ok()
    {
        return;
    }
    while tokio::task::spawn_blocking(move || process.is_alive())
        .await
        .unwrap_or(false)
    {
        tokio::time::sleep(POLL_INTERVAL).await;
    }
}

/// Half of the descriptors are left for logs and clients. The OS hands out the lowest that is free.
#[cfg(unix)]
fn is_spare(watch: &std::os::fd::OwnedFd) -> bool {
    let limit = rustix::process::getrlimit(rustix::process::Resource::Nofile).current;
    limit.is_none_or(|limit| {
        u64::from(std::os::fd::AsRawFd::as_raw_fd(watch).unsigned_abs()) < limit / 2
    })
}

#[cfg(unix)]
#[expect(
    unsafe_code,
    reason = "Tokio cannot check that a raw descriptor stays open"
)]
fn register(watch: std::os::fd::OwnedFd) -> Option<tokio::io::unix::AsyncFd<std::os::fd::OwnedFd>> {
    // SAFETY: the descriptor is owned, so it stays open and unchanged for as long as the registration.
    unsafe {
        tokio::io::unix::AsyncFd::register_with_interest(watch, tokio::io::Interest::READABLE)
    }
    .ok()
}

/// A descriptor that turns readable when the process exits.
#[cfg(target_os = "linux")]
fn watch(pid: u32) -> Option<std::os::fd::OwnedFd> {
    use rustix::process::{Pid, PidfdFlags, pidfd_open};
    pidfd_open(Pid::from_raw(pid.try_into().ok()?)?, PidfdFlags::empty()).ok()
}

/// A descriptor that turns readable when the process exits.
#[cfg(all(unix, not(target_os = "linux")))]
#[expect(
    unsafe_code,
    reason = "kevent is unsafe because other filters borrow descriptors"
)]
fn watch(pid: u32) -> Option<std::os::fd::OwnedFd> {
    use rustix::event::kqueue::{Event, EventFilter, EventFlags, ProcessEvents, kevent, kqueue};
    let pid = rustix::process::Pid::from_raw(pid.try_into().ok()?)?;
    let exit = Event::new(
        EventFilter::Proc {
            pid,
            flags: ProcessEvents::EXIT,
        },
        EventFlags::ADD,
        std::ptr::null_mut(),
    );
    let queue = kqueue().ok()?;
    let mut no_events: [Event; 0] = [];
    // SAFETY: a process filter names no descriptor that could be closed under the queue.
    unsafe { kevent(&queue, &[exit], &mut no_events, Some(Duration::ZERO)) }.ok()?;
    Some(queue)
}
