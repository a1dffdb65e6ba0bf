//! The targets that there are packages for.

use std::env::consts::{ARCH, OS};
use std::path::PathBuf;

use anyhow::Context;

use super::files::{self, VERSION};

#[derive(Clone, Copy)]
pub struct Platform {
    pub target: &'static str,
    /// As Rust names it.
    pub os: &'static str,
}

impl Platform {
    pub const ALL: [Self; 6] = [
        Self::new("x86_64-unknown-linux-musl", "linux"),
        Self::new("aarch64-unknown-linux-musl", "linux"),
        Self::new("x86_64-apple-darwin", "macos"),
        Self::new("aarch64-apple-darwin", "macos"),
        Self::new("x86_64-pc-windows-msvc", "windows"),
        Self::new("x86_64-pc-windows-gnu", "windows"),
    ];

    const fn new(target: &'static str, os: &'static str) -> Self {
        Self { target, os }
    }

    pub fn named(target: &str) -> anyhow::Result<Self> {
        let known = Self::ALL.map(|platform| platform.target).join(", ");
        let found = Self::ALL
            .into_iter()
            .find(|platform| platform.target == target);
        found.with_context(|| format!("there is no package for {target}, only for {known}"))
    }

    pub fn of_this_machine() -> anyhow::Result<Self> {
        let fits = |platform: &Self| platform.os == OS && platform.target.starts_with(ARCH);
        let found = Self::ALL.into_iter().find(fits);
        found.with_context(|| format!("there is no package for {OS} on {ARCH}"))
    }

    pub fn is_arm(self) -> bool {
        self.target.starts_with("aarch64")
    }

    pub fn program_name(self) -> &'static str {
        if self.os == "windows" {
            "pitlane.exe"
        } else {
            "pitlane"
        }
    }

    /// The one folder in its archive.
    pub fn folder_name(self) -> String {
        format!("pitlane-{VERSION}-{}", self.target)
    }

    pub fn archive_name(self) -> String {
        let ending = if self.os == "windows" {
            "zip"
        } else {
            "tar.gz"
        };
        format!("{}.{ending}", self.folder_name())
    }

    pub fn archive(self) -> PathBuf {
        files::dist().join(self.archive_name())
    }
}
