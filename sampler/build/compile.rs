//! Compiles the dashboard to WebAssembly, and gathers its files in one folder.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};

use crate::toolchain::{Toolchain, WASM};

/// A change in any of these, from the workspace's root, builds the dashboard again.
const SOURCES: [&str; 6] = [
    "web",
    "shared/src",
    "shared/Cargo.toml",
    "Cargo.toml",
    "Cargo.lock",
    ".cargo",
];
/// These are taken from `web/` as they are.
const COPIED_FILES: [&str; 5] = [
    "index.html",
    "style.css",
    "loader.js",
    "manifest.json",
    "icon.png",
];

/// Returns the folder with its files.
pub fn dashboard(root: &Path, out: &Path, is_release: bool) -> anyhow::Result<PathBuf> {
    for source in SOURCES {
        println!("cargo::rerun-if-changed={}", root.join(source).display());
    }
    // One folder for check, clippy and test alike, so that each does not build the dashboard again.
    let target = out
        .ancestors()
        .filter(|folder| folder.join("CACHEDIR.TAG").exists())
        .last()
        .unwrap_or(out)
        .join("dashboard-build");
    let (profile, folder) = if is_release {
        ("dashboard", "dashboard")
    } else {
        ("dev", "debug")
    };

    let warn = |line: &str| println!("cargo::warning={line}");
    let mut cargo = Toolchain::with_target(WASM, &target.join("rust"), warn)?.cargo()?;
    cargo
        .current_dir(root)
        .args(["build", "--locked", "--package", "pitlane-web"])
        .args(["--target", WASM, "--profile", profile])
        .arg("--target-dir")
        .arg(&target);
    let output = cargo.output().context("cannot run cargo")?;
    ensure!(
        output.status.success(),
        "the dashboard did not build:\n{}",
        String::from_utf8_lossy(&output.stderr)
    );

    let dashboard = out.join("dashboard");
    wasm_bindgen_cli_support::Bindgen::new()
        .input_path(target.join(WASM).join(folder).join("pitlane-web.wasm"))
        .web(true)?
        .typescript(false)
        .omit_default_module_path(false)
        .remove_name_section(true)
        .remove_producers_section(true)
        .generate(&dashboard)?;
    for name in COPIED_FILES {
        fs::copy(root.join("web").join(name), dashboard.join(name))
            .with_context(|| format!("cannot copy web/{name}"))?;
    }
    Ok(dashboard)
}
