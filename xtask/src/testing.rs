//! The chores that run tests on this system, and those that run the rig.

use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, ensure};

use crate::commands::{cargo, output, run, sealed, target};
use crate::{dist, tools};

/// On Linux, each process of a test run has 512 MiB, and each test program 20 minutes.
const CAPPED: &str = r#"target.'cfg(target_os = "linux")'.runner = "prlimit --data=536870912: timeout --foreground 20m""#;

pub fn test(filter: &[String]) -> anyhow::Result<()> {
    match std::env::consts::OS {
        "linux" => {}
        "windows" => eprintln!("Not run here: the tests that need Unix, and those of the page."),
        _ => eprintln!(
            "Not run here: the tests of X11, sway, D-Bus, systemd, NATS and Firefox, \
             which need Linux."
        ),
    }
    if cfg!(unix) {
        tools::for_tests()?;
    }
    // Windows does not let this program be replaced while it runs.
    let others: &[&str] = if cfg!(windows) {
        &["--exclude", "xtask"]
    } else {
        &[]
    };
    run(cargo(&["build", "--locked", "--workspace"]).args(others))?;
    run(capped_tests(others).args(["--tests", "--"]).args(filter))
}

fn capped_tests(options: &[&str]) -> Command {
    let mut command = cargo(&["test", "--locked", "--workspace", "--no-fail-fast"]);
    command.args(["--config", CAPPED]).args(options);
    command
}

/// `portable short` leaves these out. The code for processes and file events has no part in them
/// that other tests do not try.
const BESIDE_SHORT: [&str; 23] = [
    "broker_sign_in::",
    "cost::",
    "history_store::",
    "inspect::",
    "limits::commands",
    "limits::outlets",
    "machines::",
    "metrics::",
    "pairing::",
    "push::",
    "quotas::",
    "server::",
    "status_bars::",
    "structure::",
    "terminal_board::",
    "terminal_commands::",
    "short_allowance",
    "::short_turn",
    "short_bill",
    "short_orders_for_",
    "gemini::short",
    "short_run_of_claude_from_its_trust_dialog",
    "short_turn_of_claude_s_from_a_phone",
];

/// Runs the code for processes and file events that macOS uses.
pub fn portable(filter: &[String]) -> anyhow::Result<()> {
    const FEATURES: [&str; 2] = ["--features", "pitlane/portable,pitlane-tests/portable"];
    ensure!(cfg!(target_os = "linux"), "this needs Linux");
    tools::for_tests()?;
    run(cargo(&["build", "--locked", "--workspace"]).args(FEATURES))?;
    let mut suite = capped_tests(&FEATURES);
    suite.args(["--test", "suite", "--"]);
    let slow: &[&str] = match filter {
        [] => &[],
        [word] if word == "short" => &BESIDE_SHORT,
        _ => return run(suite.args(filter)),
    };
    let skips = Vec::from_iter(slow.iter().map(|name| format!("--skip={name}")));
    run(suite.args(&skips))?;
    live(&FEATURES, &[&["short".into()], &skips[..]].concat())
}

pub fn desktops(filter: &[String]) -> anyhow::Result<()> {
    ensure!(cfg!(target_os = "linux"), "this needs Linux");
    tools::for_desktops()?;
    run(&mut cargo(&["build", "--locked", "--workspace"]))?;
    let mut suite = cargo(&["test", "--locked", "--workspace", "--test", "suite"]);
    run(suite
        .args(["--", "--ignored", "--test-threads=1"])
        .args(filter))
}

pub fn live(options: &[&str], filter: &[String]) -> anyhow::Result<()> {
    ensure!(
        cfg!(target_os = "linux"),
        "the live tests need Linux, to cut the agents off from the network"
    );
    tools::for_live_tests()?;
    run(cargo(&["build", "--locked", "--workspace"]).args(options))?;
    let program = build_live_tests(options)?;
    // One at a time: the agents are heavy, and the tests measure time.
    run(sealed(&program, false)?
        .args(["--test-threads=1", "--nocapture"])
        .args(filter))
}

fn build_live_tests(options: &[&str]) -> anyhow::Result<PathBuf> {
    let mut build = cargo(&["test", "--locked", "--workspace", "--test", "live"]);
    build.args(["--no-run", "--message-format", "json-render-diagnostics"]);
    let messages = output(build.args(options))?;
    let live_program = |line| {
        let message: serde_json::Value = serde_json::from_str(line).ok()?;
        let program = message["executable"].as_str()?;
        (message["target"]["name"] == "live").then(|| PathBuf::from(program))
    };
    messages
        .lines()
        .find_map(live_program)
        .context("Cargo named no test program")
}

/// `bench`, `soak` and `pictures`, which are commands of the program `rig`.
pub fn rig(chore: &str, arguments: &[String]) -> anyhow::Result<()> {
    ensure!(cfg!(target_os = "linux"), "this needs Linux");
    tools::for_tests()?;
    if chore == "bench" {
        tools::abtop()?;
        tools::for_live_tests()?;
    }
    // What users install is what is measured.
    let built = dist::build_program(dist::Platform::of_this_machine()?)?;
    run(&mut cargo(&[
        "build",
        "--locked",
        "--release",
        "--package",
        "pitlane-tests",
    ]))?;
    run(sealed(&target().join("release/rig"), chore == "soak")?
        .env("PITLANE_UNDER_TEST", built.program)
        .arg(chore)
        .args(arguments))
}
