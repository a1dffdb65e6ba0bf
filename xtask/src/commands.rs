//! Where the workspace is, and how the chores run other programs.

use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};

use anyhow::{Context, ensure};

pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .parent()
        .unwrap_or(Path::new("."))
}

pub fn target() -> PathBuf {
    root().join(std::env::var_os("CARGO_TARGET_DIR").unwrap_or_else(|| "target".into()))
}

pub fn cargo(arguments: &[&str]) -> Command {
    let mut command = Command::new(std::env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    // What `cargo run` sets for this program would make build scripts look changed.
    for (name, _) in std::env::vars() {
        if name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_") {
            command.env_remove(name);
        }
    }
    command.args(arguments);
    command
}

pub fn run(command: &mut Command) -> anyhow::Result<()> {
    let status = command.status().with_context(|| cannot_run(command))?;
    ensure_success(command, status)
}

pub fn output(command: &mut Command) -> anyhow::Result<String> {
    let output = command
        .stderr(Stdio::inherit())
        .output()
        .with_context(|| cannot_run(command))?;
    ensure_success(command, output.status)?;
    Ok(String::from_utf8(output.stdout)?)
}

fn cannot_run(command: &Command) -> String {
    format!("cannot run {}", command.get_program().display())
}

fn ensure_success(command: &Command, status: ExitStatus) -> anyhow::Result<()> {
    ensure!(
        status.success(),
        "{} {:?} failed",
        command.get_program().display(),
        command.get_args().collect::<Vec<_>>()
    );
    Ok(())
}

pub fn is_root() -> anyhow::Result<bool> {
    Ok(output(Command::new("id").arg("-u"))?.trim() == "0")
}

/// `PATH`, with the folders that have `ip` and are on root's alone.
pub fn path_with_sbin() -> anyhow::Result<String> {
    Ok(format!("{}:/usr/sbin:/sbin", std::env::var("PATH")?))
}

/// A command with only loopback, only its own processes and no variables. All that it starts ends
/// with it. With `has_own_limits` it is in a user namespace even as root, where it can lower limits
/// for itself alone.
pub fn sealed(program: &Path, has_own_limits: bool) -> anyhow::Result<Command> {
    let mut command = Command::new("unshare");
    if has_own_limits || !is_root()? {
        command.arg("--map-root-user");
    }
    command
        .env_clear()
        .env("PATH", path_with_sbin()?)
        .envs(std::env::var_os("CHROME").map(|path| ("CHROME", path)));
    // The shell stays as the first process, which reaps orphans.
    let script = "ip link set lo up && \"$@\"; exit";
    command
        .args(["--net", "--pid", "--fork", "--kill-child", "--mount-proc"])
        .args(["sh", "-c", script, "sealed"])
        .arg(program);
    Ok(command)
}
