//! `cargo xtask windows`: the Windows build and its tests, under Wine.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::ensure;

use crate::commands::{output, path_with_sbin, run, sealed, target};
use crate::tools;

pub const TARGET: &str = "x86_64-pc-windows-gnu";
/// The program, and its Debian package.
pub const COMPILER: (&str, &str) = ("x86_64-w64-mingw32-gcc", "gcc-mingw-w64-x86-64-win32");

/// These run only on Windows itself.
const BEYOND_WINE: [&str; 2] = [
    // Its 1,900 posts take minutes there.
    "a_client_that_stops_reading_slows_no_one",
    // Wine 8 does not tell another process's CPU time.
    "a_busy_process_churns_before_it_has_any_file",
];

/// `short` leaves these out. They are slow under Wine, and have little code of their own for
/// Windows.
const BESIDE_SHORT: [&str; 15] = [
    "a_damaged_board_file",
    "inspect::",
    "metrics::",
    "posts_that_stall",
    "terminal_commands::",
    "cost::",
    "features::",
    "history_store::",
    "limits::",
    "push::",
    "quotas::",
    "structure::",
    "waits::",
    // The simulation.
    "each_open_request_is_on_the_board",
    "an_answer_however_late",
];

pub fn test(filter: &[String]) -> anyhow::Result<()> {
    ensure!(
        cfg!(target_os = "linux"),
        "this needs Linux; on Windows itself, run `cargo xtask test`"
    );
    tools::system(&[COMPILER, ("wine", "wine"), ("ip", "iproute2")])?;
    let toolchain = tools::toolchain_for(TARGET)?;
    let cargo = |verb: &str| {
        let mut cargo = toolchain.cargo()?;
        cargo.args([verb, "--locked", "--target", TARGET, "--target-dir"]);
        cargo.arg(target());
        cargo.args([
            "--workspace",
            "--exclude",
            "pitlane-web",
            "--exclude",
            "xtask",
        ]);
        anyhow::Ok(cargo)
    };
    run(&mut cargo("build")?)?;
    prepare_prefix()?;

    // Wine reads every socket and process that it can see, again and again, so it is shown only its
    // own.
    let mut wine = sealed(Path::new("env"), false)?;
    wine.args(environment())
        .args(["timeout", "--signal=KILL", "25m", "wine"]);
    let path = format!("PATH={}", path_with_sbin()?);
    let words = [wine.get_program()].into_iter().chain(wine.get_args());
    let runner = Vec::from_iter([OsStr::new("env"), path.as_ref()].into_iter().chain(words));
    let mut tests = cargo("test")?;
    tests.args(["--no-fail-fast", "--tests", "--config"]);
    tests.arg(format!("target.{TARGET}.runner = {runner:?}"));
    let (filter, slow): (&[String], &[&str]) = if filter == ["short"] {
        (&[], &BESIDE_SHORT)
    } else {
        (filter, &[])
    };
    tests.arg("--").args(filter);
    for test in BEYOND_WINE.iter().chain(slow) {
        tests.args(["--skip", test]);
    }
    run(&mut tests)
}

fn prefix() -> PathBuf {
    tools::folder("wine")
}

/// The arguments of `env` that leave a program nothing of the user's.
fn environment() -> Vec<String> {
    let prefix = prefix();
    let fixed = [
        "-i",
        "PATH=/usr/bin:/bin",
        "LANG=C.UTF-8",
        "WINEDEBUG=-all",
        // Without this, Wine offers to download .NET and a browser.
        "WINEDLLOVERRIDES=mscoree,mshtml=",
    ];
    let folders = ["HOME", "WINEPREFIX"].map(|name| format!("{name}={}", prefix.display()));
    fixed.map(String::from).into_iter().chain(folders).collect()
}

fn in_prefix(program: &str) -> Command {
    let mut command = Command::new("env");
    command.args(environment()).arg(program);
    command
}

fn prepare_prefix() -> anyhow::Result<()> {
    let random_numbers = prefix().join("drive_c/windows/system32/bcryptprimitives.dll");
    if !prefix().join("ready").exists() {
        std::fs::create_dir_all(prefix())?;
        // For any later version, `sysinfo` asks for a command line in a way that Wine 8 lacks.
        run(in_prefix("wine").args(["winecfg", "-v", "win8"]))?;
        // Windows are then kept and stacked, and drawn nowhere.
        let no_screen = [
            "reg",
            "add",
            r"HKCU\Software\Wine\Drivers",
            "/v",
            "Graphics",
            "/d",
            "null",
            "/f",
        ];
        output(in_prefix("wine").args(no_screen))?;
        run(in_prefix("wineserver").arg("--kill"))?;
    }
    // Wine 8 lacks this library, of which Rust's own needs one function.
    if !random_numbers.exists() {
        let exports = prefix().join("exports.def");
        std::fs::write(
            &exports,
            "EXPORTS\nProcessPrng = advapi32.SystemFunction036\n",
        )?;
        let (compiler, _) = COMPILER;
        run(Command::new(compiler)
            .args(["-shared", "-o"])
            .args([random_numbers, exports]))?;
    }
    Ok(std::fs::write(prefix().join("ready"), "")?)
}
