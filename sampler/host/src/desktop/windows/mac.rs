//! macOS, which reports the app that is in front, but not which of its windows.

use anyhow::Context;

use super::frame::Frame;
use crate::desktop::mac_apps::bundle_id;
use crate::desktop::machine::Machine;
use crate::program::Call;
use pitlane_core::process::Process;

struct App<'a> {
    machine: &'a dyn Machine,
    bundle_id: String,
}

pub fn frame<'a>(process: &Process, machine: &'a dyn Machine) -> Option<Box<dyn Frame + 'a>> {
    let bundle_id = bundle_id(process)?.to_owned();
    Some(Box::new(App { machine, bundle_id }))
}

impl Frame for App<'_> {
    fn is_in_front(&self) -> anyhow::Result<Option<bool>> {
        let front_app = self.machine.run(Call::new("lsappinfo", ["front"]))?;
        let call = Call::new("lsappinfo", ["info", "-only", "bundleid", front_app.trim()]);
        let info = self.machine.run(call)?;
        let front_id = parse_bundle_id(&info).context("lsappinfo named no front app")?;
        Ok(Some(front_id == self.bundle_id))
    }

    fn raise(&self) -> anyhow::Result<()> {
        let script = "on run argv\ntell application id (item 1 of argv) to activate\nend run";
        let call = Call::new("osascript", ["-e", script, "--", &self.bundle_id]);
        self.machine.run(call)?;
        Ok(())
    }

    fn idle_ms(&self) -> Option<u64> {
        let call = Call::new("ioreg", ["-r", "-d", "1", "-c", "IOHIDSystem"]);
        let registry = self.machine.run(call).ok()?;
        let (_, after_key) = registry.split_once("\"HIDIdleTime\" =")?;
        let nanoseconds: u64 = after_key.split_whitespace().next()?.parse().ok()?;
        Some(nanoseconds / 1_000_000)
    }
}

/// `lsappinfo` prints either `"CFBundleIdentifier"="com.apple.Terminal"`, or `bundleID="…"` among
/// other lines.
fn parse_bundle_id(info: &str) -> Option<&str> {
    let line = info
        .lines()
        .find(|line| line.to_lowercase().contains("bundleid"))?;
    let (_, quoted_id) = line.split_once('=')?;
    Some(quoted_id.trim().trim_matches('"'))
}
