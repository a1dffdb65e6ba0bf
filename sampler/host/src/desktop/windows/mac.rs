//! macOS, which tells the front app and not its window.

use anyhow::Context;

use super::Frame;
use crate::desktop::Machine;
use crate::outside::Call;
use crate::process::Process;

struct App<'a> {
    machine: &'a dyn Machine,
    bundle_id: String,
}

/// The app that a process runs in. macOS can hide a signed program's environment, and ancestry is then all there is.
pub fn bundle_id(process: &Process) -> Option<&str> {
    const APPS: [(&str, &str, &str); 9] = [
        ("Apple_Terminal", "Terminal", "com.apple.Terminal"),
        ("iTerm.app", "iTerm", "com.googlecode.iterm2"),
        ("ghostty", "ghostty", "com.mitchellh.ghostty"),
        ("WezTerm", "wezterm", "com.github.wez.wezterm"),
        ("kitty", "kitty", "net.kovidgoyal.kitty"),
        ("alacritty", "alacritty", "org.alacritty"),
        ("WarpTerminal", "Warp", "dev.warp.Warp-Stable"),
        ("zed", "zed", "dev.zed.Zed"),
        ("vscode", "Code", "com.microsoft.VSCode"),
    ];
    let by_variable = || {
        APPS.iter()
            .find(|(program, ..)| process.variable("TERM_PROGRAM") == Some(program))
    };
    let by_ancestry = || {
        process.ancestors.iter().find_map(|ancestor| {
            APPS.iter()
                .find(|(_, name, _)| ancestor.name.starts_with(name))
        })
    };
    // Forks of VS Code and Ghostty keep their `TERM_PROGRAM`, so the app's own word comes first.
    process
        .variable("__CFBundleIdentifier")
        .or_else(|| by_variable().or_else(by_ancestry).map(|&(.., id)| id))
}

pub fn frame<'a>(guest: &Process, machine: &'a dyn Machine) -> Option<Box<dyn Frame + 'a>> {
    Some(Box::new(App {
        machine,
        bundle_id: bundle_id(guest)?.to_owned(),
    }))
}

impl Frame for App<'_> {
    fn is_in_front(&self) -> anyhow::Result<Option<bool>> {
        let front = self.machine.run(Call::new("lsappinfo", ["front"]))?;
        // It answers `"CFBundleIdentifier"="com.apple.Terminal"`, or `bundleID="…"` among other lines.
        let answer = self.machine.run(Call::new(
            "lsappinfo",
            ["info", "-only", "bundleid", front.trim()],
        ))?;
        let line = answer
            .lines()
            .find(|line| line.to_lowercase().contains("bundleid"));
        let (_, id) = line
            .and_then(|line| line.split_once('='))
            .context("lsappinfo named no front app")?;
        Ok(Some(id.trim().trim_matches('"') == self.bundle_id))
    }

    fn raise(&self) -> anyhow::Result<()> {
        let script = "on run argv\ntell application id (item 1 of argv) to activate\nend run";
        self.machine
            .run(Call::new(
                "osascript",
                ["-e", script, "--", &self.bundle_id],
            ))
            .map(drop)
    }

    fn idle_ms(&self) -> Option<u64> {
        let registry = self
            .machine
            .run(Call::new("ioreg", ["-r", "-d", "1", "-c", "IOHIDSystem"]))
            .ok()?;
        let nanoseconds: u64 = registry
            .split_once("\"HIDIdleTime\" =")?
            .1
            .split_whitespace()
            .next()?
            .parse()
            .ok()?;
        Some(nanoseconds / 1_000_000)
    }
}
