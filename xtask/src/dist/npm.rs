//! A package for each platform, and a wrapper that depends on them all. None has an install script.

use std::path::PathBuf;

use serde_json::{Map, Value, json};

use super::files::{self, Entry, VERSION};
use super::platform::Platform;

const LAUNCHER: &str = include_str!("../../packaging/launcher.mjs");

pub fn wrapper_file() -> PathBuf {
    files::dist().join(format!("pitlane-npm-{VERSION}.tgz"))
}

pub fn platform_file(platform: Platform) -> PathBuf {
    files::dist().join(format!("pitlane-npm-{VERSION}-{}.tgz", platform.target))
}

/// As Node.js names the system and the processor.
fn node_names(platform: Platform) -> (&'static str, &'static str) {
    let os = match platform.os {
        "macos" => "darwin",
        "windows" => "win32",
        other => other,
    };
    (os, if platform.is_arm() { "arm64" } else { "x64" })
}

fn package_name(platform: Platform) -> String {
    let (os, cpu) = node_names(platform);
    format!("@pitlane/{os}-{cpu}")
}

pub fn pack_platform(platform: Platform, program: &Entry) -> anyhow::Result<()> {
    let (os, cpu) = node_names(platform);
    let manifest = json!({
        "name": package_name(platform),
        "description": format!("Pitlane's program for {}", platform.target),
        "os": [os],
        "cpu": [cpu],
    });
    pack(platform_file(platform), manifest, vec![program.clone()])
}

pub fn pack_wrapper(platforms: &[Platform]) -> anyhow::Result<()> {
    let dependency = |platform: &Platform| (package_name(*platform), VERSION.into());
    let manifest = json!({
        "name": "pitlane",
        "description": "A monitor of coding agents",
        "bin": {"pitlane": "launcher.mjs"},
        "engines": {"node": ">=18"},
        "optionalDependencies": Map::from_iter(platforms.iter().map(dependency)),
    });
    let entries = vec![
        Entry::program("launcher.mjs", LAUNCHER),
        Entry::copy_of("README.md")?,
    ];
    pack(wrapper_file(), manifest, entries)
}

fn pack(file: PathBuf, mut manifest: Value, mut entries: Vec<Entry>) -> anyhow::Result<()> {
    manifest["version"] = VERSION.into();
    manifest["license"] = env!("CARGO_PKG_LICENSE").into();
    entries.push(Entry::file("package.json", format!("{manifest:#}\n")));
    entries.push(Entry::copy_of("LICENSE")?);
    files::pack(&file, "package", &entries)
}
