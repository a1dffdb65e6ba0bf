//! `cargo xtask check-dist`: installs Pitlane in each way, away from the checkout.

use std::env::consts::EXE_SUFFIX;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, ensure};

use super::files::{self, VERSION};
use super::platform::Platform;
use super::session::{as_new_user, see_a_session};
use super::{crates, npm};
use crate::commands::{cargo, output, root, run, target};
use crate::toolchain::NO_INSTALL;

/// It installs into a home, and returns the program.
type Way = fn(&Path) -> anyhow::Result<PathBuf>;

const WAYS: &[(&str, Way)] = &[
    ("archive", from_archive),
    ("npm", from_npm),
    #[cfg(unix)]
    ("script", from_script),
    ("git", from_git),
    ("crates", from_crates),
];

pub fn check(wanted: &[String]) -> anyhow::Result<()> {
    let names = Vec::from_iter(WAYS.iter().map(|&(name, _)| name));
    for name in wanted {
        ensure!(
            names.contains(&name.as_str()),
            "the ways are {}",
            names.join(", ")
        );
    }
    for (name, install) in WAYS {
        if wanted.is_empty() || wanted.iter().any(|other| other == name) {
            let home = tempfile::Builder::new().prefix("new user").tempdir()?;
            let program = install(home.path()).context(*name)?;
            see_a_session(&program, home.path()).context(*name)?;
            println!("{name}: it serves the dashboard and sees a session.");
        }
    }
    Ok(())
}

fn from_archive(home: &Path) -> anyhow::Result<PathBuf> {
    let platform = Platform::of_this_machine()?;
    files::unpack(&platform.archive(), home)?;
    Ok(home
        .join(platform.folder_name())
        .join(platform.program_name()))
}

/// Returns the copy that hooks call, once npm has removed its own.
fn from_npm(home: &Path) -> anyhow::Result<PathBuf> {
    let platform = Platform::of_this_machine()?;
    let (npm, launcher) = if cfg!(windows) {
        ("npm.cmd", "pitlane.cmd")
    } else {
        ("npm", "bin/pitlane")
    };
    let prefix = home.join("npm");
    let mut install = as_new_user(npm, home)?;
    install
        .args(["install", "--global", "--offline", "--no-audit", "--prefix"])
        .arg(&prefix);
    run(install.args([npm::wrapper_file(), npm::platform_file(platform)]))?;
    see_a_session(&prefix.join(launcher), home)?;

    // This agent's hooks are written without asking it for its version, so no agent of the user's
    // is run.
    fs::create_dir_all(home.join(".pi/agent"))?;
    output(as_new_user(prefix.join(launcher), home)?.args(["hooks", "install", "pi"]))?;
    let extension = fs::read_to_string(home.join(".pi/agent/extensions/pitlane.js"))?;
    ensure!(
        !extension.contains("node_modules"),
        "hooks call into npm's folders"
    );
    fs::remove_dir_all(prefix)?;
    let state = if cfg!(windows) {
        "pitlane"
    } else {
        ".local/state/pitlane"
    };
    Ok(home.join(state).join("bin").join(platform.program_name()))
}

#[cfg(unix)]
fn from_script(home: &Path) -> anyhow::Result<PathBuf> {
    let install_from = |folder: &Path| {
        let url = format!("file://{}", folder.display()).replace(' ', "%20");
        let mut script = as_new_user("sh", home)?;
        script.arg(files::dist().join("install.sh"));
        anyhow::Ok(script.env("PITLANE_DOWNLOAD_URL", url).output()?)
    };
    let program = home.join(".local/bin/pitlane");
    let platform = Platform::of_this_machine()?;
    let tampered = [fs::read(platform.archive())?, vec![0]].concat();
    fs::write(home.join(platform.archive_name()), tampered)?;
    let complaint = String::from_utf8(install_from(home)?.stderr)?;
    ensure!(
        complaint.contains("checksum") && !program.exists(),
        "it took a changed archive: {complaint}"
    );

    let installed = install_from(&files::dist())?;
    ensure!(installed.status.success(), "{installed:?}");
    Ok(program)
}

/// This installs the last commit.
fn from_git(home: &Path) -> anyhow::Result<PathBuf> {
    let url = format!(
        "file:///{}",
        root().display().to_string().trim_start_matches('/')
    );
    cargo_install(
        &mut cargo(&["install", "--locked", "--git", &url, "pitlane"]),
        home,
    )
}

fn from_crates(home: &Path) -> anyhow::Result<PathBuf> {
    for name in crates::file_names() {
        files::unpack(&files::dist().join(name), home)?;
    }
    let mut install = cargo(&["install", "--path", &format!("pitlane-{VERSION}")]);
    for library in crates::LIBRARIES {
        let patch = format!("patch.crates-io.{library}.path='{library}-{VERSION}'");
        install.args(["--config", &patch]);
    }
    cargo_install(install.env(NO_INSTALL, "1"), home)
}

fn cargo_install(install: &mut Command, home: &Path) -> anyhow::Result<PathBuf> {
    install.args(["--debug", "--root", "installed", "--target-dir"]);
    run(install.arg(target().join("check-dist")).current_dir(home))?;
    Ok(home.join(format!("installed/bin/pitlane{EXE_SUFFIX}")))
}
