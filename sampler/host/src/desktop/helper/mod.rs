//! Talks to X11 and to Windows from a short-lived copy of this program. That way it can take the
//! agent's own display or console, and can be killed if it hangs.

#[cfg(windows)]
#[path = "win32.rs"]
mod native;
#[cfg(target_os = "linux")]
#[path = "x11.rs"]
mod native;

use crate::outside::Call;

/// The hidden subcommand.
pub const COMMAND: &str = "desktop-helper";

pub fn call(arguments: &[&str]) -> Call {
    // On Linux this path works even after an upgrade has replaced the file.
    let program = if cfg!(target_os = "linux") {
        "/proc/self/exe".into()
    } else {
        std::env::current_exe().unwrap_or_default()
    };
    Call::new(
        &program.to_string_lossy(),
        [COMMAND].iter().chain(arguments),
    )
}

/// Returns what to print.
pub fn run(arguments: &[String]) -> anyhow::Result<String> {
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        #[cfg(any(windows, target_os = "linux"))]
        ["windows"] => Ok(serde_json::to_string(&native::list()?)?),
        #[cfg(any(windows, target_os = "linux"))]
        ["raise", id] => native::raise(id.parse()?).map(|()| String::new()),
        #[cfg(windows)]
        ["bell", pid] => native::ring(pid.parse()?).map(|()| String::new()),
        ref other => anyhow::bail!("{other:?} is not a request that this system knows"),
    }
}
