//! Small things that each OS does in its own way.

use std::fs::{DirBuilder, File};
use std::io;
use std::path::Path;
use std::process::Command;
use std::sync::LazyLock;

use pitlane_shared::Millis;
use serde::{Deserialize, Serialize};

/// On Windows, reusing an address would let another program take the port from under us.
pub const MAY_REUSE_ADDRESS: bool = cfg!(unix);

/// The boot that the machine is in.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Boot {
    /// Only Linux names its boots. Elsewhere a process's start is on the clock, and needs no boot
    /// to be unique.
    pub id: Option<String>,
    /// By the clock as it is now set, so setting the clock moves it.
    pub at: Option<Millis>,
}

impl Boot {
    pub fn current() -> Self {
        static ID: LazyLock<Option<String>> = LazyLock::new(|| {
            let id = std::fs::read_to_string("/proc/sys/kernel/random/boot_id").ok()?;
            Some(id.trim().to_owned())
        });
        let seconds = sysinfo::System::boot_time().ok();
        let seconds = seconds.and_then(|seconds| Millis::try_from(seconds).ok());
        Self {
            id: ID.clone(),
            at: seconds.map(|seconds| seconds * 1000),
        }
    }
}

pub fn host_name() -> Option<String> {
    sysinfo::System::host_name().ok()
}

/// The system, its version and its processor, for a bug report.
pub fn description() -> String {
    let system = sysinfo::System::long_os_version().unwrap_or_else(|_| std::env::consts::OS.into());
    format!("{system}, {}", std::env::consts::ARCH)
}

/// Creates a folder that only this user may enter, and those above it.
pub fn create_private_folder(path: &Path) -> io::Result<()> {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(path)
}

/// Replaces an existing file whole, by overwriting a spare and swapping the two. Both keep their
/// place on the disk, so the OS writes out only the last of many versions. A new file is written at
/// once.
pub fn replace_by_swapping(path: &Path, spare: &Path, bytes: &[u8]) -> io::Result<()> {
    #[cfg(unix)]
    if path.is_file() {
        use rustix::fs::{CWD, RenameFlags, renameat_with};
        use std::os::unix::fs::{FileExt, OpenOptionsExt};
        let file = File::options()
            .write(true)
            .create(true)
            .truncate(false)
            .mode(0o600)
            .open(spare)?;
        file.write_all_at(bytes, 0)?;
        file.set_len(bytes.len() as u64)?;
        return Ok(renameat_with(CWD, spare, CWD, path, RenameFlags::EXCHANGE)?);
    }
    let _ = (path, spare, bytes);
    Err(io::ErrorKind::Unsupported.into())
}

/// Whether `path` still leads to an open file.
pub fn is_file_at(file: &File, path: &Path) -> bool {
    match (file.metadata(), path.metadata()) {
        (Ok(open), Ok(named)) => inode(&open) == inode(&named),
        _ => false,
    }
}

/// Opens another process's terminal for writing. It does not become our own, and does not block us
/// if its output is stopped.
#[cfg(unix)]
pub(crate) fn open_terminal(tty: &Path) -> rustix::io::Result<std::os::fd::OwnedFd> {
    use rustix::fs::{Mode, OFlags};
    let flags = OFlags::WRONLY | OFlags::NOCTTY | OFlags::NONBLOCK | OFlags::CLOEXEC;
    rustix::fs::open(tty, flags, Mode::empty())
}

/// Zero on Windows, where a file that is open is not replaced.
pub(crate) fn inode(metadata: &std::fs::Metadata) -> u64 {
    #[cfg(unix)]
    return std::os::unix::fs::MetadataExt::ino(metadata);
    #[cfg(not(unix))]
    {
        let _ = metadata;
        0
    }
}

/// What inotify allows each user, as the kernel prints it.
pub struct WatchLimits {
    pub watches: String,
    pub instances: String,
}

/// `None` where there is no inotify.
pub fn watch_limits() -> Option<WatchLimits> {
    let limit = |name: &str| {
        let text = std::fs::read_to_string(Path::new("/proc/sys/fs/inotify").join(name)).ok()?;
        Some(text.trim().to_owned())
    };
    Some(WatchLimits {
        watches: limit("max_user_watches")?,
        instances: limit("max_user_instances")?,
    })
}

/// Ends when the process is told to stop. The handlers are in place on return, so an early signal
/// is not lost.
#[cfg(unix)]
pub fn stop_signal() -> io::Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}

#[cfg(windows)]
pub fn stop_signal() -> io::Result<impl Future<Output = ()>> {
    let mut interrupt = tokio::signal::windows::ctrl_c()?;
    Ok(async move {
        interrupt.recv().await;
    })
}

/// Whether a write failed because its reader has gone.
pub fn is_closed_pipe(error: &io::Error) -> bool {
    const PIPE_NOT_CONNECTED: i32 = 233;
    let is_disconnected = cfg!(windows) && error.raw_os_error() == Some(PIPE_NOT_CONNECTED);
    is_disconnected || error.kind() == io::ErrorKind::BrokenPipe
}

/// Adds the likely cause to a failure to connect, where the system's own words mislead.
pub fn explain_network_failure(failure: String) -> String {
    let words = failure.to_lowercase();
    let has_no_route = words.contains("no route to host") || words.contains("host unreachable");
    if cfg!(target_os = "macos") && has_no_route {
        return format!(
            "{failure}; if it is on your own network, allow pitlane under System Settings, \
             Privacy & Security, Local Network"
        );
    }
    failure
}

/// Runs another program in this one's place. It returns only if that fails.
pub fn become_program(command: &mut Command) -> io::Error {
    #[cfg(unix)]
    return std::os::unix::process::CommandExt::exec(command);
    // Whoever started this process is waiting for it, so it waits in turn.
    #[cfg(not(unix))]
    match command.status() {
        Ok(status) => std::process::exit(status.code().unwrap_or(1)),
        Err(error) => error,
    }
}

/// Makes the program that `command` starts keep running when the terminal is closed.
#[cfg(unix)]
#[expect(
    unsafe_code,
    reason = "a new session can only be started between fork and exec"
)]
pub fn detach(command: &mut Command) {
    use std::os::unix::process::CommandExt;

    let start_session = || {
        rustix::process::setsid()?;
        Ok(())
    };
    // SAFETY: `setsid` is one system call, with no allocation and no lock.
    unsafe { command.pre_exec(start_session) };
}

/// Makes the program that `command` starts keep running when the terminal is closed.
#[cfg(windows)]
pub fn detach(command: &mut Command) {
    use std::os::windows::process::CommandExt;

    use windows_sys::Win32::System::Threading::{CREATE_NEW_PROCESS_GROUP, CREATE_NO_WINDOW};

    command.creation_flags(CREATE_NEW_PROCESS_GROUP | CREATE_NO_WINDOW);
}
