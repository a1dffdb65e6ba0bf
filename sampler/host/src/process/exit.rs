//! Waits for the exit of a process that is not our child.

#[cfg(unix)]
use std::os::fd::{AsRawFd, OwnedFd};
use std::time::Duration;

use pitlane_core::process::ProcessId;
#[cfg(unix)]
use tokio::io::{Interest, unix::AsyncFd};

use super::describe;

/// A process is polled where the OS does not report its exit, or when descriptors run short.
const POLL_INTERVAL: Duration = Duration::from_millis(500);

pub async fn wait(process: ProcessId) {
    #[cfg(unix)]
    if let Some(watch) = watch_for_exit(process)
        && watch.readable().await.is_ok()
    {
        return;
    }
    #[cfg(windows)]
    if let Some(exit) = wait_on_handle(process)
        && exit.await.is_ok()
    {
        return;
    }
    while is_alive(process).await {
        tokio::time::sleep(POLL_INTERVAL).await;
    }
}

async fn is_alive(process: ProcessId) -> bool {
    let check = tokio::task::spawn_blocking(move || describe::is_alive(process));
    check.await.unwrap_or(false)
}

#[cfg(unix)]
fn watch_for_exit(process: ProcessId) -> Option<AsyncFd<OwnedFd>> {
    let descriptor = open_exit_descriptor(process.pid)?;
    if !is_within_budget(&descriptor) {
        return None;
    }
    // This is checked after the descriptor is opened, because by then the PID may have passed to
    // another process.
    if !describe::is_alive(process) {
        return None;
    }
    register(descriptor)
}

/// Half of the descriptors are left for logs and clients. The OS hands out the lowest number that
/// is free, so a descriptor's number shows how many are in use.
#[cfg(unix)]
fn is_within_budget(descriptor: &OwnedFd) -> bool {
    let number = u64::from(descriptor.as_raw_fd().unsigned_abs());
    let limit = rustix::process::getrlimit(rustix::process::Resource::Nofile).current;
    limit.is_none_or(|limit| number < limit / 2)
}

#[cfg(unix)]
#[expect(
    unsafe_code,
    reason = "Tokio cannot check that a raw descriptor stays open"
)]
fn register(descriptor: OwnedFd) -> Option<AsyncFd<OwnedFd>> {
    // SAFETY: the descriptor is owned, so it stays open and unchanged while it is registered.
    let registered = unsafe { AsyncFd::register_with_interest(descriptor, Interest::READABLE) };
    registered.ok()
}

/// A descriptor that turns readable when the process exits.
#[cfg(target_os = "linux")]
fn open_exit_descriptor(pid: u32) -> Option<OwnedFd> {
    use rustix::process::{Pid, PidfdFlags, pidfd_open};
    let pid = Pid::from_raw(pid.try_into().ok()?)?;
    pidfd_open(pid, PidfdFlags::empty()).ok()
}

/// A descriptor that turns readable when the process exits.
#[cfg(all(unix, not(target_os = "linux")))]
#[expect(
    unsafe_code,
    reason = "kevent is unsafe because other filters borrow descriptors"
)]
fn open_exit_descriptor(pid: u32) -> Option<OwnedFd> {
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

/// Looking a PID up takes a snapshot of every process on Windows, so a thread waits on its handle.
#[cfg(windows)]
#[expect(unsafe_code, reason = "Win32 is a C interface")]
fn wait_on_handle(process: ProcessId) -> Option<tokio::sync::oneshot::Receiver<()>> {
    use std::os::windows::io::{AsRawHandle, HandleOrNull, OwnedHandle};

    use windows_sys::Win32::Foundation::WAIT_OBJECT_0;
    use windows_sys::Win32::System::Threading::{
        INFINITE, OpenProcess, PROCESS_SYNCHRONIZE, WaitForSingleObject,
    };

    // SAFETY: the call returns either null or a handle that nothing else owns.
    let handle =
        unsafe { HandleOrNull::from_raw_handle(OpenProcess(PROCESS_SYNCHRONIZE, 0, process.pid)) };
    let handle = OwnedHandle::try_from(handle).ok()?;
    let (exited, exit) = tokio::sync::oneshot::channel();
    let wait = move || {
        // By now the PID may be another process's.
        if !describe::is_alive(process) {
            return;
        }
        // SAFETY: the handle is open for as long as this closure lives.
        let outcome = unsafe { WaitForSingleObject(handle.as_raw_handle(), INFINITE) };
        if outcome == WAIT_OBJECT_0 {
            let _ = exited.send(());
        }
    };
    std::thread::Builder::new().spawn(wait).ok()?;
    Some(exit)
}
