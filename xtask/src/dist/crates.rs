//! The crates. They bring the built dashboard along, and so need no WebAssembly target.

use std::fs;
use std::path::Path;

use super::files::{self, VERSION};
use crate::commands::{cargo, root, run, target};

/// The crates that `pitlane` is built from.
pub const LIBRARIES: [&str; 5] = [
    "pitlane-agents",
    "pitlane-core",
    "pitlane-history",
    "pitlane-host",
    "pitlane-shared",
];

fn packages() -> impl Iterator<Item = &'static str> {
    LIBRARIES.into_iter().chain(["pitlane"])
}

pub fn file_names() -> impl Iterator<Item = String> {
    packages().map(|package| format!("{package}-{VERSION}.crate"))
}

pub fn pack(dashboard: &Path) -> anyhow::Result<()> {
    let bundled = root().join("sampler/dashboard");
    files::renew(&bundled)?;
    for entry in fs::read_dir(dashboard)?.flatten() {
        fs::copy(entry.path(), bundled.join(entry.file_name()))?;
    }
    // `check-dist` verifies them, by installing.
    let mut package = cargo(&["package", "--locked", "--allow-dirty", "--no-verify"]);
    package.args(packages().flat_map(|name| ["--package", name]));
    let packaged = run(&mut package);
    fs::remove_dir_all(bundled)?;
    packaged?;
    for name in file_names() {
        fs::copy(
            target().join("package").join(&name),
            files::dist().join(name),
        )?;
    }
    Ok(())
}
