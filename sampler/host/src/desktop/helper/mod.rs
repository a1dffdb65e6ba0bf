//! Talks to X11 and to Windows from a short-lived copy of this program. That way it can take the
//! agent's own display or console, and can be killed if it hangs.

#[cfg(windows)]
#[path = "win32.rs"]
mod native;
#[cfg(target_os = "linux")]
#[path = "x11.rs"]
mod native;

use crate::program::Call;

/// The hidden subcommand that runs the helper.
pub const COMMAND: &str = "desktop-helper";
const MAX_LIFE: std::time::Duration = std::time::Duration::from_secs(5);

/// A call that starts the helper with `arguments` as its request.
pub fn call(arguments: &[&str]) -> Call {
    // On Linux this path works even after an upgrade has replaced the file.
    let program = if cfg!(target_os = "linux") {
        "/proc/self/exe".into()
    } else {
        std::env::current_exe().unwrap_or_default()
    };
    let arguments = [COMMAND].iter().chain(arguments);
    Call::new(&program.to_string_lossy(), arguments)
}

/// Carries out a request inside the helper, and returns what to print.
pub fn run(arguments: &[String]) -> anyhow::Result<String> {
    // The sampler kills a helper that hangs, unless it has been stopped itself.
    std::thread::spawn(|| {
        std::thread::sleep(MAX_LIFE);
        std::process::exit(1);
    });
    let request: Vec<&str> = arguments.iter().map(String::as_str).collect();
    match request[..] {
        #[cfg(any(windows, target_os = "linux"))]
        ["windows"] | ["windows", _] => {
            let pid = request.get(1).map(|pid| pid.parse()).transpose()?;
            let listing = native::list(pid)?;
            Ok(serde_json::to_string(&listing)?)
        }
        #[cfg(any(windows, target_os = "linux"))]
        ["raise", id] => {
            native::raise(id.parse()?)?;
            Ok(String::new())
        }
        #[cfg(any(windows, target_os = "linux"))]
        ["forward", id] => Ok(native::bring_forward(id.parse()?)?.to_string()),
        #[cfg(windows)]
        ["bell", pid] => {
            native::ring(pid.parse()?)?;
            Ok(String::new())
        }
        _ => anyhow::bail!("{request:?} is not a request that this system knows"),
    }
}
