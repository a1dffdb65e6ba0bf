//! The packages, which hold the built dashboard and so need no compiler.

mod check;
mod crates;
mod files;
mod installers;
mod npm;
mod platform;
mod session;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Context;

pub use self::check::check;
use self::files::{Entry, VERSION};
pub use self::platform::Platform;
use crate::commands::{output, target};
use crate::{tools, wine};

const COMPLETIONS: [(&str, &str); 4] = [
    ("bash", "pitlane.bash"),
    ("zsh", "_pitlane"),
    ("fish", "pitlane.fish"),
    ("powershell", "_pitlane.ps1"),
];

pub struct Built {
    pub program: PathBuf,
    dashboard: PathBuf,
}

/// With no target named, it builds for this machine, and on Linux for Windows too.
pub fn build(targets: &[String]) -> anyhow::Result<()> {
    let own = Platform::of_this_machine()?;
    let mut platforms = Vec::new();
    for target in targets {
        platforms.push(Platform::named(target)?);
    }
    if targets.is_empty() {
        platforms.push(own);
        if cfg!(target_os = "linux") {
            platforms.push(Platform::named(wine::TARGET)?);
        }
    }

    // Only a program that runs here can write its own manual.
    let native = build_program(own)?;
    let documents = documents(&native.program)?;
    files::renew(&files::dist())?;
    crates::pack(&native.dashboard)?;
    for platform in platforms {
        let program = Entry::program(
            platform.program_name(),
            fs::read(build_program(platform)?.program)?,
        );
        npm::pack_platform(platform, &program)?;
        let checksum = Entry::file(
            "SHA256SUMS",
            files::checksum_line(&program.bytes, &program.path),
        );
        let entries = [&[program, checksum], &documents[..]].concat();
        files::pack(&platform.archive(), &platform.folder_name(), &entries)?;
    }
    index()
}

/// Writes what names several platforms, for those whose archives are there.
pub fn index() -> anyhow::Result<()> {
    let platforms: Vec<Platform> = Platform::ALL
        .into_iter()
        .filter(|platform| platform.archive().exists())
        .collect();
    anyhow::ensure!(
        !platforms.is_empty(),
        "there is no archive: run `cargo xtask dist`"
    );
    npm::pack_wrapper(&platforms)?;
    installers::write(&platforms)?;
    for platform in platforms {
        let name = platform.archive_name();
        let line = files::checksum_line(&fs::read(platform.archive())?, &name);
        fs::write(files::dist().join(format!("{name}.sha256")), line)?;
    }
    println!(
        "The packages of {VERSION} are in {}.",
        files::dist().display()
    );
    Ok(())
}

pub fn build_program(platform: Platform) -> anyhow::Result<Built> {
    let mut cargo = tools::toolchain_for(platform.target)?.cargo()?;
    if platform.os == "linux" {
        tools::system(&[("musl-gcc", "musl-tools")])?;
        cargo.env(
            format!("CC_{}", platform.target.replace('-', "_")),
            "musl-gcc",
        );
    }
    if platform.target == wine::TARGET {
        tools::system(&[wine::COMPILER])?;
    }
    cargo.args(["build", "--locked", "--release", "--package", "pitlane"]);
    cargo.args(["--message-format", "json-render-diagnostics"]);
    cargo
        .args(["--target", platform.target, "--target-dir"])
        .arg(target());
    let messages = output(&mut cargo)?;
    let out_folder = |line| {
        let message: serde_json::Value = serde_json::from_str(line).ok()?;
        message["out_dir"].as_str().map(PathBuf::from)
    };
    let mut dashboards = messages
        .lines()
        .filter_map(out_folder)
        .map(|out| out.join("dashboard"));
    let folder = target().join(platform.target).join("release");
    Ok(Built {
        program: folder.join(platform.program_name()),
        dashboard: dashboards
            .find(|folder| folder.exists())
            .context("the build made no dashboard")?,
    })
}

fn documents(program: &Path) -> anyhow::Result<Vec<Entry>> {
    let mut entries = vec![
        Entry::file("pitlane.1", output(Command::new(program).arg("man"))?),
        Entry::copy_of("README.md")?,
        Entry::copy_of("LICENSE")?,
    ];
    for (shell, file) in COMPLETIONS {
        let script = output(Command::new(program).args(["completions", shell]))?;
        entries.push(Entry::file(&format!("completions/{file}"), script));
    }
    for path in output(Command::new("git").args(["ls-files", "docs"]))?.lines() {
        entries.push(Entry::copy_of(path)?);
    }
    Ok(entries)
}
