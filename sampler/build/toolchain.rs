//! Finds a Rust toolchain that can build for a target, and adds the target if need be. `xtask` uses
//! this file too.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, bail};

pub const WASM: &str = "wasm32-unknown-unknown";
/// Set this, and nothing is ever installed.
pub const NO_INSTALL: &str = "PITLANE_NO_INSTALL";

pub fn may_install() -> bool {
    env::var_os(NO_INSTALL).is_none_or(|value| value.is_empty() || value == "0")
}

pub struct Toolchain {
    cargo: PathBuf,
    rustc: PathBuf,
    /// It is the second toolchain, and not the one that runs this build.
    is_fetched: bool,
}

impl Toolchain {
    /// A download is announced through `tell`. `prefix` may hold a second toolchain, which only
    /// `xtask` fetches.
    pub fn with_target(target: &str, prefix: &Path, tell: impl Fn(&str)) -> anyhow::Result<Self> {
        let program = |variable: &str, name: &str| {
            env::var_os(variable).map_or_else(|| name.into(), PathBuf::from)
        };
        let own = Self {
            cargo: program("CARGO", "cargo"),
            rustc: program("RUSTC", "rustc"),
            is_fetched: false,
        };
        let folder = if cfg!(windows) {
            prefix.join("Library/bin")
        } else {
            prefix.join("bin")
        };
        let fetched = Self {
            cargo: folder.join("cargo"),
            rustc: folder.join("rustc"),
            is_fetched: true,
        };
        if own.has(target) {
            return Ok(own);
        }
        if fetched.has(target) {
            return Ok(fetched);
        }
        let advice = format!(
            "Run `rustup target add {target}`, or install your system's package of it, and build \
             again."
        );
        if !may_install() {
            bail!("The {target} target is missing, and {NO_INSTALL} is set. {advice}");
        }
        // Cargo repeats a build script's warnings in later builds, so these must stay true.
        tell(&format!(
            "The {target} target was missing, so it comes from rustup. {NO_INSTALL}=1 turns this \
             off."
        ));
        let added = Command::new("rustup")
            .args(["target", "add", target])
            .output();
        if added.is_ok() && own.has(target) {
            return Ok(own);
        }
        bail!("The {target} target is missing, and rustup could not add it. {advice}")
    }

    fn has(&self, target: &str) -> bool {
        let output = Command::new(&self.rustc)
            .args(["--print", "target-libdir", "--target", target])
            .output();
        let folder = output.map(|output| String::from_utf8_lossy(&output.stdout).trim().to_owned());
        folder
            .and_then(std::fs::read_dir)
            .is_ok_and(|mut files| files.next().is_some())
    }

    /// Makes `command` use this toolchain, free of what an outer Cargo has set for its own build.
    pub fn equip(&self, command: &mut Command) -> anyhow::Result<()> {
        const KEPT: [&str; 5] = [
            "CARGO_HOME",
            "CARGO_REGISTR",
            "CARGO_HTTP_",
            "CARGO_NET_",
            "CARGO_SOURCE_",
        ];
        for (name, _) in env::vars_os() {
            let text = name.to_string_lossy();
            let is_outer = ["CARGO", "RUSTC", "RUSTFLAGS", "CLIPPY"]
                .iter()
                .any(|start| text.starts_with(start));
            if (is_outer && !KEPT.iter().any(|start| text.starts_with(start)))
                || (self.is_fetched && text == "RUSTUP_TOOLCHAIN")
            {
                command.env_remove(name);
            }
        }
        if self.is_fetched
            && let Some(folder) = self.cargo.parent()
        {
            let path = env::var_os("PATH").unwrap_or_default();
            let folders = std::iter::once(folder.to_owned()).chain(env::split_paths(&path));
            let extended = env::join_paths(folders).context("PATH cannot be extended")?;
            command.env("PATH", extended);
        }
        command.env("RUSTC", &self.rustc);
        Ok(())
    }

    pub fn cargo(&self) -> anyhow::Result<Command> {
        let mut command = Command::new(&self.cargo);
        self.equip(&mut command)?;
        Ok(command)
    }
}
