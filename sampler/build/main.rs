//! Puts the dashboard into the binary. In a checkout it is built here; a packaged crate brings it
//! along.

mod compile;
mod embed;
mod toolchain;

use std::env;
use std::path::PathBuf;

fn main() {
    if let Err(error) = run() {
        for line in format!("{error:#}").lines() {
            println!("cargo::error={line}");
        }
    }
}

fn run() -> anyhow::Result<()> {
    let package = PathBuf::from(env::var("CARGO_MANIFEST_DIR")?);
    let out = PathBuf::from(env::var("OUT_DIR")?);
    let is_release = env::var("PROFILE")? == "release";
    println!("cargo::rerun-if-changed=build");

    let is_packaged = package.join("Cargo.toml.orig").exists();
    let dashboard = match package.parent() {
        Some(root) if !is_packaged && root.join("web/index.html").exists() => {
            compile::dashboard(root, &out, is_release)?
        }
        _ => package.join("dashboard"),
    };
    embed::write_assets(&dashboard, &out, is_release)
}
